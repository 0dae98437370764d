#include "model/u55/decode.h"

#include <fmt/format.h>

#include "model/core/geometry.h"
#include "model/u55/validate.h"

namespace npusim::u55 {
namespace {

class RegisterDecoder {
 public:
  explicit RegisterDecoder(const DecodeContext& context)
      : config_(context.config), setup_(context.setup), registers_(context.registers) {}

  void kernel_operation(KernelOperation& op) const {
    op.cores = 1 + number(isa::SET_PARALLEL_MODE, isa::field::kTwoCores);
    feature_map(isa::kIfmCodes, op.ifm);
    output(op);
    if (!is_elementwise(op.kind)) window(op);
    op.ifm.shape = derive_ifm_shape(op.kind, op.ofm.shape, op.window, count(isa::SET_IFM_DEPTH_M1));
    if (has_weights(op.kind)) weights(op);
    if (is_binary(op.kind)) second_operand(op);
    if (op.kind == OpKind::Add || op.kind == OpKind::Sub) operand_scaling(op.operand_scaling);
    op.block = {count(isa::SET_OFM_BLK_HEIGHT_M1), count(isa::SET_OFM_BLK_WIDTH_M1),
                count(isa::SET_OFM_BLK_DEPTH_M1)};
    op.shram.ifm_end = number(isa::SET_IFM_IB_END, isa::field::kBank);
    op.shram.accumulator_start = number(isa::SET_AB_START, isa::field::kBank);
    op.block_dependency = number(isa::SET_BLOCKDEP, isa::field::kBlockDependency);
  }

  DmaOperation dma() const {
    DmaOperation dma{.source = dma_side(isa::SET_DMA0_SRC_REGION, isa::SET_DMA0_SRC),
                     .destination = dma_side(isa::SET_DMA0_DST_REGION, isa::SET_DMA0_DST),
                     .bytes = address(isa::SET_DMA0_LEN)};
    const int dimensions = std::max(dma.source.dimensions, dma.destination.dimensions);
    if (dimensions >= 2) {
      dma.rows = number(isa::SET_DMA0_SIZE0);
      dma.row_skip = stride(isa::SET_DMA0_SKIP0);
    }
    if (dimensions == 3) {
      dma.planes = number(isa::SET_DMA0_SIZE1);
      dma.plane_skip = stride(isa::SET_DMA0_SKIP1);
    }
    return dma;
  }

 private:
  int number(isa::Code code, const isa::Field& field = isa::field::kParameter) const {
    return static_cast<int>(field.get(registers_[code]));
  }
  int count(isa::Code code) const { return number(code) + 1; }
  // The 16 bits have a sign only if their type has.
  int typed(isa::Code code, DataType type) const {
    return is_signed(type) ? static_cast<std::int16_t>(number(code)) : number(code);
  }
  // U55 ignores the parameter, where Vela leaves ones.
  std::uint64_t address(isa::Code code) const {
    return registers_[code] & ((std::uint64_t{1} << config_.address_bits) - 1);
  }
  std::int64_t stride(isa::Code code) const {
    const int unused = 64 - config_.address_bits;
    return static_cast<std::int64_t>(registers_[code] << unused) >> unused;
  }
  Region region(isa::Code code) const {
    const int index = number(code, isa::field::kRegion);
    return {index, setup_.region_bases[index], number(code, isa::field::kCustomDma) != 0};
  }
  Scale scale(isa::Code code) const {
    return {static_cast<std::uint32_t>(registers_[code]), number(code, isa::field::kShift)};
  }
  template <typename Enum>
  Enum choice(isa::Code code, const isa::Field& field, Enum last) const {
    const int value = number(code, field);
    if (value > static_cast<int>(last)) reserved(code, field);
    return static_cast<Enum>(value);
  }
  [[noreturn, gnu::noinline]] void reserved(isa::Code code, const isa::Field& field) const {
    reject_command(fmt::format("NPU_{} has the reserved {} {}", isa::kCommandSet.find(code)->name,
                               field.name, number(code, field)));
  }

