#include "conformance/reference/elementwise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "conformance/reference/fixed_point.h"
#include "conformance/reference/indexing.h"

namespace npusim::reference {
namespace {

using RealPair = float (*)(float, float);

// The two operands and the result of one operator.
struct BinaryCall {
  const Tensor& a;
  const Tensor& b;
  FusedActivation activation;
  const OutputSpec& output;

  bool real() const { return a.type() == Type::Float32; }
  bool plain() const { return a.type() == Type::Int32 || a.type() == Type::Int64; }
  float output_scale() const { return output.quantization.scale(); }

  Tensor make_result() const {
    require_same_type(a.type(), b.type());
    return {output, broadcast_shape(a.shape(), b.shape())};
  }

  Tensor on_reals(RealPair combine) const {
    Tensor result = make_result();
    const Limits<float> limits = real_limits(activation);
    for_each_pair(a.shape(), b.shape(), [&](std::int64_t index, std::int64_t i, std::int64_t j) {
      result.set_real(index, limits.clamp(combine(a.real(i), b.real(j))));
    });
    return result;
  }

  template <typename CodePair>
  Tensor on_integers(const CodePair& combine) const {
    Tensor result = make_result();
    const Limits<std::int64_t> limits = code_limits(activation, output);
    for_each_pair(a.shape(), b.shape(), [&](std::int64_t index, std::int64_t i, std::int64_t j) {
      result.set_integer(index, limits.clamp(combine(a.integer(i), b.integer(j))));
    });
    return result;
  }

  // Plain integers wrap.
  template <typename Operator>
  Tensor on_plain(Operator combine) const {
    return on_integers([&](std::uint64_t x, std::uint64_t y) {
      const auto value = static_cast<std::int64_t>(combine(x, y));
      return output.type == Type::Int32 ? static_cast<std::int32_t>(value) : value;
    });
  }

  // `combine` sees and gives codes without their zero points.
  template <typename CodePair>
  Tensor on_codes(const CodePair& combine) const {
    const std::int64_t a_zero = a.zero_point();
    const std::int64_t b_zero = b.zero_point();
    const std::int64_t zero = output.quantization.zero_point();
    return on_integers(
        [&](std::int64_t x, std::int64_t y) { return combine(x - a_zero, y - b_zero) + zero; });
  }
};

// Brings two operands to one fine unit: twice the larger scale, over 2^bits.
class CommonScale {
 public:
  CommonScale(const Tensor& a, const Tensor& b, int bits)
      : bits_(bits),
        coarse_(2.0 * std::max(a.scale(), b.scale())),
        a_(Multiplier::of(a.scale() / coarse_)),
        b_(Multiplier::of(b.scale() / coarse_)) {}

  double unit() const { return coarse_ / (1 << bits_); }
  std::int64_t a(std::int64_t code) const { return rescale(code << bits_, a_); }
  std::int64_t b(std::int64_t code) const { return rescale(code << bits_, b_); }

