#include "model/core/validation.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/base/integers.h"
#include "model/core/geometry.h"

namespace npusim {
namespace {

// Four times the largest pool that Vela emits.
constexpr std::int64_t kMostWindowCells = std::int64_t{1} << 18;
// A block's input window must fit the host's memory.
constexpr std::int64_t kMostBlockInputs = std::int64_t{1} << 28;

}  // namespace

void reject_command(std::string cause) {
  throw DeviceFault({.kind = FaultKind::BadCommand, .cause = std::move(cause)});
}

void reject_misaligned(std::string_view owner, std::string_view what, std::uint64_t value,
                       unsigned alignment) {
  throw DeviceFault({.kind = FaultKind::BusError,
                     .cause = fmt::format("{} {} {:#x} is not aligned to {} bytes", owner, what,
                                          value, alignment)});
}

void validate_setup(const StreamSetup& setup) {
  require_aligned("the command stream's", "QBASE", setup.address, 16);
  for (int region = 0; region < kRegionCount; ++region) {
    if (setup.region_bases[region] % 16 == 0) continue;
    reject_misaligned(fmt::format("region {}'s", region), "base", setup.region_bases[region], 16);
  }
  if (setup.bytes % 4 != 0) {
    reject_command(fmt::format("QSIZE {} is not a whole number of words", setup.bytes));
  }
}

void validate_alignment(std::string_view name, const FeatureMap& map) {
  if (map.rearranged()) return validate_alignment(name, map.stored());
  const unsigned size = element_bytes(map.type);
  const unsigned alignment = map.layout == Layout::Nhwc ? size : 16;
  const auto& tiles = map.tile_offsets;
  if (((tiles[0] | tiles[1] | tiles[2] | tiles[3]) & (alignment - 1)) != 0) {
    for (int tile = 0; tile < 4; ++tile) {
      if (!tile_box(map, tile).empty()) require_aligned(name, "base", tiles[tile], alignment);
    }
  }
  if (map.shape.width > 1) require_aligned(name, "STRIDE_X", map.stride_x, size);
  if (map.shape.height > 1) require_aligned(name, "STRIDE_Y", map.stride_y, alignment);
  if (map.layout == Layout::Nhcwb16 && map.shape.depth > kBrickDepth) {
    require_aligned(name, "STRIDE_C", map.stride_c, alignment);
  }
}

void validate_sizes(const KernelOperation& op, const Shape3& largest_block) {
  const Shape3& block = op.block;
  if (block.height > largest_block.height || block.width > largest_block.width ||
      block.depth > largest_block.depth) {
    reject_command(fmt::format("the OFM block {}x{}x{} exceeds {}x{}x{}", block.height, block.width,
                               block.depth, largest_block.height, largest_block.width,
                               largest_block.depth));
  }
  if (is_elementwise(op.kind)) return;
  const Window& window = op.window;
  const std::int64_t rows =
      (std::min(block.height, op.ofm.shape.height) - 1) * window.stride_y + window.height;
  const std::int64_t columns =
      (std::min(block.width, op.ofm.shape.width) - 1) * window.stride_x + window.width;
  const int depth = reduces_depth(op.kind) ? op.ifm.shape.depth : block.depth;
  if (std::int64_t{window.height} * window.width > kMostWindowCells ||
      rows * columns * round_up(depth, kBrickDepth) > kMostBlockInputs) {
    reject_command(fmt::format("the {}x{} kernel over {} channels is too large", window.height,
                               window.width, depth));
  }
}

}  // namespace npusim
