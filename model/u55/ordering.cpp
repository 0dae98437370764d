#include "model/u55/ordering.h"

#include <algorithm>

#include "model/base/integers.h"
#include "model/u55/jobs.h"

namespace npusim::u55 {
namespace {

// The operation with its window cut down to one sub-kernel, over the same input.
KernelOperation sub_kernel_operation(KernelOperation op, int row, int column) {
  const auto cut = [&](int index, int& size, int& pad_before, int& pad_after) {
    const int first = index * op.sub_kernel_extent;
    const int kept = std::min(op.sub_kernel_extent, size - first);
    pad_before -= first;
    pad_after -= size - first - kept;
    size = kept;
  };
  cut(row, op.window.height, op.window.pad_top, op.window.pad_bottom);
  cut(column, op.window.width, op.window.pad_left, op.window.pad_right);
  return op;
}

// The input of one job: a block, or one input slice of a block if the operation reduces depth.
Box job_input_box(const KernelOperation& op, Operand::Role role, int job, JobExtent extent) {
  const int columns = ceil_div(op.window.width, op.sub_kernel_extent);
  const int parts = ceil_div(op.window.height, op.sub_kernel_extent) * columns;
  if (extent == JobExtent::Smallest && parts > 1) {
    return job_input_box(sub_kernel_operation(op, job % parts / columns, job % columns), role,
                         job / parts, extent);
  }
  const bool thin = extent == JobExtent::Smallest && element_bytes(op.ifm.type) == 4;
  const int slice_depth = thin ? 8 : ifm_slice_depth(op);
  const int slices = reduces_depth(op.kind) ? ceil_div(op.ifm.shape.depth, slice_depth) : 1;
  const BlockGrid grid(op);
  if (job / slices >= grid.size()) return {};
  if (role == Operand::Role::Ifm2) return ifm2_box(op, grid[job]);
  Box box = ifm_box(op, grid[job / slices]);
  if (reduces_depth(op.kind)) {
    box.c = job % slices * slice_depth;
    box.depth = std::min(slice_depth, op.ifm.shape.depth - box.c);
  }
  return box;
}

class Ordering final : public OrderingRules {
 public:
  int kernels_in_flight() const override { return 2; }
  int max_block_dependency() const override { return 3; }
  Box job_input(const NpuConfig& /*config*/, const KernelOperation& op, Operand::Role role, int job,
                JobExtent extent) const override {
    return job_input_box(op, role, job, extent);
  }
};

}  // namespace

const OrderingRules& ordering() {
  static const Ordering rules;
  return rules;
}

}  // namespace npusim::u55
