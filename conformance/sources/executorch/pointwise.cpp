// Operators that compute each element from the same element of their operands, which broadcast.
//
// Floats are computed in double precision and rounded once. That is exact for the four basic
// operations, and within a unit or two in the last place of PyTorch's other functions.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "conformance/sources/executorch/call.h"

namespace npusim::conformance::executorch {
namespace {

// The most operands that an operator has.
using Reals = std::array<double, 4>;
using Integers = std::array<std::int64_t, 4>;
using OnReals = std::function<double(const Reals&)>;
using OnIntegers = std::function<std::int64_t(const Integers&)>;

// Integers take `on_integers`, if there is one and the result is no float.
Array map_elements(const Call& call, const std::vector<Array>& operands, const OnReals& on_reals,
                   const OnIntegers& on_integers) {
  Shape shape;
  for (const Array& operand : operands) shape = reference::broadcast_shape(shape, operand.shape);
  Array result = call.result_like(shape);
  std::vector<Shape> strides;
  bool whole = on_integers && !is_float(result.type);
  // Beside a float32 tensor, numbers and integers are rounded to float32 first.
  bool wide =
      result.type == DataType::Float64 || (shape.empty() && operands[0].type == DataType::Float64);
  for (const Array& operand : operands) {
    strides.push_back(reference::broadcast_strides(operand.shape, static_cast<int>(shape.size())));
    whole = whole && !is_float(operand.type);
    wide = wide || (operand.type == DataType::Float64 && !operand.shape.empty());
  }
  require(whole || on_reals, "it takes integers only");
  Reals reals = {};
  Integers integers = {};
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& coordinate) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const std::int64_t at = offset_at(coordinate, strides[k]);
      if (whole) {
        integers[k] = operands[k].integer(at);
      } else {
        reals[k] = wide ? operands[k].real(at) : static_cast<float>(operands[k].real(at));
      }
    }
    whole ? store_integer(result, index, on_integers(integers))
          : store_real(result, index, on_reals(reals));
  });
  return result;
}

Array number_array(double value) {
  Array number = Array::zeros(
      value == std::floor(value) && std::abs(value) < 0x1p53 ? DataType::Int64 : DataType::Float64,
      {});
  store_real(number, 0, value);
  return number;
}

// Registers an operator on its first arguments: `count` needed ones, then those with defaults.
void add_map(KernelTable& table, KernelTable::Names names, std::size_t count,
             const OnReals& on_reals, const OnIntegers& on_integers = {},
             const std::vector<double>& defaults = {}) {
  table.add(names, [=](const Call& call) {
    std::vector<Array> operands;
    for (std::size_t i = 0; i < count + defaults.size(); ++i) {
      const bool given = i < count || !call.is_none(i);
      operands.push_back(given ? call.operand(i) : number_array(defaults[i - count]));
    }
    return map_elements(call, operands, on_reals, on_integers);
  });
}

// For an operator that reads the same on reals and on integers.
template <typename Function>
void add_generic(KernelTable& table, KernelTable::Names names, std::size_t count,
                 const Function& function, const std::vector<double>& defaults = {}) {
  add_map(
      table, names, count, [=](const Reals& x) { return static_cast<double>(function(x)); },
      [=](const Integers& x) { return static_cast<std::int64_t>(function(x)); }, defaults);
}

// a + b * c, wrapping.
std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) +
                                   static_cast<std::uint64_t>(b) * static_cast<std::uint64_t>(c));
}

std::int64_t truncated_quotient(std::int64_t a, std::int64_t b) {
  require(b != 0, "it divides an integer by zero");
  return b == -1 ? multiply_add(0, a, -1) : a / b;
}

std::int64_t truncated_remainder(std::int64_t a, std::int64_t b) {
  require(b != 0, "it divides an integer by zero");
  return b == -1 ? 0 : a % b;
}

std::int64_t floored_quotient(const Integers& x) {
  const bool rounded_up = truncated_remainder(x[0], x[1]) != 0 && (x[0] < 0) != (x[1] < 0);
  return truncated_quotient(x[0], x[1]) - (rounded_up ? 1 : 0);
}

