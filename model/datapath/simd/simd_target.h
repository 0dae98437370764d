// The hot loops, compiled once for each instruction set. Sums and outputs lie in bricks: 16 lanes
// for each pixel of the first brick, then the next brick.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace npusim {

// Runs of bytes in three nested loops, outermost first.
struct StridedCopy {
  std::uint8_t* to = nullptr;
  const std::uint8_t* from = nullptr;
  std::int64_t run_bytes = 0;
  std::array<int, 3> counts = {};
  std::array<std::int64_t, 3> to_steps = {};
  std::array<std::int64_t, 3> from_steps = {};
  std::uint32_t flip = 0;  // XORed onto the data; it repeats every two bytes
};

// A group is the 32 bits of input that one lane multiplies at once. A convolution gives the same
// group to every lane; a depthwise operation or a pool gives each lane its own channel.
struct MacTask {
  const std::uint8_t* tile = nullptr;
  std::int64_t tile_brick_bytes = 0;
  int tile_pixel_bytes = 0;
  const std::int32_t* pixel_offsets = nullptr;  // bytes into the tile, like group_offsets
  int pixels = 0;
  const std::int32_t* group_offsets = nullptr;
  int groups = 0;
  const std::int32_t* weights = nullptr;  // 16 lanes for each group
  std::int64_t weight_brick_lanes = 0;
  const std::int32_t* initial = nullptr;  // added to each lane
  int bricks = 0;
  std::int32_t* sums = nullptr;
  int last_lanes = kBrickDepth;  // of the last brick; the others need not be computed
};

// A bias, a scale and a rounding mode, folded for each lane into
//   ((((v << left) + 2^31) * multiplier + addend) >> 32) - (v < threshold) >> right
struct alignas(64) BrickScale {
  std::array<std::uint32_t, kBrickDepth> multiplier = {};
  std::array<std::array<std::uint64_t, kBrickDepth / 2>, 2> addend = {};  // even lanes, odd lanes
  std::array<std::int32_t, kBrickDepth> left = {};
  std::array<std::int32_t, kBrickDepth> right = {};
  std::array<std::int32_t, kBrickDepth> threshold = filled(INT32_MIN);

  // Whether the left shift and the threshold do nothing, as after most convolutions with a ReLU.
  bool is_plain() const { return left == filled(0) && threshold == filled(INT32_MIN); }

 private:
  static constexpr std::array<std::int32_t, kBrickDepth> filled(std::int32_t value) {
    std::array<std::int32_t, kBrickDepth> lanes = {};
    lanes.fill(value);
    return lanes;
  }
};

struct FinishTask {
  const std::int32_t* sums = nullptr;
  int pixels = 0;
  int bricks = 0;
  const BrickScale* scales = nullptr;  // null if nothing is scaled
  int scale_step = 0;                  // 0 if all bricks share one
  std::int32_t zero_point = 0;
  std::int32_t min = 0;
  std::int32_t max = 0;
  std::uint8_t* output = nullptr;
  bool plain_scales = false;
  int last_lanes = kBrickDepth;  // as in MacTask
};

// The output stage on 64-bit lanes:
//   v = sum + bias;  (v * multiplier + (v < 0 ? negative_addend : addend)) >> shift
// That is exact as long as (v + reach) & too_large is 0.
struct alignas(64) WideScale {
  using Lanes = std::array<std::int64_t, kBrickDepth>;
  Lanes bias = {};
  Lanes multiplier = {};
  Lanes addend = {};
  Lanes negative_addend = {};
  Lanes shift = {};
  Lanes reach = {};
  Lanes too_large = {};
};

struct WideFinishTask {
  const std::int64_t* sums = nullptr;
  int pixels = 0;
  int bricks = 0;
  int last_lanes = kBrickDepth;
  const WideScale* scales = nullptr;
  int scale_step = 0;
  bool multiplies = true;  // false if every multiplier is 1
  std::int64_t zero_point = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;
  std::uint8_t* output = nullptr;
};

// MUL, ADD, SUB or SHR of int32 operands, into 64 bits.
struct WordTask {
  OpKind kind = OpKind::Add;
  const std::int32_t* a = nullptr;
  const std::int32_t* b = nullptr;
  bool rounds = false;  // SHR adds a half
  std::int64_t count = 0;
  std::int64_t* results = nullptr;
};

