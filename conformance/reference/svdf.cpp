#include "conformance/reference/svdf.h"

#include <vector>

#include "conformance/reference/conv.h"

namespace npusim::reference {
namespace {

// For each batch and unit: the bias, plus each of the unit's filters over its history.
template <typename T>
std::vector<T> filter_over_time(const std::vector<T>& history, const std::vector<T>& taps,
                                const std::vector<T>& bias, std::int64_t steps, int rank) {
  const std::int64_t filters = std::ssize(taps) / steps;
  std::vector<T> sums(history.size() / steps / rank);
  for (std::int64_t row = 0; row < std::ssize(history) / steps; ++row) {
    T sum = 0;
    for (std::int64_t step = 0; step < steps; ++step) {
      sum += taps[row % filters * steps + step] * history[row * steps + step];
    }
    if (row % rank == 0 && !bias.empty()) sums[row / rank] = bias[row % filters / rank];
    sums[row / rank] += sum;
  }
  return sums;
}

}  // namespace

Tensor svdf(const Tensor& input, const SvdfWeights& weights, FusedActivation activation,
            Tensor& state, const OutputSpec& output) {
  require(input.rank() == 2 && weights.features.rank() == 2 && weights.time.rank() == 2 &&
              weights.time.size() > 0,
          "the input and the weights must be matrices");
  const std::int64_t batches = input.shape()[0];
  const std::int64_t filters = weights.time.shape()[0];
  const std::int64_t steps = weights.time.shape()[1];
  require(weights.rank > 0 && filters % weights.rank == 0 &&
              weights.features.shape() == Shape{filters, input.shape()[1]} &&
              state.size() == batches * filters * steps &&
              (weights.bias == nullptr || weights.bias->size() == filters / weights.rank),
          "the weights, the bias and the state do not fit the input");
  require_same_type(weights.time.type(), state.type());
  const bool real = input.type() == Type::Float32;
  if (!real && (bytes_of(state.type()) > 2 ||
                (weights.bias != nullptr && weights.bias->type() != Type::Int32))) {
    throw Refusal("the state must have at most 16 bits, and the bias must be int32");
  }

  // TFLite saturates the newest entry before it adds the state's zero point.
  OutputSpec newest_form = {state.type()};
  if (!real) newest_form.quantization = Quantization::per_tensor(state.scale(), 0);
  const Tensor newest =
      fully_connected(input, weights.features, nullptr, FusedActivation::None, newest_form);
  for (std::int64_t i = 0; i < state.size(); ++i) {
    if (i % steps < steps - 1) {
      state.copy_element(i, state, i + 1);
    } else if (real) {
      state.set_real(i, newest.real(i / steps));
    } else {
      state.set_integer(i, newest.integer(i / steps) + state.zero_point());
    }
  }

  Tensor result(output, {batches, filters / weights.rank});
  if (real) {
    const std::vector<float> sums = filter_over_time(
        state.reals(), weights.time.reals(),
        weights.bias ? weights.bias->reals() : std::vector<float>(), steps, weights.rank);
    const Limits<float> limits = real_limits(activation);
    for (std::int64_t i = 0; i < result.size(); ++i) result.set_real(i, limits.clamp(sums[i]));
    return result;
  }
  std::vector<std::int64_t> history = state.integers();
  for (std::int64_t& code : history) code -= state.zero_point();
  const std::vector<std::int64_t> sums = filter_over_time(
      history, weights.time.integers(),
      weights.bias ? weights.bias->integers() : std::vector<std::int64_t>(), steps, weights.rank);
  const Multiplier multiplier =
      Multiplier::of(state.scale() * weights.time.scale() / result.scale());
  for (std::int64_t i = 0; i < result.size(); ++i) {
    result.set_saturated(i, std::int64_t{rescale(sums[i], multiplier)} + result.zero_point());
  }
  return result;
}

}  // namespace npusim::reference
