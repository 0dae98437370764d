#pragma once

#include <npusim/model/operation.h>

#include <cstdint>

#include "model/datapath/datapath.h"

namespace npusim::sim {

// How the units compute and move their data. An override takes a stage's place; the timing stays.
//
// Each call is for one hardware block, or one piece of a DMA, in the hardware's order. To stop the
// stream, throw. A DeviceFault becomes the stream's fault. Any other exception ends the stream as
// Interrupted, and Device::run_until_irq() then throws it again.
class Stages {
 public:
  virtual ~Stages() = default;

  // The block is gathered.
  virtual void accumulate(const Kernel& kernel, Block& block) { kernel.accumulate(block); }
  // The block is accumulated, and still holds its inputs. It is scattered afterwards.
  virtual void finish(const Kernel& kernel, Block& block) { kernel.finish(block); }
  // Moves bytes [first, first + count) of the transfer.
  virtual void transfer(Datapath& datapath, const DmaOperation& dma, AddressSpace& memory,
                        std::uint64_t first, std::uint64_t count) {
    datapath.transfer(dma, memory, first, count);
  }
};

}  // namespace npusim::sim
