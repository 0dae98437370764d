#include "conformance/views/view_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include <fmt/ranges.h>
#include <npusim/conformance/mismatch.h>
#include "model/base/errors.h"
#include "model/base/json.h"

namespace npusim::conformance {
namespace views {

using driver::MemoryFormat;
using driver::Quantizer;
using driver::Tensor;

constexpr std::int64_t kMaxSpecElements = std::int64_t{1} << 24;

// Not an Error, so that a mistake in a case never passes as the refusal that the case expects.
class MalformedCase : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void allow_keys(const Json& object, std::initializer_list<std::string_view> keys) {
  if (!object.is_object()) throw MalformedCase("an object is needed, not " + object.dump());
  for (const auto& item : object.items()) {
    if (std::ranges::find(keys, item.key()) == keys.end()) {
      throw MalformedCase(fmt::format("unknown key '{}'", item.key()));
    }
  }
}

template <typename T = std::int64_t>
T integer(const Json& value) {
  if (value.is_number_unsigned()
          ? std::in_range<T>(value.get<std::uint64_t>())
          : value.is_number_integer() && std::in_range<T>(value.get<std::int64_t>())) {
    return value.get<T>();
  }
  throw MalformedCase(fmt::format("{} is no integer of {} bits", value.dump(), 8 * sizeof(T)));
}

const Json::array_t& list(const Json& value) { return value.get_ref<const Json::array_t&>(); }

template <typename T = std::int64_t>
std::vector<T> integers(const Json& values) {
  std::vector<T> result;
  result.reserve(values.size());
  for (const Json& value : list(values)) result.push_back(integer<T>(value));
  return result;
}

std::optional<Quantizer> quantizer_from(const Json& spec) {
  if (spec.is_null()) return std::nullopt;
  if (spec.at("scheme") == "per_tensor") {
    allow_keys(spec, {"scheme", "scale", "zero_point"});
    return Quantizer::per_tensor(spec.at("scale").get<float>(),
                                 integer<int>(spec.at("zero_point")));
  }
  if (spec.at("scheme") != "per_channel") {
    throw MalformedCase("unknown scheme " + spec.at("scheme").dump());
  }
  allow_keys(spec, {"scheme", "axis", "scales", "zero_points"});
  return Quantizer::per_channel(spec.at("scales").get<std::vector<float>>(),
                                integers<int>(spec.at("zero_points")),
                                integer<int>(spec.at("axis")));
}

std::string quantizer_text(const std::optional<Quantizer>& quantizer) {
  if (!quantizer) return "none";
  return fmt::format(
      "scales [{}], zero points [{}]{}", fmt::join(quantizer->scales(), ", "),
      fmt::join(quantizer->zero_points(), ", "),
      quantizer->is_per_channel() ? fmt::format(" on axis {}", quantizer->axis()) : "");
}

std::string dtype_name(const Tensor& tensor) {
  return fmt::format("{}{}", tensor.quantizer() ? "q" : "", to_string(tensor.dtype()));
}

Tensor tensor_from(const Json& spec, const driver::Context& context, std::string name) try {
  allow_keys(spec, {"shape", "dtype", "quantizer", "first"});
  const auto dtype = spec.at("dtype").get<std::string>();
  const DataType type = data_type_from_name(dtype.substr(dtype.starts_with('q')));
  const Shape shape = integers(spec.at("shape"));
  if (element_count(shape) > kMaxSpecElements) {
    throw Error(fmt::format("shape {} exceeds {} elements", shape_string(shape), kMaxSpecElements));
  }
  Array values = Array::zeros(type, shape);
  const auto first = static_cast<std::uint64_t>(integer(spec.at("first")));
  for (std::int64_t i = 0; i < values.size(); ++i) {
    values.set_integer(i, static_cast<std::int64_t>(min_value(type) + (first + i) * 2654435761U));
  }
  Tensor tensor =
      context.upload(values, quantizer_from(spec.value("quantizer", Json())), std::move(name));
  if (dtype_name(tensor) != dtype) throw Error("dtype " + dtype + " does not fit the quantizer");
  return tensor;
} catch (const Error& error) {
  throw MalformedCase(error.what());
}

// A call's arguments, of which trailing ones may be absent.
class Arguments {
 public:
  explicit Arguments(const Json& values) : values_(list(values)) {}

