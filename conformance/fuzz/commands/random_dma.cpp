#include <algorithm>
#include <utility>

#include "conformance/fuzz/commands/program.h"
#include "model/core/family.h"

namespace npusim::conformance {
namespace {

// The bytes that a side spans, counted from its first run.
std::pair<std::int64_t, std::int64_t> dma_side_reach(const DmaOperation& dma, const DmaSide& side) {
  std::int64_t low = 0;
  std::int64_t high = 0;
  for (const int plane : {0, dma.planes - 1}) {
    for (const int row : {0, dma.rows - 1}) {
      const auto start = static_cast<std::int64_t>(dma.run_address(side, plane, row));
      low = std::min(low, start);
      high = std::max(high, start + static_cast<std::int64_t>(dma.bytes));
    }
  }
  return {low, high};
}

void choose_dma_rows(DmaOperation& dma, Choices& choices) {
  dma.source.dimensions = choices.number(1, 3);
  dma.destination.dimensions = choices.number(1, 3);
  const int dimensions = std::max(dma.source.dimensions, dma.destination.dimensions);
  if (dimensions == 1) return;
  dma.bytes = choices.size(40, 200);
  dma.rows = choices.size(5, 20);
  const auto bytes = static_cast<std::int64_t>(dma.bytes);
  const std::int64_t pitch = bytes + choices.number(0, 40);
  dma.row_skip = (choices.chance(25) ? -pitch : pitch) - bytes;
  if (dimensions == 2) return;
  dma.planes = choices.size(4, 8);
  const std::int64_t plane_pitch = dma.rows * pitch + choices.number(0, 40);
  dma.plane_skip = (choices.chance(25) ? -plane_pitch : plane_pitch) - dma.rows * bytes;
}

}  // namespace

void add_random_dma(CommandProgram& program, Choices& choices) {
  const ProductFacts& facts = facts_of(program.config());
  const int unit = facts.dma_alignment;
  DmaOperation dma = {
      .bytes = static_cast<std::uint64_t>(unit * choices.size(200 / unit, 20000 / unit))};
  if (facts.dma_dimensions > 1) choose_dma_rows(dma, choices);

  std::vector<Allotment> busy;
  for (DmaSide* side : {&dma.source, &dma.destination}) {
    const auto [low, high] = dma_side_reach(dma, *side);
    const std::int64_t lead = unit * choices.number(0, 17);
    const std::int64_t bytes = lead + high - low;
    std::optional<Allotment> place =
        busy.empty() ? program.earlier_bytes() : program.allot_for_output(bytes, busy);
    if (!place || place->bytes < bytes) place = program.allot(bytes, choices.chance(50));
    side->region.index = place->region;
    side->offset = place->offset + lead - low;
    busy.push_back(*place);
  }
  program.add(dma);
}

}  // namespace npusim::conformance
