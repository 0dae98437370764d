// TOSA's operators on single elements, and its reductions.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "conformance/reference/tosa/evaluation.h"

namespace npusim::reference::tosa {
namespace {

using Value = std::int64_t;

int bits_of(Type type) { return 8 * bytes_of(type); }

// The same bits, without a sign.
Value zero_extended(Value value, Type type) {
  return type == Type::Int64 ? value : value & ((Value{1} << bits_of(type)) - 1);
}

template <typename Function>
void unary(Evaluation& call, const Function& function) {
  const Tensor& input = call.input(0);
  call.expect_shape(input.shape());
  for (std::int64_t i = 0; i < input.size(); ++i) call.put(i, function(input.integer(i)));
}

enum class Overflow { Undefined, Wraps };

template <typename Function>
void binary(Evaluation& call, const Function& function, Overflow overflow = Overflow::Undefined) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1, a.rank());
  call.expect_shape(broadcast_shape(a.shape(), b.shape()));
  for_each_pair(
      a.shape(), b.shape(), [&](std::int64_t index, std::int64_t in_a, std::int64_t in_b) {
        const Value value = function(a.integer(in_a), b.integer(in_b));
        overflow == Overflow::Wraps ? call.put_wrapped(index, value) : call.put(index, value);
      });
}

template <typename Function>
void simple_binary(Evaluation& call) {
  binary(call, Function());
}

// Calls function(value, amount).
template <typename Function>
void shift(Evaluation& call, const Function& function) {
  const auto checked = [&](Value value, Value amount) {
    call.assume(amount >= 0 && amount < bits_of(call.type()), "a shift is negative or too long");
    return function(value, static_cast<int>(amount & 63));
  };
  binary(call, checked, Overflow::Wraps);
}

void arithmetic_right_shift(Evaluation& call) {
  const bool rounds = call.attribute("round") != 0;
  shift(call, [=](Value value, int amount) {
    return (value >> amount) + (rounds && amount > 0 ? value >> (amount - 1) & 1 : 0);
  });
}

void multiply(Evaluation& call) {
  const Value amount = call.scalar_input(2);
  require(amount >= 0 && amount <= 63, "its shift must be from 0 to 63");
  const Value half = amount == 0 ? 0 : Value{1} << (amount - 1);
  binary(
      call, [=](Value a, Value b) { return scale(a, b, half, static_cast<int>(amount)); },
      amount == 0 ? Overflow::Wraps : Overflow::Undefined);
}

void divide(Evaluation& call) {
  binary(call, [&](Value a, Value b) {
    call.assume(b != 0, "a divisor is zero");
    return b == 0 ? 0 : a / b;
  });
}

void negate(Evaluation& call) {
  const Tensor& input = call.input(0);
  call.expect_shape(input.shape());
  const Value offset = call.scalar_input(1) + call.scalar_input(2);
  for (std::int64_t i = 0; i < input.size(); ++i) {
    call.assume(input.integer(i) != INT32_MIN, "a result does not fit its type");
    call.put_saturated(i, offset - input.integer(i));
  }
}

// An int16 table has an entry for every 128th value, and gives seven more bits between them.
void look_up(Evaluation& call) {
  const Type type = call.input(0).type();
  require((type == Type::Int8 && call.input(1).size() == 256) ||
              (type == Type::Int16 && call.input(1).size() == 513),
          "a table has 256 entries for int8, or 513 for int16");
  const std::vector<Value> table = call.input(1).integers();
  unary(call, [&](Value value) {
    if (type == Type::Int8) return table[value + 128];
    const Value entry = (value + 32768) >> 7;
    const Value slope = table[entry + 1] - table[entry];
    call.assume(slope >= INT16_MIN && slope <= INT16_MAX, "a table is too steep");
    return table[entry] * 128 + slope * (value & 127);
  });
}

void clamp(Evaluation& call) {
  const Value low = call.attribute("min_val");
  const Value high = call.attribute("max_val");
  require(low <= high, "its bounds are the wrong way round");
  unary(call, [=](Value value) { return std::clamp(value, low, high); });
}

