// What a timed device with RTL units calls in place of the datapath's stages. A stage whose unit
// was not chosen runs on the model. A mismatch throws DeviceFault, for located() to complete.
#pragma once

#include <npusim/sim/rtl.h>

#include "model/datapath/datapath.h"

namespace npusim::sim {

void rtl_accumulate(Rtl& rtl, const NpuConfig& config, const Kernel& kernel, Block& block);
void rtl_finish(Rtl& rtl, const NpuConfig& config, const Kernel& kernel, Block& block);
// The pieces of a transfer must come in order, and before any piece of the next transfer.
void rtl_transfer(Rtl& rtl, const NpuConfig& config, Datapath& datapath, const DmaOperation& dma,
                  AddressSpace& memory, std::uint64_t first, std::uint64_t count);

}  // namespace npusim::sim
