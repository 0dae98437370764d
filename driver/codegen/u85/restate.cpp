#include "driver/codegen/u85/restate.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "driver/codegen/multiplier.h"
#include "driver/shapes/refusal.h"
#include "model/base/unaligned.h"
#include "model/core/geometry.h"
#include "model/core/sigmoid_samples.h"
#include "model/u85/native_form.h"
#include "model/u85/scale_record.h"

namespace npusim::driver::u85 {
namespace {

using npusim::u85::record_bias_bits;
using npusim::u85::record_multiplier_bits;

std::int64_t largest_input(const FeatureMap& map) {
  return std::max(max_value(map.type) - map.zero_point, map.zero_point - min_value(map.type));
}

bool records_fit(const KernelOperation& op, const Filter& filter, int accumulator_bits) {
  const std::int64_t bias_limit = std::int64_t{1} << (record_bias_bits(accumulator_bits) - 1);
  return std::ranges::all_of(filter.channels(), [&](const ChannelScale& channel) {
    const Scale scale = scale_in_record(channel.scale, accumulator_bits);
    // A shorter shift would move the bit at which Double first rounds.
    const bool rounds_alike =
        scale == channel.scale || op.rounding != Rounding::Double || channel.scale.shift <= 31;
    return channel.bias >= -bias_limit && channel.bias < bias_limit && rounds_alike &&
           scale.multiplier >> record_multiplier_bits(accumulator_bits) == 0;
  });
}

bool sums_fit_32_bits(const KernelOperation& op, const Filter& filter) {
  const std::size_t terms = filter.taps().elements();
  for (std::size_t first = 0; first < filter.weights().size(); first += terms) {
    std::int64_t sum = 0;
    for (const int weight : filter.weights().subspan(first, terms)) sum += std::abs(weight);
    if (sum * largest_input(op.ifm) > INT32_MAX) return false;
  }
  return true;
}

// reciprocal_scale() with one bit less. Its excess must not carry any sum across a rounding point,
// and those lie at least 1 / (2 count) from a quotient that is no tie.
Scale shorter_reciprocal(const KernelOperation& op) {
  const auto count = static_cast<std::int64_t>(window_taps(op.window));
  const int shift = op.ofm_scale->shift - 1;
  const std::int64_t one = std::int64_t{1} << shift;
  const std::int64_t multiplier = one / count + 1;
  const std::int64_t excess = multiplier * count - one;
  if (excess * count * largest_input(op.ifm) * (count % 2 == 0 ? 1 : 2) >= one) {
    refuse_call("this NPU's 31-bit multiplier cannot average {} values of {} exactly", count,
                to_string(op.ifm.type));
  }
  return {static_cast<std::uint32_t>(multiplier), shift};
}

// Both halves of the U55's curve. A negative value is looked up from its segment's far end, which
// is why those pairs start one sample further out.
std::array<std::uint8_t, 2048> make_curve(int last_sample) {
  const std::span<const std::uint16_t> samples = sigmoid_samples();
  std::array<std::uint8_t, 2048> table = {};
  const auto put = [&](std::size_t pair, int base, int slope) {
    store_integer(&table[4 * pair], 2, base);
    store_integer(&table[4 * pair + 2], 2, slope);
  };
  for (std::size_t i = 0; i < 256; ++i) {
    const int near = i < 255 ? samples[i] : last_sample;
    const int far = i < 255 ? samples[i + 1] : last_sample;
    put(256 + i, near - 32768, far - near);
    put(255 - i, 32768 - far, far - near);
  }
  return table;
}

}  // namespace

int accumulator_bits_for(const KernelOperation& op, const std::optional<Filter>& filter) {
  if (op.accumulator_start == AccumulatorStart::Ifm2)
    return op.ifm2.type == DataType::Int64 ? 48 : 32;
  const bool reads_int16 = element_bytes(op.ifm.type) == 2;
  // Such sums fit 32 bits, and are reported to give zeros in 48 (docs/u85.md).
  if (reads_int16 && op.kind == OpKind::ReduceSum && op.ifm.shape.depth <= 32768) return 32;
  const bool wide =
      op.accumulator_bits > 32 || (reads_int16 && (has_weights(op.kind) || reduces_depth(op.kind)));
  if (!filter) return wide ? 48 : 32;
  if (!wide && records_fit(op, *filter, 32)) return 32;
  if (records_fit(op, *filter, 48)) return 48;
  if (records_fit(op, *filter, 32) && sums_fit_32_bits(op, *filter)) return 32;
  refuse_call(
      "this NPU's scale records hold a 31-bit multiplier only if the bias and the sums fit 32 "
      "bits; otherwise the limit is 15 bits");
}

Scale scale_in_record(Scale scale, int accumulator_bits) {
  while (scale.multiplier >> record_multiplier_bits(accumulator_bits) != 0 &&
         scale.multiplier % 2 == 0 && scale.shift > 0) {
    scale = {scale.multiplier / 2, scale.shift - 1};
  }
  return scale;
}

KernelOperation restated(const NpuConfig& config, KernelOperation op) {
  using Function = Activation::Function;
  Activation& activation = op.activation;
  if (activation.function == Function::Tanh || activation.function == Function::Sigmoid) {
    if (op.ofm.type != DataType::Int16 || op.ofm.zero_point != 0) {
      refuse_call("this NPU's tanh and sigmoid give int16 with the zero point 0");
    }
    activation.function =
        activation.function == Function::Tanh ? Function::TableTanh : Function::TableSigmoid;
  }
  if (activation.overflow == Activation::Overflow::Saturate &&
      element_bytes(op.output_range()) >= 4) {
    activation.overflow = Activation::Overflow::Wrap;
    op.ofm.zero_point = 0;
  }
  const auto taps = static_cast<std::int64_t>(window_taps(op.window));
  if (op.kind == OpKind::AveragePool && !op.window.padded() && taps > 1 &&
      op.rounding == Rounding::Natural && op.ofm_scale == reciprocal_scale(taps)) {
    op.ofm_scale = shorter_reciprocal(op);
  }
  return npusim::u85::native_form(config, op);
}

std::span<const std::uint8_t> curve_table(Activation::Function function) {
  static const std::array<std::uint8_t, 2048> tanh = make_curve(65535);
  static const std::array<std::uint8_t, 2048> sigmoid = make_curve(65534);
  return function == Activation::Function::TableTanh ? tanh : sigmoid;
}

}  // namespace npusim::driver::u85