void cast(Evaluation& call) {
  const Tensor& input = call.input(0);
  call.expect_shape(input.shape());
  for (std::int64_t i = 0; i < input.size(); ++i) {
    call.put_wrapped(i, call.type() == Type::Bool ? input.integer(i) != 0 : input.integer(i));
  }
}

void select(Evaluation& call) {
  const int rank = call.input(0).rank();
  const Tensor* operands[] = {&call.input(0), &call.input(1, rank), &call.input(2, rank)};
  Shape shape;
  std::vector<Shape> strides;
  for (const Tensor* operand : operands) {
    shape = broadcast_shape(shape, operand->shape());
    strides.push_back(broadcast_strides(operand->shape(), rank));
  }
  call.expect_shape(shape);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    const int chosen = operands[0]->integer(offset_at(at, strides[0])) != 0 ? 1 : 2;
    call.put(index, operands[chosen]->integer(offset_at(at, strides[chosen])));
  });
}

// Double rounding first rounds the product to 31 fewer bits, with ties away from zero.
void rescale(Evaluation& call) {
  constexpr Value kDoubleRounding = 3;
  const Tensor& input = call.input(0);
  call.expect_shape(input.shape());
  const bool per_channel = call.attribute("per_channel") != 0 && input.rank() > 0;
  const std::int64_t channels = per_channel ? input.shape().back() : 1;
  const std::vector<Value> multipliers = call.input(1).integers();
  const std::vector<Value> shifts = call.input(2).integers();
  require(std::ssize(multipliers) == channels && std::ssize(shifts) == channels,
          "it needs one multiplier and one shift for each channel");
  require(bytes_of(call.type()) <= 4, "its result must have at most 32 bits");
  const bool wide_multiplier = call.attribute("scale32") != 0;
  const bool twice = wide_multiplier && call.attribute("rounding_mode") == kDoubleRounding;
  const bool from_unsigned = call.attribute("input_unsigned") != 0;
  const bool to_unsigned = call.attribute("output_unsigned") != 0;
  const auto as_input = [&](Value value) {
    return from_unsigned ? zero_extended(value, input.type()) : value;
  };
  const Value input_zero = as_input(call.scalar_input(3));
  const Value output_zero =
      to_unsigned ? zero_extended(call.scalar_input(4), call.type()) : call.scalar_input(4);
  const Value lowest = to_unsigned ? 0 : lowest_of(call.type());
  const Value highest = to_unsigned ? zero_extended(-1, call.type()) : highest_of(call.type());

  for (std::int64_t i = 0; i < input.size(); ++i) {
    const Value value = scale(as_input(input.integer(i)), 1, -input_zero, 0);
    const Value multiplier = multipliers[i % channels];
    const auto amount = static_cast<int>(std::clamp<Value>(shifts[i % channels], 1, 62));
    call.assume(multiplier >= 0 && amount >= 2 && amount == shifts[i % channels],
                "a multiplier is negative, or a shift is not from 2 to 62");
    const Value half = Value{1} << (amount - 1);
    const Value nudge = twice && amount > 31 ? (value < 0 ? -(1 << 30) : 1 << 30) : 0;
    const Value scaled = scale(value, multiplier, half + nudge, amount);
    call.assume(wide_multiplier ? value >= -half && value < half
                                : scaled >= INT32_MIN && scaled <= INT32_MAX,
                "a value is too large for its shift");
    call.put_wrapped(i, std::clamp(scaled + output_zero, lowest, highest));
  }
}

