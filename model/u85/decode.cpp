// Registers keep stale values, so each operation reads only those that it needs.
#include "model/u85/decode.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/core/geometry.h"
#include "model/core/validation.h"
#include "model/u85/command_table.h"
#include "model/u85/hardware.h"
#include "model/u85/weights.h"

namespace npusim::u85 {
namespace {

class RegisterDecoder : isa::RegisterReader {
 public:
  RegisterDecoder(const NpuConfig& config, const StreamSetup& setup,
                  const isa::SetRegisters& registers)
      : RegisterReader(config, kCommandSet, setup, registers) {}

  void kernel_operation(KernelOperation& op) const {
    op.block = {count(SET_OFM_BLK_HEIGHT_M1, field::kBlockSide),
                count(SET_OFM_BLK_WIDTH_M1, field::kBlockSide),
                count(SET_OFM_BLK_DEPTH_M1, field::kBlockDepth)};
    op.block_dependency = number(SET_BLOCKDEP, field::kBlockDependency);
    const auto [height, width] = kMicroBlockSides[choice(SET_ACC_FORMAT, field::kMicroBlock, 5)];
    op.micro_block = {height, width, config_.macs / (8 * height * width)};
    feature_map(isa::kOfmCodes, ofm_shape(), op.ofm);
    if (is_elementwise(op.kind)) {
      elementwise(op);
    } else if (is_resize(op.kind)) {
      resize(op);
    } else {
      accumulation(op);
    }
    if (op.ofm.storage != MapStorage::None) output_stage(op);
  }

  DmaOperation dma() const {
    const int dimensions = 1 + choice(SET_DMA0_SRC_REGION, isa::field::kDmaDimensions, 2);
    DmaOperation dma{.source = dma_side(kDmaFrom, dimensions),
                     .destination = dma_side(kDmaTo, dimensions),
                     .bytes = address(SET_DMA0_LEN),
                     .rows = dimensions >= 2 ? number(SET_DMA0_SIZE0) : 1,
                     .planes = dimensions == 3 ? number(SET_DMA0_SIZE1) : 1};
    if (!dma.source.indexed && !dma.destination.indexed) return dma;
    dma.index = {region(SET_DMA0_IDX_REGION), address(SET_DMA0_IDX),
                 static_cast<std::uint32_t>(number(SET_DMA0_IDX_MAX, field::kIndexMax))};
    if (dma.planes > 1 && address(SET_DMA0_IDX_SKIP1) != 0) {
      reject_command("a DMA0_IDX_SKIP1 other than 0 is not modelled");
    }
    return dma;
  }

 private:
  // A value that the table gives for one of an enum's values.
  template <typename Enum>
  Enum listed(std::uint16_t code, const isa::Field& which, std::span<const int> values) const {
    const auto found = std::ranges::find(values, number(code, which));
    if (found == values.end()) reserved(code, which);
    return static_cast<Enum>(found - values.begin());
  }

  void feature_map(const isa::MapCodes& codes, const Shape3& shape, FeatureMap& map) const {
    if (number(codes.precision, field::kStorage) == 1) {
      reject_command(fmt::format("an {} of three tiles in a column is not modelled", codes.name));
    }
    const auto storage = listed<MapStorage>(codes.precision, field::kStorage, kStorageCodes);
    precision(codes, kMapTypes, map);
    if (storage == MapStorage::Memory) placement(codes, map);
    if (storage == MapStorage::Chain) {
      const int zero_point = map.zero_point;
      map = FeatureMap::dense(number(codes.region, isa::field::kRegion), 0, map.type, shape,
                              Layout::Nhcwb16);
      map.zero_point = zero_point;
    }
    map.storage = storage;
    map.shape = shape;
  }

  Scale scale(Code code) const {
    return {static_cast<std::uint32_t>(number(code, field::kMultiplier)),
            number(code, isa::field::kShift)};
  }

  InputScale input_scale(Code code) const {
    return {scale(code), kRoundings[number(code, field::kInputRounding)],
            number(code, field::kRoundingOffset)};
  }

