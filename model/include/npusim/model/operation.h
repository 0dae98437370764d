// What a command stream asks for, with the registers' encodings taken off. A device decodes these
// from a stream, and a StreamWriter encodes them into one.
#pragma once

#include <npusim/model/array.h>
#include <npusim/model/config.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace npusim {

inline constexpr int kMaxExtent = 65536;  // of a feature map's height, width and depth
inline constexpr int kBrickDepth = 16;

// A place in device memory: an offset into one of the eight regions.
struct Region {
  int index = 0;
  std::uint64_t base = 0;   // BASEP when the command was issued; a StreamWriter ignores it
  bool custom_dma = false;  // asks for a vendor's own DMA, which no configuration here has

  bool operator==(const Region&) const = default;
};

struct RegionSpan {
  Region region;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;

  std::uint64_t address() const { return region.base + offset; }
  bool operator==(const RegionSpan&) const = default;
};

enum class Layout { Nhwc, Nhcwb16 };

// Where a feature map is. Only a U85 has the last two.
enum class MapStorage {
  Memory,
  Chain,  // it passes from one operation to the next; the region's index is the chaining buffer
  None,   // a scalar, an unused IFM, or the OFM of an operation that keeps its accumulators
};

// How a U85 may rearrange an OFM as it stores it: the axes in memory's order, or one mirrored.
enum class AxisOrder { Yxc, Xyc, Ycx, Xcy, Cyx, Cxy };
enum class Mirror { None, Y, X, C };

struct FeatureMap {
  Region region;
  DataType type = DataType::Int8;
  Layout layout = Layout::Nhwc;
  // The elements in memory. For inputs a device derives it, and a StreamWriter needs only the
  // IFM's depth; an IFM2 axis of size 1 is broadcast. With OperandScaling::Mode::Each so is the
  // IFM's, and a resize needs its whole shape.
  Shape3 shape;
  int zero_point = 0;
  // Tiles split the map at column width0, and at row height0 (left) or height1 (right).
  int width0 = kMaxExtent;
  int height0 = kMaxExtent;
  int height1 = kMaxExtent;
  std::array<std::uint64_t, 4> tile_offsets = {};
  std::int64_t stride_x = 0;  // all in bytes
  std::int64_t stride_y = 0;
  std::int64_t stride_c = 0;  // between bricks; NHWC does not use it
  MapStorage storage = MapStorage::Memory;
  // The shape and all coordinates are those before these apply. The layout, tiles and strides
  // describe memory, after them.
  AxisOrder axis_order = AxisOrder::Yxc;
  Mirror mirror = Mirror::None;

  // A map of one tile, without gaps other than the padding of the last brick.
  static FeatureMap dense(int region, std::uint64_t offset, DataType type, Shape3 shape,
                          Layout layout = Layout::Nhwc);

  bool in_memory() const { return storage == MapStorage::Memory; }
  bool rearranged() const { return axis_order != AxisOrder::Yxc || mirror != Mirror::None; }
  // The map as memory holds it, which is not rearranged, and where in that an element lies.
  FeatureMap stored() const;
  std::array<int, 3> stored_position(int y, int x, int c) const;

  std::uint64_t address(int y, int x, int c) const {
    if (rearranged()) [[unlikely]] {
      const std::array<int, 3> position = stored_position(y, x, c);
      y = position[0], x = position[1], c = position[2];
    }
    const bool right = x >= width0;
    const int split = right ? height1 : height0;
    const bool low = y >= split;
    const std::int64_t size = element_bytes(type);
    const std::int64_t channel =
        layout == Layout::Nhwc ? c * size : c / kBrickDepth * stride_c + c % kBrickDepth * size;
    return region.base + tile_offsets[right + 2 * low] + (y - low * split) * stride_y +
           (x - right * width0) * stride_x + channel;
  }
  bool operator==(const FeatureMap&) const = default;
};

// clang-format off
enum class OpKind {
  Conv, Depthwise,
  MaxPool, AveragePool, ReduceSum,
  Mul, Add, Sub, Min, Max, LeakyRelu, Abs, Clz, Shr, Shl,
  // The U85's own. MatMul is a 1x1 CONV whose weights are IFM2: one row, with a pixel for each
  // output channel. NoPool adds nothing to the accumulators. A true comparison gives -1.
  MatMul,
  SumPool, MinPool, NoPool, ArgMax,
  Lsr, Div, Equal, NotEqual, GreaterEqual, Greater, And, Or, Xor, Not, AndNot,
  ResizeBilinear, ResizeReplicate, ResizeNearest,
};
// clang-format on

