// From the SET registers to an operation. Errors are DeviceFaults without an offset or a command.
#pragma once

#include <npusim/model/device.h>

#include "model/core/command_set.h"

namespace npusim::u85 {

// `op` comes with its kind, and is otherwise as constructed.
void decode_kernel_operation(const NpuConfig& config, const StreamSetup& setup,
                             const isa::SetRegisters& registers, KernelOperation& op);
DmaOperation decode_dma(const NpuConfig& config, const StreamSetup& setup,
                        const isa::SetRegisters& registers);

}  // namespace npusim::u85
