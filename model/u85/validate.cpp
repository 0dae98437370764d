#include "model/u85/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "model/base/integers.h"
#include "model/core/geometry.h"
#include "model/core/validation.h"
#include "model/u85/hardware.h"
#include "model/u85/weights.h"

namespace npusim::u85 {
namespace {

// The model holds a chain's tensors whole.
constexpr std::int64_t kMostChainedElements = std::int64_t{1} << 28;

void require_modelled(bool known, std::string_view what) {
  if (!known) reject_command(fmt::format("{} is not modelled", what));
}

void validate_rounding(Rounding rounding, int offset) {
  const bool twice = rounding == Rounding::Double || rounding == Rounding::DoubleUp;
  require_modelled(!twice || offset < 31, "a double rounding at bit 0");
}

void validate_input_size(const KernelOperation& op, int most_bytes) {
  if (element_bytes(op.ifm.type) <= most_bytes) return;
  reject_command(
      fmt::format("{} cannot read an IFM of {}", to_string(op.kind), to_string(op.ifm.type)));
}

void validate_equal_sizes(const KernelOperation& op) {
  if (element_bytes(op.ifm.type) == element_bytes(op.ifm2.type)) return;
  reject_command(fmt::format("the IFM is {} and IFM2 is {}, but their sizes must be equal",
                             to_string(op.ifm.type), to_string(op.ifm2.type)));
}

void validate_scalar(std::optional<int> scalar, DataType type) {
  if (!scalar || element_bytes(type) == 4) return;
  if (*scalar >= min_value(type) && *scalar <= max_value(type)) return;
  reject_command(fmt::format("OP_SCALAR is {}, which is no {}", *scalar, to_string(type)));
}

void validate_elementwise(const KernelOperation& op) {
  validate_input_size(op, 4);
  if (is_binary(op.kind)) validate_equal_sizes(op);
  validate_scalar(op.ifm_scalar, op.ifm.type);
  validate_scalar(op.ifm2_scalar, op.ifm2.type);
  for (const InputScale& input : op.operand_scaling.each) {
    validate_rounding(input.rounding, input.double_rounding_offset);
  }
}

void validate_resize(const KernelOperation& op) {
  validate_input_size(op, 4);
  require_modelled(op.scaling != Scaling::Global || op.ofm_scale->multiplier == 1,
                   "a resize with a multiplier");
  require_modelled(
      op.kind != OpKind::ResizeReplicate || (op.ifm.shape.height == 1 && op.ifm.shape.width == 1),
      "replicating more than one pixel");
  if (op.block.height > 1 || op.block.depth > kBrickDepth) {
    reject_command(fmt::format("a resize's block is one row of at most 16 channels, not {}x{}x{}",
                               op.block.height, op.block.width, op.block.depth));
  }
}

void validate_weights(const NpuConfig& config, const KernelOperation& op) {
  validate_input_size(op, 2);
  if (op.block.depth % op.micro_block->depth != 0) {
    reject_command(
        fmt::format("the OFM block is {} deep, which is no multiple of the {} of its "
                    "micro-block",
                    op.block.depth, op.micro_block->depth));
  }
  require_modelled(
      op.kind == OpKind::Conv || (!op.sparse_weights && op.weight_coding == WeightCoding::Standard),
      "a depthwise convolution with sparse or fast weights");
  for (int stream = 0; stream < weight_stream_count(config, op); ++stream) {
    require_aligned("weight", "base", weight_span(op, stream).offset, 16);
    require_aligned("weight", "length", weight_span(op, stream).bytes, 16);
  }
}

void validate_matrix_product(const KernelOperation& op) {
  validate_input_size(op, 2);
  validate_equal_sizes(op);
  require_modelled(op.window.height == 1 && op.window.width == 1,
                   "a kernel above 1x1 with weights from IFM2");
  require_modelled(op.ofm.shape.height == 1, "an OFM of several rows with weights from IFM2");
  if (op.accumulator_start == AccumulatorStart::Ifm2) {
    reject_command("IFM2 cannot hold both the weights and the accumulators' first values");
  }
}

void validate_pool(const KernelOperation& op) {
  validate_input_size(op, 4);
  const Window& window = op.window;
  if (op.kind == OpKind::AveragePool) {
    require_modelled(window.height <= 8 && window.width <= 8, "an average of more than 8x8");
  }
  if (op.kind == OpKind::ArgMax) {
    require_modelled(window.height == 1 && !window.padded() && window.dilation_x == 1 &&
                         window.upscale == Upscale::None,
                     "an argmax over anything but one plain row");
    require_modelled(op.ofm_scale == Scale{1, 16} && op.rounding == Rounding::Floor,
                     "an argmax whose scale does not cut off its low 16 bits");
  }
  require_modelled(op.accumulator_start == AccumulatorStart::Zero || op.kind == OpKind::MaxPool ||
                       op.kind == OpKind::NoPool,
                   "a pool other than MAX or NONE that does not reset its accumulators");
}

void validate_accumulators(const NpuConfig& config, const KernelOperation& op) {
  const Shape3& micro = *op.micro_block;
  if (std::ranges::count(hardware_of(config).micro_blocks(), micro) == 0) {
    reject_command(
        fmt::format("{} has no micro-block of {}x{}", config.name(), micro.height, micro.width));
  }
  if (op.accumulator_start == AccumulatorStart::Ifm2 &&
      element_bytes(op.ifm2.type) != (op.accumulator_bits == 32 ? 4 : 8)) {
    reject_command(fmt::format("an IFM2 of {} cannot start accumulators of {} bits",
                               to_string(op.ifm2.type), op.accumulator_bits));
  }
  if (op.accumulator_start == AccumulatorStart::Kept || op.ofm.storage == MapStorage::None) {
    require_modelled(BlockGrid(op).size() == 1, "keeping the accumulators of several blocks");
  }
}

void validate_storage(const KernelOperation& op) {
  const bool lacks_input = (op.kind != OpKind::NoPool && !op.ifm.in_memory()) ||
                           (op.has_ifm2_map() && !op.ifm2.in_memory());
  if (!is_elementwise(op.kind) && lacks_input) {
    reject_command("only an elementwise operation can have an input that is not in memory");
  }
  if ((is_elementwise(op.kind) || is_resize(op.kind)) && op.ofm.storage == MapStorage::None) {
    reject_command(
        fmt::format("{} has no accumulators to keep, so it needs an OFM", to_string(op.kind)));
  }
  const Shape3& ofm = op.ofm.shape;
  if (op.ofm.storage == MapStorage::Chain &&
      std::int64_t{ofm.height} * ofm.width * round_up(ofm.depth, kBrickDepth) >
          kMostChainedElements) {
    reject_command(fmt::format("a chained OFM of {}x{}x{} is over the limit of {} elements",
                               ofm.height, ofm.width, ofm.depth, kMostChainedElements));
  }
  if (op.reads_ifm()) validate_alignment("IFM", op.ifm);
  if (op.reads_ifm2()) validate_alignment("IFM2", op.ifm2);
  if (op.writes_ofm()) validate_alignment("OFM", op.ofm);
}

void validate_output_stage(const KernelOperation& op) {
  validate_rounding(op.rounding, op.double_rounding_offset);
  if (op.scaling == Scaling::Records &&
      (is_elementwise(op.kind) || is_resize(op.kind) || op.kind == OpKind::AveragePool)) {
    reject_command(fmt::format("{} with scale records is not modelled", to_string(op.kind)));
  }
  require_modelled(op.ofm.axis_order == AxisOrder::Yxc || op.ofm.mirror == Mirror::None,
                   "an OFM that is both transposed and reversed");
  if ((op.activation.table + 1) * op.table_bytes() > kTableMemoryBytes) {
    reject_command(fmt::format("table {} of {} bytes runs past the end of the table memory",
                               op.activation.table, op.table_bytes()));
  }
}

void validate_dma_side(const DmaOperation& dma, const DmaSide& side, std::string_view name) {
  // Keeps the arithmetic on addresses inside 64 bits.
  const double rows = side.indexed ? dma.index->max + 1.0 : dma.rows;
  if (side.strides && std::abs(static_cast<double>(side.strides->row)) * rows > 0x1p56) {
    reject_command("the DMA reaches beyond the address space");
  }
  if (!side.shram || dma.total_bytes() == 0) return;
  const ByteRange range = bounds(dma, side);
  if (range.begin >= range.end || range.end > kTableMemoryBytes) {
    reject_command(fmt::format("DMA {} bytes {:#x} to {:#x} lie outside the 2 KiB of table memory",
                               name, range.begin, range.end));
  }
}

}  // namespace

void validate(const NpuConfig& config, const KernelOperation& op) {
  validate_sizes(op, kMaxBlock);
  if (is_elementwise(op.kind)) {
    validate_elementwise(op);
  } else if (is_resize(op.kind)) {
    validate_resize(op);
  } else {
    validate_accumulators(config, op);
    if (has_weights(op.kind)) validate_weights(config, op);
    if (op.kind == OpKind::MatMul) validate_matrix_product(op);
    if (is_pool(op.kind)) validate_pool(op);
  }
  validate_storage(op);
  validate_output_stage(op);
}

void validate(const DmaOperation& dma) {
  if (dma.source.indexed && dma.destination.indexed) {
    reject_command("only one side of a DMA can be indexed");
  }
  if (static_cast<double>(dma.bytes) * dma.rows * dma.planes > 0x1p56) {
    reject_command("the DMA reaches beyond the address space");
  }
  validate_dma_side(dma, dma.source, "source");
  validate_dma_side(dma, dma.destination, "destination");
}

}  // namespace npusim::u85
