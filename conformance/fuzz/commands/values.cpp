#include "conformance/fuzz/commands/values.h"

#include <algorithm>
#include <bit>

namespace npusim::conformance {

ValueSource::ValueSource(Choices& choices, std::int64_t low, std::int64_t high, std::int64_t centre)
    : low_(low),
      high_(high),
      centre_(centre),
      style_(choices.pick({Style::Uniform, Style::Uniform, Style::Uniform, Style::Near, Style::Near,
                           Style::Magnitudes, Style::Magnitudes, Style::Ends, Style::Ends,
                           Style::Highest, Style::Lowest, Style::Sparse})),
      bits_(choices.number(1, std::bit_width(static_cast<std::uint64_t>(high - low)))) {}

std::int64_t ValueSource::draw(Random& random) const {
  const auto near = [&](std::int64_t bits) {
    const std::int64_t reach = std::int64_t{1} << bits;
    return std::clamp(centre_ + random.between(-reach, reach), low_, high_);
  };
  const bool rare = random.next() % 16 == 0;
  switch (style_) {
    case Style::Near:
      return near(bits_ - 1);
    case Style::Magnitudes:
      return near(random.between(0, std::bit_width(static_cast<std::uint64_t>(high_ - low_))));
    case Style::Ends:
      if (!rare) return random.next() % 2 == 0 ? low_ : high_;
      break;
    case Style::Highest:
    case Style::Lowest:
      if (!rare || bits_ % 2 == 0) return style_ == Style::Highest ? high_ : low_;
      break;
    case Style::Sparse:
      if (!rare) return std::clamp(centre_, low_, high_);
      break;
    case Style::Uniform:
      break;
  }
  return random.between(low_, high_);
}

int random_register_value(Choices& choices, DataType type) {
  const int low = static_cast<int>(std::max<std::int64_t>(min_value(type), INT16_MIN));
  const int high = static_cast<int>(
      std::min<std::int64_t>(max_value(type), is_signed(type) ? INT16_MAX : UINT16_MAX));
  const int any = choices.number(low, high);
  return choices.pick({0, 0, any, any, low, high});
}

Shape3 random_input_shape(Choices& choices) {
  Shape3 shape = {choices.size(6, 40), choices.size(9, 80), choices.size(36, 300)};
  const std::int64_t most = choices.chance(3) ? 60'000 : 4000;
  while (shape.elements() > most) {
    int& longest = shape.height > shape.width / 2 ? shape.height : shape.width;
    longest = longest * 2 / 3 + (longest == 1);
  }
  return shape;
}

RandomAxis random_axis(Choices& choices, int inputs, int most_taps, bool dilated, bool padded) {
  RandomAxis axis;
  axis.dilation = choices.chance(dilated ? 25 : 0) ? 2 : 1;
  axis.stride = choices.pick({1, 1, 1, 2, 2, 3});
  const int room = padded ? inputs + 2 : (inputs - 1) / axis.dilation + 1;
  const int taps = std::min({choices.size(4, 12), most_taps, room});
  axis.kernel = (taps - 1) * axis.dilation + 1;
  const int missing = std::max(0, axis.kernel - inputs);
  axis.before = choices.number(missing, padded ? axis.kernel - 1 : 0);
  axis.after = choices.number(0, padded ? axis.kernel - 1 : 0);
  axis.outputs = (inputs + axis.before + axis.after - axis.kernel) / axis.stride + 1;
  // The window must reach at least one input.
  axis.after =
      std::min(axis.after, (axis.outputs - 1) * axis.stride + axis.kernel - axis.before - 1);
  return axis;
}

std::vector<std::uint8_t> interpolation_pairs(Random& random) {
  std::vector<std::uint8_t> pairs;
  for (int entry = 0; entry < 512; ++entry) {
    const std::int64_t base = random.between(INT16_MIN, INT16_MAX);
    const std::int64_t slope =
        std::clamp<std::int64_t>(random.between(INT16_MIN, INT16_MAX) - base, INT16_MIN, INT16_MAX);
    for (const std::int64_t byte : {base, base >> 8, slope, slope >> 8}) {
      pairs.push_back(static_cast<std::uint8_t>(byte));
    }
  }
  return pairs;
}

Shape3 deep_window(Choices& choices) {
  // From 17,000 products of 65,000 and 250 on, a sum passes 2^38.
  const int products = choices.number(17'000, choices.chance(10) ? 36'000 : 19'000);
  const int height = choices.number(1, 8);
  const int width = choices.number(1, 8);
  return {height, width, products / (height * width) + 1};
}

FarValues far_values(Choices& choices, DataType type) {
  const auto low = static_cast<int>(min_value(type));
  const auto high = static_cast<int>(max_value(type));
  if (choices.chance(50)) return {high, {low, low + 511}};
  return {low, {high - 511, high}};
}

std::vector<std::int16_t> aligned_weights(Random& random, int channels, std::int64_t per_channel) {
  std::vector<std::int16_t> weights;
  weights.reserve(channels * per_channel);
  for (int channel = 0; channel < channels; ++channel) {
    const std::int64_t largest = 255 >> (channel < 2 ? 0 : random.between(0, 7));
    const std::int64_t sign = channel % 2 == 0 ? 1 : -1;
    for (std::int64_t i = 0; i < per_channel; ++i) {
      weights.push_back(
          static_cast<std::int16_t>(sign * (largest - random.between(0, largest / 32))));
    }
  }
  return weights;
}

int magnitude_bits(const std::vector<Wide>& values) {
  Wide largest = 0;
  for (const Wide value : values) largest = std::max(largest, value < 0 ? -value : value);
  int bits = 0;
  while (largest >> bits != 0) ++bits;
  return bits;
}

ScaleSource::ScaleSource(Choices& choices)
    : style_(choices.pick({Style::PowerOfTwo, Style::PowerOfTwo, Style::Normalized,
                           Style::Normalized, Style::Normalized, Style::Normalized, Style::Short,
                           Style::Short, Style::Largest, Style::Any})),
      slack_(choices.pick({0, 0, 0, 1, -1, 2, -3, 5})) {}

Scale ScaleSource::draw(Random& random, int from_bits, int to_bits) const {
  std::int64_t multiplier = random.between(std::int64_t{1} << 30, INT32_MAX);
  if (style_ == Style::PowerOfTwo) {
    multiplier = std::int64_t{1} << std::min<std::int64_t>(random.between(0, 40), 31);
  } else if (style_ == Style::Short) {
    multiplier >>= random.between(14, 30);
  } else if (style_ == Style::Largest) {
    multiplier = random.next() % 2 == 0 ? UINT32_MAX - random.between(0, 1) : 2 * multiplier + 1;
  } else if (style_ == Style::Any) {
    return {static_cast<std::uint32_t>(random.between(0, UINT32_MAX) >> random.between(0, 32)),
            static_cast<int>(std::clamp<std::int64_t>(random.between(-8, 71), 0, 63))};
  }
  const int bits = std::bit_width(static_cast<std::uint64_t>(multiplier));
  return {static_cast<std::uint32_t>(multiplier),
          std::clamp(from_bits + bits - to_bits - 1 + slack_, 0, 63)};
}

}  // namespace npusim::conformance
