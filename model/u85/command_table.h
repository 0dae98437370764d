// The one table of the U85's commands. Decoding, encoding and listing all read it. Source: the
// headers of Arm's driver.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>

#include "model/core/set_codec.h"

namespace npusim::u85 {

// The U85's own fields, beside those of isa::field.
namespace field {
using isa::Field;

inline constexpr Field kWeightsFromIfm2{"weights", 0, 1, "stream,ifm2"};
inline constexpr Field kPoolMode{"mode", 0, 3,
                                 "max,average,reduce_sum,sum,none,min,argmax_x,argmax_y"};
inline constexpr Field kElementwiseMode{"mode", 0, 6,
                                        "mul,add,sub,min,max,lrelu,abs,clz,shr,shl,lsr,div,,,,,"
                                        "eq,ne,ge,gt,,,,,,,,,,,,,,and,or,xor,not,,,,,,and_not"};
inline constexpr Field kResizeMode{"mode", 0, 2, "bilinear,replicate,nearest"};
inline constexpr Field kBranchTarget{"target", 0, 32};
inline constexpr Field kConditional{"when", 32, 1, "always,true"};

inline constexpr Field kIfmSize{"size", 2, 2, "b8,b16,b32,b64"};
inline constexpr Field kOfmSize{"size", 1, 2, "b8,b16,b32,b64"};
inline constexpr Field kReverse{"reverse", 9, 2, "none,y,x,c"};
inline constexpr Field kTranspose{"transpose", 11, 3, "yxc,xyc,ycx,xcy,,,cyx,cxy"};
inline constexpr Field kStorage{"storage", 14, 2, "memory,three_tiles,chain,none"};
inline constexpr Field kScalar{"scalar", 3, 1};
inline constexpr Field kBlockSide{"value", 0, 7};
inline constexpr Field kBlockDepth{"value", 0, 10};
inline constexpr Field kBlockDependency{"blocks", 0, 3};

inline constexpr Field kMultiplier{"multiplier", 0, 31};
inline constexpr Field kRoundingOffset{"rounding_offset", 38, 5};
inline constexpr Field kInputRounding{"rounding", 45, 1, "double,natural"};
inline constexpr Field kOutputRounding{"rounding", 45, 3,
                                       "double,natural,double_up,away,truncate,floor"};

inline constexpr Field kAccWidth{"format", 0, 2, "int32,int48"};
inline constexpr Field kAccStart{"start", 4, 2, "reset,keep,ifm2"};
inline constexpr Field kNoOutput{"no_output", 6, 1};
inline constexpr Field kMicroBlock{"micro_block", 8, 3, "u1x1,u1x2,u1x4,u2x2,u2x4,u4x4"};

inline constexpr Field kFunction{"function", 0, 5,
                                 "none,u8_u8,,,s8_s8,s8_s16,,s8_s32,s16_s16,s16_s32,tanh,sigmoid"};
inline constexpr Field kTable{"table", 5, 3};
inline constexpr Field kNoClamp{"no_clamp", 12, 1};

inline constexpr Field kFastWeights{"format", 0, 1, "standard,fast"};
inline constexpr Field kSparse{"sparse", 4, 1};
inline constexpr Field kRecordLength{"value", 0, 20};

inline constexpr Field kDenominator{"value", 0, 11};
inline constexpr Field kResizeOffset{"value", 0, 12};
inline constexpr Field kStepWhole{"whole", 32, 4};
inline constexpr Field kStepRest{"remainder", 0, 11};
inline constexpr Field kBlockStepWhole{"block_whole", 36, 11};
inline constexpr Field kBlockStepRest{"block_remainder", 16, 11};

inline constexpr Field kIndexed{"indexed", 11, 1};
inline constexpr Field kIndexMax{"value", 0, 31};

// The field lists.
using isa::field::kKernelStride;
using isa::field::kNone;
using isa::field::kNumber;
using isa::field::kRegionIndex;
using isa::field::kUpscaleMode;
using isa::field::kWide;
using isa::field::kWord;
inline constexpr std::array kConv{kWeightsFromIfm2};
inline constexpr std::array kPool{kPoolMode};
inline constexpr std::array kElementwise{kElementwiseMode};
inline constexpr std::array kResize{kResizeMode};
inline constexpr std::array kBranch{kConditional, kBranchTarget};
inline constexpr std::array kKernelCount{Field{"outstanding", 0, 1}};
inline constexpr std::array kDmaCount{Field{"outstanding", 0, 2}};
inline constexpr std::array kIfmPrecision{isa::field::kSigned, kIfmSize, isa::field::kLayout,
                                          kStorage};
inline constexpr std::array kOfmPrecision{
    isa::field::kSigned, kOfmSize, isa::field::kLayout, isa::field::kGlobalScale, kReverse,
    kTranspose,          kStorage};
inline constexpr std::array kBroadcast{isa::field::kBroadcastRows, isa::field::kBroadcastColumns,
                                       isa::field::kBroadcastChannels, kScalar};
inline constexpr std::array kBlockSides{kBlockSide};
inline constexpr std::array kBlockChannels{kBlockDepth};
inline constexpr std::array kBlockCount{kBlockDependency};
inline constexpr std::array kInputScale{kMultiplier, isa::field::kShift, kRoundingOffset,
                                        kInputRounding};
inline constexpr std::array kOutputScale{kMultiplier, isa::field::kShift, kRoundingOffset,
                                         kOutputRounding};
inline constexpr std::array kAccumulator{kAccWidth, kAccStart, kNoOutput, kMicroBlock};
inline constexpr std::array kActivation{kFunction, kTable, kNoClamp};
inline constexpr std::array kWeightFormat{kFastWeights, kSparse};
inline constexpr std::array kRecordBytes{kRecordLength};
inline constexpr std::array kResizeScale{kDenominator};
inline constexpr std::array kResizeStart{kResizeOffset};
inline constexpr std::array kResizeSteps{kStepWhole, kStepRest, kBlockStepWhole, kBlockStepRest};
inline constexpr std::array kDmaSource{isa::field::kRegion, isa::field::kDmaShram,
                                       isa::field::kDmaDimensions, kIndexed};
inline constexpr std::array kDmaDestination{isa::field::kRegion, isa::field::kDmaShram, kIndexed};
inline constexpr std::array kIndexLimit{kIndexMax};
}  // namespace field

// Name, low half of the first word (bit 14 announces a payload), fields.
// clang-format off
#define NPUSIM_U85_COMMANDS(ROW)                         \
  ROW(OP_STOP,                 0x0000, kNumber)          \
  ROW(OP_IRQ,                  0x0001, kNumber)          \
  ROW(OP_CONV,                 0x0002, kConv)            \
  ROW(OP_DEPTHWISE,            0x0003, kNone)            \
  ROW(OP_POOL,                 0x0005, kPool)            \
  ROW(OP_ELEMENTWISE,          0x0006, kElementwise)     \
  ROW(OP_RESIZE,               0x0007, kResize)          \
  ROW(OP_DMA_START,            0x0010, kNone)            \
  ROW(OP_DMA_WAIT,             0x0011, kDmaCount)        \
  ROW(OP_KERNEL_WAIT,          0x0012, kKernelCount)     \
  ROW(OP_PMU_MASK,             0x0013, kNumber)          \
  ROW(SET_IFM_PAD_TOP,         0x0100, kNumber)          \
  ROW(SET_IFM_PAD_LEFT,        0x0101, kNumber)          \
  ROW(SET_IFM_PAD_RIGHT,       0x0102, kNumber)          \
  ROW(SET_IFM_PAD_BOTTOM,      0x0103, kNumber)          \
  ROW(SET_IFM_DEPTH_M1,        0x0104, kNumber)          \
  ROW(SET_IFM_PRECISION,       0x0105, kIfmPrecision)    \
  ROW(SET_IFM_UPSCALE,         0x0107, kUpscaleMode)     \
  ROW(SET_IFM_BROADCAST,       0x0108, kBroadcast)       \
  ROW(SET_IFM_ZERO_POINT,      0x0109, kNumber)          \
  ROW(SET_IFM_WIDTH0_M1,       0x010A, kNumber)          \
  ROW(SET_IFM_HEIGHT0_M1,      0x010B, kNumber)          \
  ROW(SET_IFM_HEIGHT1_M1,      0x010C, kNumber)          \
  ROW(SET_IFM_REGION,          0x010F, kRegionIndex)     \
  ROW(SET_OFM_WIDTH_M1,        0x0111, kNumber)          \
  ROW(SET_OFM_HEIGHT_M1,       0x0112, kNumber)          \
  ROW(SET_OFM_DEPTH_M1,        0x0113, kNumber)          \
  ROW(SET_OFM_PRECISION,       0x0114, kOfmPrecision)    \
  ROW(SET_OFM_BLK_WIDTH_M1,    0x0115, kBlockSides)      \
  ROW(SET_OFM_BLK_HEIGHT_M1,   0x0116, kBlockSides)      \
  ROW(SET_OFM_BLK_DEPTH_M1,    0x0117, kBlockChannels)   \
  ROW(SET_OFM_ZERO_POINT,      0x0118, kNumber)          \
  ROW(SET_OFM_WIDTH0_M1,       0x011A, kNumber)          \
  ROW(SET_OFM_HEIGHT0_M1,      0x011B, kNumber)          \
  ROW(SET_OFM_HEIGHT1_M1,      0x011C, kNumber)          \
  ROW(SET_OFM_REGION,          0x011F, kRegionIndex)     \
  ROW(SET_KERNEL_WIDTH_M1,     0x0120, kNumber)          \
  ROW(SET_KERNEL_HEIGHT_M1,    0x0121, kNumber)          \
  ROW(SET_KERNEL_STRIDE,       0x0122, kKernelStride)    \
  ROW(SET_ACC_FORMAT,          0x0124, kAccumulator)     \
  ROW(SET_ACTIVATION,          0x0125, kActivation)      \
  ROW(SET_ACTIVATION_MIN,      0x0126, kNumber)          \
  ROW(SET_ACTIVATION_MAX,      0x0127, kNumber)          \
  ROW(SET_WEIGHT_REGION,       0x0128, kRegionIndex)     \
  ROW(SET_SCALE_REGION,        0x0129, kRegionIndex)     \
  ROW(SET_RESIZE_X_SCALE_N_M1, 0x012A, kResizeScale)     \
  ROW(SET_RESIZE_Y_SCALE_N_M1, 0x012B, kResizeScale)     \
  ROW(SET_RESIZE_X_OFFSET,     0x012C, kResizeStart)     \
  ROW(SET_RESIZE_Y_OFFSET,     0x012D, kResizeStart)     \
  ROW(SET_WEIGHT_FORMAT,       0x012E, kWeightFormat)    \
  ROW(SET_BLOCKDEP,            0x012F, kBlockCount)      \
  ROW(SET_DMA0_SRC_REGION,     0x0130, kDmaSource)       \
  ROW(SET_DMA0_DST_REGION,     0x0131, kDmaDestination)  \
  ROW(SET_DMA0_SIZE0,          0x0132, kNumber)          \
  ROW(SET_DMA0_SIZE1,          0x0133, kNumber)          \
  ROW(SET_DMA0_IDX_REGION,     0x0134, kRegionIndex)     \
  ROW(SET_IFM2_BROADCAST,      0x0180, kBroadcast)       \
  ROW(SET_IFM2_PRECISION,      0x0185, kIfmPrecision)    \
  ROW(SET_IFM2_ZERO_POINT,     0x0189, kNumber)          \
  ROW(SET_IFM2_WIDTH0_M1,      0x018A, kNumber)          \
  ROW(SET_IFM2_HEIGHT0_M1,     0x018B, kNumber)          \
  ROW(SET_IFM2_HEIGHT1_M1,     0x018C, kNumber)          \
  ROW(SET_IFM2_REGION,         0x018F, kRegionIndex)     \
  ROW(SET_IFM_BASE0,           0x4000, kWide)            \
  ROW(SET_IFM_BASE1,           0x4001, kWide)            \
  ROW(SET_IFM_BASE2,           0x4002, kWide)            \
  ROW(SET_IFM_BASE3,           0x4003, kWide)            \
  ROW(SET_IFM_STRIDE_X,        0x4004, kWide)            \
  ROW(SET_IFM_STRIDE_Y,        0x4005, kWide)            \
  ROW(SET_IFM_STRIDE_C,        0x4006, kWide)            \
  ROW(SET_OFM_BASE0,           0x4010, kWide)            \
  ROW(SET_OFM_BASE1,           0x4011, kWide)            \
  ROW(SET_OFM_BASE2,           0x4012, kWide)            \
  ROW(SET_OFM_BASE3,           0x4013, kWide)            \
  ROW(SET_OFM_STRIDE_X,        0x4014, kWide)            \
  ROW(SET_OFM_STRIDE_Y,        0x4015, kWide)            \
  ROW(SET_OFM_STRIDE_C,        0x4016, kWide)            \
  ROW(SET_WEIGHT_BASE,         0x4020, kWide)            \
  ROW(SET_WEIGHT_LENGTH,       0x4021, kWord)            \
  ROW(SET_SCALE_BASE,          0x4022, kWide)            \
  ROW(SET_SCALE_LENGTH,        0x4023, kRecordBytes)     \
  ROW(SET_OFM_SCALE,           0x4024, kOutputScale)     \
  ROW(SET_IFM_SCALE,           0x4025, kInputScale)      \
  ROW(SET_IFM2_SCALE,          0x4026, kInputScale)      \
  ROW(SET_OP_SCALAR,           0x4027, kWord)            \
  ROW(SET_DMA0_SRC,            0x4030, kWide)            \
  ROW(SET_DMA0_DST,            0x4031, kWide)            \
  ROW(SET_DMA0_LEN,            0x4032, kWide)            \
  ROW(SET_DMA0_SRC_STRIDE0,    0x4033, kWide)            \
  ROW(SET_DMA0_SRC_STRIDE1,    0x4034, kWide)            \
  ROW(SET_DMA0_DST_STRIDE0,    0x4035, kWide)            \
  ROW(SET_DMA0_DST_STRIDE1,    0x4036, kWide)            \
  ROW(SET_DMA0_IDX,            0x4037, kWide)            \
  ROW(SET_DMA0_IDX_MAX,        0x4038, kIndexLimit)      \
  ROW(SET_DMA0_IDX_SKIP1,      0x4039, kWide)            \
  ROW(SET_IFM2_BASE0,          0x4080, kWide)            \
  ROW(SET_IFM2_BASE1,          0x4081, kWide)            \
  ROW(SET_IFM2_BASE2,          0x4082, kWide)            \
  ROW(SET_IFM2_BASE3,          0x4083, kWide)            \
  ROW(SET_IFM2_STRIDE_X,       0x4084, kWide)            \
  ROW(SET_IFM2_STRIDE_Y,       0x4085, kWide)            \
  ROW(SET_IFM2_STRIDE_C,       0x4086, kWide)            \
  ROW(SET_WEIGHT1_BASE,        0x4090, kWide)            \
  ROW(SET_WEIGHT1_LENGTH,      0x4091, kWord)            \
  ROW(SET_WEIGHT2_BASE,        0x4092, kWide)            \
  ROW(SET_WEIGHT2_LENGTH,      0x4093, kWord)            \
  ROW(SET_WEIGHT3_BASE,        0x4094, kWide)            \
  ROW(SET_WEIGHT3_LENGTH,      0x4095, kWord)            \
  ROW(SET_RESIZE_X_STEP,       0x4096, kResizeSteps)     \
  ROW(SET_RESIZE_Y_STEP,       0x4097, kResizeSteps)     \
  ROW(OP_BRANCH,               0x4100, kBranch)
// clang-format on

enum Code : std::uint16_t {
#define NPUSIM_ENUMERATOR(name, code, fields) name = (code),
  NPUSIM_U85_COMMANDS(NPUSIM_ENUMERATOR)
#undef NPUSIM_ENUMERATOR
};

inline constexpr std::array kCommands{
#define NPUSIM_SPEC(name, code, fields) \
  isa::CommandSpec{#name, name, field::fields, isa::product_bit(Product::U85)},
    NPUSIM_U85_COMMANDS(NPUSIM_SPEC)
#undef NPUSIM_SPEC
};
#undef NPUSIM_U85_COMMANDS

inline constexpr isa::CommandSet kCommandSet(kCommands);

// The action and parameter of each kind.
struct KindCode {
  OpKind kind;
  Code action;
  int mode;
};
inline constexpr auto kKindCodes = std::to_array<KindCode>({
    {OpKind::Conv, OP_CONV, 0},
    {OpKind::MatMul, OP_CONV, 1},
    {OpKind::Depthwise, OP_DEPTHWISE, 0},
    {OpKind::MaxPool, OP_POOL, 0},
    {OpKind::AveragePool, OP_POOL, 1},
    {OpKind::ReduceSum, OP_POOL, 2},
    {OpKind::SumPool, OP_POOL, 3},
    {OpKind::NoPool, OP_POOL, 4},
    {OpKind::MinPool, OP_POOL, 5},
    {OpKind::ArgMax, OP_POOL, 6},
    {OpKind::Mul, OP_ELEMENTWISE, 0},
    {OpKind::Add, OP_ELEMENTWISE, 1},
    {OpKind::Sub, OP_ELEMENTWISE, 2},
    {OpKind::Min, OP_ELEMENTWISE, 3},
    {OpKind::Max, OP_ELEMENTWISE, 4},
    {OpKind::LeakyRelu, OP_ELEMENTWISE, 5},
    {OpKind::Abs, OP_ELEMENTWISE, 6},
    {OpKind::Clz, OP_ELEMENTWISE, 7},
    {OpKind::Shr, OP_ELEMENTWISE, 8},
    {OpKind::Shl, OP_ELEMENTWISE, 9},
    {OpKind::Lsr, OP_ELEMENTWISE, 10},
    {OpKind::Div, OP_ELEMENTWISE, 11},
    {OpKind::Equal, OP_ELEMENTWISE, 16},
    {OpKind::NotEqual, OP_ELEMENTWISE, 17},
    {OpKind::GreaterEqual, OP_ELEMENTWISE, 18},
    {OpKind::Greater, OP_ELEMENTWISE, 19},
    {OpKind::And, OP_ELEMENTWISE, 33},
    {OpKind::Or, OP_ELEMENTWISE, 34},
    {OpKind::Xor, OP_ELEMENTWISE, 35},
    {OpKind::Not, OP_ELEMENTWISE, 36},
    {OpKind::AndNot, OP_ELEMENTWISE, 42},
    {OpKind::ResizeBilinear, OP_RESIZE, 0},
    {OpKind::ResizeReplicate, OP_RESIZE, 1},
    {OpKind::ResizeNearest, OP_RESIZE, 2},
});

// The values of kFunction that use a table.
struct TableCode {
  int code;
  Activation::Function function;
  DataType range;
  int output_bytes;
};
inline constexpr auto kTableCodes = std::to_array<TableCode>({
    {1, Activation::Function::Table, DataType::UInt8, 1},
    {4, Activation::Function::Table, DataType::Int8, 1},
    {5, Activation::Function::Table, DataType::Int8, 2},
    {7, Activation::Function::Table, DataType::Int8, 4},
    {8, Activation::Function::Table, DataType::Int16, 2},
    {9, Activation::Function::Table, DataType::Int16, 4},
    {10, Activation::Function::TableTanh, DataType::Int16, 2},
    {11, Activation::Function::TableSigmoid, DataType::Int16, 2},
});

// The following go by their field's value.
// A 64-bit map holds signed 48-bit accumulators, whatever its sign bit says.
inline constexpr std::array kMapTypes = {DataType::UInt8, DataType::Int8,   DataType::UInt16,
                                         DataType::Int16, DataType::UInt32, DataType::Int32,
                                         DataType::Int64, DataType::Int64};
inline constexpr std::array kRoundings = {Rounding::Double,   Rounding::Natural,
                                          Rounding::DoubleUp, Rounding::AwayFromZero,
                                          Rounding::Truncate, Rounding::Floor};
inline constexpr std::array<std::array<int, 2>, 6> kMicroBlockSides = {
    {{1, 1}, {1, 2}, {1, 4}, {2, 2}, {2, 4}, {4, 4}}};
// The values of kTranspose by AxisOrder, and of kStorage by MapStorage.
inline constexpr std::array kTransposeCodes = {0, 1, 2, 3, 6, 7};
inline constexpr std::array kStorageCodes = {0, 2, 3};

// The base register of each decoder's weights. Its length follows it.
inline constexpr std::array kWeightBases = {SET_WEIGHT_BASE, SET_WEIGHT1_BASE, SET_WEIGHT2_BASE,
                                            SET_WEIGHT3_BASE};

// The registers of an elementwise operand.
struct OperandCodes {
  isa::MapCodes map;
  Code broadcast;
  Code scale;
};
inline constexpr OperandCodes kFirstOperand = {isa::kIfmCodes, SET_IFM_BROADCAST, SET_IFM_SCALE};
inline constexpr OperandCodes kSecondOperand = {isa::kIfm2Codes, SET_IFM2_BROADCAST,
                                                SET_IFM2_SCALE};

struct ResizeCodes {
  Code denominator, offset, step;
};
inline constexpr ResizeCodes kResizeRows = {SET_RESIZE_Y_SCALE_N_M1, SET_RESIZE_Y_OFFSET,
                                            SET_RESIZE_Y_STEP};
inline constexpr ResizeCodes kResizeColumns = {SET_RESIZE_X_SCALE_N_M1, SET_RESIZE_X_OFFSET,
                                               SET_RESIZE_X_STEP};

struct DmaSideCodes {
  Code region, address, row_stride, plane_stride;
};
inline constexpr DmaSideCodes kDmaFrom = {SET_DMA0_SRC_REGION, SET_DMA0_SRC, SET_DMA0_SRC_STRIDE0,
                                          SET_DMA0_SRC_STRIDE1};
inline constexpr DmaSideCodes kDmaTo = {SET_DMA0_DST_REGION, SET_DMA0_DST, SET_DMA0_DST_STRIDE0,
                                        SET_DMA0_DST_STRIDE1};

}  // namespace npusim::u85
