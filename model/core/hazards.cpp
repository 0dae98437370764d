#include "model/core/hazards.h"

#include <algorithm>
#include <array>

#include "model/core/family.h"

namespace npusim {
namespace {

// A chain counts as one command, here and below.
void keep_newest_commands(std::vector<Footprint>& queue, int count) {
  auto first = queue.end();
  while (count > 0 && first != queue.begin()) count -= !(--first)->continues_chain;
  queue.erase(queue.begin(), first);
}

// `counts` says which pairs of operands nothing else orders.
template <typename Counts>
std::optional<Hazard> newest_hazard(const std::vector<Footprint>& queue, int depth,
                                    const Footprint& next, Counts counts) {
  int age = 0;
  for (auto earlier = queue.rbegin(); earlier != queue.rend() && age < depth; ++earlier) {
    for (const Operand& a : earlier->operands) {
      for (const Operand& b : next.operands) {
        if (a.shram != b.shram || !counts(a, b)) continue;
        if (const auto bytes = a.bytes.overlap(b.bytes)) {
          const Wait wait = {0, earlier->queue, age};
          return Hazard{wait, earlier->offset, earlier->name, a.role, b.role, *bytes, a.shram};
        }
      }
    }
    age += !earlier->continues_chain;
  }
  return std::nullopt;
}

}  // namespace

std::string_view to_string(Operand::Role role) {
  static constexpr std::array<std::string_view, 10> kNames = {
      "IFM",    "IFM2", "weights",       "scale records", "table",
      "source", "OFM",  "SHRAM buffers", "destination",   "index"};
  return kNames.at(static_cast<std::size_t>(role));
}

Footprint::Footprint(const NpuConfig& config, const KernelOperation& op)
    : queue(Wait::Queue::Kernel),
      offset(op.offset),
      name(to_string(op.kind)),
      continues_chain(op.continues_chain()) {
  const auto add_map = [&](Operand::Role role, const FeatureMap& map, const Box& box) {
    operands.push_back({role, false, ByteSet(map, box)});
  };
  const auto add_span = [&](Operand::Role role, const RegionSpan& span) {
    if (span.bytes == 0) return;
    operands.push_back({role, false, ByteSet({span.address(), span.address() + span.bytes})});
  };
  const Family& family = family_of(config);
  const OnChipMemory& on_chip = family.on_chip();
  operands.reserve(8);
  const Box ofm = Box::whole(op.ofm.shape);
  add_map(Operand::Role::Ifm, op.ifm, ifm_box(op, ofm));
  if (op.reads_ifm2()) add_map(Operand::Role::Ifm2, op.ifm2, ifm2_box(op, ofm));
  for (const WeightStream& stream : family.weights().streams(op)) {
    add_span(Operand::Role::Weights, stream.weights);
    add_span(Operand::Role::Scales, stream.scales);
  }
  if (op.uses_table()) {
    operands.push_back({Operand::Role::Table, true, ByteSet(on_chip.table(config, op))});
  }
  add_map(Operand::Role::Ofm, op.ofm, ofm);
  operands.push_back({Operand::Role::Buffers, true, ByteSet(on_chip.buffers(config, op))});
}

Footprint::Footprint(const DmaOperation& dma)
    : queue(Wait::Queue::Dma), offset(dma.offset), name("dma") {
  operands.reserve(3);
  if (dma.index) operands.push_back({Operand::Role::DmaIndex, false, ByteSet(index_bytes(dma))});
  operands.push_back({Operand::Role::DmaSource, dma.source.shram, ByteSet(dma, dma.source)});
  operands.push_back(
      {Operand::Role::DmaDestination, dma.destination.shram, ByteSet(dma, dma.destination)});
}

const Operand* Footprint::find(Operand::Role role) const {
  const auto found = std::ranges::find(operands, role, &Operand::role);
  return found == operands.end() ? nullptr : &*found;
}

InFlight::InFlight(const NpuConfig& config)
    : kernel_limit_(family_of(config).ordering().kernels_in_flight()),
      dma_limit_(config.dmas_in_flight),
      dmas_run_in_order_(family_of(config).ordering().dmas_run_in_order()) {}

std::optional<Hazard> InFlight::hazard(const Footprint& next) const {
  const auto either_writes = [](const Operand& a, const Operand& b) {
    return a.written() || b.written();
  };
  if (next.queue == Wait::Queue::Dma) {
    if (auto found = newest_hazard(kernels_, kernel_limit_, next, either_writes)) return found;
    return newest_hazard(dmas_, dmas_run_in_order_ ? 0 : dma_limit_ - 1, next, either_writes);
  }
  if (auto found = newest_hazard(dmas_, dma_limit_, next, either_writes)) return found;
  // Weights and scale records are fetched ahead, whatever BLOCKDEP says.
  return newest_hazard(kernels_, kernel_limit_ - 1, next, [](const Operand& a, const Operand& b) {
    return a.written() && (b.role == Operand::Role::Weights || b.role == Operand::Role::Scales);
  });
}

void InFlight::issue(Footprint next) {
  const bool dma = next.queue == Wait::Queue::Dma;
  std::vector<Footprint>& queue = dma ? dmas_ : kernels_;
  if (!next.continues_chain) keep_newest_commands(queue, (dma ? dma_limit_ : kernel_limit_) - 1);
  queue.push_back(std::move(next));
}

void InFlight::wait(const Wait& wait) {
  keep_newest_commands(wait.queue == Wait::Queue::Dma ? dmas_ : kernels_, wait.outstanding);
}

void InFlight::drain() {
  kernels_.clear();
  dmas_.clear();
}

std::optional<BlockHazard> block_hazard(const NpuConfig& config, const KernelOperation& earlier,
                                        const KernelOperation& later, int limit, JobExtent extent) {
  const OnChipMemory& on_chip = family_of(config).on_chip();
  const OrderingRules& rules = family_of(config).ordering();
  limit = std::min(limit, rules.max_block_dependency());
  if (limit == 0) return std::nullopt;
  if (earlier.uses_table()) {
    const ByteRange table = on_chip.table(config, earlier);
    if (on_chip.buffers(config, later).overlaps(table)) {
      return BlockHazard{0, Operand::Role::Buffers, table};
    }
  }

  // Job i may read while the last BLOCKDEP - i blocks are unwritten.
  std::optional<BlockHazard> hazard;
  const BlockGrid blocks(earlier);
  std::vector<ByteSet> last_blocks(limit);
  for (int age = 0; age < std::min<std::int64_t>(limit, blocks.size()); ++age) {
    last_blocks.at(age) = ByteSet(earlier.ofm, blocks[blocks.size() - 1 - age]);
  }
  for (const Operand::Role role : {Operand::Role::Ifm, Operand::Role::Ifm2}) {
    if (role == Operand::Role::Ifm2 && !later.reads_ifm2()) continue;
    const FeatureMap& map = role == Operand::Role::Ifm ? later.ifm : later.ifm2;
    for (int job = 0; job < limit; ++job) {
      const ByteSet input(map, rules.job_input(config, later, role, job, extent));
      for (int age = 0; job + age < limit; ++age) {
        if (const auto bytes = input.overlap(last_blocks.at(age))) {
          limit = job + age;
          hazard = {limit, role, *bytes};
        }
      }
    }
  }
  return hazard;
}

int max_block_dependency(const NpuConfig& config, const KernelOperation& earlier,
                         const KernelOperation& later) {
  // Vela does not let anything overlap the end of a rearranged OFM either.
  if (earlier.ofm.rearranged()) return 0;
  const int most = family_of(config).ordering().max_block_dependency();
  const std::optional<BlockHazard> hazard =
      block_hazard(config, earlier, later, most, JobExtent::Largest);
  return hazard ? hazard->safe : most;
}

}  // namespace npusim
