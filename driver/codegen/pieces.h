// Cuts a task into commands: for its schedule, and for the registers' ranges.
#pragma once

#include <npusim/driver/program.h>

#include <vector>

namespace npusim::driver {

struct Piece {
  KernelOperation operation;  // with its block and SHRAM layout
  int first_channel = 0;      // of the task's
};

// What a task reads of its IFM, which mostly follows from its OFM.
Shape3 task_ifm_shape(const KernelOperation& op);

// The task's operation with all that follows from it filled in, but for its block and the
// addresses of its constants. Throws Error if the task contradicts itself.
KernelOperation complete_operation(const NpuConfig& config, const Task& task);

// Whether any stripe of rows is an operation of its own. If not, Schedule::stripe_height is
// ignored.
bool can_stripe(const KernelOperation& op);

// Slices outermost, so that each slice's weights are fetched once. Throws Error.
std::vector<Piece> cut_into_pieces(const NpuConfig& config, const Task& task);

}  // namespace npusim::driver
