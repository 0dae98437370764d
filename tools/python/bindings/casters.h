// How npusim's small value types look from Python: arrays are NumPy's, enumerations are strings,
// and sizes are tuples.
#pragma once

#include <npusim/conformance/options.h>
#include <npusim/driver/kernels.h>
#include <npusim/driver/operators.h>
#include <npusim/model/array.h>
#include <npusim/model/config.h>
#include <npusim/model/error.h>
#include <npusim/model/operation.h>
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <concepts>
#include <span>
#include <string_view>
#include <tuple>

namespace npusim::python {

namespace py = pybind11;

// These use the buffer protocol, as Debian 12's pybind11/numpy.h predates NumPy 2.
Array array_from_python(py::handle object);
py::object array_to_python(const Array& array);

// Names and paths come from users' files, so they need not be valid UTF-8.
py::str text_to_python(std::string_view text);

// Throws Error with the choices.
std::size_t index_of_name(std::span<const std::string_view> names, std::string_view name);

template <typename... Names>
constexpr auto name_list(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

// Each list is in the order of its enumeration.
constexpr auto names_of(DataType) {
  return name_list("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32",
                   "float64", "bool");
}
constexpr auto names_of(StorageFormat) {
  return name_list("linear", "nhcwb16", "nchwc", "fractal_z", "fractal_nz");
}
constexpr auto names_of(driver::MemoryFormat) {
  return name_list("contiguous", "channels_last", "preserve");
}
constexpr auto names_of(driver::TensorPlace) { return name_list("default", "sram", "external"); }
constexpr auto names_of(driver::Arithmetic) { return name_list("+", "-", "*", "/"); }
constexpr auto names_of(driver::Comparison) { return name_list("==", "!=", "<", "<=", ">", ">="); }
constexpr auto names_of(driver::BagMode) { return name_list("sum", "mean", "max"); }
constexpr auto names_of(OpKind) {
  return name_list("conv", "depthwise", "max-pool", "average-pool", "reduce-sum", "mul", "add",
                   "sub", "min", "max", "leaky-relu", "abs", "clz", "shr", "shl", "matmul",
                   "sum-pool", "min-pool", "no-pool", "argmax", "lsr", "div", "equal", "not-equal",
                   "greater-equal", "greater", "and", "or", "xor", "not", "and-not",
                   "resize-bilinear", "resize-replicate", "resize-nearest");
}
constexpr auto names_of(FaultKind) {
  return name_list("bad-command", "bus-error", "bad-weights", "missing-stop", "cycle-limit",
                   "interrupted", "rtl-mismatch", "bad-branch");
}
constexpr auto names_of(driver::CpuMode) { return name_list("run", "skip"); }
constexpr auto names_of(Layout) { return name_list("nhwc", "nhcwb16"); }
constexpr auto names_of(Upscale) { return name_list("none", "nearest", "zeros"); }
constexpr auto names_of(Rounding) {
  return name_list("double", "truncate", "natural", "double-up", "away-from-zero", "floor");
}
constexpr auto names_of(AxisOrder) { return name_list("yxc", "xyc", "ycx", "xcy", "cyx", "cxy"); }
constexpr auto names_of(Mirror) { return name_list("none", "y", "x", "c"); }
constexpr auto names_of(AccumulatorStart) { return name_list("zero", "kept", "ifm2"); }
constexpr auto names_of(Activation::Overflow) { return name_list("saturate", "clamp", "wrap"); }
constexpr auto names_of(WeightOrder) { return name_list("depth-first", "part-kernel"); }
constexpr auto names_of(OperandScaling::Mode) {
  return name_list("multiply", "rescale-a", "rescale-b", "each");
}
constexpr auto names_of(Activation::Function) {
  return name_list("clamp", "tanh", "sigmoid", "table", "table-tanh", "table-sigmoid");
}

inline auto fields_of(Shape3& v) { return std::tie(v.height, v.width, v.depth); }
inline auto fields_of(ResizeAxis& v) { return std::tie(v.denominator, v.step, v.offset); }
inline auto fields_of(Scale& v) { return std::tie(v.multiplier, v.shift); }
inline auto fields_of(InputScale& v) {
  return std::tie(v.scale, v.rounding, v.double_rounding_offset);
}
inline auto fields_of(driver::Affine& v) { return std::tie(v.scale, v.zero_point); }
inline auto fields_of(driver::Size2& v) { return std::tie(v.height, v.width); }
inline auto fields_of(driver::Padding& v) { return std::tie(v.top, v.left, v.bottom, v.right); }
inline auto fields_of(driver::Clamp& v) { return std::tie(v.min, v.max); }
inline auto fields_of(driver::Range& v) { return std::tie(v.start, v.stop, v.step); }

template <typename T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) {
  python::names_of(value);
};
template <typename T>
concept TupleLike = std::is_class_v<T> && requires(T& value) {
  python::fields_of(value);
};

template <typename... Fields>
bool load_fields(py::handle source, std::tuple<Fields&...> fields) {
  py::detail::make_caster<std::tuple<Fields...>> caster;
  if (!caster.load(source, true)) return false;
  fields = py::detail::cast_op<std::tuple<Fields...>>(std::move(caster));
  return true;
}

}  // namespace npusim::python