  void precision(const isa::MapCodes& codes, FeatureMap& map) const {
    map.type = isa::kMapTypes[2 * choice(codes.precision, codes.size, 2) +
                              number(codes.precision, isa::field::kSigned)];
    map.zero_point = typed(codes.zero_point, map.type);
  }

  [[gnu::always_inline]] void feature_map(const isa::MapCodes& codes, FeatureMap& map) const {
    precision(codes, map);
    map.layout = choice(codes.precision, isa::field::kLayout, Layout::Nhcwb16);
    map.region = region(codes.region);
    map.width0 = count(codes.width0);
    map.height0 = count(codes.height0);
    map.height1 = count(codes.height1);
    for (int tile = 0; tile < 4; ++tile) {
      map.tile_offsets[tile] = address(isa::offset_code(codes.base0, tile));
    }
    map.stride_x = stride(codes.stride_x);
    map.stride_y = stride(codes.stride_y);
    map.stride_c = stride(codes.stride_c);
  }

  void output(KernelOperation& op) const {
    feature_map(isa::kOfmCodes, op.ofm);
    op.ofm.shape = {count(isa::SET_OFM_HEIGHT_M1), count(isa::SET_OFM_WIDTH_M1),
                    count(isa::SET_OFM_DEPTH_M1)};
    op.rounding = choice(isa::SET_OFM_PRECISION, isa::field::kRounding, Rounding::Natural);
    if (number(isa::SET_OFM_PRECISION, isa::field::kGlobalScale)) {
      op.ofm_scale = scale(isa::SET_OFM_SCALE);
    }
    activation(op.activation);
    op.activation.min = typed(isa::SET_ACTIVATION_MIN, op.output_range());
    op.activation.max = typed(isa::SET_ACTIVATION_MAX, op.output_range());
  }

  void activation(Activation& activation) const {
    const std::uint64_t function = number(isa::SET_ACTIVATION, isa::field::kFunction);
    if (function == isa::kFunctionTanh) {
      activation.function = Activation::Function::Tanh;
    } else if (function == isa::kFunctionSigmoid) {
      activation.function = Activation::Function::Sigmoid;
    } else if (function >= isa::kFunctionTable0 && function < isa::kFunctionTable0 + 8) {
      activation.function = Activation::Function::Table;
      activation.table = static_cast<int>(function - isa::kFunctionTable0);
    } else if (function != 0) {
      reserved(isa::SET_ACTIVATION, isa::field::kFunction);
    }
    const std::uint64_t range = number(isa::SET_ACTIVATION, isa::field::kRange);
    if (range == isa::kRangeUInt8) {
      activation.range = DataType::UInt8;
    } else if (range == isa::kRangeInt8) {
      activation.range = DataType::Int8;
    } else if (range == isa::kRangeInt16) {
      activation.range = DataType::Int16;
    } else if (range != 0) {
      reserved(isa::SET_ACTIVATION, isa::field::kRange);
    }
  }

  void window(KernelOperation& op) const {
    const auto bit = [&](const isa::Field& field) { return number(isa::SET_KERNEL_STRIDE, field); };
    op.window = {.height = count(isa::SET_KERNEL_HEIGHT_M1),
                 .width = count(isa::SET_KERNEL_WIDTH_M1),
                 .stride_y = 1 + bit(isa::field::kStrideYLow) + 2 * bit(isa::field::kStrideYHigh),
                 .stride_x = 1 + bit(isa::field::kStrideXLow) + 2 * bit(isa::field::kStrideXHigh),
                 .dilation_y = 1 + bit(isa::field::kDilationY),
                 .dilation_x = 1 + bit(isa::field::kDilationX),
                 .pad_top = number(isa::SET_IFM_PAD_TOP),
                 .pad_left = number(isa::SET_IFM_PAD_LEFT),
                 .pad_bottom = number(isa::SET_IFM_PAD_BOTTOM),
                 .pad_right = number(isa::SET_IFM_PAD_RIGHT),
                 .upscale = choice(isa::SET_IFM_UPSCALE, isa::field::kUpscale, Upscale::Zeros)};
    op.weight_order = static_cast<WeightOrder>(bit(isa::field::kWeightOrder));
    op.sub_kernel_extent = bit(isa::field::kSmallSubKernel) ? 4 : 8;
    const int format = choice(isa::SET_ACC_FORMAT, isa::field::kAccFormat, 2);
    if (format == 2) reject_command("the fp16 accumulator is not modelled");
    op.accumulator_bits = format == 1 ? 40 : 32;
  }