template <typename T>
T with_sign_of_divisor(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

double floored_real_quotient(const Reals& x) {
  if (x[1] == 0) return x[0] / x[1];
  return std::nearbyint((x[0] - with_sign_of_divisor(std::fmod(x[0], x[1]), x[1])) / x[1]);
}

std::int64_t integer_power(const Integers& x) {
  if (x[1] < 0) return x[0] == 1 ? 1 : x[0] == -1 ? (x[1] % 2 == 0 ? 1 : -1) : 0;
  std::int64_t result = 1;
  for (std::int64_t base = x[0], rest = x[1]; rest > 0; rest /= 2) {
    if (rest % 2 == 1) result = multiply_add(0, result, base);
    base = multiply_add(0, base, base);
  }
  return result;
}

// NaN wins.
template <typename T>
T larger(T a, T b) {
  return std::isnan(a) || a > b ? a : b;
}

template <typename T>
T smaller(T a, T b) {
  return std::isnan(a) || a < b ? a : b;
}

Array divide_with_mode(const Call& call) {
  const std::string mode = call.text(2);
  const std::vector<Array> operands = {call.operand(0), call.operand(1)};
  if (mode == "floor") return map_elements(call, operands, floored_real_quotient, floored_quotient);
  if (mode.empty())
    return map_elements(call, operands, [](const Reals& x) { return x[0] / x[1]; }, {});
  require(mode == "trunc", "its rounding mode is unknown");
  return map_elements(
      call, operands, [](const Reals& x) { return std::trunc(static_cast<float>(x[0] / x[1])); },
      [](const Integers& x) { return truncated_quotient(x[0], x[1]); });
}

Array gelu(const Call& call) {
  const bool approximate = call.text(1) == "tanh";
  const auto function = [=](const Reals& x) {
    if (!approximate) return x[0] / 2 * (1 + std::erf(x[0] / std::numbers::sqrt2));
    const double inner = std::sqrt(2 / std::numbers::pi) * (x[0] + 0.044715 * x[0] * x[0] * x[0]);
    return x[0] / 2 * (1 + std::tanh(inner));
  };
  return map_elements(call, {call.operand(0)}, function, {});
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

void add_functions(KernelTable& table) {
  using Function = double (*)(double);
  const std::pair<std::string_view, Function> functions[] = {
      {"acos.out", [](double x) { return std::acos(x); }},
      {"acosh.out", [](double x) { return std::acosh(x); }},
      {"asin.out", [](double x) { return std::asin(x); }},
      {"asinh.out", [](double x) { return std::asinh(x); }},
      {"atan.out", [](double x) { return std::atan(x); }},
      {"atanh.out", [](double x) { return std::atanh(x); }},
      {"cos.out", [](double x) { return std::cos(x); }},
      {"cosh.out", [](double x) { return std::cosh(x); }},
      {"erf.out", [](double x) { return std::erf(x); }},
      {"exp.out", [](double x) { return std::exp(x); }},
      {"expm1.out", [](double x) { return std::expm1(x); }},
      {"log.out", [](double x) { return std::log(x); }},
      {"log10.out", [](double x) { return std::log10(x); }},
      {"log1p.out", [](double x) { return std::log1p(x); }},
      {"log2.out", [](double x) { return std::log2(x); }},
      {"sin.out", [](double x) { return std::sin(x); }},
      {"sinh.out", [](double x) { return std::sinh(x); }},
      {"sqrt.out", [](double x) { return std::sqrt(x); }},
      {"tan.out", [](double x) { return std::tan(x); }},
      {"tanh.out", [](double x) { return std::tanh(x); }},
      {"reciprocal.out", [](double x) { return 1 / x; }},
      {"rsqrt.out", [](double x) { return 1 / std::sqrt(x); }},
      {"sigmoid.out", logistic},
      {"silu.out", [](double x) { return x * logistic(x); }},
      {"mish.out", [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }},
      {"hardsigmoid.out", [](double x) { return std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {"hardswish.out", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {"isinf.out", [](double x) { return std::isinf(x) ? 1.0 : 0.0; }},
      {"isnan.out", [](double x) { return std::isnan(x) ? 1.0 : 0.0; }}};
  for (const auto& entry : functions) {
    add_map(table, {entry.first}, 1, [f = entry.second](const Reals& x) { return f(x[0]); });
  }
  const OnIntegers same = [](const Integers& x) { return x[0]; };
  add_map(
      table, {"ceil.out", "executorch_prim::ceil.Scalar"}, 1,
      [](const Reals& x) { return std::ceil(x[0]); }, same);
  add_map(
      table, {"floor.out"}, 1, [](const Reals& x) { return std::floor(x[0]); }, same);
  add_map(
      table, {"round.out", "executorch_prim::round.Scalar"}, 1,
      [](const Reals& x) { return std::nearbyint(x[0]); }, same);
  add_map(
      table, {"trunc.out", "executorch_prim::trunc.Scalar"}, 1,
      [](const Reals& x) { return std::trunc(x[0]); }, same);
}

void add_activations(KernelTable& table) {
  add_generic(table, {"relu.out", "relu_"}, 1, [](const auto& x) { return x[0] < 0 ? 0 : x[0]; });
  add_generic(table, {"hardtanh.out"}, 3,
              [](const auto& x) { return smaller(larger(x[0], x[1]), x[2]); });
  table.add({"clamp.out", "clamp.Tensor_out"}, [](const Call& call) {
    // A missing bound is the value itself.
    const bool low = !call.is_none(1);
    const bool high = !call.is_none(2);
    const auto clamp = [=](const auto& x) {
      const auto raised = low ? larger(x[0], x[1]) : x[0];
      return high ? smaller(raised, x[2]) : raised;
    };
    return map_elements(call,
                        {call.operand(0), call.operand(low ? 1 : 0), call.operand(high ? 2 : 0)},
                        clamp, clamp);
  });
  add_map(table, {"leaky_relu.out"}, 2,
          [](const Reals& x) { return x[0] > 0 ? x[0] : x[0] * x[1]; });
  add_map(table, {"elu.out"}, 4,
          [](const Reals& x) { return x[2] * (x[0] > 0 ? x[0] : x[1] * std::expm1(x[0] * x[3])); });
  add_map(table, {"softplus.out"}, 3, [](const Reals& x) {
    return x[0] * x[1] > x[2] ? x[0] : std::log1p(std::exp(x[0] * x[1])) / x[1];
  });
  add_map(table, {"logit.out"}, 1,
          [](const Reals& x) {
            const double p = x[1] < 0 ? x[0] : smaller(larger(x[0], x[1]), 1 - x[1]);
            return std::log(p / (1 - p));
          },
          {}, {-1});
  table.add({"gelu.out"}, gelu);
}

void add_arithmetic(KernelTable& table) {
  add_map(
      table, {"add.out", "add.Scalar_out", "executorch_prim::add.Scalar"}, 2,
      [](const Reals& x) { return x[0] + x[2] * x[1]; },
      [](const Integers& x) { return multiply_add(x[0], x[2], x[1]); }, {1});
  add_map(
      table, {"sub.out", "sub.Scalar_out", "executorch_prim::sub.Scalar"}, 2,
      [](const Reals& x) { return x[0] - x[2] * x[1]; },
      [](const Integers& x) { return multiply_add(x[0], multiply_add(0, x[2], -1), x[1]); }, {1});
  add_map(
      table, {"rsub.Scalar_out"}, 2, [](const Reals& x) { return x[1] - x[2] * x[0]; },
      [](const Integers& x) { return multiply_add(x[1], multiply_add(0, x[2], -1), x[0]); }, {1});
  add_map(
      table, {"mul.out", "mul.Scalar_out", "executorch_prim::mul.Scalar"}, 2,
      [](const Reals& x) { return x[0] * x[1]; },
      [](const Integers& x) { return multiply_add(0, x[0], x[1]); });
  add_map(table, {"div.out", "div.Scalar_out", "executorch_prim::truediv.Scalar"}, 2,
          [](const Reals& x) { return x[0] / x[1]; });
  table.add({"div.out_mode", "div.Scalar_mode_out"}, divide_with_mode);
  add_map(table,
          {"floor_divide.out", "executorch_prim::floordiv.Scalar", "executorch_prim::floordiv.int"},
          2, floored_real_quotient, floored_quotient);
  add_map(
      table, {"fmod.Tensor_out", "fmod.Scalar_out"}, 2,
      [](const Reals& x) { return std::fmod(x[0], x[1]); },
      [](const Integers& x) { return truncated_remainder(x[0], x[1]); });
  add_map(
      table,
      {"remainder.Tensor_out", "remainder.Scalar_out", "executorch_prim::mod.Scalar",
       "executorch_prim::mod.int"},
      2, [](const Reals& x) { return with_sign_of_divisor(std::fmod(x[0], x[1]), x[1]); },
      [](const Integers& x) {
        return with_sign_of_divisor(truncated_remainder(x[0], x[1]), x[1]);
      });
  add_map(
      table, {"pow.Scalar_out", "pow.Tensor_Scalar_out", "pow.Tensor_Tensor_out"}, 2,
      [](const Reals& x) { return std::pow(x[0], x[1]); }, integer_power);
  add_map(table, {"atan2.out"}, 2, [](const Reals& x) { return std::atan2(x[0], x[1]); });
  add_map(
      table, {"neg.out", "executorch_prim::neg.Scalar"}, 1, [](const Reals& x) { return -x[0]; },
      [](const Integers& x) { return multiply_add(0, x[0], -1); });
  add_map(
      table, {"abs.out"}, 1, [](const Reals& x) { return std::abs(x[0]); },
      [](const Integers& x) { return multiply_add(0, x[0], x[0] < 0 ? -1 : 1); });
  add_generic(table, {"sign.out"}, 1, [](const auto& x) { return (x[0] > 0) - (x[0] < 0); });
  add_generic(table, {"maximum.out", "executorch_prim::sym_max.Scalar"}, 2,
              [](const auto& x) { return larger(x[0], x[1]); });
  add_generic(table, {"minimum.out", "executorch_prim::sym_min.Scalar"}, 2,
              [](const auto& x) { return smaller(x[0], x[1]); });
}

template <typename Compare>
void add_comparison(KernelTable& table, const std::string& name, Compare compare) {
  add_generic(table,
              {name + ".Tensor_out", name + ".Scalar_out", "executorch_prim::" + name + ".Scalar"},
              2, [=](const auto& x) { return compare(x[0], x[1]); });
}

void add_logic(KernelTable& table) {
  add_comparison(table, "eq", std::equal_to());
  add_comparison(table, "ne", std::not_equal_to());
  add_comparison(table, "lt", std::less());
  add_comparison(table, "le", std::less_equal());
  add_comparison(table, "gt", std::greater());
  add_comparison(table, "ge", std::greater_equal());
  add_generic(table, {"logical_and.out"}, 2, [](const auto& x) { return x[0] != 0 && x[1] != 0; });
  add_generic(table, {"logical_or.out"}, 2, [](const auto& x) { return x[0] != 0 || x[1] != 0; });
  add_generic(table, {"logical_xor.out"}, 2,
              [](const auto& x) { return (x[0] != 0) != (x[1] != 0); });
  add_generic(table, {"logical_not.out", "executorch_prim::sym_not.Scalar"}, 1,
              [](const auto& x) { return x[0] == 0; });
  add_generic(table, {"where.self_out", "executorch_prim::sym_ite.Scalar"}, 3,
              [](const auto& x) { return x[0] != 0 ? x[1] : x[2]; });
  add_generic(table, {"masked_fill.Scalar_out"}, 3,
              [](const auto& x) { return x[1] != 0 ? x[2] : x[0]; });

  add_map(table, {"bitwise_and.Tensor_out", "bitwise_and.Scalar_out"}, 2, {},
          [](const Integers& x) { return x[0] & x[1]; });
  add_map(table, {"bitwise_or.Tensor_out", "bitwise_or.Scalar_out"}, 2, {},
          [](const Integers& x) { return x[0] | x[1]; });
  add_map(table, {"bitwise_xor.Tensor_out", "bitwise_xor.Scalar_out"}, 2, {},
          [](const Integers& x) { return x[0] ^ x[1]; });
  table.add({"bitwise_not.out"}, [](const Call& call) {
    const std::int64_t mask = call.tensor(0).type == DataType::Bool ? 1 : -1;
    return map_elements(call, {call.operand(0)}, {},
                        [=](const Integers& x) { return x[0] ^ mask; });
  });
  add_map(table,
          {"bitwise_left_shift.Tensor_out", "bitwise_left_shift.Tensor_Scalar_out",
           "__lshift__.Tensor_out", "__lshift__.Scalar_out"},
          2, {}, [](const Integers& x) { return x[1] < 0 || x[1] > 63 ? 0 : x[0] << x[1]; });
  add_map(table,
          {"bitwise_right_shift.Tensor_out", "bitwise_right_shift.Tensor_Scalar_out",
           "__rshift__.Tensor_out", "__rshift__.Scalar_out"},
          2, {}, [](const Integers& x) { return x[0] >> (x[1] < 0 || x[1] > 63 ? 63 : x[1]); });
}

}  // namespace

void add_pointwise_kernels(KernelTable& table) {
  add_functions(table);
  add_activations(table);
  add_arithmetic(table);
  add_logic(table);
}

}  // namespace npusim::conformance::executorch
