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
