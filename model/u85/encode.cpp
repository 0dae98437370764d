#include "model/u85/encode.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "model/u85/command_table.h"
#include "model/u85/native_form.h"
#include "model/u85/weights.h"

namespace npusim::u85 {
namespace {

// Turns one command into register values, ending with its action.
class CommandEncoder : public isa::RegisterWriter {
 public:
  explicit CommandEncoder(const NpuConfig& config) : RegisterWriter(config, kCommandSet) {}

  void operator()(const KernelOperation& given) {
    const KernelOperation op = native_form(config_, given);
    fitting("the number of cores", op.cores, 1, 1);
    set(SET_IFM_UPSCALE, put_choice(isa::field::kUpscale, op.window.upscale));
    set_count(SET_IFM_DEPTH_M1, (reduces_depth(op.kind) ? op.ifm : op.ofm).shape.depth);
    if (is_elementwise(op.kind)) {
      set_operands(op);
    } else {
      set_input(isa::kIfmCodes, op.ifm);
      if (op.has_ifm2_map()) set_input(isa::kIfm2Codes, op.ifm2);
      is_resize(op.kind) ? set_resize(op) : set_window(op);
    }
    if (has_weights(op.kind) || op.kind == OpKind::MatMul) set_weights(op);
    set_output(op);
    set_activation(op);
    set_block(op.block);
    set_accumulator(op);
    set_number(SET_BLOCKDEP, op.block_dependency);
    const auto* code = std::ranges::find(kKindCodes, op.kind, &KindCode::kind);
    if (code == kKindCodes.end()) refuse("such operation");
    set(code->action, code->mode);
  }

  void operator()(const DmaOperation& dma) {
    const int dimensions = static_cast<int>(
        fitting("the number of DMA dimensions",
                std::max({dma.source.dimensions, dma.destination.dimensions, 1}), 1, 3));
    if ((dimensions < 2 && dma.rows != 1) || (dimensions < 3 && dma.planes != 1)) {
      throw Error("a DMA needs a side of 2 dimensions to have rows, and of 3 to have planes");
    }
    if (dma.index.has_value() != (dma.source.indexed || dma.destination.indexed)) {
      throw Error("a DMA has an index if, and only if, one of its sides is indexed");
    }
    set_dma_side(kDmaFrom, dma, dma.source, dimensions);
    set_dma_side(kDmaTo, dma, dma.destination, dimensions);
    set_address(SET_DMA0_LEN, dma.bytes);
    if (dimensions >= 2) set_number(SET_DMA0_SIZE0, dma.rows);
    if (dimensions == 3) set_number(SET_DMA0_SIZE1, dma.planes);
    if (dma.index) {
      set_number(SET_DMA0_IDX_REGION, dma.index->region.index);
      set_address(SET_DMA0_IDX, dma.index->offset);
      set_number(SET_DMA0_IDX_MAX, dma.index->max);
      if (dimensions == 3) set(SET_DMA0_IDX_SKIP1, 0);
    }
    set(OP_DMA_START, 0);
  }

  void operator()(const Wait& wait) {
    set_number(wait.queue == Wait::Queue::Dma ? OP_DMA_WAIT : OP_KERNEL_WAIT, wait.outstanding);
  }

  void operator()(const Signal& signal) {
    if (signal.kind == Signal::Kind::Branch) {
      return set(OP_BRANCH, field::kConditional.put(signal.conditional) | signal.target);
    }
    constexpr std::array kCodes = {OP_STOP, OP_IRQ, OP_PMU_MASK};
    set(kCodes.at(static_cast<std::size_t>(signal.kind)), signal.mask);
  }

 private:
  void set_map(const isa::MapCodes& codes, const FeatureMap& map, std::uint64_t more_precision) {
    const int storage = kStorageCodes.at(static_cast<std::size_t>(map.storage));
    set_precision(codes, kMapTypes, map, more_precision | field::kStorage.put(storage));
    if (map.storage == MapStorage::Memory) set_placement(codes, map);
    if (map.storage == MapStorage::Chain) set_number(codes.region, map.region.index);
  }

  void set_input(const isa::MapCodes& codes, const FeatureMap& map) {
    if (map.rearranged()) refuse(fmt::format("transposed or mirrored {}", codes.name));
    set_map(codes, map, 0);
  }