  bool has(std::size_t index) const { return index < values_.size() && !values_[index].is_null(); }
  const Json& operator[](std::size_t index) const {
    if (!has(index)) throw MalformedCase(fmt::format("argument {} is missing", index));
    return values_[index];
  }
  int dim(std::size_t index) const { return integer<int>((*this)[index]); }
  std::optional<std::int64_t> optional(std::size_t index) const {
    return has(index) ? std::optional(integer(values_[index])) : std::nullopt;
  }
  MemoryFormat layout(MemoryFormat fallback) const {
    if (!has(0)) return fallback;
    if (values_[0] == "channels_last") return MemoryFormat::ChannelsLast;
    if (values_[0] == "contiguous_format") return MemoryFormat::Contiguous;
    if (values_[0] == "preserve_format") return MemoryFormat::Preserve;
    throw MalformedCase("unknown layout " + values_[0].dump());
  }

 private:
  const Json::array_t& values_;
};

struct ViewOp {
  std::size_t most_arguments;
  Tensor (*apply)(const Tensor&, const Arguments&);
};

using T = const Tensor&;
using A = const Arguments&;

const std::map<std::string, ViewOp>& view_ops() {
  static const std::map<std::string, ViewOp> kOps = {
      {"view", {1, [](T t, A a) { return t.view(integers(a[0])); }}},
      {"reshape", {1, [](T t, A a) { return t.reshape(integers(a[0])); }}},
      {"flatten",
       {2, [](T t, A a) { return t.flatten(a.has(0) ? a.dim(0) : 0, a.has(1) ? a.dim(1) : -1); }}},
      {"ravel", {0, [](T t, A) { return t.ravel(); }}},
      {"as_strided",
       {3, [](T t, A a) { return t.as_strided(integers(a[0]), integers(a[1]), a.optional(2)); }}},
      {"transpose", {2, [](T t, A a) { return t.transpose(a.dim(0), a.dim(1)); }}},
      {"t", {0, [](T t, A) { return t.t(); }}},
      {"permute", {1, [](T t, A a) { return t.permute(integers<int>(a[0])); }}},
      {"slice",
       {4,
        [](T t, A a) {
          return t.slice(a.has(0) ? a.dim(0) : 0, a.optional(1), a.optional(2),
                         a.optional(3).value_or(1));
        }}},
      {"narrow", {3, [](T t, A a) { return t.narrow(a.dim(0), integer(a[1]), integer(a[2])); }}},
      {"select", {2, [](T t, A a) { return t.select(a.dim(0), integer(a[1])); }}},
      {"expand", {1, [](T t, A a) { return t.expand(integers(a[0])); }}},
      {"squeeze", {1, [](T t, A a) { return a.has(0) ? t.squeeze(a.dim(0)) : t.squeeze(); }}},
      {"unsqueeze", {1, [](T t, A a) { return t.unsqueeze(a.dim(0)); }}},
      {"contiguous",
       {1, [](T t, A a) { return t.contiguous(a.layout(MemoryFormat::Contiguous)); }}},
      {"clone", {1, [](T t, A a) { return t.clone(a.layout(MemoryFormat::Preserve)); }}},
      {"flip", {1, [](T t, A a) { return t.flip(integers<int>(a[0])); }}},
      {"int_repr", {0, [](T t, A) { return t.int_repr(); }}},
      {"copy_", {1, [](T t, A a) {
                   t.copy_(tensor_from(a[0], t.context(), "source"));
                   return t;
                 }}}};
  return kOps;
}

Tensor apply_op(const Tensor& tensor, const Json& step) {
  allow_keys(step, {"op", "args"});
  const auto op = view_ops().find(step.at("op").get<std::string>());
  if (op == view_ops().end()) throw MalformedCase("unknown op " + step.at("op").dump());
  const Json arguments = step.value("args", Json::array());
  if (arguments.size() > op->second.most_arguments) {
    throw MalformedCase("too many arguments in " + step.dump());
  }
  return op->second.apply(tensor, Arguments(arguments));
}

class Differences {
 public:
  template <typename Value>
  void check(std::string_view field, const Value& expected, const Value& actual) {
    if (expected == actual) return;
    lines_.push_back(fmt::format("{}: expected {}, got {}", field, expected, actual));
  }

