#include "model/u85/ordering.h"

#include <algorithm>

#include "model/base/integers.h"
#include "model/u85/hardware.h"

namespace npusim::u85 {
namespace {

class Ordering final : public OrderingRules {
 public:
  int kernels_in_flight() const override { return 2; }
  int max_block_dependency() const override { return 7; }
  bool dmas_run_in_order() const override { return false; }

  // A job is a block, or one input slice of a block. A convolution's slices come in the order of
  // its weights.
  Box job_input(const NpuConfig& config, const KernelOperation& op, Operand::Role role, int job,
                JobExtent extent) const override {
    const int depth = ifm_slice_depth(config, op);
    // The order of a matrix product's slices is unknown.
    const bool sliced =
        reduces_depth(op.kind) && (op.kind != OpKind::MatMul || extent == JobExtent::Smallest);
    const int slices = sliced ? ceil_div(op.ifm.shape.depth, depth) : 1;
    const BlockGrid grid(op);
    if (job / slices >= grid.size()) return {};
    const Box block = grid[job / slices];
    const bool second = role == Operand::Role::Ifm2;
    Box box = second ? ifm2_box(op, block) : ifm_box(op, block);
    if (!sliced || (second && op.kind != OpKind::MatMul)) return box;
    const bool backwards = op.kind == OpKind::Conv && block.c / op.block.depth % 2 != 0;
    box.c = (backwards ? slices - 1 - job % slices : job % slices) * depth;
    box.depth = std::min(depth, op.ifm.shape.depth - box.c);
    return box;
  }
};

}  // namespace

const OrderingRules& ordering() {
  static const Ordering rules;
  return rules;
}

}  // namespace npusim::u85