  void weights(KernelOperation& op) const {
    for (int core = 0; core < op.cores; ++core) {
      const isa::CoreCodes& codes = isa::kCoreCodes[core];
      op.weights[core] = {region(isa::SET_WEIGHT_REGION), address(codes.weight_base),
                          isa::field::kPayload.get(registers_[codes.weight_length])};
      op.scales[core] = {region(isa::SET_SCALE_REGION), address(codes.scale_base),
                         isa::field::kPayload.get(registers_[codes.scale_length])};
    }
  }

  void second_operand(KernelOperation& op) const {
    const auto bit = [&](const isa::Field& field) {
      return number(isa::SET_IFM2_BROADCAST, field) != 0;
    };
    op.swap_operands = bit(isa::field::kSwapOperands);
    op.shram.ifm2_start = number(isa::SET_IFM2_IB_START, isa::field::kBank);
    if (bit(isa::field::kUseScalar)) {
      precision(isa::kIfm2Codes, op.ifm2);
      op.ifm2_scalar = typed(isa::SET_IFM2_SCALAR, op.ifm2.type);
      return;
    }
    feature_map(isa::kIfm2Codes, op.ifm2);
    if (has_mislabelled_ifm2(op, registers_)) op.ifm2.type = op.ifm.type;
    op.ifm2.shape = {bit(isa::field::kBroadcastRows) ? 1 : op.ofm.shape.height,
                     bit(isa::field::kBroadcastColumns) ? 1 : op.ofm.shape.width,
                     bit(isa::field::kBroadcastChannels) ? 1 : op.ofm.shape.depth};
  }

  void operand_scaling(OperandScaling& scaling) const {
    scaling.mode =
        choice(isa::SET_IFM_PRECISION, isa::field::kScaleMode, OperandScaling::Mode::RescaleB);
    scaling.a = scale(isa::SET_OPA_SCALE);
    if (scaling.mode == OperandScaling::Mode::Multiply) {
      scaling.a = {scaling.a.multiplier & UINT16_MAX, 0};
      scaling.b = number(isa::SET_OPB_SCALE);
    } else {
      scaling.rounding = choice(isa::SET_IFM_PRECISION, isa::field::kRounding, Rounding::Natural);
    }
  }

  DmaSide dma_side(isa::Code region_code, isa::Code address_code) const {
    DmaSide side{.shram = number(region_code, isa::field::kDmaShram) != 0,
                 .offset = address(address_code),
                 .dimensions = 1 + choice(region_code, isa::field::kDmaDimensions, 2)};
    if (!side.shram) {
      side.region = region(region_code);
    } else if (region_code == isa::SET_DMA0_DST_REGION) {
      side.core_mask = number(region_code, isa::field::kRegion);
    }
    return side;
  }

  const NpuConfig& config_;
  const StreamSetup& setup_;
  const isa::SetRegisters& registers_;
};

}  // namespace

bool has_mislabelled_ifm2(const KernelOperation& op, const isa::SetRegisters& registers) {
  const std::uint64_t precision = registers[isa::SET_IFM2_PRECISION];
  return op.kind == OpKind::Mul && op.reads_ifm2() && op.ifm.type == DataType::Int16 &&
         isa::field::kIfmSize.get(precision) == 0 && isa::field::kSigned.get(precision) == 0;
}

void decode_kernel_operation(const DecodeContext& context, KernelOperation& op) {
  RegisterDecoder(context).kernel_operation(op);
  validate(context.config, context.setup, op);
}

DmaOperation decode_dma(const DecodeContext& context) {
  const DmaOperation dma = RegisterDecoder(context).dma();
  validate(context.config, context.setup, dma);
  return dma;
}

}  // namespace npusim::u55