 private:
  int bits_;
  double coarse_;
  Multiplier a_;
  Multiplier b_;
};

Tensor add_codes(const BinaryCall& call, int b_sign) {
  const CommonScale common(call.a, call.b, call.a.type() == Type::Int16 ? 15 : 20);
  const Multiplier multiplier = Multiplier::of(common.unit() / call.output_scale());
  return call.on_codes([&](std::int64_t x, std::int64_t y) {
    return rescale(common.a(x) + b_sign * common.b(y), multiplier);
  });
}

std::int64_t divide_codes(std::int64_t x, std::int64_t y, Multiplier multiplier) {
  require(y != 0, "a divisor is zero");
  const auto dividend = static_cast<std::int32_t>(y < 0 ? -x : x);
  const Multiplier inverse = fixed_reciprocal(static_cast<std::int32_t>(std::abs(y)), 31);
  const int room = std::countl_zero(static_cast<std::uint32_t>(dividend ^ (dividend >> 31))) - 1;
  const std::int32_t quotient = rescale(dividend, {inverse.value, room});
  return rescale(quotient, {multiplier.value, multiplier.exponent + inverse.exponent - room});
}

// From the remainder of a division that rounds towards zero, which has the dividend's sign.
template <typename T>
T with_sign_of_divisor(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

std::int64_t floor_remainder(std::int64_t x, std::int64_t y) {
  require(y != 0, "a divisor is zero");
  return y == -1 ? 0 : with_sign_of_divisor(x % y, y);
}

template <typename T>
bool holds(Comparison comparison, T x, T y) {
  switch (comparison) {
    case Comparison::Equal:
      return x == y;
    case Comparison::NotEqual:
      return x != y;
    case Comparison::Less:
      return x < y;
    case Comparison::LessEqual:
      return x <= y;
    case Comparison::Greater:
      return x > y;
    default:
      return x >= y;
  }
}

}  // namespace

Tensor add(const Tensor& a, const Tensor& b, FusedActivation activation, const OutputSpec& output) {
  const BinaryCall call{a, b, activation, output};
  if (call.real()) return call.on_reals([](float x, float y) { return x + y; });
  return call.plain() ? call.on_plain(std::plus()) : add_codes(call, 1);
}

Tensor subtract(const Tensor& a, const Tensor& b, FusedActivation activation,
                const OutputSpec& output) {
  const BinaryCall call{a, b, activation, output};
  if (call.real()) return call.on_reals([](float x, float y) { return x - y; });
  return call.plain() ? call.on_plain(std::minus()) : add_codes(call, -1);
}

Tensor multiply(const Tensor& a, const Tensor& b, FusedActivation activation,
                const OutputSpec& output) {
  const BinaryCall call{a, b, activation, output};
  if (call.real()) return call.on_reals([](float x, float y) { return x * y; });
  if (call.plain()) return call.on_plain(std::multiplies());
  const Multiplier multiplier = Multiplier::of(a.scale() * b.scale() / call.output_scale());
  return call.on_codes([&](std::int64_t x, std::int64_t y) { return rescale(x * y, multiplier); });
}

Tensor divide(const Tensor& a, const Tensor& b, FusedActivation activation,
              const OutputSpec& output) {
  const BinaryCall call{a, b, activation, output};
  if (call.real()) return call.on_reals([](float x, float y) { return x / y; });
  if (a.type() == Type::Int64) refuse_type(a.type());
  if (call.plain()) {
    return call.on_integers([](std::int64_t x, std::int64_t y) {
      require(y != 0, "a divisor is zero");
      return x / y;
    });
  }
  const Multiplier multiplier = Multiplier::of(a.scale() / (b.scale() * call.output_scale()));
  return call.on_codes(
      [&](std::int64_t x, std::int64_t y) { return divide_codes(x, y, multiplier); });
}

Tensor floor_divide(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const BinaryCall call{a, b, FusedActivation::None, output};
  if (call.real()) {
    return call.on_reals([](float x, float y) {
      require(y != 0, "a divisor is zero");
      return static_cast<float>(std::floor(double{x} / y));
    });
  }
  if (a.type() == Type::Int64) refuse_type(a.type());
  return call.on_integers(
      [](std::int64_t x, std::int64_t y) { return (x - floor_remainder(x, y)) / y; });
}

Tensor floor_modulo(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const BinaryCall call{a, b, FusedActivation::None, output};
  if (!call.real()) return call.on_integers(floor_remainder);
  return call.on_reals([](float x, float y) { return with_sign_of_divisor(std::fmod(x, y), y); });
}

Tensor squared_difference(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const BinaryCall call{a, b, FusedActivation::None, output};
  if (call.real()) return call.on_reals([](float x, float y) { return (x - y) * (x - y); });
  if (call.plain()) return call.on_plain([](auto x, auto y) { return (x - y) * (x - y); });
  const CommonScale common(a, b, a.type() == Type::Int16 ? 0 : 7);
  const Multiplier multiplier = Multiplier::of(common.unit() * common.unit() / call.output_scale());
  return call.on_codes([&](std::int64_t x, std::int64_t y) {
    const std::int64_t difference = common.a(x) - common.b(y);
    return rescale(difference * difference, multiplier);
  });
}

Tensor prelu(const Tensor& input, const Tensor& slopes, const OutputSpec& output) {
  const BinaryCall call{input, slopes, FusedActivation::None, output};
  if (call.real()) return call.on_reals([](float x, float slope) { return x < 0 ? x * slope : x; });
  if (call.plain()) refuse_type(input.type());
  const Multiplier positive = Multiplier::of(input.scale() / call.output_scale());
  const Multiplier negative = Multiplier::of(input.scale() * slopes.scale() / call.output_scale());
  return call.on_codes([&](std::int64_t x, std::int64_t slope) {
    return x < 0 ? rescale(x * slope, negative) : rescale(x, positive);
  });
}

Tensor minimum(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const BinaryCall call{a, b, FusedActivation::None, output};
  if (call.real()) return call.on_reals([](float x, float y) { return x < y ? x : y; });
  return call.on_integers([](std::int64_t x, std::int64_t y) { return std::min(x, y); });
}

Tensor maximum(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const BinaryCall call{a, b, FusedActivation::None, output};
  if (call.real()) return call.on_reals([](float x, float y) { return x > y ? x : y; });
  return call.on_integers([](std::int64_t x, std::int64_t y) { return std::max(x, y); });
}

Tensor combine_reals(const Tensor& a, const Tensor& b, float (*combine)(float, float),
                     const OutputSpec& output) {
  return BinaryCall{a, b, FusedActivation::None, output}.on_reals(combine);
}

Tensor compare(Comparison comparison, const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const BinaryCall call{a, b, FusedActivation::None, output};
  if (call.real()) {
    Tensor result = call.make_result();
    for_each_pair(a.shape(), b.shape(), [&](std::int64_t index, std::int64_t i, std::int64_t j) {
      result.set_integer(index, holds(comparison, a.real(i), b.real(j)));
    });
    return result;
  }
  if (!is_8_bit(a.type()) || a.quantization().empty()) {
    return call.on_integers([&](auto x, auto y) { return holds(comparison, x, y); });
  }
  // TFLite compares real values in units of 2^-8.
  const Multiplier a_scale = Multiplier::of(a.scale());
  const Multiplier b_scale = Multiplier::of(b.scale());
  return call.on_codes([&](std::int64_t x, std::int64_t y) {
    return holds(comparison, rescale(x * 256, a_scale), rescale(y * 256, b_scale));
  });
}

Tensor select(const Tensor& condition, const Tensor& a, const Tensor& b, const OutputSpec& output) {
  const Shape shape = broadcast_shape(condition.shape(), broadcast_shape(a.shape(), b.shape()));
  Tensor result(output, shape);
  const auto rank = static_cast<int>(shape.size());
  const Shape condition_strides = broadcast_strides(condition.shape(), rank);
  const Shape a_strides = broadcast_strides(a.shape(), rank);
  const Shape b_strides = broadcast_strides(b.shape(), rank);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    const bool first = condition.integer(offset_at(at, condition_strides)) != 0;
    result.copy_element(index, first ? a : b, offset_at(at, first ? a_strides : b_strides));
  });
  return result;
}

}  // namespace npusim::reference