  void set_scale(Code code, const isa::Field& rounding_field, const InputScale& scale) {
    const auto rounding = static_cast<std::uint64_t>(std::ranges::find(kRoundings, scale.rounding) -
                                                     kRoundings.begin());
    if (rounding > rounding_field.mask()) refuse("such rounding for an operand");
    set(code, field::kMultiplier.put(
                  fitting("a scale's multiplier", scale.scale.multiplier, 0, INT32_MAX)) |
                  isa::field::kShift.put(fitting("a scale's shift", scale.scale.shift, 0, 63)) |
                  field::kRoundingOffset.put(
                      fitting("a double rounding's offset", scale.double_rounding_offset, 0, 31)) |
                  rounding_field.put(rounding));
  }

  void set_operand(const OperandCodes& codes, const FeatureMap& map, std::optional<int> scalar,
                   const Shape3& ofm) {
    set_input(codes.map, map);
    if (scalar) set(SET_OP_SCALAR, static_cast<std::uint32_t>(*scalar));
    set(codes.broadcast,
        scalar ? field::kScalar.put(1) : broadcast_bits(codes.map.name, map.shape, ofm));
  }

  void set_operands(const KernelOperation& op) {
    set_operand(kFirstOperand, op.ifm, op.ifm_scalar, op.ofm.shape);
    set_scale(SET_IFM_SCALE, field::kInputRounding, op.operand_scaling.each[0]);
    set_scale(SET_IFM2_SCALE, field::kInputRounding, op.operand_scaling.each[1]);
    if (!is_binary(op.kind)) return;
    if (op.ifm_scalar && op.ifm2_scalar && op.ifm_scalar != op.ifm2_scalar) refuse("second scalar");
    set_operand(kSecondOperand, op.ifm2, op.ifm2_scalar, op.ofm.shape);
  }

  void set_resize_axis(const ResizeCodes& codes, const ResizeAxis& axis, int block_size) {
    const int denominator = axis.denominator;
    set_count(codes.denominator, denominator);
    set(codes.offset,
        field::kResizeOffset.put(fitting("a resize's offset", axis.offset, -2048, 2047)));
    const std::int64_t step = fitting("a resize's step", axis.step, 0, 16 * denominator - 1);
    const std::int64_t block_step = step * (block_size - 1);
    set(codes.step, field::kStepWhole.put(step / denominator) |
                        field::kStepRest.put(step % denominator) |
                        field::kBlockStepWhole.put(block_step / denominator) |
                        field::kBlockStepRest.put(block_step % denominator));
  }

  void set_resize(const KernelOperation& op) {
    set_count(SET_KERNEL_HEIGHT_M1, op.ifm.shape.height);
    set_count(SET_KERNEL_WIDTH_M1, op.ifm.shape.width);
    set_resize_axis(kResizeRows, op.resize_y, op.block.height);
    set_resize_axis(kResizeColumns, op.resize_x, op.block.width);
    // Vela zeroes these, the zero point as a requirement of the hardware.
    for (const Code code : {SET_IFM_PAD_TOP, SET_IFM_PAD_LEFT, SET_IFM_PAD_RIGHT,
                            SET_IFM_PAD_BOTTOM, SET_IFM2_ZERO_POINT}) {
      set(code, 0);
    }
  }

  void set_weights(const KernelOperation& op) {
    set(SET_WEIGHT_FORMAT,
        put_choice(field::kFastWeights, op.weight_coding) | field::kSparse.put(op.sparse_weights));
    if (!has_weights(op.kind)) return;
    set_number(SET_WEIGHT_REGION, op.weights[0].region.index);
    for (int stream = 0; stream < hardware_of(config_).decoders; ++stream) {
      const RegionSpan& span = weight_span(op, stream);
      set_address(kWeightBases[stream], span.offset);
      set_number(kWeightBases[stream] + 1, static_cast<std::int64_t>(span.bytes));
    }
  }