namespace detail {

enum class OpClass { Weighted, Pool, Unary, Binary, MatMul, Resize };

constexpr OpClass class_of(OpKind kind) {
  switch (kind) {
    case OpKind::Conv:
    case OpKind::Depthwise:
      return OpClass::Weighted;
    case OpKind::MaxPool:
    case OpKind::AveragePool:
    case OpKind::ReduceSum:
    case OpKind::SumPool:
    case OpKind::MinPool:
    case OpKind::NoPool:
    case OpKind::ArgMax:
      return OpClass::Pool;
    case OpKind::MatMul:
      return OpClass::MatMul;
    case OpKind::ResizeBilinear:
    case OpKind::ResizeReplicate:
    case OpKind::ResizeNearest:
      return OpClass::Resize;
    case OpKind::LeakyRelu:
    case OpKind::Abs:
    case OpKind::Clz:
    case OpKind::Not:
      return OpClass::Unary;
    case OpKind::Mul:
    case OpKind::Add:
    case OpKind::Sub:
    case OpKind::Min:
    case OpKind::Max:
    case OpKind::Shr:
    case OpKind::Shl:
    case OpKind::Lsr:
    case OpKind::Div:
    case OpKind::Equal:
    case OpKind::NotEqual:
    case OpKind::GreaterEqual:
    case OpKind::Greater:
    case OpKind::And:
    case OpKind::Or:
    case OpKind::Xor:
    case OpKind::AndNot:
      break;
  }
  return OpClass::Binary;
}

}  // namespace detail

constexpr bool has_weights(OpKind kind) {
  return detail::class_of(kind) == detail::OpClass::Weighted;
}
constexpr bool is_pool(OpKind kind) { return detail::class_of(kind) == detail::OpClass::Pool; }
constexpr bool is_binary(OpKind kind) { return detail::class_of(kind) == detail::OpClass::Binary; }
constexpr bool is_elementwise(OpKind kind) {
  return is_binary(kind) || detail::class_of(kind) == detail::OpClass::Unary;
}
constexpr bool is_resize(OpKind kind) { return detail::class_of(kind) == detail::OpClass::Resize; }
// Whether each output reads every input channel.
constexpr bool reduces_depth(OpKind kind) {
  return kind == OpKind::Conv || kind == OpKind::ReduceSum || kind == OpKind::MatMul;
}
std::string_view to_string(OpKind kind);  // "conv", "max-pool", "add"

enum class Upscale { None, Nearest, Zeros };
// The last three are the U85's: DOUBLE_ASYMMETRIC, SYMMETRIC and TRUNCATE_TO_LOWER.
enum class Rounding { Double, Truncate, Natural, DoubleUp, AwayFromZero, Floor };
enum class WeightOrder { DepthFirst, PartKernel };
enum class WeightCoding { Standard, Fast };
// Kept is what the operation before left; Ifm2 is IFM2's element at the output's coordinate.
enum class AccumulatorStart { Zero, Kept, Ifm2 };
// What scales the accumulators of an operation that is not elementwise.
enum class Scaling {
  Usual,     // as on a U55, where it follows from the kind and the pads
  Global,    // ofm_scale
  Records,   // a scale record for each channel
  TapCount,  // an average divides by the number of taps that are not padding
};

// The input window of one output. Elementwise operations keep the default.
struct Window {
  int height = 1;  // dilated extents
  int width = 1;
  int stride_y = 1;
  int stride_x = 1;
  int dilation_y = 1;
  int dilation_x = 1;
  int pad_top = 0;  // in upscaled units
  int pad_left = 0;
  int pad_bottom = 0;
  int pad_right = 0;
  Upscale upscale = Upscale::None;

  int taps_y() const { return (height - 1) / dilation_y + 1; }
  int taps_x() const { return (width - 1) / dilation_x + 1; }
  bool padded() const { return (pad_top | pad_left | pad_bottom | pad_right) != 0; }
  bool operator==(const Window&) const = default;
};

