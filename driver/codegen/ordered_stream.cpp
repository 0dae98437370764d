#include "driver/codegen/ordered_stream.h"

namespace npusim::driver {
namespace {

// The hazard rules compare addresses, so each region gets a base far from the others.
void give_separate_base(Region& region) {
  region.base = static_cast<std::uint64_t>(region.index + 1) << 58;
}

}  // namespace

void OrderedStream::add(KernelOperation op) {
  for (FeatureMap* map : {&op.ifm, &op.ifm2, &op.ofm}) give_separate_base(map->region);
  for (RegionSpan& span : op.weights) give_separate_base(span.region);
  for (RegionSpan& span : op.more_weights) give_separate_base(span.region);
  for (RegionSpan& span : op.scales) give_separate_base(span.region);
  op.block_dependency = last_kernel_ ? max_block_dependency(config_, *last_kernel_, op) : 0;
  issue(Footprint(config_, op));
  writer_.add(op);
  last_kernel_ = op;
}

void OrderedStream::add(DmaOperation dma) {
  give_separate_base(dma.source.region);
  give_separate_base(dma.destination.region);
  if (dma.index) give_separate_base(dma.index->region);
  issue(Footprint(dma));
  writer_.add(dma);
}

void OrderedStream::issue(Footprint footprint) {
  while (const std::optional<Hazard> hazard = in_flight_.hazard(footprint)) {
    writer_.add(hazard->wait);
    in_flight_.wait(hazard->wait);
  }
  in_flight_.issue(std::move(footprint));
}

}  // namespace npusim::driver
