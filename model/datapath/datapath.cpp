#include "model/datapath/datapath.h"

#include <fmt/format.h>

#include <cstring>
#include <vector>

#include "model/core/family.h"
#include "model/datapath/plan_cache.h"

namespace npusim {
namespace {

std::array<std::uint8_t*, 4> resolve_tiles(AddressSpace& memory, const char* what,
                                           AxiChannel channel, const FeatureMap& map,
                                           const MapExtent& extent) {
  std::array<std::uint8_t*, 4> hosts = {};
  for (int tile = 0; tile < extent.tiles; ++tile) {
    if (extent.boxes[tile].empty()) continue;
    const ByteRange& range = extent.ranges[tile];
    hosts[tile] = memory.resolve({what, map.region.index, map.region.base, range,
                                  channel == AxiChannel::Ofm, channel}) +
                  (map.region.base + map.tile_offsets[tile] - range.begin);
  }
  return hosts;
}

std::span<const std::uint8_t> resolve_span(AddressSpace& memory, const char* what,
                                           AxiChannel channel, const RegionSpan& span) {
  if (span.bytes == 0) return {};
  const ByteRange range{span.address(), span.address() + span.bytes};
  return {memory.resolve({what, span.region.index, span.region.base, range, false, channel}),
          span.bytes};
}

std::span<const std::uint8_t> resolve_records(AddressSpace& memory, const RegionSpan& span,
                                              int channels) {
  const std::uint64_t needed = std::uint64_t{kScaleRecordBytes} * channels;
  if (span.bytes < needed) {
    throw DeviceFault({.kind = FaultKind::BadWeights,
                       .cause = fmt::format("SCALE_LENGTH is {}, but {} channels take {} bytes",
                                            span.bytes, channels, needed)});
  }
  return resolve_span(memory, "scale records", AxiChannel::Scales, span).first(needed);
}

}  // namespace

struct Datapath::State {
  NpuConfig config;
  const Family& family;
  PlanCache cache;
  std::vector<std::uint8_t> shram;
};

Datapath::Datapath(const NpuConfig& config) : Datapath(config, default_simd_target()) {}

Datapath::Datapath(const NpuConfig& config, const SimdTarget& simd)
    : state_(new State{config,
                       family_of(config),
                       {config, simd},
                       std::vector<std::uint8_t>(family_of(config).on_chip().bytes(config))}) {}

Datapath::~Datapath() = default;

std::span<std::uint8_t> Datapath::shram() { return state_->shram; }

Kernel Datapath::prepare(const KernelOperation& op, AddressSpace& memory) {
  StreamBytes weights;
  StreamBytes records;
  if (has_weights(op.kind)) {
    const WeightStreams streams = state_->family.weights().streams(op);
    for (std::size_t i = 0; i < streams.size() && streams[i].used; ++i) {
      weights[i] = resolve_span(memory, "weights", AxiChannel::Weights, streams[i].weights);
      records[i] = resolve_records(memory, streams[i].scales, streams[i].records);
    }
  }
  Kernel kernel;
  kernel.plan_ = state_->cache.plan(op, weights, records);
  const KernelPlan& plan = *kernel.plan_;
  kernel.ifm_ = resolve_tiles(memory, "IFM", AxiChannel::Ifm, op.ifm, plan.ifm);
  kernel.ifm2_ = resolve_tiles(memory, "IFM2", AxiChannel::Ifm, op.ifm2, plan.ifm2);
  kernel.ofm_ = resolve_tiles(memory, "OFM", AxiChannel::Ofm, op.ofm, plan.ofm);
  kernel.table_ = &state_->shram[state_->family.on_chip().table(state_->config, op).begin];
  return kernel;
}

void Datapath::transfer(const DmaOperation& dma, AddressSpace& memory) {
  transfer(dma, memory, 0, dma.total_bytes());
}

void Datapath::transfer(const DmaOperation& dma, AddressSpace& memory, std::uint64_t first,
                        std::uint64_t count) {
  if (dma.total_bytes() == 0) return;
  const auto resolve = [&](const DmaSide& side, ByteRange range, bool write) {
    if (side.shram) return &state_->shram[range.begin];
    return memory.resolve({write ? "DMA destination" : "DMA source", side.region.index,
                           side.region.base, range, write,
                           write ? AxiChannel::DmaWrite : AxiChannel::DmaRead});
  };
  const ByteRange from = bounds(dma, dma.source);
  const ByteRange to = bounds(dma, dma.destination);
  const std::uint8_t* const source = resolve(dma.source, from, false);
  std::uint8_t* const destination = resolve(dma.destination, to, true);
  for (const std::uint64_t end = first + count; first < end;) {
    const std::uint64_t run = first / dma.bytes;
    const std::uint64_t skipped = first % dma.bytes;
    const std::uint64_t bytes = std::min(dma.bytes - skipped, end - first);
    const auto plane = static_cast<int>(run / dma.rows);
    const auto row = static_cast<int>(run % dma.rows);
    std::memmove(destination + (dma.run_address(dma.destination, plane, row) - to.begin + skipped),
                 source + (dma.run_address(dma.source, plane, row) - from.begin + skipped), bytes);
    first += bytes;
  }
}

}  // namespace npusim
