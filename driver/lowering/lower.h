// Turns a call on placed operands into tasks for the hardware.
#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/program.h>

#include <cstdint>
#include <span>

namespace npusim::driver {

// A 16-byte aligned place in a region, whose number lowering passes on without checking it.
struct BufferStart {
  int region = 0;
  std::uint64_t offset = 0;
};

// A view of the elements that start at `base`.
struct Operand {
  BufferStart base;
  DataType type = DataType::Int8;
  Geometry geometry;

  static Operand dense(BufferStart base, DataType type, Shape shape);
  const Shape& shape() const { return geometry.shape; }
};

class ScratchAllocator {
 public:
  virtual ~ScratchAllocator() = default;
  // Memory that nothing else uses until the call's last task has run.
  virtual BufferStart allocate(std::uint64_t bytes) = 0;
};

// The operands' shapes must fit the call, and the output must overlap no input, unless an
// elementwise call writes the very view that it reads. Throws Error for
// what exceeds a limit of the hardware; the sink may then hold a part of the call.
void lower(const Call& call, std::span<const Operand> inputs, const Operand& output, TaskSink& sink,
           ScratchAllocator& scratch);

}  // namespace npusim::driver
