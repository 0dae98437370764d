// The random decisions behind one program. They are recorded, so that a failing program can be
// made again from fewer and smaller ones: generators need no shrinking code of their own.
#pragma once

#include <npusim/model/array.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <vector>

namespace npusim::conformance {

// SplitMix64. Unlike <random>'s distributions, it gives the same numbers everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }
  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(high - low + 1));
  }

 private:
  std::uint64_t state_;
};

// The draws of each step. Step 0 holds those made before the first next_step().
using ChoiceRecord = std::vector<std::vector<std::uint64_t>>;

// Shrinking drops steps and lowers draws, so put the simplest alternative first.
class Choices {
 public:
  explicit Choices(std::uint64_t seed) : random_(Random(seed)) {}
  // Repeats a record. Draws that it lacks are 0.
  explicit Choices(ChoiceRecord record) : script_(std::move(record)) {}

  // Whether the program has another step. It has at least one, and at most `most`.
  bool next_step(int most);

  std::int64_t between(std::int64_t low, std::int64_t high);
  int number(int low, int high) { return static_cast<int>(between(low, high)); }
  // Shrinks to false.
  bool chance(int percent) { return between(0, 99) >= 100 - percent; }
  // From 1 to `most`: mostly up to `usual`, and often next to a multiple of 8, 16 or 32.
  int size(int usual, int most);
  // For bulk data, which is not shrunk value by value.
  Random bulk() { return Random(between(0, UINT32_MAX)); }

  float real(float low, float high) {
    return low + (high - low) * static_cast<float>(between(0, 1 << 20)) * 0x1p-20F;
  }
  bool one_in(int count) { return between(1, count) == 1; }
  std::vector<int> permutation(int count);
  // Every code is as likely as any other. One draw decides them all.
  Array codes(DataType type, const Shape& shape);

  template <typename Items>
  auto pick(const Items& items) {
    return *std::next(std::begin(items), between(0, std::ssize(items) - 1));
  }
  template <typename T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }

  const ChoiceRecord& record() const { return record_; }

 private:
  std::optional<Random> random_;
  ChoiceRecord script_;
  ChoiceRecord record_ = ChoiceRecord(1);
  std::int64_t steps_ = 0;
};

}  // namespace npusim::conformance
