// The oracle for random U85 programs: one output at a time, in 128 bits. It was written from the
// hardware's description without reading the model, and calls none of it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "conformance/fuzz/commands/corners.h"
#include "conformance/fuzz/commands/scalar_memory.h"
#include "conformance/fuzz/commands/u85/steps.h"

namespace npusim::conformance::u85 {

// Where the element (y, x, c) of a result goes under a transpose. It permutes shapes too.
std::array<int, 3> transposed(int transpose, const std::array<int, 3>& yxc);

class ScalarU85 {
 public:
  // `round` picks the operations' weights.
  ScalarU85(ScalarMemory& memory, int round) : memory_(memory), round_(round) {}

  void run(const std::vector<Step>& steps);

  // What each output is before bias and scale, row-major.
  std::vector<Wide> results(const Operation& op) const;
  // Keeps them; or scales, activates and stores them.
  void finish(const Operation& op, const std::vector<Wide>& results);
  void copy(const Transfer& dma);

  const Corners& corners() const { return corners_; }
  // Whether a conditional branch has gone on, and whether one has jumped.
  const std::array<bool, 2>& decisions() const { return decisions_; }

 private:
  // An operand's elements less its zero point, with broadcasts.
  class Values;

  Values values_of(const Operand& operand) const;
  std::vector<Wide> accumulated(const Operation& op) const;
  std::vector<Wide> resized(const Operation& op) const;
  std::vector<Wide> combined(const Operation& op) const;
  Wide scaled(const Operation& op, Wide result, int channel);
  Wide activated(const Operation& op, Wide value) const;

  ScalarMemory& memory_;
  int round_;
  std::vector<std::uint8_t> tables_ = std::vector<std::uint8_t>(kTableMemoryBytes);
  std::vector<Wide> kept_;
  std::array<std::vector<std::int64_t>, 3> chain_buffers_;
  bool flag_ = false;
  Corners corners_;
  std::array<bool, 2> decisions_ = {};
};

}  // namespace npusim::conformance::u85
