#include "model/datapath/datapath.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "model/core/family.h"
#include "model/core/validation.h"
#include "model/datapath/plan_cache.h"

namespace npusim {
namespace {

std::array<std::uint8_t*, 4> resolve_tiles(AddressSpace& memory, const char* what,
                                           AxiChannel channel, const FeatureMap& map,
                                           const MapExtent& extent, AlignedBuffer* chained) {
  if (map.storage == MapStorage::Chain) return {chained->data()};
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

// The bytes that an operation passes to the next one, and that it takes from the one before.
std::uint64_t bytes_passed_on(const KernelOperation& op) {
  if (op.ofm.storage == MapStorage::Chain) return op.ofm.stride_y * op.ofm.shape.height;
  return op.writes_ofm() ? 0 : op.ofm.shape.elements() * sizeof(std::int64_t);
}

std::uint64_t bytes_received(const KernelOperation& op) {
  if (op.accumulator_start == AccumulatorStart::Kept) {
    return op.ofm.shape.elements() * sizeof(std::int64_t);
  }
  const FeatureMap& map = op.ifm.storage == MapStorage::Chain ? op.ifm : op.ifm2;
  return map.storage == MapStorage::Chain ? map.stride_y * map.shape.height : 0;
}

}  // namespace

struct Datapath::State {
  NpuConfig config;
  const Family& family;
  PlanCache cache;
  std::vector<std::uint8_t> shram;
  std::vector<std::shared_ptr<AlignedBuffer>> buffers = {};  // for what operations pass on
  std::shared_ptr<AlignedBuffer> passed_on = {};             // by the last one
  bool has_result_flag = false;
  bool result_flag = false;

  std::shared_ptr<AlignedBuffer> unused_buffer(std::uint64_t bytes) {
    auto found =
        std::ranges::find_if(buffers, [](const auto& one) { return one.use_count() == 1; });
    if (found == buffers.end()) found = buffers.insert(found, std::make_shared<AlignedBuffer>());
    (*found)->reserve(bytes);
    return *found;
  }
};

Datapath::Datapath(const NpuConfig& config) : Datapath(config, default_simd_target()) {}

Datapath::Datapath(const NpuConfig& config, const SimdTarget& simd)
    : state_(new State{config,
                       family_of(config),
                       {config, simd},
                       std::vector<std::uint8_t>(family_of(config).on_chip().bytes(config))}) {}

Datapath::~Datapath() = default;

std::span<std::uint8_t> Datapath::shram() { return state_->shram; }

std::optional<bool> Datapath::result_flag() const {
  return state_->has_result_flag ? std::optional(state_->result_flag) : std::nullopt;
}

void Datapath::reset() {
  state_->passed_on.reset();
  state_->has_result_flag = false;
}

void Datapath::rebind(Kernel& kernel, AddressSpace& memory) {
  const KernelPlan& plan = *kernel.plan_;
  const KernelOperation& op = plan.op;
  AlignedBuffer* const received = kernel.received_.get();
  kernel.ifm_ = resolve_tiles(memory, "IFM", AxiChannel::Ifm, op.ifm, plan.ifm, received);
  kernel.ifm2_ = resolve_tiles(memory, "IFM2", AxiChannel::Ifm, op.ifm2, plan.ifm2, received);
  kernel.ofm_ =
      resolve_tiles(memory, "OFM", AxiChannel::Ofm, op.ofm, plan.ofm, kernel.passed_on_.get());
}

Kernel Datapath::prepare(const KernelOperation& op, AddressSpace& memory) {
  StreamBytes weights;
  StreamBytes records;
  if (has_weights(op.kind) || op.reads_scale_records()) {
    const WeightStreams streams = state_->family.weights().streams(op);
    for (std::size_t i = 0; i < streams.size() && streams[i].used; ++i) {
      weights[i] = resolve_span(memory, "weights", AxiChannel::Weights, streams[i].weights);
      records[i] = resolve_records(memory, streams[i].scales, streams[i].records);
    }
  }
  Kernel kernel;
  kernel.plan_ = state_->cache.plan(op, weights, records);
  if (const std::uint64_t bytes = bytes_received(op)) {
    if (!state_->passed_on || state_->passed_on->capacity() < bytes) {
      reject_command("the operation before it has left nothing to go on from");
    }
    kernel.received_ = state_->passed_on;
  }
  if (const std::uint64_t bytes = bytes_passed_on(op)) {
    kernel.passed_on_ = state_->unused_buffer(bytes);
  }
  rebind(kernel, memory);
  state_->passed_on = kernel.passed_on_;
  state_->has_result_flag = op.writes_ofm() && op.ofm.shape.elements() == 1;
  if (state_->has_result_flag) kernel.result_flag_ = &state_->result_flag;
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
