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

// Vela 3.2's MEAN multiplies an int16 IFM by a constant that it marks uint8 and stores as int16.
// Such an IFM2 is decoded as int16.
bool has_mislabelled_ifm2(const KernelOperation& op, const isa::SetRegisters& registers);

// `op` comes with its kind, and is otherwise as constructed.
void decode_kernel_operation(const DecodeContext& context, KernelOperation& op);
DmaOperation decode_dma(const DecodeContext& context);

}  // namespace npusim::u55
