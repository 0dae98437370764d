#include "model/sanitizer/written_bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/base/integers.h"
#include "model/core/family.h"

namespace npusim {
namespace {

constexpr std::uint64_t kMaxTrackedDmaRuns = 1 << 20;

Finding unwritten_read(std::string_view name, std::uint32_t offset, Operand::Role role,
                       ByteRange bytes) {
  return {.kind = FindingKind::UninitializedRead,
          .offset = offset,
          .bytes = bytes,
          .problem = fmt::format("{} uses bytes that nothing has written as its {}",
                                 command_at(name, offset), to_string(role)),
          .fix =
              "write them first, or correct the address, strides or size of the read or of "
              "the write before it"};
}

}  // namespace

WrittenBytes::WrittenBytes(const NpuConfig& config, const Memory& memory, FindingLog& log)
    : config_(config), memory_(memory), log_(log) {
  for (const Buffer& buffer : memory.buffers()) {
    buffers_.emplace(buffer.range.end, ByteFlags(buffer.range, true));
  }
}

const ByteFlags* WrittenBytes::flags_at(std::uint64_t address) const {
  const auto found = buffers_.upper_bound(address);
  return found == buffers_.end() || found->second.range().begin > address ? nullptr
                                                                          : &found->second;
}

ByteFlags* WrittenBytes::flags_at(std::uint64_t address) {
  return const_cast<ByteFlags*>(std::as_const(*this).flags_at(address));
}

void WrittenBytes::map(ByteRange buffer) {
  if (!buffer.empty()) buffers_.insert_or_assign(buffer.end, ByteFlags(buffer, false));
}

void WrittenBytes::unmap(ByteRange buffer) {
  if (!buffer.empty()) buffers_.erase(buffer.end);
  origins_.erase(buffer);
}

void WrittenBytes::define(ByteRange range) {
  if (ByteFlags* flags = flags_at(range.begin)) flags->assign(range, true);
}

void WrittenBytes::define(const ByteSet& bytes) {
  ByteFlags* flags = flags_at(bytes.bounds().begin);
  if (flags == nullptr || flags->all_set(bytes.bounds())) return;
  bytes.for_each_run([&](ByteRange run) { flags->assign(run, true); });
}

void WrittenBytes::undefine(ByteRange range) {
  if (ByteFlags* flags = flags_at(range.begin)) flags->assign(range, false);
  origins_.erase(range);
}

void WrittenBytes::taint(ByteRange range, const OriginPointer& origin) {
  if (ByteFlags* flags = flags_at(range.begin)) flags->assign(range, false);
  origins_.assign(range, origin);
}

std::optional<ByteRange> WrittenBytes::first_undefined(ByteRange range) const {
  const ByteFlags* flags = flags_at(range.begin);
  return flags == nullptr ? std::nullopt : flags->first_run(range, false);
}

std::optional<ByteRange> WrittenBytes::first_undefined(const ByteSet& bytes) const {
  const ByteFlags* flags = flags_at(bytes.bounds().begin);
  if (flags == nullptr || flags->all_set(bytes.bounds())) return std::nullopt;
  std::optional<ByteRange> found;
  bytes.for_each_run([&](ByteRange run) {
    if (!found) found = flags->first_run(run, false);
  });
  return found;
}

void WrittenBytes::host_read(ByteRange range) {
  origins_.for_each(range, [&](ByteRange part, const OriginPointer& origin) {
    if (!origin->copied && first_undefined(part)) log_.add_completed(origin->finding);
  });
}

void WrittenBytes::branch_on_last_result() {
  if (condition_origin_) log_.add_completed(condition_origin_->finding);
}

void WrittenBytes::start_stream(const StreamSetup& setup) {
  const ByteRange first_word = {setup.address, setup.address + std::min(setup.bytes, 4U)};
  if (!first_undefined(first_word)) return;
  log_.add({.kind = FindingKind::UninitializedRead,
            .bytes = *first_undefined(ByteRange{setup.address, setup.address + setup.bytes}),
            .problem = "nothing has written the command stream",
            .fix = "copy the stream to device memory, or correct QBASE"});
}

// An arena holds leftovers that nobody asks for; any other byte is there to be read.
bool WrittenBytes::is_result(ByteRange range, const Origin& origin) const {
  bool in_scratch = false;
  for (const auto& [id, descriptor] : memory_.descriptors()) {
    if (!descriptor.range.overlaps(range)) continue;
    in_scratch = in_scratch || descriptor.role == StorageDescriptor::Role::Scratch;
    if (descriptor.role == StorageDescriptor::Role::Output &&
        first_undefined(ByteRange{std::max(range.begin, descriptor.range.begin),
                                  std::min(range.end, descriptor.range.end)})) {
      return true;
    }
  }
  return !in_scratch && !origin.copied;
}

void WrittenBytes::end_stream() {
  const Origin* reported = nullptr;
  origins_.erase_if([&](ByteRange range, const OriginPointer& origin) {
    if (!first_undefined(range)) return true;
    if (origin.get() != reported && is_result(range, *origin)) {
      log_.add_completed(origin->finding);
      reported = origin.get();
    }
    return false;
  });
}

void WrittenBytes::check_parameters(const KernelOperation& op) {
  const auto check = [&](Operand::Role role, std::uint64_t address, std::uint64_t bytes) {
    if (const auto run = first_undefined(ByteRange{address, address + bytes})) {
      log_.add(unwritten_read(to_string(op.kind), op.offset, role, *run));
    }
  };
  for (const WeightStream& stream : family_of(config_).weights().streams(op)) {
    check(Operand::Role::Weights, stream.weights.address(), stream.weights.bytes);
    check(Operand::Role::Scales, stream.scales.address(),
          std::min(stream.scales.bytes, std::uint64_t{kScaleRecordBytes} * stream.records));
  }
}

WrittenBytes::Source WrittenBytes::source_of(ByteRange bytes, Operand::Role role) const {
  const OriginPointer* origin = origins_.find(bytes.begin);
  return {bytes, role, origin == nullptr ? nullptr : *origin};
}

Marks WrittenBytes::mark_undefined(const FeatureMap& map, Operand::Role role,
                                   std::vector<Source>& sources) const {
  Marks marks(map.shape.elements());
  const ByteFlags* flags = flags_at(map.address(0, 0, 0));
  const int size = element_bytes(map.type);
  const int run_depth = map.layout == Layout::Nhwc ? map.shape.depth : kBrickDepth;
  const auto mark_run = [&](std::uint64_t address, int channels, std::uint32_t* first) {
    flags->for_each_run({address, address + channels * size}, false, [&](ByteRange run) {
      sources.push_back(source_of(run, role));
      std::fill(first + (run.begin - address) / size, first + ceil_div(run.end - address, size),
                static_cast<std::uint32_t>(sources.size()));
    });
  };
  std::uint32_t* pixel = marks.data();
  for (int y = 0; flags != nullptr && y < map.shape.height; ++y) {
    for (int x = 0; x < map.shape.width; ++x, pixel += map.shape.depth) {
      for (int c = 0; c < map.shape.depth; c += run_depth) {
        mark_run(map.address(y, x, c), std::min(run_depth, map.shape.depth - c), pixel + c);
      }
    }
  }
  return marks;
}

WrittenBytes::OriginPointer WrittenBytes::origin_of(const KernelOperation& op,
                                                    const Source& source) const {
  if (source.origin && !source.origin->copied) return source.origin;
  Finding finding = unwritten_read(to_string(op.kind), op.offset, source.role, source.bytes);
  if (source.origin) {
    finding.other_offset = source.origin->finding.offset;
    finding.problem +=
        fmt::format(", copied there by {}", command_at("dma", *finding.other_offset));
  }
  return std::make_shared<const Origin>(Origin{log_.complete(std::move(finding))});
}

void WrittenBytes::assign_origins(const KernelOperation& op, const Marks& marks,
                                  std::vector<Source>& sources) {
  OriginPointer own;  // all of the operation's own reads make one finding
  for (const std::uint32_t mark : marks) {
    if (mark == 0) continue;
    Source& source = sources[mark - 1];
    if (source.origin && !source.origin->copied) continue;
    if (!own) own = origin_of(op, source);
    source.origin = own;
  }
}

void WrittenBytes::taint_outputs(const KernelOperation& op, const Marks& marks,
                                 const std::vector<Source>& sources) {
  ByteRange pending;
  OriginPointer pending_origin;
  const std::uint32_t* mark = marks.data();
  for (int y = 0; y < op.ofm.shape.height; ++y) {
    for (int x = 0; x < op.ofm.shape.width; ++x) {
      for (int c = 0; c < op.ofm.shape.depth; ++c, ++mark) {
        if (*mark == 0) continue;
        const Source& source = sources[*mark - 1];
        const std::uint64_t address = op.ofm.address(y, x, c);
        if (address != pending.end || source.origin != pending_origin) {
          taint(pending, pending_origin);
          pending.begin = address;
          pending_origin = source.origin;
        }
        pending.end = address + element_bytes(op.ofm.type);
      }
    }
  }
  taint(pending, pending_origin);
}

void WrittenBytes::run(const KernelOperation& op, const Footprint& footprint) {
  condition_origin_.reset();
  check_parameters(op);
  Carried carried = std::exchange(carried_, {});
  if (std::ssize(carried.marks) != op.ofm.shape.elements()) carried = {};
  std::vector<Source>& sources = carried.sources;
  Marks ifm = op.ifm.storage == MapStorage::Chain ? carried.marks : Marks();
  Marks ifm2 = op.ifm2.storage == MapStorage::Chain ? carried.marks : Marks();
  for (const Operand& operand : footprint.operands) {
    const bool second = operand.role == Operand::Role::Ifm2;
    if (operand.role != Operand::Role::Ifm && !second) continue;
    const std::optional<ByteRange> undefined = first_undefined(operand.bytes);
    if (!undefined) continue;
    if (can_spread_marks(op)) {
      (second ? ifm2 : ifm) = mark_undefined(second ? op.ifm2 : op.ifm, operand.role, sources);
    } else {
      log_.add_completed(origin_of(op, source_of(*undefined, operand.role))->finding);
    }
  }
  define(footprint.find(Operand::Role::Ofm)->bytes);
  if (sources.empty()) return;
  Marks marks = spread_marks(config_, op, memory_, ifm, ifm2);
  if (op.accumulator_start == AccumulatorStart::Kept) {
    for (std::size_t i = 0; i < carried.marks.size(); ++i) {
      if (carried.marks[i] != 0) marks[i] = carried.marks[i];
    }
  }
  assign_origins(op, marks, sources);
  if (!op.writes_ofm()) {
    carried_ = {std::move(marks), std::move(sources)};
    return;
  }
  taint_outputs(op, marks, sources);
  if (marks.size() == 1 && marks[0] != 0) condition_origin_ = sources[marks[0] - 1].origin;
}

void WrittenBytes::run(const DmaOperation& dma, const Footprint& footprint) {
  if (const auto run = first_undefined(index_bytes(dma))) {
    log_.add(unwritten_read("dma", dma.offset, Operand::Role::DmaIndex, *run));
  }
  if (dma.destination.shram) return;
  const ByteSet& destination = footprint.find(Operand::Role::DmaDestination)->bytes;
  const std::optional<ByteRange> undefined =
      dma.source.shram ? std::nullopt
                       : first_undefined(footprint.find(Operand::Role::DmaSource)->bytes);
  if (!undefined) return define(destination);

  const auto copy = std::make_shared<const Origin>(
      Origin{log_.complete(unwritten_read("dma", dma.offset, Operand::Role::DmaSource, *undefined)),
             true});
  if (std::uint64_t{1} * dma.rows * dma.planes > kMaxTrackedDmaRuns) {
    log_.add_completed(copy->finding);
    return define(destination);
  }
  std::vector<std::pair<ByteRange, OriginPointer>> gaps;
  for (int plane = 0; plane < dma.planes; ++plane) {
    for (int row = 0; row < dma.rows; ++row) {
      const std::uint64_t from = dma.run_address(dma.source, plane, row);
      const std::uint64_t shift = dma.run_address(dma.destination, plane, row) - from;
      const auto add_gap = [&](ByteRange part, const OriginPointer& origin) {
        gaps.emplace_back(ByteRange{part.begin + shift, part.end + shift}, origin);
      };
      flags_at(from)->for_each_run({from, from + dma.bytes}, false, [&](ByteRange gap) {
        add_gap(gap, copy);
        origins_.for_each(gap, add_gap);
      });
    }
  }
  define(destination);
  for (const auto& [range, origin] : gaps) taint(range, origin);
}

}  // namespace npusim
