#include "conformance/suites/choices.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace npusim::conformance {

bool Choices::next_step(int most) {
  if (steps_ == 0) {
    steps_ =
        random_ ? random_->between(1, most) : std::max<std::int64_t>(std::ssize(script_) - 1, 1);
  }
  if (std::ssize(record_) > steps_) return false;
  record_.emplace_back();
  return true;
}

std::int64_t Choices::between(std::int64_t low, std::int64_t high) {
  const std::uint64_t span = high > low ? high - low : 0;
  const std::size_t step = record_.size() - 1;
  const std::size_t index = record_.back().size();
  std::uint64_t draw = 0;
  if (random_) {
    draw = random_->next() % (span + 1);
  } else if (step < script_.size() && index < script_[step].size()) {
    draw = std::min(script_[step][index], span);
  }
  record_.back().push_back(draw);
  return low + static_cast<std::int64_t>(draw);
}

int Choices::size(int usual, int most) {
  // The same number of draws on every path keeps later draws in place when one is lowered.
  const int style = number(0, 99);
  int value = number(1, style >= 92 ? most : usual);
  const int nudge = number(-1, 1);
  if (style >= 70 && style < 96 && value > 4) value = (value + 7) / 8 * 8 + nudge;
  return std::min(value, most);
}

std::vector<int> Choices::permutation(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int i = count - 1; i > 0; --i) std::swap(order[i], order[between(0, i)]);
  return order;
}

Array Choices::codes(DataType type, const Shape& shape) {
  std::mt19937_64 engine(between(0, UINT32_MAX));
  Array array = Array::zeros(type, shape);
  for (std::uint8_t& byte : array.bytes) byte = static_cast<std::uint8_t>(engine());
  return array;
}

}  // namespace npusim::conformance
