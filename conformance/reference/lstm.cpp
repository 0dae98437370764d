#include "conformance/reference/lstm.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "conformance/reference/activation.h"
#include "conformance/reference/conv.h"
#include "conformance/reference/elementwise.h"
#include "conformance/reference/fixed_point.h"
#include "conformance/reference/movement.h"
#include "conformance/reference/rounding.h"

namespace npusim::reference {
namespace {

constexpr Limits<std::int64_t> kInt16Limits = {INT16_MIN, INT16_MAX};

// One gate's activations, in units of 2^-15.
std::vector<std::int64_t> gate_values(const LstmGate& gate, std::int32_t (*table)(std::int64_t),
                                      const Tensor& input, const Tensor& hidden) {
  const OutputSpec sums = {Type::Int16, Quantization::per_tensor(0x1p-12F, 0), hidden.shape()};
  const Tensor fresh =
      fully_connected(input, gate.input_weights, &gate.bias, FusedActivation::None, sums);
  const Tensor recurrent =
      fully_connected(hidden, gate.recurrent_weights, nullptr, FusedActivation::None, sums);
  std::vector<std::int64_t> values(hidden.size());
  for (std::int64_t i = 0; i < hidden.size(); ++i) {
    values[i] = table(3 * kInt16Limits.clamp(fresh.integer(i) + recurrent.integer(i)));
  }
  return values;
}

void lstm_step(const Tensor& input, const LstmCell& cell, LstmState& state) {
  const auto admit = gate_values(cell.input, table_logistic, input, state.hidden);
  const auto keep = gate_values(cell.forget, table_logistic, input, state.hidden);
  const auto update = gate_values(cell.update, table_tanh, input, state.hidden);
  const auto reveal = gate_values(cell.output, table_logistic, input, state.hidden);

  const double cell_scale = state.cell.scale();
  const Multiplier to_kept = Multiplier::of(0x1p-15);
  const Multiplier to_cell = Multiplier::of(0x1p-30 / cell_scale);
  const Multiplier to_hidden = Multiplier::of(0x1p-30 / state.hidden.scale());
  const double to_table = 12288 * std::exp2(std::round(std::log2(cell_scale)));
  const std::int64_t clip = round_into(std::trunc(cell.clip / cell_scale), 0, INT16_MAX);
  const Limits<std::int64_t> limits =
      cell.clip > 0 ? Limits<std::int64_t>{-clip, clip} : kInt16Limits;
  for (std::int64_t i = 0; i < state.cell.size(); ++i) {
    const std::int64_t value =
        limits.clamp(kInt16Limits.clamp(rescale(keep[i] * state.cell.integer(i), to_kept)) +
                     kInt16Limits.clamp(rescale(admit[i] * update[i], to_cell)));
    state.cell.set_integer(i, value);
    const double argument = std::floor(static_cast<double>(value) * to_table + 0.5);
    const std::int64_t squashed = table_tanh(round_into(argument, INT32_MIN, INT32_MAX));
    const std::int64_t code = rescale(squashed * reveal[i], to_hidden);
    state.hidden.set_saturated(i, code + state.hidden.zero_point());
  }
}

void real_lstm_step(const Tensor& input, const LstmCell& cell, LstmState& state) {
  const OutputSpec form = {Type::Float32, {}, state.hidden.shape()};
  const auto sums = [&](const LstmGate& gate) {
    constexpr FusedActivation kNone = FusedActivation::None;
    return add(fully_connected(input, gate.input_weights, &gate.bias, kNone, form),
               fully_connected(state.hidden, gate.recurrent_weights, nullptr, kNone, form), kNone,
               form);
  };
  const Tensor admit = logistic(sums(cell.input), form);
  const Tensor keep = logistic(sums(cell.forget), form);
  const Tensor update = hyperbolic_tangent(sums(cell.update), form);
  const Tensor reveal = logistic(sums(cell.output), form);
  const Limits<float> limits =
      cell.clip > 0 ? Limits<float>{-cell.clip, cell.clip} : real_limits(FusedActivation::None);
  for (std::int64_t i = 0; i < state.cell.size(); ++i) {
    const float value =
        limits.clamp(keep.real(i) * state.cell.real(i) + admit.real(i) * update.real(i));
    state.cell.set_real(i, value);
    state.hidden.set_real(i, std::tanh(value) * reveal.real(i));
  }
}

}  // namespace

Tensor lstm(const Tensor& input, const LstmCell& cell, bool time_major, LstmState& state,
            const OutputSpec& output) {
  const bool real = input.type() == Type::Float32;
  if (!real && input.type() != Type::Int8 && input.type() != Type::Int16) refuse_type(input.type());
  require_same_type(state.hidden.type(), input.type());
  require_same_type(state.cell.type(), real ? Type::Float32 : Type::Int16);
  require(input.rank() == 3 && input.size() > 0, "the input must have 3 dimensions");
  const int time_axis = time_major ? 0 : 1;
  const std::int64_t batches = input.shape()[1 - time_axis];
  const std::int64_t steps = input.shape()[time_axis];
  require(state.cell.size() == state.hidden.size() && state.cell.size() % batches == 0,
          "the states do not fit the input");
  const std::int64_t units = state.cell.size() / batches;
  require_bounded_work(steps * state.cell.size(), 4 * (units + input.shape()[2]));

  Tensor result(output, {input.shape()[0], input.shape()[1], units});
  Indices begin = {0, 0, 0};
  Indices sizes = {-1, -1, -1};
  sizes[time_axis] = 1;
  for (std::int64_t step = 0; step < steps; ++step) {
    begin[time_axis] = step;
    (real ? real_lstm_step : lstm_step)(slice(input, begin, sizes, input.like()), cell, state);
    for (std::int64_t i = 0; i < state.hidden.size(); ++i) {
      const std::int64_t row = time_major ? step * batches + i / units : i / units * steps + step;
      result.copy_element(row * units + i % units, state.hidden, i);
    }
  }
  return result;
}

}  // namespace npusim::reference