// Multiplies by multiplier / 2^shift.
struct Scale {
  std::uint32_t multiplier = 1;
  int shift = 0;

  bool operator==(const Scale&) const = default;
};

// IFM_SCALE or IFM2_SCALE.
struct InputScale {
  Scale scale;
  Rounding rounding = Rounding::Double;
  int double_rounding_offset = 0;  // Double rounds first at bit 31 less this

  bool operator==(const InputScale&) const = default;
};

// How ADD and SUB bring their operands to one scale.
struct OperandScaling {
  // Each is the U85's rule for all elementwise kinds: each operand has its own scale, and ofm_scale
  // applies to every result. LeakyRelu takes IFM2's scale for negative values.
  enum class Mode { Multiply, RescaleA, RescaleB, Each };
  Mode mode = Mode::Multiply;
  Scale a;              // OPA_SCALE: for A in Multiply, else for whichever operand is rescaled
  std::uint32_t b = 1;  // OPB_SCALE: for B in Multiply
  Rounding rounding = Rounding::Double;
  std::array<InputScale, 2> each = {};  // of the IFM and IFM2

  bool operator==(const OperandScaling&) const = default;
};

struct Activation {
  // The U85 interpolates tanh and sigmoid from a table that the stream loads.
  enum class Function { Clamp, Tanh, Sigmoid, Table, TableTanh, TableSigmoid };
  enum class Overflow {
    Saturate,  // to min and max; a 32-bit range saturates to int32, and has no zero point
    Clamp,     // to min and max at any size
    Wrap,      // the low bytes are stored
  };
  Function function = Function::Clamp;
  int table = 0;  // 0 to 7
  // The type that values are clamped to before a table, if it is not the OFM's.
  std::optional<DataType> range;
  // Include the zero point. A StreamWriter narrows them to the range's type.
  int min = -32768;
  int max = 65535;
  Overflow overflow = Overflow::Saturate;

  bool operator==(const Activation&) const = default;
};

// Bank numbers (KiB) in the shared RAM.
struct ShramLayout {
  int ifm_end = 0;
  int ifm2_start = 0;
  int accumulator_start = 0;

  bool operator==(const ShramLayout&) const = default;
};

// Output o of a resize lies at input (o * step + offset) / denominator.
struct ResizeAxis {
  int denominator = 1;
  int step = 0;
  int offset = 0;

  bool operator==(const ResizeAxis&) const = default;
};

// CONV, DEPTHWISE, POOL, ELEMENTWISE or RESIZE. A device leaves what the kind ignores at its
// default.
struct KernelOperation {
  std::uint32_t offset = 0;  // bytes into the stream
  OpKind kind = OpKind::Conv;
  FeatureMap ifm;
  FeatureMap ifm2;                 // of binary operations; for a scalar, its type and zero point
  std::optional<int> ifm2_scalar;  // stands in for IFM2's memory
  bool swap_operands = false;      // A is IFM2 and B is IFM
  FeatureMap ofm;
  Window window;

  // One entry per core that takes part; core k owns output channels k, k + cores, ...
  int cores = 1;
  std::array<RegionSpan, 2> weights;
  std::array<RegionSpan, 2> scales;
  WeightOrder weight_order = WeightOrder::DepthFirst;
  int sub_kernel_extent = 8;  // or 4
  int accumulator_bits = 32;  // or 40; on a U85, 48

  std::optional<Scale> ofm_scale;  // the global scale of pools and elementwise operations
  Rounding rounding = Rounding::Double;
  OperandScaling operand_scaling;
  Activation activation;

  Shape3 block;  // the OFM block
  ShramLayout shram;
  int block_dependency = 0;

  // Only a U85 has the rest.
  std::optional<int> ifm_scalar;      // stands in for the IFM of an elementwise operation
  std::optional<Shape3> micro_block;  // a StreamWriter picks one if it is absent
  AccumulatorStart accumulator_start = AccumulatorStart::Zero;
  Scaling scaling = Scaling::Usual;
  int double_rounding_offset = 0;  // of `rounding`, as in InputScale
  // Decoders 2 and 3 read these. All channels' records are in scales[0], and fast weights are all
  // in weights[0].
  std::array<RegionSpan, 2> more_weights;
  WeightCoding weight_coding = WeightCoding::Standard;
  bool sparse_weights = false;  // two of every four are zero
  ResizeAxis resize_y;
  ResizeAxis resize_x;