  void check_values(std::string_view field, const Json& listed, const Tensor& tensor) {
    const std::vector<std::int64_t> values = integers(listed);
    check<std::int64_t>(fmt::format("number of {}", field), std::ssize(values), tensor.numel());
    if (std::ssize(values) != tensor.numel()) return;
    // Wide integers, so that an expected value outside the type cannot wrap into a match.
    const auto wide = [&](const std::vector<std::int64_t>& codes) {
      return Array::from_integers(DataType::Int64, tensor.shape(), codes);
    };
    if (const auto mismatch = compare(wide(values), wide(tensor.download().integers()))) {
      lines_.push_back(fmt::format("{}: {}", field, mismatch->summary()));
    }
  }

  bool empty() const { return lines_.empty(); }
  std::string text() const { return fmt::format("{}", fmt::join(lines_, "; ")); }

 private:
  std::vector<std::string> lines_;
};

std::string result_failure(const Json& expect, const Tensor& base, const Tensor& result) {
  allow_keys(expect, {"shape", "strides", "storage_offset", "is_contiguous", "aliases_base",
                      "dtype", "quantizer", "values", "base_values"});
  Differences found;
  found.check("shape", shape_string(integers(expect.at("shape"))), shape_string(result.shape()));
  if (!found.empty()) return found.text();
  if (result.numel() > 0) {
    Shape strides = integers(expect.at("strides"));
    for (int dim = 0; dim < std::min<int>(result.dim(), strides.size()); ++dim) {
      if (result.size(dim) == 1) strides[dim] = result.strides()[dim];
    }
    found.check("strides", shape_string(strides), shape_string(result.strides()));
    found.check("storage_offset", integer(expect.at("storage_offset")), result.storage_offset());
  }
  found.check("is_contiguous", expect.at("is_contiguous").get<bool>(), result.is_contiguous());
  found.check("aliases_base", expect.at("aliases_base").get<bool>(), result.aliases(base));
  found.check("dtype", expect.at("dtype").get<std::string>(), dtype_name(result));
  found.check("quantizer", quantizer_text(quantizer_from(expect.at("quantizer"))),
              quantizer_text(result.quantizer()));
  found.check_values("values", expect.at("values"), result);
  if (expect.contains("base_values")) {
    found.check_values("base_values", expect.at("base_values"), base);
  }
  // A chain of views emits no command, so a copy makes the device read the result as well.
  if (found.empty()) {
    found.check_values("values after a stride-copy", expect.at("values"),
                       result.clone(MemoryFormat::Contiguous));
  }
  return found.text();
}

std::string case_failure(const Json& test, const driver::Context& context) {
  allow_keys(test, {"id", "base", "ops", "expect"});
  const Json& expect = test.at("expect");
  const Json::array_t& ops = list(test.at("ops"));
  std::optional<std::size_t> refused_op;
  if (expect.value("error", false)) {
    allow_keys(expect, {"error", "op_index", "why"});
    refused_op = integer<std::size_t>(expect.at("op_index"));
    if (*refused_op >= ops.size()) throw MalformedCase("op_index names no op");
  }
  const Tensor base = tensor_from(test.at("base"), context, "base");
  Tensor result = base;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    try {
      result = apply_op(result, ops[i]);
    } catch (const Error& error) {
      return i == refused_op ? "" : fmt::format("op {} was refused: {}", i, error.what());
    }
    if (i == refused_op) {
      return fmt::format("op {}, {}, should have been refused, but gave {}", i, ops[i].dump(),
                         to_string(result));
    }
  }
  return result_failure(expect, base, result);
}

}  // namespace views

const NpuConfig& view_case_config(std::string_view line) {
  const std::span<const NpuConfig> all = NpuConfig::all();
  return all[std::accumulate(line.begin(), line.end(), std::size_t{0}) % all.size()];
}

std::string view_case_failure(std::string_view line, const driver::Context& context) {
  const Json parsed = with_context("malformed view case", [&] { return parse_json(line); });
  try {
    return views::case_failure(parsed, context);
  } catch (const Json::exception& error) {
    throw Error(fmt::format("malformed view case: {}", error.what()));
  } catch (const views::MalformedCase& error) {
    throw Error(fmt::format("malformed view case: {}", error.what()));
  }
}

}  // namespace npusim::conformance