  void operand(const OperandCodes& codes, const Shape3& ofm, FeatureMap& map,
               std::optional<int>& scalar) const {
    const bool is_scalar = number(codes.broadcast, field::kScalar) != 0;
    feature_map(codes.map, is_scalar ? Shape3{} : broadcast_shape(codes.broadcast, ofm), map);
    if (is_scalar != (map.storage == MapStorage::None)) {
      reject_command(
          fmt::format("{0}_BROADCAST and the storage in {0}_PRECISION disagree on "
                      "whether the {0} is a scalar",
                      codes.map.name));
    }
    if (is_scalar) scalar = static_cast<std::int32_t>(registers_[SET_OP_SCALAR]);
  }

  void elementwise(KernelOperation& op) const {
    op.operand_scaling.mode = OperandScaling::Mode::Each;
    operand(kFirstOperand, op.ofm.shape, op.ifm, op.ifm_scalar);
    op.operand_scaling.each[0] = input_scale(SET_IFM_SCALE);
    if (is_binary(op.kind)) operand(kSecondOperand, op.ofm.shape, op.ifm2, op.ifm2_scalar);
    if (is_binary(op.kind) || op.kind == OpKind::LeakyRelu) {
      op.operand_scaling.each[1] = input_scale(SET_IFM2_SCALE);
    }
  }

  ResizeAxis resize_axis(const ResizeCodes& codes, int block_size) const {
    const int denominator = count(codes.denominator, field::kDenominator);
    const auto fraction = [&](const isa::Field& whole, const isa::Field& rest) {
      return number(codes.step, whole) * denominator + number(codes.step, rest);
    };
    const int step = fraction(field::kStepWhole, field::kStepRest);
    const int block_step = fraction(field::kBlockStepWhole, field::kBlockStepRest);
    if (block_step != (block_size - 1) * step) {
      reject_command(fmt::format("the block step in NPU_{} is {}/{}, but a block of {} takes {}/{}",
                                 kCommandSet.find(codes.step)->name, block_step, denominator,
                                 block_size, (block_size - 1) * step, denominator));
    }
    constexpr int kSignBit = 0x800;
    return {denominator, step, (number(codes.offset, field::kResizeOffset) ^ kSignBit) - kSignBit};
  }

  // The kernel's registers hold the IFM's size.
  void resize(KernelOperation& op) const {
    feature_map(isa::kIfmCodes,
                {count(SET_KERNEL_HEIGHT_M1), count(SET_KERNEL_WIDTH_M1), op.ofm.shape.depth},
                op.ifm);
    if (op.kind == OpKind::ResizeReplicate) return;
    op.resize_y = resize_axis(kResizeRows, op.block.height);
    op.resize_x = resize_axis(kResizeColumns, op.block.width);
  }

  void accumulation(KernelOperation& op) const {
    op.accumulator_bits = choice(SET_ACC_FORMAT, field::kAccWidth, 1) == 1 ? 48 : 32;
    op.accumulator_start = choice(SET_ACC_FORMAT, field::kAccStart, AccumulatorStart::Ifm2);
    if ((number(SET_ACC_FORMAT, field::kNoOutput) != 0) != (op.ofm.storage == MapStorage::None)) {
      reject_command(
          "ACC_FORMAT and the storage in OFM_PRECISION disagree on whether there is an "
          "output");
    }
    const Shape3& ofm = op.ofm.shape;
    if (op.kind == OpKind::NoPool) {
      op.ifm.storage = MapStorage::None;
    } else {
      window(op);
      feature_map(isa::kIfmCodes,
                  derive_ifm_shape(op.kind, ofm, op.window, count(SET_IFM_DEPTH_M1)), op.ifm);
    }
    if (op.has_ifm2_map()) {
      feature_map(isa::kIfm2Codes,
                  op.kind == OpKind::MatMul ? Shape3{1, ofm.depth, op.ifm.shape.depth} : ofm,
                  op.ifm2);
    }
    if (has_weights(op.kind)) weights(op);
  }

