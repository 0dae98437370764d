#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <algorithm>
#include <cstdint>

namespace npusim::sim {

// Calls visit(ByteRange) for the memory that bytes [first, first + count) of a transfer take on one
// of its sides. SHRAM is not memory.
template <typename Visit>
void for_each_dma_run(const DmaOperation& dma, const DmaSide& side, std::uint64_t first,
                      std::uint64_t count, Visit visit) {
  if (side.shram || count == 0) return;
  if (side.dimensions == 1) {
    const std::uint64_t address = dma.run_address(side, 0, 0) + first;
    return visit(ByteRange{address, address + count});
  }
  for (const std::uint64_t end = first + count; first < end;) {
    const std::uint64_t run = first / dma.bytes;
    const std::uint64_t within = first % dma.bytes;
    const std::uint64_t bytes = std::min(dma.bytes - within, end - first);
    const std::uint64_t address = within + dma.run_address(side, static_cast<int>(run / dma.rows),
                                                           static_cast<int>(run % dma.rows));
    visit(ByteRange{address, address + bytes});
    first += bytes;
  }
}

}  // namespace npusim::sim