  void set_output(const KernelOperation& op) {
    const bool records = op.reads_scale_records();
    const int order = kTransposeCodes.at(static_cast<std::size_t>(op.ofm.axis_order));
    set_map(isa::kOfmCodes, op.ofm,
            isa::field::kGlobalScale.put(!records) | field::kTranspose.put(order) |
                put_choice(field::kReverse, op.ofm.mirror));
    set_ofm_shape(op.ofm.shape);
    set_scale(SET_OFM_SCALE, field::kOutputRounding,
              {op.ofm_scale.value_or(Scale{}), op.rounding, op.double_rounding_offset});
    if (!records) return;
    set_number(SET_SCALE_REGION, op.scales[0].region.index);
    set_address(SET_SCALE_BASE, op.scales[0].offset);
    set_number(SET_SCALE_LENGTH, static_cast<std::int64_t>(op.scales[0].bytes));
  }

  int function_code(const KernelOperation& op) const {
    const Activation::Function function = op.activation.function;
    if (function == Activation::Function::Clamp) {
      if (op.output_range() != op.ofm.type) refuse("clamp that is wider than the OFM's type");
      return 0;
    }
    if (!op.uses_table()) refuse("tanh or sigmoid without a table");
    const auto* found = std::ranges::find_if(kTableCodes, [&](const TableCode& table) {
      return table.function == function && table.range == op.output_range() &&
             table.output_bytes == element_bytes(op.ofm.type);
    });
    if (found == kTableCodes.end()) {
      refuse(
          fmt::format("table from {} to {}", to_string(op.output_range()), to_string(op.ofm.type)));
    }
    return found->code;
  }

  void set_activation(const KernelOperation& op) {
    const Activation::Overflow overflow = op.activation.overflow;
    if (overflow == Activation::Overflow::Saturate && element_bytes(op.output_range()) >= 4 &&
        op.ofm.storage != MapStorage::None) {
      refuse(fmt::format("saturation to {}; let the activation's overflow wrap",
                         to_string(op.ofm.type)));
    }
    set(SET_ACTIVATION,
        field::kFunction.put(function_code(op)) |
            field::kTable.put(fitting("the table index", op.activation.table, 0, 7)) |
            field::kNoClamp.put(overflow == Activation::Overflow::Wrap));
    set_clamp(op);
  }

  void set_accumulator(const KernelOperation& op) {
    if (op.accumulator_bits != 32 && op.accumulator_bits != 48) {
      throw Error(fmt::format("accumulators have 32 or 48 bits, not {}", op.accumulator_bits));
    }
    const auto [height, width, depth] = *op.micro_block;
    if (std::ranges::count(hardware_of(config_).micro_blocks(), *op.micro_block) == 0) {
      refuse(fmt::format("micro-block {}x{}x{}", height, width, depth));
    }
    const auto* sides = std::ranges::find(kMicroBlockSides, std::array{height, width});
    set(SET_ACC_FORMAT, field::kAccWidth.put(op.accumulator_bits == 48) |
                            put_choice(field::kAccStart, op.accumulator_start) |
                            field::kNoOutput.put(op.ofm.storage == MapStorage::None) |
                            field::kMicroBlock.put(sides - kMicroBlockSides.begin()));
  }

  void set_dma_side(const DmaSideCodes& codes, const DmaOperation& dma, const DmaSide& side,
                    int dimensions) {
    // On the side of the tables Vela writes 3.
    const std::int64_t index = side.shram ? 3 : side.region.index;
    const bool is_source = codes.region == kDmaFrom.region;
    set(codes.region,
        isa::field::kRegion.put(fitting("a DMA's region", index, 0, kRegionCount - 1)) |
            isa::field::kDmaShram.put(side.shram) |
            isa::field::kDmaDimensions.put(is_source ? dimensions - 1 : 0) |
            field::kIndexed.put(side.indexed));
    set_address(codes.address, side.offset);
    if (side.indexed && !side.strides) throw Error("the indexed side of a DMA needs its strides");
    const auto distance = [&](int plane, int row) {
      return static_cast<std::int64_t>(dma.run_address(side, plane, row) -
                                       dma.run_address(side, 0, 0));
    };
    const DmaStrides strides = side.strides.value_or(DmaStrides{distance(0, 1), distance(1, 0)});
    if (dimensions > 1 || side.indexed) set_stride(codes.row_stride, strides.row);
    if (dimensions == 3) set_stride(codes.plane_stride, strides.plane);
  }
};

}  // namespace

std::vector<isa::CodedValue> encode(const NpuConfig& config, const Command& command) {
  CommandEncoder encoder(config);
  std::visit(encoder, command);
  return encoder.take_values();
}

}  // namespace npusim::u85