  void weights(KernelOperation& op) const {
    op.weight_coding = static_cast<WeightCoding>(number(SET_WEIGHT_FORMAT, field::kFastWeights));
    op.sparse_weights = number(SET_WEIGHT_FORMAT, field::kSparse) != 0;
    for (int stream = 0; stream < weight_stream_count(config_, op); ++stream) {
      const Code base = kWeightBases[stream];
      weight_span(op, stream) = {region(SET_WEIGHT_REGION), address(base),
                                 isa::field::kPayload.get(registers_[base + 1])};
    }
  }

  void output_stage(KernelOperation& op) const {
    op.ofm.axis_order = listed<AxisOrder>(SET_OFM_PRECISION, field::kTranspose, kTransposeCodes);
    op.ofm.mirror = static_cast<Mirror>(number(SET_OFM_PRECISION, field::kReverse));
    // The rounding is OFM_SCALE's even where the multiplier and shift are not.
    op.rounding = kRoundings[choice(SET_OFM_SCALE, field::kOutputRounding, 5)];
    op.double_rounding_offset = number(SET_OFM_SCALE, field::kRoundingOffset);
    if (number(SET_OFM_PRECISION, isa::field::kGlobalScale) == 0) {
      if (!has_weights(op.kind)) op.scaling = Scaling::Records;
      op.scales[0] = {region(SET_SCALE_REGION), address(SET_SCALE_BASE),
                      field::kRecordLength.get(registers_[SET_SCALE_LENGTH])};
    } else if (op.kind == OpKind::AveragePool) {
      op.scaling = Scaling::TapCount;
    } else {
      if (!is_elementwise(op.kind)) op.scaling = Scaling::Global;
      op.ofm_scale = scale(SET_OFM_SCALE);
    }
    activation(op);
  }

  void activation(KernelOperation& op) const {
    Activation& activation = op.activation;
    if (const int function = number(SET_ACTIVATION, field::kFunction); function != 0) {
      const auto* table = std::ranges::find(kTableCodes, function, &TableCode::code);
      if (table == kTableCodes.end()) reserved(SET_ACTIVATION, field::kFunction);
      if (table->output_bytes != element_bytes(op.ofm.type)) {
        reject_command(fmt::format("the table gives {} bits, but the OFM is {}",
                                   8 * table->output_bytes, to_string(op.ofm.type)));
      }
      activation.function = table->function;
      activation.table = number(SET_ACTIVATION, field::kTable);
      if (table->range != op.ofm.type) activation.range = table->range;
    }
    if (number(SET_ACTIVATION, field::kNoClamp) != 0) {
      activation.overflow = Activation::Overflow::Wrap;
      return;
    }
    if (element_bytes(op.output_range()) >= 4) activation.overflow = Activation::Overflow::Clamp;
    activation.min = typed(SET_ACTIVATION_MIN, op.output_range());
    activation.max = typed(SET_ACTIVATION_MAX, op.output_range());
  }

  DmaSide dma_side(const DmaSideCodes& codes, int dimensions) const {
    DmaSide side{.shram = number(codes.region, isa::field::kDmaShram) != 0,
                 .offset = address(codes.address),
                 .dimensions = dimensions,
                 .indexed = number(codes.region, field::kIndexed) != 0};
    if (!side.shram) side.region = region(codes.region);
    if (dimensions > 1 || side.indexed) {
      side.strides = {stride(codes.row_stride), dimensions == 3 ? stride(codes.plane_stride) : 0};
    }
    return side;
  }
};

}  // namespace

void decode_kernel_operation(const NpuConfig& config, const StreamSetup& setup,
                             const isa::SetRegisters& registers, KernelOperation& op) {
  RegisterDecoder(config, setup, registers).kernel_operation(op);
}

DmaOperation decode_dma(const NpuConfig& config, const StreamSetup& setup,
                        const isa::SetRegisters& registers) {
  return RegisterDecoder(config, setup, registers).dma();
}

}  // namespace npusim::u85
