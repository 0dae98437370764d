// Everything about an operation that does not depend on its feature maps' contents.
#pragma once

#include <memory>
#include <vector>

#include "model/base/integers.h"
#include "model/datapath/arithmetic.h"
#include "model/datapath/datapath.h"
#include "model/datapath/packed_weights.h"
#include "model/datapath/simd/simd_target.h"

namespace npusim {

// A tile holds 8-bit elements as uint8 and 16-bit ones as int16, which the multiply instructions
// take. Flipping the sign bit converts the other two types, and moves their zero point.
struct TileCoding {
  DataType type = DataType::UInt8;
  std::uint32_t flip = 0;
  std::int64_t offset = 0;  // what the flip adds to a value
  std::int64_t zero = 0;    // the zero point, as the tile would hold it

  static TileCoding of(const FeatureMap& map);
  // The range of a value less its zero point.
  std::int64_t lowest() const { return min_value(type) - zero; }
  std::int64_t highest() const { return max_value(type) - zero; }
};

// Where the tiles of a feature map lie. The boxes are those of the map as it is stored.
struct MapExtent {
  std::array<Box, 4> boxes;
  std::array<ByteRange, 4> ranges;  // empty for an unused tile
  int tiles = 0;                    // those from this one on are unused
};

struct KernelPlan {
  KernelOperation op;
  std::uint64_t serial = 0;  // unlike its address, never reused
  const SimdTarget* simd = nullptr;
  MapExtent ifm;
  MapExtent ifm2;
  MapExtent ofm;
  bool overlaps_input = false;

  TileCoding coding;
  TileCoding coding2;
  int pixel_pitch = kBrickDepth;
  std::int64_t pad_value = 0;

  std::shared_ptr<const PackedWeights> weights;
  StreamCopy records;
  std::vector<OutputScaling> channels;  // what the records say
  Scale global_scale;                   // for operations without records
  OutputClamp clamp;

  // The vector loop for the window, or null where only the scalar loop is exact.
  SimdTarget::MacLoop mac_loop = nullptr;
  // Whether every value provably fits 32 bits. If so, accumulators are int32 and the output stage
  // is vectorized; if not, they are int64 and it is scalar.
  bool narrow = false;
  std::vector<std::int32_t> initial;  // takes the zero point out of narrow sums
  // For each brick, or one for all. None if the output stage only adds the zero point and clamps.
  std::vector<BrickScale> brick_scales;
  bool plain_scales = false;
  // If it is not narrow, likewise; none if only the scalar output stage is exact.
  std::vector<WideScale> wide_scales;
  bool wide_scales_multiply = false;
  bool combines_words = false;  // the vector loop for int32 operands applies
  bool adds_channels = false;   // and that for a REDUCE_SUM
  bool has_shortcut = false;    // see Kernel::run_in_memory()
  ElementwiseTask elementwise;  // without its pointers
  bool p_is_ifm2 = false;
  std::array<std::optional<BrickScale>, 2> operand_scales;  // of P and Q

  OutputScaling output_scaling(int c) const {
    return channels.empty() ? OutputScaling{0, global_scale} : channels[c];
  }
  // A product with a uint32 may not fit an accumulator, so the operator shifts it itself.
  bool shifts_product() const {
    return op.kind == OpKind::Mul &&
           (op.ifm.type == DataType::UInt32 || op.ifm2.type == DataType::UInt32);
  }
  bool divides_by_count() const {
    return op.scaling == Scaling::TapCount ||
           (op.scaling == Scaling::Usual && op.kind == OpKind::AveragePool && op.window.padded());
  }
  // Whether the result is one of the window's values, or its place, and so no sum.
  bool selects() const {
    return op.kind == OpKind::MaxPool || op.kind == OpKind::MinPool || op.kind == OpKind::ArgMax;
  }
  bool scales_each_operand() const { return op.operand_scaling.mode == OperandScaling::Mode::Each; }
};

WeightFormat weight_format(const NpuConfig& config, const KernelOperation& op,
                           const SimdTarget& simd);

// `weights` is null, and `records` empty, for an operation without weights.
std::shared_ptr<const KernelPlan> make_plan(const NpuConfig& config, const KernelOperation& op,
                                            const SimdTarget& simd,
                                            std::shared_ptr<const PackedWeights> weights,
                                            const StreamBytes& records);

// Accumulators and outputs cover whole bricks.
struct BrickLayout {
  explicit BrickLayout(const Box& of)
      : box(of),
        first_brick(of.c / kBrickDepth),
        bricks(ceil_div(of.c + of.depth, kBrickDepth) - first_brick),
        pixels(of.height * of.width) {}

  std::int64_t lanes() const { return std::int64_t{bricks} * pixels * kBrickDepth; }
  int last_lanes() const { return (box.c + box.depth - 1) % kBrickDepth + 1; }
  std::int64_t index(int y, int x, int c) const {
    const unsigned lane = c - first_brick * kBrickDepth;
    const int pixel = (y - box.y) * box.width + x - box.x;
    return (std::int64_t{lane / kBrickDepth} * pixels + pixel) * kBrickDepth + lane % kBrickDepth;
  }

  // Calls visit(index, y, x, c) for the elements of the box.
  template <typename Visit>
  void for_each(Visit&& visit) const {
    for (int y = box.y; y < box.y + box.height; ++y) {
      for (int x = box.x; x < box.x + box.width; ++x) {
        for (int c = box.c, end = box.c + box.depth; c < end;) {
          std::int64_t i = index(y, x, c);
          for (const int stop = std::min(end, (c | 15) + 1); c < stop; ++c) visit(i++, y, x, c);
        }
      }
    }
  }

  Box box;
  int first_brick;
  int bricks;
  int pixels;
};

// Sets up the vector loops and returns true, if they are exact for every input.
bool try_narrow(KernelPlan& plan);
// Sets up those of the loops on 64-bit lanes that apply.
void plan_wide_loops(KernelPlan& plan);
// For a plan that is otherwise complete.
bool has_shortcut(const KernelPlan& plan);

// Kernel::accumulate for each class of operation. `kept` is what the operation before left, if this
// one starts from it.
void accumulate_window(const KernelPlan& plan, const std::int64_t* kept, Block& block);
void apply_elementwise(const KernelPlan& plan, Block& block);
void resample(const KernelPlan& plan, Block& block);
// The sums of a matrix product, for accumulate_window.
void multiply_matrices(const KernelPlan& plan, Block& block);

// Runs the plan's vector loop on so many of the task's groups at a time, and adds its sums, times
// `factor`, to the block's 64-bit accumulators.
void add_in_pieces(const KernelPlan& plan, MacTask task, int groups_per_piece, std::int64_t factor,
                   Block& block);

// 128 groups are 256 products of 16 by 9 bits, whose sum fits 32 bits.
inline constexpr int kGroupsPerSpill = 128;
// A resize multiplies by 2^16 before its shift.
inline constexpr int kResizeFractionBits = 16;

// The tile that has a value for each accumulator of a box, in the same order.
inline TileLayout tile_of(const Box& box) {
  const BrickLayout layout(box);
  return {box.height, box.width, layout.bricks, layout.first_brick * kBrickDepth};
}

}  // namespace npusim
