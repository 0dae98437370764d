#include "model/u55/decode.h"

#include <algorithm>

#include "model/core/geometry.h"
#include "model/core/validation.h"
#include "model/u55/validate.h"

namespace npusim::u55 {
namespace {

class RegisterDecoder : npusim::isa::RegisterReader {
 public:
  explicit RegisterDecoder(const DecodeContext& context)
      : RegisterReader(context.config, isa::kCommandSet, context.setup, context.registers,
                       isa::field::kCustomDma) {}

  void kernel_operation(KernelOperation& op) const {
    op.cores = 1 + number(isa::SET_PARALLEL_MODE, isa::field::kTwoCores);
    feature_map(isa::kIfmCodes, op.ifm);
    output(op);
    if (!is_elementwise(op.kind)) {
      window(op);
      op.accumulator_bits = accumulator_bits();
    }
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
  Scale scale(isa::Code code) const {
    return {static_cast<std::uint32_t>(registers_[code]), number(code, isa::field::kShift)};
  }

  void feature_map(const isa::MapCodes& codes, FeatureMap& map) const {
    precision(codes, isa::kMapTypes, map);
    placement(codes, map);
  }

  void output(KernelOperation& op) const {
    feature_map(isa::kOfmCodes, op.ofm);
    op.ofm.shape = ofm_shape();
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

  int accumulator_bits() const {
    const int format = choice(isa::SET_ACC_FORMAT, isa::field::kAccFormat, 2);
    if (format == 2) reject_command("the fp16 accumulator is not modelled");
    return format == 1 ? 40 : 32;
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
      precision(isa::kIfm2Codes, isa::kMapTypes, op.ifm2);
      op.ifm2_scalar = typed(isa::SET_IFM2_SCALAR, op.ifm2.type);
      return;
    }
    feature_map(isa::kIfm2Codes, op.ifm2);
    if (has_mislabelled_ifm2(op, registers_)) op.ifm2.type = op.ifm.type;
    op.ifm2.shape = broadcast_shape(isa::SET_IFM2_BROADCAST, op.ofm.shape);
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
