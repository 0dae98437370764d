#include "model/core/byte_set.h"

#include <algorithm>

namespace npusim {
namespace {

// Strides that do not nest are spelled out run by run. Past this many, their bounds stand in.
constexpr std::uint64_t kMaxTangledRuns = 1 << 20;

// The first run that two ascending sequences share. Each skips ahead to the other's next run.
template <typename FromA, typename FromB>
std::optional<ByteRange> first_common_run(std::uint64_t address, FromA from_a, FromB from_b) {
  for (;;) {
    const ByteRange a = from_a(address);
    if (a.empty()) return std::nullopt;
    const ByteRange b = from_b(a.begin);
    if (b.empty()) return std::nullopt;
    if (b.begin < a.end) return ByteRange{b.begin, std::min(a.end, b.end)};
    address = b.begin;
  }
}

ByteRange listed_run_from(const std::vector<ByteRange>& runs, std::uint64_t address) {
  const auto run = std::ranges::upper_bound(runs, address, {}, &ByteRange::end);
  return run == runs.end() ? ByteRange{} : ByteRange{std::max(run->begin, address), run->end};
}

}  // namespace

std::uint64_t ByteSet::Lattice::extent(int axis_count) const {
  std::uint64_t result = bytes;
  for (int i = 0; i < axis_count; ++i) result += (axes[i].count - 1) * axes[i].stride;
  return result;
}

ByteRange ByteSet::Lattice::run_from(std::uint64_t address) const {
  if (address >= begin + extent(3)) return {};
  std::uint64_t start = begin;
  for (int i = 2; i >= 0 && address > start; --i) {
    if (axes[i].count == 1) continue;
    const std::uint64_t stride = axes[i].stride;
    start += (address - start) / stride * stride;
    if (address >= start + extent(i)) start += stride;
  }
  return {std::max(start, address), start + bytes};
}

ByteSet::ByteSet(ByteRange range) {
  if (!range.empty()) add({range.begin, range.size(), {}});
}

ByteSet::ByteSet(const FeatureMap& map, const Box& box) {
  if (!map.in_memory()) return;
  if (map.rearranged()) {
    *this = ByteSet(map.stored(), stored_box(map, box));
    return;
  }
  const std::uint64_t size = element_bytes(map.type);
  const bool in_first_tile = box.x + box.width <= map.width0 && box.y + box.height <= map.height0;
  for (int tile = 0; tile < (in_first_tile ? 1 : 4); ++tile) {
    const Box part = in_first_tile ? box : intersection(box, tile_box(map, tile));
    if (part.empty()) continue;
    const Axis across = {static_cast<std::uint64_t>(part.width), map.stride_x};
    const Axis down = {static_cast<std::uint64_t>(part.height), map.stride_y};
    for (int c = part.c, end = part.c + part.depth; c < end;) {
      int channels = end - c;
      std::uint64_t bricks = 1;
      if (map.layout == Layout::Nhcwb16) {
        channels = std::min(channels, kBrickDepth - c % kBrickDepth);
        if (channels == kBrickDepth) bricks = (end - c) / kBrickDepth;
      }
      add({map.address(part.y, part.x, c),
           channels * size,
           {across, down, {bricks, map.stride_c}}});
      c += static_cast<int>(channels * bricks);
    }
  }
}

ByteSet::ByteSet(const DmaOperation& dma, const DmaSide& side) {
  if (dma.bytes == 0 || dma.rows < 1 || dma.planes < 1) return;
  if (side.indexed) {
    const ByteRange reach = npusim::bounds(dma, side);
    if (reach.empty()) return;  // below address 0, which is a bus error
    if (dma.indices.empty()) {
      add({reach.begin, reach.size(), {}});
      return;
    }
    bounds_ = reach;
    runs_.reserve(dma.indices.size());
    for (int plane = 0; plane < dma.planes; ++plane) {
      for (int row = 0; row < dma.rows; ++row) {
        const std::uint64_t address = dma.run_address(side, plane, row);
        runs_.push_back({address, address + dma.bytes});
      }
    }
    merge_runs();
    return;
  }
  const std::uint64_t begin = dma.run_address(side, 0, 0);
  const auto step = [&](int count, int plane, int row) {
    if (count == 1) return Axis{};
    return Axis{static_cast<std::uint64_t>(count),
                static_cast<std::int64_t>(dma.run_address(side, plane, row) - begin)};
  };
  add({begin, dma.bytes, {step(dma.rows, 0, 1), step(dma.planes, 1, 0), {}}});
}

void ByteSet::add(Lattice lattice) {
  std::array<Axis, 3> axes = lattice.axes;
  for (Axis& axis : axes) {
    if (axis.stride >= 0) continue;
    lattice.begin += (axis.count - 1) * axis.stride;
    axis.stride = -axis.stride;
  }
  std::ranges::sort(axes, {}, &Axis::stride);

  lattice.axes = {};
  int kept = 0;
  bool nested = true;
  for (const Axis& axis : axes) {
    if (axis.count == 1) continue;
    const std::uint64_t stride = axis.stride;
    if (kept == 0 && stride <= lattice.bytes) {
      if (stride < lattice.bytes && !repeated_) {
        repeated_ = {lattice.begin + stride, lattice.begin + lattice.bytes};
      }
      lattice.bytes += (axis.count - 1) * stride;
    } else if (kept > 0 && stride == lattice.axes[kept - 1].count * lattice.axes[kept - 1].stride) {
      lattice.axes[kept - 1].count *= axis.count;
    } else {
      nested = nested && stride >= lattice.extent(kept);
      lattice.axes[kept++] = axis;
    }
  }

  // An access that wraps around the address space is a bus error; it only has to be survived.
  double reach = static_cast<double>(lattice.begin) + static_cast<double>(lattice.bytes);
  for (const Axis& axis : lattice.axes) {
    reach += static_cast<double>(axis.count - 1) * static_cast<double>(axis.stride);
  }
  if (reach >= 0x1p63) {
    lattice = {0, std::uint64_t{1} << 63, {}};
    nested = true;
  }

  const ByteRange range = {lattice.begin, lattice.begin + lattice.extent(3)};
  bounds_ = empty()
                ? range
                : ByteRange{std::min(bounds_.begin, range.begin), std::max(bounds_.end, range.end)};
  if (nested) {
    lattices_.push_back(lattice);
  } else {
    add_tangled(lattice);
  }
}

void ByteSet::add_tangled(const Lattice& lattice) {
  const std::uint64_t count = lattice.axes[0].count * lattice.axes[1].count * lattice.axes[2].count;
  if (count > kMaxTangledRuns) {
    const ByteRange range = {lattice.begin, lattice.begin + lattice.extent(3)};
    if (count > range.size() / lattice.bytes && !repeated_) repeated_ = range;
    lattices_.push_back({range.begin, range.size(), {}});
    return;
  }
  lattice.for_each_run([&](ByteRange run) { runs_.push_back(run); });
  merge_runs();
}

void ByteSet::merge_runs() {
  std::vector<ByteRange> runs = std::move(runs_);
  std::ranges::sort(runs, {}, &ByteRange::begin);
  runs_.clear();
  for (const ByteRange& run : runs) {
    if (runs_.empty() || run.begin > runs_.back().end) {
      runs_.push_back(run);
      continue;
    }
    ByteRange& last = runs_.back();
    if (run.begin < last.end && !repeated_) repeated_ = {run.begin, std::min(run.end, last.end)};
    last.end = std::max(last.end, run.end);
  }
}

ByteRange ByteSet::run_from(std::uint64_t address) const {
  ByteRange first = listed_run_from(runs_, address);
  for (const Lattice& lattice : lattices_) {
    const ByteRange run = lattice.run_from(address);
    if (!run.empty() && (first.empty() || run.begin < first.begin)) first = run;
  }
  return first;
}

std::optional<ByteRange> ByteSet::overlap(const ByteSet& other) const {
  if (!bounds_.overlaps(other.bounds_)) return std::nullopt;
  return first_common_run(
      other.bounds_.begin, [&](std::uint64_t address) { return run_from(address); },
      [&](std::uint64_t address) { return other.run_from(address); });
}

std::optional<ByteRange> ByteSet::overlap(ByteRange range) const {
  if (!bounds_.overlaps(range)) return std::nullopt;
  const ByteRange run = run_from(range.begin);
  if (run.empty() || run.begin >= range.end) return std::nullopt;
  return ByteRange{run.begin, std::min(run.end, range.end)};
}

std::optional<ByteRange> ByteSet::repeated() const {
  if (repeated_) return repeated_;
  for (auto a = lattices_.begin(); a != lattices_.end(); ++a) {
    const auto from_a = [&](std::uint64_t address) { return a->run_from(address); };
    for (auto b = lattices_.begin(); b != a; ++b) {
      const auto from_b = [&](std::uint64_t address) { return b->run_from(address); };
      if (const auto run = first_common_run(b->begin, from_a, from_b)) return run;
    }
    const auto from_list = [&](std::uint64_t address) { return listed_run_from(runs_, address); };
    if (const auto run = first_common_run(0, from_a, from_list)) return run;
  }
  return std::nullopt;
}

}  // namespace npusim
