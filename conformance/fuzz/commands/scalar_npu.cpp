#include "conformance/fuzz/commands/scalar_npu.h"

#include <algorithm>
#include <cmath>

namespace npusim::conformance {
namespace {

// DOUBLE is written as the two steps that it stands for: ties up at `first_shift`, then ties away
// from zero for the rest.
Wide shift_rounded(Wide value, int shift, Rounding rounding, int first_shift = 31) {
  if (shift == 0) return value;
  if (rounding == Rounding::Truncate) return value / power_of_two(shift);
  if (rounding == Rounding::Natural || shift <= first_shift) {
    return (value + power_of_two(shift - 1)) >> shift;
  }
  const Wide high = (value + power_of_two(first_shift - 1)) >> first_shift;
  const Wide divisor = power_of_two(shift - first_shift);
  return (high + (high < 0 ? -divisor : divisor) / 2) / divisor;
}

std::int64_t sigmoid_sample(int index) {
  static const std::array<std::int64_t, 256> samples = [] {
    std::array<std::int64_t, 256> table = {};
    for (int i = 0; i < 256; ++i) table[i] = std::llround(65536 / (1 + std::exp(-i / 24.0)));
    for (const int i : {4,  8,  12, 14, 15, 16, 17, 19, 20,  21,  22,  25,  27,  28, 29,
                        30, 31, 33, 34, 35, 37, 39, 40, 41,  43,  44,  45,  46,  49, 50,
                        54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255}) {
      ++table[i];
    }
    return table;
  }();
  return samples.at(index);
}

Wide tanh_or_sigmoid(Wide value, bool tanh) {
  const int fraction_bits = tanh ? 8 : 9;
  const Wide magnitude = value < 0 ? -value : value;
  Wide t = tanh ? 0xFFFF00 : 0x1FFFC00;
  if (magnitude >> fraction_bits < 255) {
    const int i = static_cast<int>(magnitude >> fraction_bits);
    t = sigmoid_sample(i) * power_of_two(fraction_bits) +
        magnitude % power_of_two(fraction_bits) * (sigmoid_sample(i + 1) - sigmoid_sample(i));
  }
  if (tanh) return (value >= 0 ? t - power_of_two(23) + 128 : power_of_two(23) - t + 127) >> 8;
  return (value >= 0 ? t + 512 : power_of_two(25) - t + 511) >> 10;
}

Wide scaled_sum(const KernelOperation& op, Wide a, Wide b) {
  const OperandScaling& scaling = op.operand_scaling;
  if (scaling.mode == OperandScaling::Mode::Multiply) {
    a *= scaling.a.multiplier;
    b *= scaling.b;
  } else {
    const int headroom = element_bytes(op.ifm.type) == 1 ? 20 : 15;
    const bool first = scaling.mode == OperandScaling::Mode::RescaleA;
    Wide& rescaled = first ? a : b;
    rescaled = shift_rounded(rescaled * scaling.a.multiplier, scaling.a.shift, scaling.rounding,
                             31 - headroom);
    (first ? b : a) *= power_of_two(headroom - 1);
  }
  return op.kind == OpKind::Add ? a + b : a - b;
}

Wide elementwise_value(const KernelOperation& op, Wide a, Wide b) {
  switch (op.kind) {
    case OpKind::Mul:
      return a * b;
    case OpKind::Min:
      return std::min(a, b);
    case OpKind::Max:
      return std::max(a, b);
    case OpKind::LeakyRelu:
      return a;
    case OpKind::Abs:
      return a < 0 ? -a : a;
    case OpKind::Clz: {
      int zeros = 0;
      while (zeros < 32 && (a >> (31 - zeros) & 1) == 0) ++zeros;
      return zeros;
    }
    case OpKind::Shr:
      return shift_rounded(a, static_cast<int>(std::min<Wide>(b, 63)), op.rounding);
    case OpKind::Shl:
      return low_bits(a * power_of_two(static_cast<int>(std::min<Wide>(b, 63))), 32);
    default:
      return scaled_sum(op, a, b);
  }
}

std::int64_t window_value(const KernelOperation& op, const std::vector<std::int64_t>& input,
                          const PlainWeights& weights, const std::vector<WindowTap>& taps, int c) {
  const std::int64_t depth = op.ifm.shape.depth;
  const std::int64_t taps_in_all = op.window.taps_y() * op.window.taps_x();
  std::int64_t sum = op.kind == OpKind::MaxPool ? INT64_MIN : 0;
  for (const auto& [tap, pixel] : taps) {
    const auto value = [&, &at = pixel](std::int64_t channel) {
      return at ? input[*at * depth + channel] : 0;
    };
    if (op.kind == OpKind::Conv) {
      for (int i = 0; i < depth; ++i)
        sum += value(i) * weights[(c * taps_in_all + tap) * depth + i];
    } else if (op.kind == OpKind::ReduceSum) {
      for (int i = 0; i < depth; ++i) sum += value(i);
    } else if (op.kind == OpKind::Depthwise) {
      sum += value(c) * weights[c * taps_in_all + tap];
    } else {
      sum = op.kind == OpKind::MaxPool ? std::max(sum, value(c)) : sum + value(c);
    }
  }
  return sum;
}

}  // namespace

ScalarNpu::Sums ScalarNpu::window_sums(const KernelOperation& op,
                                       const PlainWeights& weights) const {
  const std::vector<std::int64_t> input = memory_.centred(op.ifm);
  Sums result;
  for (int y = 0; y < op.ofm.shape.height; ++y) {
    for (int x = 0; x < op.ofm.shape.width; ++x) {
      const std::vector<WindowTap> taps =
          window_taps_at(op.window, op.ofm.shape, op.ifm.shape.width, y, x);
      for (int c = 0; c < op.ofm.shape.depth; ++c) {
        const Wide exact = window_value(op, input, weights, taps, c);
        Wide sum = op.kind == OpKind::MaxPool ? exact : low_bits(exact, op.accumulator_bits);
        result.undefined = result.undefined || sum != exact;
        if (op.kind == OpKind::AveragePool && op.window.padded()) {
          const Wide count = std::ssize(taps);
          sum = (2 * sum + (sum < 0 ? -count : count)) / (2 * count);
        }
        result.values.push_back(sum);
      }
    }
  }
  return result;
}

ScalarNpu::Sums ScalarNpu::elementwise_sums(const KernelOperation& op) const {
  const Shape3& other = op.ifm2.shape;
  Sums result;
  for (int y = 0; y < op.ofm.shape.height; ++y) {
    for (int x = 0; x < op.ofm.shape.width; ++x) {
      for (int c = 0; c < op.ofm.shape.depth; ++c) {
        Wide a = memory_.load(op.ifm, y, x, c) - op.ifm.zero_point;
        Wide b = op.reads_ifm2()
                     ? memory_.load(op.ifm2, y % other.height, x % other.width, c % other.depth)
                     : op.ifm2_scalar.value_or(0);
        b -= op.ifm2.zero_point;
        if (op.swap_operands) std::swap(a, b);
        result.undefined =
            result.undefined || ((op.kind == OpKind::Shr || op.kind == OpKind::Shl) && b > 31);
        result.values.push_back(elementwise_value(op, a, b));
      }
    }
  }
  return result;
}

ScalarNpu::Sums ScalarNpu::sums(const KernelOperation& op, const PlainWeights& weights) const {
  return is_elementwise(op.kind) ? elementwise_sums(op) : window_sums(op, weights);
}

Wide ScalarNpu::scaled(const KernelOperation& op, Wide sum, int channel) {
  Scale scale = op.ofm_scale.value_or(Scale{1, 0});
  if (has_weights(op.kind)) {
    const RegionSpan& records = op.scales.at(channel % op.cores);
    const std::vector<std::uint8_t>& bytes = memory_.region(records.region.index);
    const auto at = static_cast<std::int64_t>(records.offset) + channel / op.cores * 10;
    sum += read_bytes(bytes, at, 5, true);
    scale = {static_cast<std::uint32_t>(read_bytes(bytes, at + 5, 4, false)),
             bytes.at(at + 9) & 63};
  } else if (op.kind == OpKind::Mul && element_bytes(op.ifm.type) == 4) {
    scale.multiplier = 1;
  } else if (op.kind == OpKind::Min || op.kind == OpKind::Max || op.kind == OpKind::Clz ||
             op.kind == OpKind::Shr || op.kind == OpKind::Shl || op.kind == OpKind::MaxPool ||
             (op.kind == OpKind::LeakyRelu && sum >= 0) ||
             (op.kind == OpKind::AveragePool && op.window.padded())) {
    return sum;
  }
  const Wide value = shift_rounded(sum * scale.multiplier, scale.shift, op.rounding);
  const Wide code = value + op.ofm.zero_point;
  const bool unclamped = element_bytes(op.output_range()) == 4
                             ? value == low_bits(value, 32)
                             : code > op.activation.min && code < op.activation.max;
  if (value != 0 && unclamped && op.kind != OpKind::LeakyRelu) {
    corners_.see_shift(scale.shift, value < 0);
  }
  return value;
}

std::int64_t ScalarNpu::activated(const KernelOperation& op, Wide value) const {
  const Activation& activation = op.activation;
  const DataType range = activation.range.value_or(op.ofm.type);
  if (activation.function == Activation::Function::Tanh ||
      activation.function == Activation::Function::Sigmoid) {
    value = tanh_or_sigmoid(value, activation.function == Activation::Function::Tanh);
  }
  value = element_bytes(range) == 4
              ? std::clamp<Wide>(value, INT32_MIN, INT32_MAX)
              : std::clamp<Wide>(value + op.ofm.zero_point, activation.min, activation.max);
  if (activation.function != Activation::Function::Table) return static_cast<std::int64_t>(value);

  const std::int64_t table = (config_.shram_kib - 2) * 1024 + 256 * activation.table;
  const auto index = static_cast<std::int64_t>(value) - min_value(range);
  if (element_bytes(range) == 1) {
    const int entry_bytes = element_bytes(op.ofm.type);
    return read_bytes(shram_, table + index * entry_bytes, entry_bytes, true);
  }
  const std::int64_t base = read_bytes(shram_, table + index / 128 * 4, 2, true);
  const std::int64_t slope = read_bytes(shram_, table + index / 128 * 4 + 2, 2, true);
  return base + ((slope * (index % 128) + 64) >> 7);
}

void ScalarNpu::finish(const KernelOperation& op, const Sums& sums) {
  auto sum = sums.values.begin();
  for (int y = 0; y < op.ofm.shape.height; ++y) {
    for (int x = 0; x < op.ofm.shape.width; ++x) {
      for (int c = 0; c < op.ofm.shape.depth; ++c) {
        if (has_weights(op.kind)) corners_.see_sum(static_cast<std::int64_t>(*sum));
        memory_.store(op.ofm, y, x, c, activated(op, scaled(op, *sum++, c)));
      }
    }
  }
}

void ScalarNpu::copy(const DmaOperation& dma) {
  const auto bytes = static_cast<std::int64_t>(dma.bytes);
  const auto at = [&](const DmaSide& side, int plane, int row, std::int64_t byte) -> std::uint8_t& {
    const std::int64_t rows_before = std::int64_t{plane} * dma.rows + row;
    std::int64_t offset = static_cast<std::int64_t>(side.offset) + rows_before * bytes + byte;
    if (side.dimensions == 2) offset += rows_before * dma.row_skip;
    if (side.dimensions == 3) offset += row * dma.row_skip + plane * dma.plane_skip;
    return (side.shram ? shram_ : memory_.region(side.region.index)).at(offset);
  };
  for (int plane = 0; plane < dma.planes; ++plane) {
    for (int row = 0; row < dma.rows; ++row) {
      for (std::int64_t byte = 0; byte < bytes; ++byte) {
        at(dma.destination, plane, row, byte) = at(dma.source, plane, row, byte);
      }
    }
  }
}

}  // namespace npusim::conformance
