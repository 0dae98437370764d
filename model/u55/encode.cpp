#include "model/u55/encode.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>

#include "model/core/family.h"
#include "model/u55/command_table.h"

namespace npusim::u55 {
namespace {

namespace f = isa::field;
using isa::Code;

// The first thing in a command that only a later family has, or nothing.
std::string_view later_feature(const Command& command) {
  if (const auto* op = std::get_if<KernelOperation>(&command)) {
    for (const FeatureMap* map : {&op->ifm, &op->ifm2, &op->ofm}) {
      if (!map->in_memory()) return "feature map outside memory";
      if (map->rearranged()) return "transposed or mirrored feature map";
    }
    if (op->kind > OpKind::Shl) return to_string(op->kind);
    if (op->ifm_scalar) return "scalar IFM";
    if (op->accumulator_start != AccumulatorStart::Zero) return "kept or preloaded accumulators";
    if (op->scaling != Scaling::Usual) return "choice of scaling";
    if (op->operand_scaling.mode == OperandScaling::Mode::Each) return "scale for each operand";
    if (std::max(op->rounding, op->operand_scaling.rounding) > Rounding::Natural ||
        op->double_rounding_offset != 0) {
      return "such rounding";
    }
    if (op->activation.function > Activation::Function::Table) return "table for tanh or sigmoid";
    if (op->activation.overflow != Activation::Overflow::Saturate) return "choice of overflow";
    if (op->sparse_weights || op->weight_coding != WeightCoding::Standard) {
      return "sparse or fast weights";
    }
  } else if (const auto* dma = std::get_if<DmaOperation>(&command)) {
    for (const DmaSide* side : {&dma->source, &dma->destination}) {
      if (side->indexed || dma->index) return "indexed DMA";
      if (side->strides) return "DMA strides";
    }
  } else if (const auto* signal = std::get_if<Signal>(&command)) {
    if (signal->kind == Signal::Kind::Branch) return "branch";
  }
  return {};
}

// Turns one command into register values, ending with its action.
class CommandEncoder : public npusim::isa::RegisterWriter {
 public:
  explicit CommandEncoder(const NpuConfig& config)
      : RegisterWriter(config, isa::kCommandSet, f::kCustomDma) {}

  void operator()(const KernelOperation& op) {
    fitting("the number of cores", op.cores, 1, config_.cores);
    if (config_.product == Product::U65) set(isa::SET_PARALLEL_MODE, op.cores - 1);
    set_map(isa::kIfmCodes, op.ifm,
            put_choice(f::kScaleMode, op.operand_scaling.mode) |
                put_choice(f::kRounding, op.operand_scaling.rounding));
    set_count(isa::SET_IFM_DEPTH_M1, (reduces_depth(op.kind) ? op.ifm : op.ofm).shape.depth);
    set(isa::SET_IFM_UPSCALE, put_choice(f::kUpscale, op.window.upscale));
    set_output(op);
    if (!is_elementwise(op.kind)) {
      set_window(op);
      set_accumulator_bits(op.accumulator_bits);
    }
    if (has_weights(op.kind)) set_weights(op);
    if (is_binary(op.kind)) set_second_operand(op);
    set_block(op.block);
    set_number(isa::SET_IFM_IB_END, op.shram.ifm_end);
    set_number(isa::SET_AB_START, op.shram.accumulator_start);
    set_number(isa::SET_BLOCKDEP, op.block_dependency);
    if (is_elementwise(op.kind)) {
      set(isa::OP_ELEMENTWISE, mode_of(op.kind, isa::kElementwiseKinds));
    } else if (is_pool(op.kind)) {
      set(isa::OP_POOL, mode_of(op.kind, isa::kPoolKinds));
    } else {
      set(op.kind == OpKind::Conv ? isa::OP_CONV : isa::OP_DEPTHWISE, 0);
    }
  }

  void operator()(const DmaOperation& dma) {
    set_dma_side(isa::SET_DMA0_SRC_REGION, isa::SET_DMA0_SRC, dma.source);
    set_dma_side(isa::SET_DMA0_DST_REGION, isa::SET_DMA0_DST, dma.destination);
    set_address(isa::SET_DMA0_LEN, dma.bytes);
    const int dimensions = std::max(dma.source.dimensions, dma.destination.dimensions);
    if ((dimensions < 2 && dma.rows != 1) || (dimensions < 3 && dma.planes != 1)) {
      throw Error("a DMA needs a side of 2 dimensions to have rows, and of 3 to have planes");
    }
    if (dimensions >= 2) {
      set_number(isa::SET_DMA0_SIZE0, dma.rows);
      set_stride(isa::SET_DMA0_SKIP0, dma.row_skip);
    }
    if (dimensions == 3) {
      set_number(isa::SET_DMA0_SIZE1, dma.planes);
      set_stride(isa::SET_DMA0_SKIP1, dma.plane_skip);
    }
    set(isa::OP_DMA_START, 0);
  }

  void operator()(const Wait& wait) {
    set_number(wait.queue == Wait::Queue::Dma ? isa::OP_DMA_WAIT : isa::OP_KERNEL_WAIT,
               wait.outstanding);
  }

