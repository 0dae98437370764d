// What the hardware forbids, and what the model does not know. Errors are DeviceFaults without an
// offset or a command.
#pragma once

#include <npusim/model/operation.h>

namespace npusim::u85 {

// The operation is in its native form.
void validate(const NpuConfig& config, const KernelOperation& op);
void validate(const DmaOperation& dma);

}  // namespace npusim::u85
