// The one table of the U55's and U65's commands. Decoding, encoding and listing all read it.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "model/core/set_codec.h"

namespace npusim::u55::isa {

using npusim::isa::CommandSet;
using npusim::isa::CommandSpec;
using npusim::isa::Field;
using npusim::isa::kIfm2Codes;
using npusim::isa::kIfmCodes;
using npusim::isa::kOfmCodes;
using npusim::isa::MapCodes;
using npusim::isa::product_bit;
using npusim::isa::SetRegisters;

namespace field {
using namespace npusim::isa::field;

inline constexpr Field kCustomDma{"custom_dma", 15, 1};
inline constexpr Field kPoolMode{"mode", 0, 3, "max,average,reduce_sum"};
inline constexpr Field kElementwiseMode{"mode", 0, 6, "mul,add,sub,min,max,lrelu,abs,clz,shr,shl"};
inline constexpr Field kKernelWait{"outstanding", 0, 2};
inline constexpr Field kDmaWait{"outstanding", 0, 4};
inline constexpr Field kAccFormat{"format", 0, 2, "int32,int40,fp16"};
inline constexpr Field kBank{"bank", 0, 6};
inline constexpr Field kBlockDependency{"blocks", 0, 2};
inline constexpr Field kTwoCores{"two_cores", 0, 1};

inline constexpr Field kIfmSize{"size", 2, 2, "b8,b16,b32"};
inline constexpr Field kOfmSize{"size", 1, 2, "b8,b16,b32"};
inline constexpr Field kScaleMode{"scale_mode", 8, 2, "multiply,rescale_a,rescale_b"};
inline constexpr Field kRounding{"rounding", 14, 2, "double,truncate,natural"};

inline constexpr Field kFunction{"function", 0, 5,
                                 "clamp,,,tanh,sigmoid,,,,,,,,,,,,"
                                 "table0,table1,table2,table3,table4,table5,table6,table7"};
inline constexpr Field kRange{"range", 12, 3, "ofm,,uint8,int8,,int16"};

inline constexpr Field kSwapOperands{"swap", 6, 1};
inline constexpr Field kUseScalar{"scalar", 7, 1};

inline constexpr Field kMultiplier{"multiplier", 0, 32};
}  // namespace field

// Values of kFunction and kRange.
inline constexpr std::uint64_t kFunctionTanh = 3;
inline constexpr std::uint64_t kFunctionSigmoid = 4;
inline constexpr std::uint64_t kFunctionTable0 = 16;
inline constexpr std::uint64_t kRangeUInt8 = 2;
inline constexpr std::uint64_t kRangeInt8 = 3;
inline constexpr std::uint64_t kRangeInt16 = 5;

// The field lists that commands share.
namespace field {
inline constexpr std::array kPool{kPoolMode};
inline constexpr std::array kElementwise{kElementwiseMode};
inline constexpr std::array kKernelCount{kKernelWait};
inline constexpr std::array kDmaCount{kDmaWait};
inline constexpr std::array kAccumulator{kAccFormat};
inline constexpr std::array kBankIndex{kBank};
inline constexpr std::array kBlockCount{kBlockDependency};
inline constexpr std::array kParallel{kTwoCores};
inline constexpr std::array kIfmPrecision{kSigned, kIfmSize, kLayout, kScaleMode, kRounding};
inline constexpr std::array kIfm2Precision{kSigned, kIfmSize, kLayout};
inline constexpr std::array kOfmPrecision{kSigned, kOfmSize, kLayout, kGlobalScale, kRounding};
inline constexpr std::array kActivation{kFunction, kRange};
inline constexpr std::array kBroadcast{kBroadcastRows, kBroadcastColumns, kBroadcastChannels,
                                       kSwapOperands, kUseScalar};
inline constexpr std::array kDmaRegion{kRegion, kDmaShram, kDmaDimensions};
inline constexpr std::array kScale{kMultiplier, kShift};
}  // namespace field

// Name, low half of the first word (bit 14 announces a payload), fields, products.
// clang-format off
#define NPUSIM_COMMANDS(ROW)                                \
  ROW(OP_STOP,               0x0000, kNumber, Both)         \
  ROW(OP_IRQ,                0x0001, kNumber, Both)         \
  ROW(OP_CONV,               0x0002, kNone, Both)           \
  ROW(OP_DEPTHWISE,          0x0003, kNone, Both)           \
  ROW(OP_POOL,               0x0005, kPool, Both)           \
  ROW(OP_ELEMENTWISE,        0x0006, kElementwise, Both)    \
  ROW(OP_DMA_START,          0x0010, kNone, Both)           \
  ROW(OP_DMA_WAIT,           0x0011, kDmaCount, Both)       \
  ROW(OP_KERNEL_WAIT,        0x0012, kKernelCount, Both)    \
  ROW(OP_PMU_MASK,           0x0013, kNumber, Both)         \
  ROW(SET_IFM_PAD_TOP,       0x0100, kNumber, Both)         \
  ROW(SET_IFM_PAD_LEFT,      0x0101, kNumber, Both)         \
  ROW(SET_IFM_PAD_RIGHT,     0x0102, kNumber, Both)         \
  ROW(SET_IFM_PAD_BOTTOM,    0x0103, kNumber, Both)         \
  ROW(SET_IFM_DEPTH_M1,      0x0104, kNumber, Both)         \
  ROW(SET_IFM_PRECISION,     0x0105, kIfmPrecision, Both)   \
  ROW(SET_IFM_UPSCALE,       0x0107, kUpscaleMode, Both)    \
  ROW(SET_IFM_ZERO_POINT,    0x0109, kNumber, Both)         \
  ROW(SET_IFM_WIDTH0_M1,     0x010A, kNumber, Both)         \
  ROW(SET_IFM_HEIGHT0_M1,    0x010B, kNumber, Both)         \
  ROW(SET_IFM_HEIGHT1_M1,    0x010C, kNumber, Both)         \
  ROW(SET_IFM_IB_END,        0x010D, kBankIndex, Both)      \
  ROW(SET_IFM_REGION,        0x010F, kRegionIndex, Both)    \
  ROW(SET_OFM_WIDTH_M1,      0x0111, kNumber, Both)         \
  ROW(SET_OFM_HEIGHT_M1,     0x0112, kNumber, Both)         \
  ROW(SET_OFM_DEPTH_M1,      0x0113, kNumber, Both)         \
  ROW(SET_OFM_PRECISION,     0x0114, kOfmPrecision, Both)   \
  ROW(SET_OFM_BLK_WIDTH_M1,  0x0115, kNumber, Both)         \
  ROW(SET_OFM_BLK_HEIGHT_M1, 0x0116, kNumber, Both)         \
  ROW(SET_OFM_BLK_DEPTH_M1,  0x0117, kNumber, Both)         \
  ROW(SET_OFM_ZERO_POINT,    0x0118, kNumber, Both)         \
  ROW(SET_OFM_WIDTH0_M1,     0x011A, kNumber, Both)         \
  ROW(SET_OFM_HEIGHT0_M1,    0x011B, kNumber, Both)         \
  ROW(SET_OFM_HEIGHT1_M1,    0x011C, kNumber, Both)         \
  ROW(SET_OFM_REGION,        0x011F, kRegionIndex, Both)    \
  ROW(SET_KERNEL_WIDTH_M1,   0x0120, kNumber, Both)         \
  ROW(SET_KERNEL_HEIGHT_M1,  0x0121, kNumber, Both)         \
  ROW(SET_KERNEL_STRIDE,     0x0122, kKernelStride, Both)   \
  ROW(SET_PARALLEL_MODE,     0x0123, kParallel, U65)        \
  ROW(SET_ACC_FORMAT,        0x0124, kAccumulator, Both)    \
  ROW(SET_ACTIVATION,        0x0125, kActivation, Both)     \
  ROW(SET_ACTIVATION_MIN,    0x0126, kNumber, Both)         \
  ROW(SET_ACTIVATION_MAX,    0x0127, kNumber, Both)         \
  ROW(SET_WEIGHT_REGION,     0x0128, kRegionIndex, Both)    \
  ROW(SET_SCALE_REGION,      0x0129, kRegionIndex, Both)    \
  ROW(SET_AB_START,          0x012D, kBankIndex, Both)      \
  ROW(SET_BLOCKDEP,          0x012F, kBlockCount, Both)     \
  ROW(SET_DMA0_SRC_REGION,   0x0130, kDmaRegion, Both)      \
  ROW(SET_DMA0_DST_REGION,   0x0131, kDmaRegion, Both)      \
  ROW(SET_DMA0_SIZE0,        0x0132, kNumber, Both)         \
  ROW(SET_DMA0_SIZE1,        0x0133, kNumber, Both)         \
  ROW(SET_IFM2_BROADCAST,    0x0180, kBroadcast, Both)      \
  ROW(SET_IFM2_SCALAR,       0x0181, kNumber, Both)         \
  ROW(SET_IFM2_PRECISION,    0x0185, kIfm2Precision, Both)  \
  ROW(SET_IFM2_ZERO_POINT,   0x0189, kNumber, Both)         \
  ROW(SET_IFM2_WIDTH0_M1,    0x018A, kNumber, Both)         \
  ROW(SET_IFM2_HEIGHT0_M1,   0x018B, kNumber, Both)         \
  ROW(SET_IFM2_HEIGHT1_M1,   0x018C, kNumber, Both)         \
  ROW(SET_IFM2_IB_START,     0x018D, kBankIndex, Both)      \
  ROW(SET_IFM2_REGION,       0x018F, kRegionIndex, Both)    \
  ROW(SET_IFM_BASE0,         0x4000, kWide, Both)           \
  ROW(SET_IFM_BASE1,         0x4001, kWide, Both)           \
  ROW(SET_IFM_BASE2,         0x4002, kWide, Both)           \
  ROW(SET_IFM_BASE3,         0x4003, kWide, Both)           \
  ROW(SET_IFM_STRIDE_X,      0x4004, kWide, Both)           \
  ROW(SET_IFM_STRIDE_Y,      0x4005, kWide, Both)           \
  ROW(SET_IFM_STRIDE_C,      0x4006, kWide, Both)           \
  ROW(SET_OFM_BASE0,         0x4010, kWide, Both)           \
  ROW(SET_OFM_BASE1,         0x4011, kWide, Both)           \
  ROW(SET_OFM_BASE2,         0x4012, kWide, Both)           \
  ROW(SET_OFM_BASE3,         0x4013, kWide, Both)           \
  ROW(SET_OFM_STRIDE_X,      0x4014, kWide, Both)           \
  ROW(SET_OFM_STRIDE_Y,      0x4015, kWide, Both)           \
  ROW(SET_OFM_STRIDE_C,      0x4016, kWide, Both)           \
  ROW(SET_WEIGHT_BASE,       0x4020, kWide, Both)           \
  ROW(SET_WEIGHT_LENGTH,     0x4021, kWord, Both)           \
  ROW(SET_SCALE_BASE,        0x4022, kWide, Both)           \
  ROW(SET_SCALE_LENGTH,      0x4023, kWord, Both)           \
  ROW(SET_OFM_SCALE,         0x4024, kScale, Both)          \
  ROW(SET_OPA_SCALE,         0x4025, kScale, Both)          \
  ROW(SET_OPB_SCALE,         0x4026, kWord, Both)           \
  ROW(SET_DMA0_SRC,          0x4030, kWide, Both)           \
  ROW(SET_DMA0_DST,          0x4031, kWide, Both)           \
  ROW(SET_DMA0_LEN,          0x4032, kWide, Both)           \
  ROW(SET_DMA0_SKIP0,        0x4033, kWide, U65)            \
  ROW(SET_DMA0_SKIP1,        0x4034, kWide, U65)            \
  ROW(SET_IFM2_BASE0,        0x4080, kWide, Both)           \
  ROW(SET_IFM2_BASE1,        0x4081, kWide, Both)           \
  ROW(SET_IFM2_BASE2,        0x4082, kWide, Both)           \
  ROW(SET_IFM2_BASE3,        0x4083, kWide, Both)           \
  ROW(SET_IFM2_STRIDE_X,     0x4084, kWide, Both)           \
  ROW(SET_IFM2_STRIDE_Y,     0x4085, kWide, Both)           \
  ROW(SET_IFM2_STRIDE_C,     0x4086, kWide, Both)           \
  ROW(SET_WEIGHT1_BASE,      0x4090, kWide, U65)            \
  ROW(SET_WEIGHT1_LENGTH,    0x4091, kWord, U65)            \
  ROW(SET_SCALE1_BASE,       0x4092, kWide, U65)            \
  ROW(SET_SCALE1_LENGTH,     0x4093, kWord, U65)            \
  ROW(SET_USER_DEFINED0,     0x40A0, kWord, U55)            \
  ROW(SET_USER_DEFINED1,     0x40A1, kWord, U55)            \
  ROW(SET_USER_DEFINED2,     0x40A2, kWord, U55)            \
  ROW(SET_USER_DEFINED3,     0x40A3, kWord, U55)            \
  ROW(SET_USER_DEFINED4,     0x40A4, kWord, U55)            \
  ROW(SET_USER_DEFINED5,     0x40A5, kWord, U55)            \
  ROW(SET_USER_DEFINED6,     0x40A6, kWord, U55)            \
  ROW(SET_USER_DEFINED7,     0x40A7, kWord, U55)
// clang-format on

enum Code : std::uint16_t {
#define NPUSIM_ENUMERATOR(name, code, fields, products) name = (code),
  NPUSIM_COMMANDS(NPUSIM_ENUMERATOR)
#undef NPUSIM_ENUMERATOR
};

// The values of CommandSpec::products.
namespace products {
inline constexpr unsigned U55 = product_bit(Product::U55);
inline constexpr unsigned U65 = product_bit(Product::U65);
inline constexpr unsigned Both = U55 | U65;
}  // namespace products

inline constexpr std::array kCommands{
#define NPUSIM_SPEC(name, code, fields, on) CommandSpec{#name, name, field::fields, products::on},
    NPUSIM_COMMANDS(NPUSIM_SPEC)
#undef NPUSIM_SPEC
};
#undef NPUSIM_COMMANDS

inline constexpr CommandSet kCommandSet(kCommands);

// The kinds of POOL and ELEMENTWISE, by their mode.
inline constexpr std::array kPoolKinds = {OpKind::MaxPool, OpKind::AveragePool, OpKind::ReduceSum};
inline constexpr std::array kElementwiseKinds = {
    OpKind::Mul,       OpKind::Add, OpKind::Sub, OpKind::Min, OpKind::Max,
    OpKind::LeakyRelu, OpKind::Abs, OpKind::Clz, OpKind::Shr, OpKind::Shl};
// The types of a feature map, by twice its size field plus its sign bit.
inline constexpr std::array kMapTypes = {DataType::UInt8, DataType::Int8,   DataType::UInt16,
                                         DataType::Int16, DataType::UInt32, DataType::Int32};

// The registers that locate one core's weights and scale records.
struct CoreCodes {
  Code weight_base, weight_length, scale_base, scale_length;
};
inline constexpr std::array<CoreCodes, 2> kCoreCodes = {{
    {SET_WEIGHT_BASE, SET_WEIGHT_LENGTH, SET_SCALE_BASE, SET_SCALE_LENGTH},
    {SET_WEIGHT1_BASE, SET_WEIGHT1_LENGTH, SET_SCALE1_BASE, SET_SCALE1_LENGTH},
}};

}  // namespace npusim::u55::isa
