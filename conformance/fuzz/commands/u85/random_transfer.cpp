// DMAs of one to three dimensions, which may gather or scatter their rows.
#include <algorithm>
#include <numeric>

#include "conformance/fuzz/commands/u85/program.h"

namespace npusim::conformance::u85 {
namespace {

// Rows that are scattered go to different places. The largest index occurs in the first round.
void choose_indices(Program& program, Choices& choices, Transfer& dma) {
  dma.largest_index = (dma.destination.indexed ? dma.rows - 1 : 0) + choices.number(0, 12);
  dma.indices = program.allot(std::int64_t{4} * dma.rows * dma.planes, false);
  dma.accesses.reads.push_back(dma.indices);
  Random random = choices.bulk();
  std::vector<std::int64_t> unused(dma.largest_index + 1);
  std::iota(unused.begin(), unused.end(), 0);
  for (int round = 0; round < kCommandRounds; ++round) {
    std::vector<std::uint8_t> bytes;
    for (int run = 0; run < dma.rows * dma.planes; ++run) {
      const int row = dma.destination.indexed ? run % dma.rows : 0;
      const bool largest = round == 0 && run == 0;
      std::swap(unused[row],
                unused[largest ? dma.largest_index : random.between(row, dma.largest_index)]);
      bytes.insert(bytes.end(), {static_cast<std::uint8_t>(unused[row]), 0, 0, 0});
    }
    program.preload(dma.indices, round, bytes);
  }
}

}  // namespace

void add_transfer(Program& program, Choices& choices) {
  Transfer dma = {.dimensions = choices.number(1, 3)};
  const int indexing = choices.pick({0, 0, 1, 2});
  dma.source.indexed = indexing == 1;
  dma.destination.indexed = indexing == 2;
  dma.bytes =
      dma.dimensions == 1 && indexing == 0 ? choices.size(200, 20000) : choices.size(40, 200);
  if (dma.dimensions > 1) dma.rows = choices.size(5, 20);
  if (dma.dimensions > 2) dma.planes = choices.size(4, 8);
  if (indexing != 0) choose_indices(program, choices, dma);

  for (TransferSide* side : {&dma.source, &dma.destination}) {
    const bool written = side == &dma.destination;
    // A source may repeat its rows or planes, as TILE does.
    const auto pitch = [&](std::int64_t bytes) {
      return !written && choices.chance(15) ? 0 : bytes + choices.pick({0, choices.number(0, 40)});
    };
    side->row_stride = pitch(dma.bytes);
    const std::int64_t plane_bytes =
        (side->indexed ? dma.largest_index : dma.rows - 1) * side->row_stride + dma.bytes;
    side->plane_stride = pitch(plane_bytes);
    const std::int64_t lead = choices.number(0, 17);
    const std::int64_t bytes = lead + (dma.planes - 1) * side->plane_stride + plane_bytes;
    std::optional<Allotment> place =
        written ? program.allot_for_output(bytes, dma.accesses.reads) : program.earlier_bytes();
    if (!place || place->bytes < bytes) place = program.allot(bytes, choices.chance(50));
    side->region = place->region;
    side->offset = place->offset + lead;
    (written ? dma.accesses.writes : dma.accesses.reads).push_back(*place);
  }
  program.add(dma);
}

}  // namespace npusim::conformance::u85
