// From the SET registers to an operation. Errors are DeviceFaults without an offset or a command.
#pragma once

#include <npusim/model/device.h>

#include "model/u55/command_table.h"

namespace npusim::u55 {

struct DecodeContext {
  const NpuConfig& config;
  const StreamSetup& setup;
  const isa::SetRegisters& registers;
};

// `op` comes with its kind, and is otherwise as constructed.
void decode_kernel_operation(const DecodeContext& context, KernelOperation& op);
DmaOperation decode_dma(const DecodeContext& context);

}  // namespace npusim::u55
