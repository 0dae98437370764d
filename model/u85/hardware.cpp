#include "model/u85/hardware.h"

#include <npusim/model/error.h>

#include <algorithm>

#include "model/base/integers.h"

namespace npusim::u85 {

const Hardware& hardware_of(const NpuConfig& config) {
  const auto* found = std::ranges::find(kHardware, config.macs, &Hardware::macs);
  if (found == kHardware.end()) throw Error("the NpuConfig is no U85; use NpuConfig::from_name");
  return *found;
}

bool suits(const NpuConfig& config, const Shape3& micro_block, const KernelOperation& op) {
  if (is_elementwise(op.kind) || config.macs == 512) return true;
  const bool one_brick = micro_block.depth == kBrickDepth;
  if (config.macs > 512) return op.kind == OpKind::Conv || one_brick != (op.kind == OpKind::MatMul);
  if (is_resize(op.kind)) return true;
  const bool reads_bytes = op.kind == OpKind::NoPool || element_bytes(op.ifm.type) == 1;
  return one_brick == (reads_bytes && !reduces_depth(op.kind));
}

Shape3 micro_block_of(const NpuConfig& config, const KernelOperation& op) {
  if (op.micro_block) return *op.micro_block;
  return *std::ranges::find_if(hardware_of(config).micro_blocks(),
                               [&](const Shape3& shape) { return suits(config, shape, op); });
}

int ifm_slice_depth(const NpuConfig& config, const KernelOperation& op) {
  if (!reduces_depth(op.kind)) return op.block.depth;
  const int size = element_bytes(op.ifm.type);
  if (op.kind == OpKind::ReduceSum) return size == 4 ? 32 : 64;
  if (op.kind == OpKind::Conv && op.weight_order == WeightOrder::PartKernel) return 16;
  if (op.sparse_weights) return size == 1 ? 128 : 64;
  return config.macs <= 256 && micro_block_of(config, op).depth == 16 ? 32 : 64;
}

std::int64_t accumulator_demand(const KernelOperation& op) {
  if (is_elementwise(op.kind) || is_resize(op.kind)) return 0;
  return std::int64_t{op.block.height} * op.block.width * round_up(op.block.depth, kBrickDepth) *
         (op.accumulator_bits > 32 ? 8 : 4);
}

}  // namespace npusim::u85
