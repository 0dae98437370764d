// The memory of a random command stream, as it is being made.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "conformance/fuzz/commands/scalar_memory.h"
#include "conformance/fuzz/commands/values.h"
#include "conformance/suites/choices.h"

namespace npusim::conformance {

// Bytes that belong to one feature map or transfer.
struct Allotment {
  int region = 0;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;

  bool overlaps(const Allotment& other) const {
    return region == other.region && offset < other.offset + other.bytes &&
           other.offset < offset + bytes;
  }
  bool operator==(const Allotment&) const = default;
};

struct PlacedMap {
  FeatureMap map;
  Allotment place;
};

// A program runs twice with the same commands, the second time on other inputs, weights and scale
// records at the same addresses, so that a cache that goes by address gives itself away.
inline constexpr int kCommandRounds = 2;

class ProgramMemory {
 public:
  ProgramMemory(const NpuConfig& config, Choices& choices);
  ProgramMemory(const ProgramMemory&) = delete;
  ProgramMemory& operator=(const ProgramMemory&) = delete;

  MemoryMode memory_mode() const { return memory_mode_; }
  // What the host loads before a round.
  const ScalarMemory& image(int round) const { return images_.at(round); }

  // New bytes, aligned to 16 and full of noise.
  Allotment allot(std::int64_t bytes, bool writable);
  // Writable ones that no other step is given.
  Allotment allot_privately(std::int64_t bytes);
  // New ones, or bytes that an earlier step used and that are not among `busy`.
  Allotment allot_for_output(std::int64_t bytes, std::span<const Allotment> busy);
  void preload(const Allotment& place, int round, std::span<const std::uint8_t> bytes);

  // Each has random tiles, strides and layout. No step writes over a constant.
  PlacedMap new_input(DataType type, const Shape3& shape, const ValueSource& values);
  PlacedMap new_constant(DataType type, const Shape3& shape, const ValueSource& values);
  PlacedMap new_output(DataType type, const Shape3& shape, std::span<const Allotment> busy);
  void remember_output(const PlacedMap& output) { outputs_.push_back(output); }
  // Sometimes, the output of one of the last steps.
  std::optional<PlacedMap> earlier_output();
  std::optional<Allotment> earlier_bytes();

 protected:
  // Memory after the first round's steps so far.
  ScalarMemory& state() { return state_; }

 private:
  // With offsets from 0.
  PlacedMap lay_out(DataType type, const Shape3& shape, bool may_repeat);
  PlacedMap new_values(DataType type, const Shape3& shape, const ValueSource& values,
                       bool writable);

  Choices& choices_;
  MemoryMode memory_mode_;
  Random noise_;
  std::array<ScalarMemory, kCommandRounds> images_;
  ScalarMemory state_;
  std::vector<PlacedMap> outputs_;
  std::vector<Allotment> writable_;
};

}  // namespace npusim::conformance
