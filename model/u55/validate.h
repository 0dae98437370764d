// What the hardware forbids, and what the model does not know. Errors are DeviceFaults without an
// offset or a command.
#pragma once

#include <npusim/model/device.h>

namespace npusim::u55 {

void validate(const NpuConfig& config, const StreamSetup& setup, const KernelOperation& op);
void validate(const NpuConfig& config, const StreamSetup& setup, const DmaOperation& dma);

}  // namespace npusim::u55
