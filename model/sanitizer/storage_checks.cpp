#include "model/sanitizer/storage_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/base/integers.h"

namespace npusim {
namespace {

using StorageRole = StorageDescriptor::Role;

// The 1x1 pool that moves values of any type, as bytes or halfwords.
bool is_plain_copy(const KernelOperation& op) {
  const bool unity = !op.ofm_scale || (op.ofm_scale->shift < 32 &&
                                       op.ofm_scale->multiplier - (1U << op.ofm_scale->shift) <= 1);
  if (op.kind == OpKind::NoPool) return unity && op.ifm2.type == op.ofm.type;
  return is_pool(op.kind) && op.window.height == 1 && op.window.width == 1 && unity &&
         op.ifm.type == op.ofm.type && op.ifm.zero_point == op.ofm.zero_point &&
         op.activation.function == Activation::Function::Clamp;
}

const FeatureMap* feature_map_of(const KernelOperation* op, Operand::Role role) {
  if (role == Operand::Role::Ifm) return &op->ifm;
  if (role == Operand::Role::Ifm2) return &op->ifm2;
  return role == Operand::Role::Ofm ? &op->ofm : nullptr;
}

// The bytes that hold values: a blocked format pads its bricks, and strides may leave gaps.
std::uint64_t value_bytes(const StorageDescriptor& descriptor) {
  if (descriptor.shape.empty()) return descriptor.range.size();
  double bytes = element_bytes(descriptor.type);
  for (const std::int64_t size : descriptor.shape) bytes *= static_cast<double>(size);
  return static_cast<std::uint64_t>(
      std::clamp(bytes, 0.0, static_cast<double>(descriptor.range.size())));
}

}  // namespace

const StorageDescriptor* StorageChecks::holder(ByteRange range) const {
  for (const auto& [id, descriptor] : memory_.descriptors()) {
    if (descriptor.range.contains(range)) return &descriptor;
  }
  return nullptr;
}

void StorageChecks::map(ByteRange buffer) {
  freed_.erase(buffer);
  std::erase_if(unfinished_,
                [&](const Output& old) { return old.descriptor.range.overlaps(buffer); });
}

void StorageChecks::start_stream(const StreamSetup& setup) {
  stream_ = {setup.address, setup.address + setup.bytes};
  outputs_.clear();
  unread_.clear();
  const bool has_arena = std::ranges::any_of(memory_.descriptors(), [](const auto& entry) {
    return entry.second.role == StorageRole::Scratch;
  });
  for (const auto& [id, descriptor] : memory_.descriptors()) {
    const bool due = descriptor.role == StorageRole::Output;
    if (!due && !(has_arena && descriptor.role == StorageRole::Tensor)) continue;
    const bool in_arena = lies_in_arena(memory_, descriptor.range);
    if (!(due || in_arena) || memory_.find(descriptor.range) == nullptr) continue;
    const auto begun = std::ranges::find_if(unfinished_, [&, &now = descriptor](const Output& old) {
      return old.descriptor.name == now.name && old.descriptor.range == now.range;
    });
    outputs_.push_back({descriptor, in_arena, ByteFlags(descriptor.range, false), {}});
    if (begun == unfinished_.end()) continue;
    outputs_.back().written = std::move(begun->written);
    unfinished_.erase(begun);
  }
}

void StorageChecks::check_bounds(const Footprint& footprint, const KernelOperation* op) {
  for (const Operand& operand : footprint.operands) {
    const ByteRange& whole = operand.bytes.bounds();
    if (operand.shram || whole.empty() || holder(whole) != nullptr) continue;
    const FeatureMap* map = feature_map_of(op, operand.role);
    if (map == nullptr) {
      report_stray(footprint, operand, whole);
      continue;
    }
    const FeatureMap stored = map->stored();
    for (int tile = 0; tile < 4; ++tile) {
      const ByteRange range = ByteSet(stored, tile_box(stored, tile)).bounds();
      if (range.empty() || holder(range) != nullptr) continue;
      report_stray(footprint, operand, range);
      break;
    }
  }
}

void StorageChecks::report_stray(const Footprint& footprint, const Operand& operand,
                                 ByteRange range) {
  const std::string access =
      fmt::format("{} {} its {}", command_at(footprint.name, footprint.offset),
                  operand.written() ? "writes" : "reads", to_string(operand.role));
  Finding finding = {.kind = FindingKind::OutOfBounds, .offset = footprint.offset, .bytes = range};
  finding.fix = "correct its address, strides or size";

  const StorageDescriptor* first = memory_.descriptor_at(range.begin);
  const StorageDescriptor* last = memory_.descriptor_at(range.end - 1);
  if (const StorageDescriptor* home = first != nullptr ? first : last) {
    const ByteRange outside = first != nullptr ? ByteRange{home->range.end, range.end}
                                               : ByteRange{range.begin, home->range.begin};
    finding.bytes = operand.bytes.overlap(outside).value_or(outside);
    finding.tensor = home->name;
    finding.problem =
        fmt::format("{} up to {} bytes {} of a storage of {} bytes", access, outside.size(),
                    first != nullptr ? "past the end" : "ahead", home->range.size());
  } else if (const std::string* freed = freed_.find(range.begin)) {
    finding.kind = FindingKind::UseAfterFree;
    finding.tensor = *freed;
    finding.problem = access + " in a storage that has been freed";
    finding.fix = "keep the storage alive until the stream has ended";
  } else {
    // A buffer without descriptors says nothing about its contents.
    const Buffer* buffer = memory_.buffer_at(range.begin);
    const auto in_buffer = [&](const auto& entry) {
      return entry.second.range.overlaps(buffer->range);
    };
    if (buffer == nullptr || std::ranges::none_of(memory_.descriptors(), in_buffer)) return;
    finding.problem = access + " outside every storage";
  }
  log_.add(std::move(finding));
}

void StorageChecks::check_write(const Footprint& footprint, const KernelOperation* op) {
  const Operand& operand =
      *footprint.find(op != nullptr ? Operand::Role::Ofm : Operand::Role::DmaDestination);
  if (operand.shram) return;
  if (op != nullptr && !op->writes_ofm()) return forget_read_writers(footprint);
  const Writer writer = {footprint.name, footprint.offset,
                         op != nullptr ? std::optional(op->ofm.type) : std::nullopt,
                         op != nullptr && !is_plain_copy(*op), operand.bytes.bounds()};
  if (!outputs_.empty()) track_unread(footprint, writer);

  const auto refuse = [&](ByteRange bytes, const std::string& tensor, std::string_view what) {
    log_.add(
        {.kind = FindingKind::ConstantWrite,
         .offset = writer.offset,
         .bytes = bytes,
         .tensor = tensor,
         .problem = fmt::format("{} writes to {}", command_at(writer.name, writer.offset), what),
         .fix = fmt::format("correct the region or address of its {}", to_string(operand.role))});
  };
  if (const auto bytes = operand.bytes.overlap(stream_)) refuse(*bytes, "", "the command stream");
  for (const auto& [id, descriptor] : memory_.descriptors()) {
    const bool constant = descriptor.role == StorageRole::Constant;
    if (!constant && !(writer.computes && is_float(descriptor.type))) continue;
    const std::optional<ByteRange> bytes = operand.bytes.overlap(descriptor.range);
    if (!bytes) continue;
    if (constant) {
      if (!stream_.overlaps(*bytes)) refuse(*bytes, descriptor.name, "constants");
    } else if (!lies_in_arena(memory_, descriptor.range)) {
      report_type(writer, descriptor, *bytes);
    }
  }

  for (Output& output : outputs_) {
    const ByteRange& range = output.descriptor.range;
    if (!operand.bytes.overlap(range)) continue;
    // In an arena, a feature map that reaches beyond the output is an earlier tenant of its bytes.
    const ByteRange padded = {range.begin, round_up(range.end, 16)};
    const bool tenant = output.in_arena && op != nullptr && !padded.contains(writer.bounds);
    operand.bytes.for_each_run([&](ByteRange run) { output.written.assign(run, !tenant); });
    output.last_writer = writer;
  }
}

void StorageChecks::forget_read_writers(const Footprint& footprint) {
  std::erase_if(unread_, [&](const Writer& earlier) {
    return std::ranges::any_of(footprint.operands, [&](const Operand& operand) {
      return !operand.written() && !operand.shram &&
             operand.bytes.bounds().overlaps(earlier.bounds);
    });
  });
}

void StorageChecks::track_unread(const Footprint& footprint, const Writer& writer) {
  constexpr std::size_t kMostUnread = 64;
  forget_read_writers(footprint);
  if (unread_.size() == kMostUnread) unread_.erase(unread_.begin());
  unread_.push_back(writer);
}

std::optional<StorageChecks::Writer> StorageChecks::lost_write() const {
  for (auto writer = unread_.rbegin(); writer != unread_.rend(); ++writer) {
    const auto is_its_result = [&](const auto& entry) {
      const StorageRole role = entry.second.role;
      return (role == StorageRole::Output || role == StorageRole::Tensor) &&
             entry.second.range.overlaps(writer->bounds);
    };
    if (std::ranges::none_of(memory_.descriptors(), is_its_result)) return *writer;
  }
  return std::nullopt;
}

void StorageChecks::report_type(const Writer& writer, const StorageDescriptor& descriptor,
                                ByteRange bytes) {
  log_.add({.kind = FindingKind::TypeMismatch,
            .offset = writer.offset,
            .bytes = bytes,
            .tensor = descriptor.name,
            .problem = fmt::format("{} writes {} values into a {} tensor",
                                   command_at(writer.name, writer.offset), to_string(*writer.type),
                                   to_string(descriptor.type)),
            .fix = fmt::format("give it an {} tensor, and dequantize that on the host",
                               to_string(*writer.type))});
}

void StorageChecks::report_unwritten(const Output& output, std::uint32_t stop_offset) {
  const StorageDescriptor& descriptor = output.descriptor;
  std::uint64_t written = 0;
  output.written.for_each_run(descriptor.range, true,
                              [&](ByteRange run) { written += run.size(); });
  const std::uint64_t needed = value_bytes(descriptor);
  if (written >= needed) return;

  // Vela reshapes an input by giving the output its address. That differs from an in-place
  // operation that missed only in that no write is lost.
  const std::optional<Writer> suspect = written > 0 ? output.last_writer : lost_write();
  const auto is_same_input = [&](const auto& entry) {
    return entry.second.role == StorageRole::Input && entry.second.range.contains(descriptor.range);
  };
  if (!suspect && !output.last_writer && std::ranges::any_of(memory_.descriptors(), is_same_input))
    return;

  Finding finding = {
      .kind = FindingKind::UnwrittenOutput,
      .offset = stop_offset,
      .bytes = *output.written.first_run(descriptor.range, false),
      .tensor = descriptor.name,
      .problem = fmt::format("at {}, {} of the output's {} bytes have not been written",
                             command_at("stop", stop_offset), needed - written, needed),
      .fix = "point the last operation's OFM at the output, with the output's shape"};
  if (suspect) {
    finding.other_offset = suspect->offset;
    finding.problem +=
        fmt::format(", as {} writes {:#x}..{:#x}", command_at(suspect->name, suspect->offset),
                    suspect->bounds.begin, suspect->bounds.end - 1);
    if (written > 0 && suspect->type &&
        element_bytes(*suspect->type) < element_bytes(descriptor.type)) {
      finding.problem += fmt::format(" as {} where the tensor holds {}", to_string(*suspect->type),
                                     to_string(descriptor.type));
      finding.fix = "make the two types agree";
    }
  }
  log_.add(std::move(finding));
}

void StorageChecks::end_stream(std::uint32_t stop_offset) {
  for (Output& output : outputs_) {
    if (output.descriptor.role != StorageRole::Output) {
      unfinished_.push_back(std::move(output));
      continue;
    }
    report_unwritten(output, stop_offset);
    const std::optional<Writer>& writer = output.last_writer;
    if (output.in_arena && is_float(output.descriptor.type) && writer && writer->computes &&
        output.descriptor.range.contains(writer->bounds)) {
      report_type(*writer, output.descriptor, writer->bounds);
    }
  }
}

}  // namespace npusim