// Calls function(values along the axis). Only ARGMAX drops the axis.
template <typename Function>
void reduce(Evaluation& call, const Function& function, bool keeps_axis = true) {
  const Tensor& input = call.input(0);
  const int axis = call.axis();
  Shape shape = input.shape();
  std::vector<Value> lane(shape[axis]);
  require(!lane.empty(), "its axis is empty");
  shape[axis] = 1;
  if (!keeps_axis) shape.erase(shape.begin() + axis);
  call.expect_shape(shape);
  const std::int64_t inner = product_of(input.shape(), axis + 1, input.rank());
  for (std::int64_t i = 0, count = count_of(shape); i < count; ++i) {
    for (std::int64_t k = 0; k < std::ssize(lane); ++k) {
      lane[k] = input.integer((i / inner * std::ssize(lane) + k) * inner + i % inner);
    }
    call.put(i, function(lane));
  }
}

void reduce_to_largest(Evaluation& call) { reduce(call, std::ranges::max); }
void reduce_to_smallest(Evaluation& call) { reduce(call, std::ranges::min); }

void reduce_to_sum(Evaluation& call) {
  reduce(call, [&](const std::vector<Value>& lane) {
    Value sum = 0;
    for (const Value value : lane) {
      sum += value;
      call.assume(sum >= INT32_MIN && sum <= INT32_MAX, "a sum does not fit its type");
    }
    return sum;
  });
}

void first_largest(Evaluation& call) {
  reduce(
      call,
      [](const std::vector<Value>& lane) { return std::ranges::max_element(lane) - lane.begin(); },
      false);
}

}  // namespace

Kernels elementwise_kernels() {
  return {{"ADD", simple_binary<std::plus<Value>>},
          {"SUB", simple_binary<std::minus<Value>>},
          {"MUL", multiply},
          {"INTDIV", divide},
          {"MAXIMUM",
           [](Evaluation& call) { binary(call, [](Value a, Value b) { return std::max(a, b); }); }},
          {"MINIMUM",
           [](Evaluation& call) { binary(call, [](Value a, Value b) { return std::min(a, b); }); }},
          {"BITWISE_AND", simple_binary<std::bit_and<Value>>},
          {"BITWISE_OR", simple_binary<std::bit_or<Value>>},
          {"BITWISE_XOR", simple_binary<std::bit_xor<Value>>},
          {"LOGICAL_AND", simple_binary<std::logical_and<Value>>},
          {"LOGICAL_OR", simple_binary<std::logical_or<Value>>},
          {"LOGICAL_XOR",
           [](Evaluation& call) {
             binary(call, [](Value a, Value b) { return (a != 0) != (b != 0); });
           }},
          {"EQUAL", simple_binary<std::equal_to<Value>>},
          {"GREATER", simple_binary<std::greater<Value>>},
          {"GREATER_EQUAL", simple_binary<std::greater_equal<Value>>},
          {"ARITHMETIC_RIGHT_SHIFT", arithmetic_right_shift},
          {"LOGICAL_LEFT_SHIFT",
           [](Evaluation& call) { shift(call, [](Value a, int n) { return a << n; }); }},
          {"LOGICAL_RIGHT_SHIFT",
           [](Evaluation& call) {
             shift(call, [&](Value a, int n) { return zero_extended(a, call.type()) >> n; });
           }},
          {"ABS", [](Evaluation& call) { unary(call, [](Value a) { return std::abs(a); }); }},
          {"BITWISE_NOT", [](Evaluation& call) { unary(call, std::bit_not<Value>()); }},
          {"LOGICAL_NOT", [](Evaluation& call) { unary(call, std::logical_not<Value>()); }},
          {"CLZ",
           [](Evaluation& call) {
             unary(call, [](Value a) { return std::countl_zero(static_cast<std::uint32_t>(a)); });
           }},
          {"NEGATE", negate},
          {"TABLE", look_up},
          {"CLAMP", clamp},
          {"CAST", cast},
          {"SELECT", select},
          {"RESCALE", rescale},
          {"REDUCE_MAX", reduce_to_largest},
          {"REDUCE_ANY", reduce_to_largest},
          {"REDUCE_MIN", reduce_to_smallest},
          {"REDUCE_ALL", reduce_to_smallest},
          {"REDUCE_SUM", reduce_to_sum},
          {"ARGMAX", first_largest}};
}

}  // namespace npusim::reference::tosa
