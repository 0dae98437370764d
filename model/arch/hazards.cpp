#include "model/arch/hazards.h"

#include <algorithm>
#include <array>

namespace npusim {
namespace {

ByteRange shram_table_range(const NpuConfig& config, const KernelOperation& op) {
  const std::uint64_t begin = config.table_address(op.activation.table);
  return {begin, begin + op.table_bytes()};
}

void keep_newest_commands(std::vector<Footprint>& queue, int count) {
  if (std::ssize(queue) > count) queue.erase(queue.begin(), queue.end() - count);
}

// `counts` says which pairs of operands nothing else orders.
template <typename Counts>
std::optional<Hazard> newest_hazard(const std::vector<Footprint>& queue, std::size_t depth,
                                    const Footprint& next, Counts counts) {
  for (std::size_t age = 0; age < std::min(depth, queue.size()); ++age) {
    const Footprint& earlier = queue[queue.size() - 1 - age];
    for (const Operand& a : earlier.operands) {
      for (const Operand& b : next.operands) {
        if (a.shram != b.shram || !counts(a, b)) continue;
        if (const auto bytes = a.bytes.overlap(b.bytes)) {
          const Wait wait = {0, earlier.queue, static_cast<int>(age)};
          return Hazard{wait, earlier.offset, earlier.name, a.role, b.role, *bytes, a.shram};
        }
      }
    }
  }
  return std::nullopt;
}

// The operation with its window cut down to one sub-kernel, over the same input.
KernelOperation sub_kernel_operation(KernelOperation op, int row, int column) {
  const auto cut = [&](int index, int& size, int& pad_before, int& pad_after) {
    const int first = index * op.sub_kernel_extent;
    const int kept = std::min(op.sub_kernel_extent, size - first);
    pad_before -= first;
    pad_after -= size - first - kept;
    size = kept;
  };
  cut(row, op.window.height, op.window.pad_top, op.window.pad_bottom);
  cut(column, op.window.width, op.window.pad_left, op.window.pad_right);
  return op;
}

// The input of one job: a block, or one input slice of a block if the operation reduces depth.
Box job_input_box(const KernelOperation& op, Operand::Role role, int job, JobExtent extent) {
  const int columns = ceil_div(op.window.width, op.sub_kernel_extent);
  const int parts = ceil_div(op.window.height, op.sub_kernel_extent) * columns;
  if (extent == JobExtent::Smallest && parts > 1) {
    return job_input_box(sub_kernel_operation(op, job % parts / columns, job % columns), role,
                         job / parts, extent);
  }
  const bool thin = extent == JobExtent::Smallest && element_bytes(op.ifm.type) == 4;
  const int slice_depth = thin ? 8 : ifm_slice_depth(op);
  const int slices = reduces_depth(op.kind) ? ceil_div(op.ifm.shape.depth, slice_depth) : 1;
  const BlockGrid grid(op);
  if (job / slices >= grid.size()) return {};
  if (role == Operand::Role::Ifm2) return ifm2_box(op, grid[job]);
  Box box = ifm_box(op, grid[job / slices]);
  if (reduces_depth(op.kind)) {
    box.c = job % slices * slice_depth;
    box.depth = std::min(slice_depth, op.ifm.shape.depth - box.c);
  }
  return box;
}

}  // namespace

std::string_view to_string(Operand::Role role) {
  static constexpr std::array<std::string_view, 9> kNames = {
      "IFM",    "IFM2", "weights",       "scale records", "table",
      "source", "OFM",  "SHRAM buffers", "destination"};
  return kNames.at(static_cast<std::size_t>(role));
}

ByteRange shram_buffer_range(const NpuConfig& config, const KernelOperation& op) {
  const bool takes_table_banks = config.shram_kib == 16 && !op.uses_table();
  return {0, static_cast<std::uint64_t>(takes_table_banks ? config.shram_bytes()
                                                          : config.table_address(0))};
}

Footprint::Footprint(const NpuConfig& config, const KernelOperation& op)
    : queue(Wait::Queue::Kernel), offset(op.offset), name(to_string(op.kind)) {
  const auto add_map = [&](Operand::Role role, const FeatureMap& map, const Box& box) {
    operands.push_back({role, false, ByteSet(map, box)});
  };
  const auto add_span = [&](Operand::Role role, const RegionSpan& span) {
    if (span.bytes == 0) return;
    operands.push_back({role, false, ByteSet({span.address(), span.address() + span.bytes})});
  };
  operands.reserve(8);
  const Box ofm = Box::whole(op.ofm.shape);
  add_map(Operand::Role::Ifm, op.ifm, ifm_box(op, ofm));
  if (op.reads_ifm2()) add_map(Operand::Role::Ifm2, op.ifm2, ifm2_box(op, ofm));
  for (int core = 0; has_weights(op.kind) && core < op.cores; ++core) {
    add_span(Operand::Role::Weights, op.weights[core]);
    add_span(Operand::Role::Scales, op.scales[core]);
  }
  if (op.uses_table()) {
    operands.push_back({Operand::Role::Table, true, ByteSet(shram_table_range(config, op))});
  }
  add_map(Operand::Role::Ofm, op.ofm, ofm);
  operands.push_back({Operand::Role::Buffers, true, ByteSet(shram_buffer_range(config, op))});
}

Footprint::Footprint(const DmaOperation& dma)
    : queue(Wait::Queue::Dma), offset(dma.offset), name("dma") {
  operands.reserve(2);
  operands.push_back({Operand::Role::DmaSource, dma.source.shram, ByteSet(dma, dma.source)});
  operands.push_back(
      {Operand::Role::DmaDestination, dma.destination.shram, ByteSet(dma, dma.destination)});
}

const Operand* Footprint::find(Operand::Role role) const {
  const auto found = std::ranges::find(operands, role, &Operand::role);
  return found == operands.end() ? nullptr : &*found;
}

std::optional<Hazard> InFlight::hazard(const Footprint& next) const {
  const auto either_writes = [](const Operand& a, const Operand& b) {
    return a.written() || b.written();
  };
  if (next.queue == Wait::Queue::Dma) {
    return newest_hazard(kernels_, kernels_.size(), next, either_writes);
  }
  if (auto found = newest_hazard(dmas_, dmas_.size(), next, either_writes)) return found;
  // Weights and scale records are fetched ahead, whatever BLOCKDEP says.
  return newest_hazard(
      kernels_, kKernelsInFlight - 1, next, [](const Operand& a, const Operand& b) {
        return a.written() && (b.role == Operand::Role::Weights || b.role == Operand::Role::Scales);
      });
}

void InFlight::issue(Footprint next) {
  const bool dma = next.queue == Wait::Queue::Dma;
  std::vector<Footprint>& queue = dma ? dmas_ : kernels_;
  keep_newest_commands(queue, (dma ? dma_limit_ : kKernelsInFlight) - 1);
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
  if (limit == 0) return std::nullopt;
  if (earlier.uses_table()) {
    const ByteRange table = shram_table_range(config, earlier);
    if (shram_buffer_range(config, later).overlaps(table)) {
      return BlockHazard{0, Operand::Role::Buffers, table};
    }
  }

  // Job i may read while the last BLOCKDEP - i blocks are unwritten.
  std::optional<BlockHazard> hazard;
  const BlockGrid blocks(earlier);
  std::array<ByteSet, kMaxBlockDependency> last_blocks;
  for (int age = 0; age < std::min<std::int64_t>(limit, blocks.size()); ++age) {
    last_blocks.at(age) = ByteSet(earlier.ofm, blocks[blocks.size() - 1 - age]);
  }
  for (const Operand::Role role : {Operand::Role::Ifm, Operand::Role::Ifm2}) {
    if (role == Operand::Role::Ifm2 && !later.reads_ifm2()) continue;
    const FeatureMap& map = role == Operand::Role::Ifm ? later.ifm : later.ifm2;
    for (int job = 0; job < limit; ++job) {
      const ByteSet input(map, job_input_box(later, role, job, extent));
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

}  // namespace npusim