namespace pybind11::detail {

template <>
struct type_caster<npusim::Array> {
  PYBIND11_TYPE_CASTER(npusim::Array, const_name("numpy.typing.NDArray[typing.Any]"));

  bool load(handle source, bool /*convert*/) {
    value = npusim::python::array_from_python(source);
    return true;
  }
  static handle cast(const npusim::Array& array, return_value_policy, handle) {
    return npusim::python::array_to_python(array).release();
  }
};

// A value that Python gives by a name which the library itself parses.
template <typename T, T (*kParse)(std::string_view)>
struct parsed_name_caster {
  PYBIND11_TYPE_CASTER(T, const_name("str"));

  bool load(handle source, bool /*convert*/) {
    if (!isinstance<str>(source)) return false;
    value = kParse(source.cast<std::string>());
    return true;
  }
  static handle cast(const T& source, return_value_policy, handle) {
    if constexpr (std::is_enum_v<T>) {
      return pybind11::cast(to_string(source)).release();
    } else {
      return pybind11::cast(source.name()).release();
    }
  }
};

template <>
struct type_caster<npusim::NpuConfig>
    : parsed_name_caster<npusim::NpuConfig, npusim::NpuConfig::from_name> {};
template <>
struct type_caster<npusim::MemoryMode>
    : parsed_name_caster<npusim::MemoryMode, npusim::memory_mode_from_name> {};
template <>
struct type_caster<npusim::conformance::Mode>
    : parsed_name_caster<npusim::conformance::Mode, npusim::conformance::mode_from_name> {};

template <typename T>
struct type_caster<T, enable_if_t<npusim::python::NamedEnum<T>>> {
  PYBIND11_TYPE_CASTER(T, const_name("str"));
  static constexpr auto kNames = npusim::python::names_of(T{});

  bool load(handle source, bool /*convert*/) {
    if (!isinstance<str>(source)) return false;
    value = static_cast<T>(npusim::python::index_of_name(kNames, source.cast<std::string>()));
    return true;
  }
  static handle cast(T source, return_value_policy, handle) {
    return pybind11::cast(kNames.at(static_cast<std::size_t>(source))).release();
  }
};

template <typename T>
struct type_caster<T, enable_if_t<npusim::python::TupleLike<T>>> {
  PYBIND11_TYPE_CASTER(T, const_name("typing.Any"));

  bool load(handle source, bool /*convert*/) {
    return npusim::python::load_fields(source, npusim::python::fields_of(value));
  }
  static handle cast(T source, return_value_policy, handle) {
    return pybind11::cast(npusim::python::fields_of(source)).release();
  }
};

}  // namespace pybind11::detail
