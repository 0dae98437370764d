#include "driver/lowering/loop_nest.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver::lowering {
namespace {

std::int64_t block_along(const Operand& operand, int dim) {
  const std::optional<Blocking>& blocking = operand.geometry.blocking;
  return blocking && blocking->dim == dim ? blocking->size : 1;
}

PerOperand bytes_to_index(const std::vector<Operand>& operands, int dim, std::int64_t index) {
  PerOperand bytes = {};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::int64_t block = block_along(operands[i], dim);
    bytes[i] = (index / block * operands[i].geometry.strides[dim] + index % block) *
               element_bytes(operands[i].type);
  }
  return bytes;
}

// One dimension in pieces, within each of which every operand steps evenly. The pattern of block
// boundaries repeats after the blocks' least common multiple, so a piece is two loops.
std::vector<LoopNest> pieces_of_dim(const std::vector<Operand>& operands, int dim) {
  const std::int64_t size = operands[0].shape()[dim];
  std::int64_t period = 1;
  for (const Operand& operand : operands) period = std::lcm(period, block_along(operand, dim));
  if (period == 1) return {{{{size, bytes_to_index(operands, dim, 1)}}}};

  const Loop periods = {size / period, bytes_to_index(operands, dim, period)};
  const PerOperand step = bytes_to_index(operands, dim, 1);
  std::vector<LoopNest> pieces;
  for (std::int64_t begin = 0, end = 0; begin < period; begin = end) {
    end = period;
    for (const Operand& operand : operands) {
      const std::int64_t block = block_along(operand, dim);
      if (block > 1) end = std::min(end, (begin / block + 1) * block);
    }
    if (periods.count > 0) {
      pieces.push_back({{periods, {end - begin, step}}, bytes_to_index(operands, dim, begin)});
    }
    if (const std::int64_t rest = std::min(end, size % period) - begin; rest > 0) {
      pieces.push_back(
          {{{rest, step}}, bytes_to_index(operands, dim, periods.count * period + begin)});
    }
  }
  return pieces;
}

PerOperand advanced(PerOperand offsets, const PerOperand& strides, std::int64_t steps = 1) {
  for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += strides[i] * steps;
  return offsets;
}

Loop take_longest(std::vector<Loop>& loops) {
  if (loops.empty()) return {};
  const auto longest = std::ranges::max_element(loops, {}, &Loop::count);
  const Loop loop = *longest;
  loops.erase(longest);
  return loop;
}

void visit_points(std::span<const Loop> loops, const PerOperand& offsets,
                  const std::function<void(const PerOperand&)>& visit) {
  if (loops.empty()) return visit(offsets);
  for (std::int64_t i = 0; i < loops[0].count; ++i) {
    visit_points(loops.subspan(1), advanced(offsets, loops[0].strides, i), visit);
  }
}

int as_extent(std::int64_t count) {
  if (count > INT32_MAX) refuse_call("a dim of {} elements exceeds the limit of 2^31 - 1", count);
  return static_cast<int>(count);
}

}  // namespace

void LoopNest::simplify() {
  std::erase_if(loops, [](const Loop& loop) { return loop.count == 1; });
  // Vela's streams reverse through the output's strides, so that form is known to work.
  for (Loop& loop : loops) {
    if (loop.strides[kIfm] >= 0) continue;
    offsets = advanced(offsets, loop.strides, loop.count - 1);
    loop.strides = advanced({}, loop.strides, -1);
  }
  std::ranges::sort(loops, std::greater(), [](const Loop& loop) {
    return std::pair(std::abs(loop.strides[kOfm]), loop.strides[kIfm]);
  });
  for (auto inner = std::ssize(loops) - 1; inner > 0; --inner) {
    const Loop loop = loops[inner];
    if (loops[inner - 1].strides != advanced({}, loop.strides, loop.count)) continue;
    loops[inner - 1] = {loops[inner - 1].count * loop.count, loop.strides};
    loops.erase(loops.begin() + inner);
  }
}

std::optional<Loop> LoopNest::take(const std::function<bool(const Loop&)>& fits) {
  const auto found = std::ranges::find_if(loops, fits);
  if (found == loops.end()) return std::nullopt;
  const Loop loop = *found;
  loops.erase(found);
  return loop;
}

std::vector<LoopNest> nests_of(const std::vector<Operand>& operands) {
  if (element_count(operands[0].shape()) == 0) return {};
  std::vector<LoopNest> nests(1);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    nests[0].offsets[i] = static_cast<std::int64_t>(operands[i].base.offset) +
                          operands[i].geometry.offset * element_bytes(operands[i].type);
  }
  for (int dim = 0; dim < rank_of(operands[0].shape()); ++dim) {
    std::vector<LoopNest> longer;
    for (const LoopNest& piece : pieces_of_dim(operands, dim)) {
      for (const LoopNest& nest : nests) {
        LoopNest& joined = longer.emplace_back(nest);
        joined.loops.insert(joined.loops.end(), piece.loops.begin(), piece.loops.end());
        joined.offsets = advanced(nest.offsets, piece.offsets);
      }
    }
    nests = std::move(longer);
  }
  return nests;
}

void Plane::place(FeatureMap& map, OperandIndex index, const Operand& operand,
                  std::int64_t depth) const {
  map.region = {operand.base.region};
  map.type = operand.type;
  map.tile_offsets[0] = static_cast<std::uint64_t>(offsets[index]);
  map.shape = {as_extent(rows.count), as_extent(columns.count), as_extent(depth)};
  if (index == kIfm2 && rows.strides[index] == 0) map.shape.height = 1;
  if (index == kIfm2 && columns.strides[index] == 0) map.shape.width = 1;
  // A stride that addresses nothing may be any number, so it gets that of a dense map.
  map.stride_x = map.shape.width > 1 ? columns.strides[index] : depth * element_bytes(map.type);
  map.stride_y = map.shape.height > 1 ? rows.strides[index] : map.stride_x * map.shape.width;
}

void for_each_point(const LoopNest& nest, const std::function<void(const PerOperand&)>& visit) {
  visit_points(nest.loops, nest.offsets, visit);
}

void for_each_plane(LoopNest nest, const std::function<void(const Plane&)>& visit) {
  Loop columns = take_longest(nest.loops);
  Loop rows = take_longest(nest.loops);
  if (rows.count > 1 && std::abs(rows.strides[kOfm]) < std::abs(columns.strides[kOfm])) {
    std::swap(rows, columns);
  }
  for_each_point(nest, [&](const PerOperand& offsets) { visit({rows, columns, offsets}); });
}

}  // namespace npusim::driver::lowering