// A row of pixels in a tile or in memory. The steps are in bytes.
template <typename Byte>
struct PixelRow {
  Byte* first = nullptr;
  std::int64_t pixel_step = 0;
  std::int64_t brick_step = 0;
};

// Adds up each pixel's channels.
struct ChannelSumTask {
  PixelRow<const std::uint8_t> input;
  int pixels = 0;
  int depth = 0;  // below 65,536
  std::int64_t initial = 0;
  std::int64_t* sums = nullptr;
  int sum_step = 1;
};

// (a - a_zero) * (b - b_zero) as int32, for a row of pixels.
struct ProductTask {
  PixelRow<const std::uint8_t> a;
  PixelRow<const std::uint8_t> b;
  PixelRow<std::uint8_t> products;
  int pixels = 0;
  int depth = 0;
  std::int32_t a_zero = 0;
  std::int32_t b_zero = 0;
};

// An elementwise operator on P and Q, each less its zero and then perhaps rescaled. ADD and SUB are
// both P * p_factor + Q * q_factor. LRELU gives Q where P was negative.
struct ElementwiseTask {
  OpKind kind = OpKind::Add;
  const std::uint8_t* p = nullptr;
  const std::uint8_t* q = nullptr;
  std::int32_t p_zero = 0;
  std::int32_t q_zero = 0;
  std::int32_t p_factor = 1;
  std::int32_t q_factor = 1;
  const BrickScale* p_scale = nullptr;
  const BrickScale* q_scale = nullptr;
  std::int64_t count = 0;
  std::int32_t* results = nullptr;
};

// The two inputs of one output of a resize, along one axis.
struct ResizeSample {
  std::array<std::int32_t, 2> offsets;  // bytes into the tile
  std::array<std::int32_t, 2> weights;
};

// Each result is (sum + half, less 1 if ties go away and it is negative) >> shift.
struct ResizeTask {
  const std::uint8_t* tile = nullptr;
  std::int64_t tile_brick_bytes = 0;
  int bricks = 0;
  std::span<const ResizeSample> rows;
  std::span<const ResizeSample> columns;
  std::int32_t zero = 0;
  std::int32_t half = 0;
  bool ties_away = false;
  int shift = 0;
  std::int32_t* results = nullptr;
};

struct SimdTarget {
  using MacLoop = void (*)(const MacTask&);

  std::string_view name;
  void (*copy)(StridedCopy) = nullptr;

  // All of the following are null for "plain", where the scalar loops do the work. Arrays go by
  // the size of the tile's element (uint8, int16, int32) or of the output's (8, 16, 32 bits).
  std::array<MacLoop, 2> convolve = {};  // the uint8 form needs a dot-product instruction
  std::array<MacLoop, 2> depthwise = {};
  MacLoop depthwise_rows = nullptr;  // four taps of a row at once; it needs the same instruction
  std::array<MacLoop, 2> sum_pool = {};
  std::array<MacLoop, 2> max_pool = {};
  std::array<MacLoop, 2> min_pool = {};
  std::array<MacLoop, 2> arg_max = {};  // of at most 32768 taps
  std::array<void (*)(const ResizeTask&), 2> resize = {};
  std::array<void (*)(const ElementwiseTask&), 3> elementwise = {};
  std::array<void (*)(const FinishTask&), 3> finish = {};
  // These two return false if a value is out of their range, and the scalar loops must do the work.
  std::array<bool (*)(const WideFinishTask&), 3> finish_wide = {};
  bool (*combine_words)(const WordTask&) = nullptr;
  std::array<void (*)(const ChannelSumTask&), 3> add_channels = {};
  std::array<void (*)(const ProductTask&), 3> multiply_row = {};  // of int8, uint8 and int16
  void (*widen)(const std::uint8_t* from, std::int64_t count, std::int16_t* to) = nullptr;
  // values[i] = table[values[i] ^ flip]. It may run 64 bytes past the end.
  void (*look_up)(const std::uint8_t* table, std::uint8_t flip, std::uint8_t* values,
                  std::int64_t count) = nullptr;

  bool vectorized() const { return widen != nullptr; }
};

// The targets that this CPU runs, best first. The last is "plain".
std::span<const SimdTarget> simd_targets();
// The best one, or the one that the environment variable NPUSIM_SIMD names. Throws Error.
const SimdTarget& default_simd_target();

}  // namespace npusim