  // Whether it takes values from IFM2, be that in memory or chained.
  bool has_ifm2_map() const {
    return is_binary(kind) ? !ifm2_scalar
                           : kind == OpKind::MatMul || accumulator_start == AccumulatorStart::Ifm2;
  }
  // These three are about memory.
  bool reads_ifm() const { return ifm.in_memory(); }
  bool reads_ifm2() const { return has_ifm2_map() && ifm2.in_memory(); }
  bool writes_ofm() const { return ofm.in_memory(); }
  // Whether an operand is the chained result of the operation before.
  bool continues_chain() const {
    return ifm.storage == MapStorage::Chain || ifm2.storage == MapStorage::Chain;
  }
  bool reads_scale_records() const {
    return ofm.storage != MapStorage::None &&
           (scaling == Scaling::Usual ? has_weights(kind) : scaling == Scaling::Records);
  }
  bool uses_table() const { return activation.function >= Activation::Function::Table; }
  // The type that the output stage clamps to.
  DataType output_range() const { return activation.range.value_or(ofm.type); }
  int table_bytes() const;  // 0 without a table
  bool operator==(const KernelOperation&) const = default;
};

// Bytes from the start of one row, or plane, to the start of the next.
struct DmaStrides {
  std::int64_t row = 0;
  std::int64_t plane = 0;

  bool operator==(const DmaStrides&) const = default;
};

// One 32-bit row number for each run of a gather or scatter.
struct DmaIndex {
  Region region;
  std::uint64_t offset = 0;
  std::uint32_t max = 0;  // a larger number is a fault

  bool operator==(const DmaIndex&) const = default;
};

struct DmaSide {
  Region region;
  bool shram = false;  // the offset is a SHRAM byte, and the region means nothing
  std::uint64_t offset = 0;
  int dimensions = 1;  // 2 and 3 on U65: this side is spread by the skips
  int core_mask = 3;   // of a destination in SHRAM: bit k is set if core k's is written

  // On a U85 each side has strides in place of the skips, and one may take its rows from an index.
  std::optional<DmaStrides> strides;
  bool indexed = false;

  bool operator==(const DmaSide&) const = default;
};

// Copies planes x rows runs of `bytes`. On a side with 2 or 3 dimensions, row_skip bytes lie
// between rows; with 3, planes start rows * bytes + plane_skip apart, as Vela's generator has it.
struct DmaOperation {
  std::uint32_t offset = 0;
  DmaSide source;
  DmaSide destination;
  std::uint64_t bytes = 0;
  int rows = 1;
  int planes = 1;
  std::int64_t row_skip = 0;
  std::int64_t plane_skip = 0;
  std::optional<DmaIndex> index;  // if a side is indexed
  // What the index held when a device issued the command. Without them, run_address() gives row 0.
  std::vector<std::uint32_t> indices;

  std::uint64_t total_bytes() const { return bytes * rows * planes; }
  // The device address, or the SHRAM byte, of one run.
  std::uint64_t run_address(const DmaSide& side, int plane, int row) const;
  bool operator==(const DmaOperation&) const = default;
};

// Stalls the stream until at most `outstanding` of the queue's newest commands are unfinished.
struct Wait {
  enum class Queue { Dma, Kernel };
  std::uint32_t offset = 0;
  Queue queue = Queue::Dma;
  int outstanding = 0;

  bool operator==(const Wait&) const = default;
};

// STOP, IRQ, PMU_MASK or the U85's BRANCH. STOP and IRQ first drain both queues.
struct Signal {
  enum class Kind { Stop, Irq, PmuMask, Branch };
  std::uint32_t offset = 0;
  Kind kind = Kind::Stop;
  std::uint16_t mask = 0xFFFF;
  std::uint32_t target = 0;  // of a branch, in bytes into the stream
  bool conditional = false;  // it is taken if the last OFM's one element is odd

  bool operator==(const Signal&) const = default;
};

using Command = std::variant<KernelOperation, DmaOperation, Wait, Signal>;

std::uint32_t offset_of(const Command& command);
// "conv", "add", "dma", "dma-wait", "stop"
std::string_view kind_name(const Command& command);

}  // namespace npusim