  void operator()(const Signal& signal) {
    constexpr std::array kCodes = {isa::OP_STOP, isa::OP_IRQ, isa::OP_PMU_MASK};
    set(kCodes.at(static_cast<std::size_t>(signal.kind)), signal.mask);
  }

 private:
  void set_scale(Code code, const Scale& scale) {
    set(code, f::kMultiplier.put(scale.multiplier) |
                  f::kShift.put(fitting("a scale's shift", scale.shift, 0, 63)));
  }

  void set_map(const isa::MapCodes& codes, const FeatureMap& map, std::uint64_t more_precision) {
    set_precision(codes, isa::kMapTypes, map, more_precision);
    set_placement(codes, map);
  }

  void set_output(const KernelOperation& op) {
    set_map(isa::kOfmCodes, op.ofm,
            f::kGlobalScale.put(op.ofm_scale.has_value()) | put_choice(f::kRounding, op.rounding));
    set_ofm_shape(op.ofm.shape);
    if (op.ofm_scale) set_scale(isa::SET_OFM_SCALE, *op.ofm_scale);

    const Activation& activation = op.activation;
    const std::array<std::uint64_t, 4> functions = {
        0, isa::kFunctionTanh, isa::kFunctionSigmoid,
        isa::kFunctionTable0 + fitting("the table index", activation.table, 0, 7)};
    set(isa::SET_ACTIVATION,
        f::kFunction.put(functions.at(static_cast<std::size_t>(activation.function))) |
            f::kRange.put(range_code(activation.range)));
    set_clamp(op);
  }

  static std::uint64_t range_code(std::optional<DataType> range) {
    if (!range) return 0;
    if (range == DataType::UInt8) return isa::kRangeUInt8;
    if (range == DataType::Int8) return isa::kRangeInt8;
    if (range == DataType::Int16) return isa::kRangeInt16;
    throw Error(
        fmt::format("an activation's range is uint8, int8 or int16, not {}", to_string(*range)));
  }

  void set_accumulator_bits(int bits) {
    if (bits != 32 && bits != 40) {
      throw Error(fmt::format("accumulators have 32 or 40 bits, not {}", bits));
    }
    set(isa::SET_ACC_FORMAT, bits == 40);
  }

  void set_weights(const KernelOperation& op) {
    set_region(isa::SET_WEIGHT_REGION, op.weights[0].region);
    set_region(isa::SET_SCALE_REGION, op.scales[0].region);
    for (int core = 0; core < op.cores; ++core) {
      const isa::CoreCodes& codes = isa::kCoreCodes[core];
      set_address(codes.weight_base, op.weights[core].offset);
      set_number(codes.weight_length, static_cast<std::int64_t>(op.weights[core].bytes));
      set_address(codes.scale_base, op.scales[core].offset);
      set_number(codes.scale_length, static_cast<std::int64_t>(op.scales[core].bytes));
    }
  }

  void set_second_operand(const KernelOperation& op) {
    std::uint64_t broadcast = f::kSwapOperands.put(op.swap_operands);
    if (op.ifm2_scalar) {
      set_precision(isa::kIfm2Codes, isa::kMapTypes, op.ifm2, 0);
      set_typed(isa::SET_IFM2_SCALAR, *op.ifm2_scalar, op.ifm2.type);
      broadcast |= f::kUseScalar.put(1);
    } else {
      set_map(isa::kIfm2Codes, op.ifm2, 0);
      broadcast |= broadcast_bits("IFM2", op.ifm2.shape, op.ofm.shape);
    }
    set(isa::SET_IFM2_BROADCAST, broadcast);
    set_number(isa::SET_IFM2_IB_START, op.shram.ifm2_start);
    if (op.kind == OpKind::Add || op.kind == OpKind::Sub) {
      set_scale(isa::SET_OPA_SCALE, op.operand_scaling.a);
      set(isa::SET_OPB_SCALE, fitting("OPB_SCALE", op.operand_scaling.b, 0, UINT16_MAX));
    }
  }

  void set_dma_side(Code region, Code address, const DmaSide& side) {
    const int most = facts_of(config_).dma_dimensions;
    const std::int64_t index = side.shram ? side.core_mask : side.region.index;
    set(region, f::kRegion.put(fitting("a DMA's region", index, 0, kRegionCount - 1)) |
                    f::kDmaShram.put(side.shram) | f::kCustomDma.put(side.region.custom_dma) |
                    f::kDmaDimensions.put(
                        fitting("the number of DMA dimensions", side.dimensions, 1, most) - 1));
    set_address(address, side.offset);
  }
};

}  // namespace

std::vector<npusim::isa::CodedValue> encode(const NpuConfig& config, const Command& command) {
  if (const std::string_view feature = later_feature(command); !feature.empty()) {
    throw Error(fmt::format("{} has no {}", config.name(), feature));
  }
  CommandEncoder encoder(config);
  std::visit(encoder, command);
  return encoder.take_values();
}

}  // namespace npusim::u55
