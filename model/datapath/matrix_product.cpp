// A convolution whose weights are IFM2. They are data, so each box packs its own for the vector
// loop. That loop sums in 32 bits, which is safe for 256 products of 16 by 9 bits. So 16-bit
// weights go through it twice, as a low byte and the rest, and long sums go in pieces.
#include <algorithm>
#include <array>

#include "model/base/unaligned.h"
#include "model/datapath/plan.h"
#include "model/datapath/window.h"

namespace npusim {
namespace {

// The gathered IFM2 has a pixel for each output channel of the box.
TileLayout weight_tile(const KernelPlan& plan, const Box& box) {
  return tile_of(ifm2_box(plan.op, box));
}

// Packs part(weight) as pairs of int16, and sets each lane's first value to what takes the IFM's
// zero point out of its sum.
template <typename Element, typename Part>
void pack_matrix(const KernelPlan& plan, const Block& block, const Part& part, std::int16_t* packed,
                 std::int64_t* corrections) {
  const Box& box = block.box;
  const TileLayout tile = weight_tile(plan, box);
  const int depth = plan.op.ifm.shape.depth;
  const std::int64_t groups = ceil_div(depth, 2);
  const auto zero = static_cast<int>(plan.coding2.zero);
  for (int column = 0; column < box.depth; ++column) {
    const int lane = box.c % kBrickDepth + column;
    std::int16_t* to =
        packed + 2 * (lane / kBrickDepth * groups * kBrickDepth + lane % kBrickDepth);
    std::int64_t total = 0;
    for (int first = 0; first < depth; first += kBrickDepth) {
      const Element* from = block.mac_operand.data<Element>() + tile.index(0, column, first);
      std::array<std::int16_t, kBrickDepth> weights;
      int sum = 0;
      for (int i = 0; i < kBrickDepth; ++i) {
        weights[i] = static_cast<std::int16_t>(first + i < depth ? part(from[i] - zero) : 0);
        sum += weights[i];
      }
      total += sum;
      for (int i = 0; i < std::min(kBrickDepth, depth - first); i += 2, to += 2 * kBrickDepth) {
        std::copy_n(&weights[i], 2, to);
      }
    }
    corrections[lane] = -plan.coding.zero * total;
  }
}

class VectorProduct {
 public:
  VectorProduct(const KernelPlan& plan, Block& block)
      : plan_(plan), block_(block), layout_(block.box) {
    const int groups = ceil_div(plan.op.ifm.shape.depth, 2);
    const std::size_t channels = std::size_t{kBrickDepth} * layout_.bricks;
    block.packed.reserve(channels * (groups * sizeof(std::int32_t) + 12));
    weights_ = block.packed.data<std::int32_t>();
    initial_ = weights_ + channels * groups;
    corrections_ = reinterpret_cast<std::int64_t*>(initial_ + channels);
    std::fill_n(initial_, channels, 0);
    std::fill_n(corrections_, channels, 0);
    task_ = {.tile = int16_tile(),
             .pixels = layout_.pixels,
             .groups = groups,
             .weights = weights_,
             .weight_brick_lanes = std::int64_t{groups} * kBrickDepth,
             .initial = initial_,
             .bricks = layout_.bricks};
    fill_offsets();
  }

  void run() {
    const auto whole = [](int weight) { return weight; };
    if (element_bytes(plan_.coding2.type) == 2) {
      std::fill_n(block_.accumulators.data<std::int64_t>(), layout_.lanes(), 0);
      add_part<std::int16_t>([](int weight) { return weight & 255; }, 1);
      add_part<std::int16_t>([](int weight) { return weight >> 8; }, 256);
    } else if (!plan_.narrow) {
      std::fill_n(block_.accumulators.data<std::int64_t>(), layout_.lanes(), 0);
      add_part<std::uint8_t>(whole, 1);
    } else {
      pack<std::uint8_t>(whole);
      std::copy_n(corrections_, kBrickDepth * layout_.bricks, initial_);
      task_.sums = block_.accumulators.data<std::int32_t>();
      plan_.mac_loop(task_);
    }
  }

 private:
  const std::uint8_t* int16_tile() const {
    if (element_bytes(plan_.coding.type) == 2) return block_.input.data();
    const std::int64_t count = block_.tile.elements();
    block_.input2.reserve(count * sizeof(std::int16_t));
    plan_.simd->widen(block_.input.data(), count, block_.input2.data<std::int16_t>());
    return block_.input2.data();
  }

  void fill_offsets() {
    block_.offsets.reserve((task_.pixels + task_.groups) * sizeof(std::int32_t));
    block_.offsets_key = {};
    auto* next = block_.offsets.data<std::int32_t>();
    const auto add = [&](int column, int c) {
      *next++ = static_cast<std::int32_t>(block_.tile.index(0, column, c) * 2);
    };
    task_.pixel_offsets = next;
    for (int x = 0; x < task_.pixels; ++x) add(x * plan_.op.window.stride_x, 0);
    task_.group_offsets = next;
    for (int group = 0; group < task_.groups; ++group) add(0, 2 * group);
  }

  template <typename Element, typename Part>
  void pack(const Part& part) {
    pack_matrix<Element>(plan_, block_, part, reinterpret_cast<std::int16_t*>(weights_),
                         corrections_);
  }

  template <typename Element, typename Part>
  void add_part(const Part& part, std::int64_t factor) {
    pack<Element>(part);
    auto* const sums = block_.accumulators.data<std::int64_t>();
    add_in_pieces(plan_, task_, kGroupsPerSpill, factor, block_);
    if (plan_.coding.zero == 0) return;
    layout_.for_each([&](std::int64_t i, int, int, int c) {
      sums[i] += factor * corrections_[c - layout_.first_brick * kBrickDepth];
    });
  }

  const KernelPlan& plan_;
  Block& block_;
  BrickLayout layout_;
  std::int32_t* weights_ = nullptr;
  std::int32_t* initial_ = nullptr;
  std::int64_t* corrections_ = nullptr;
  MacTask task_;
};

std::int64_t weight_at(const KernelPlan& plan, const Block& block, const TileLayout& tile, int c,
                       int ifm_c) {
  const DataType type = plan.coding2.type;
  const std::int64_t index = tile.index(0, c - block.box.c, ifm_c);
  return load_integer(block.mac_operand.data() + index * element_bytes(type), type) -
         plan.coding2.zero;
}

}  // namespace

std::int64_t Kernel::matrix_value(const Block& block, int c, int ifm_c) const {
  return weight_at(*plan_, block, weight_tile(*plan_, block.box), c, ifm_c);
}

void multiply_matrices(const KernelPlan& plan, Block& block) {
  if (plan.mac_loop != nullptr) return VectorProduct(plan, block).run();
  const WindowReader reader(plan, block);
  const TileLayout tile = weight_tile(plan, block.box);
  auto* const sums = block.accumulators.data<std::int64_t>();
  BrickLayout(block.box).for_each([&](std::int64_t i, int y, int x, int c) {
    sums[i] = 0;
    if (reader.cell(y, x, 0, 0) != WindowReader::Cell::Data) return;
    for (int k = 0; k < plan.op.ifm.shape.depth; ++k) {
      sums[i] += reader.value(y, x, 0, 0, k) * weight_at(plan, block, tile, c, k);
    }
  });
}

}  // namespace npusim
