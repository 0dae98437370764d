#include "model/sanitizer/finding_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace npusim {

std::string_view to_string(FindingKind kind) {
  static constexpr std::array<std::string_view, 16> kNames = {
      "missing-wait",      "block-dependency",     "overlapping-operands", "table-not-loaded",
      "table-destroyed",   "shram-overlap",        "uninitialized-read",   "unwritten-output",
      "overlapping-write", "out-of-bounds",        "use-after-free",       "constant-write",
      "type-mismatch",     "accumulator-overflow", "shift-out-of-range",   "undefined-operation"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string Finding::message() const {
  std::string place;
  if (!bytes.empty()) {
    place = fmt::format(" ({}bytes {:#x}..{:#x}{})", shram ? "SHRAM " : "", bytes.begin,
                        bytes.end - 1, tensor.empty() ? "" : fmt::format(" of '{}'", tensor));
  }
  return fmt::format("{}: {}{}; {}", to_string(kind), problem, place, fix);
}

std::string command_at(std::string_view name, std::uint32_t offset) {
  return fmt::format("the {} at {:#x}", name, offset);
}

Finding FindingLog::complete(Finding finding) const {
  finding.stream = stream_;
  if (!finding.tensor.empty() || finding.shram || finding.bytes.empty()) return finding;
  // Bytes that only reach into a tensor in an arena belong to another tenant of its addresses.
  const StorageDescriptor* descriptor = nullptr;
  for (const auto& [id, candidate] : memory_.descriptors()) {
    const bool smaller =
        descriptor == nullptr || candidate.range.size() <= descriptor->range.size();
    if (smaller && candidate.range.contains(finding.bytes) && tenants_.is_live(id)) {
      descriptor = &candidate;
    }
  }
  if (descriptor == nullptr) descriptor = memory_.descriptor_at(finding.bytes.begin);
  if (descriptor != nullptr) {
    finding.tensor = descriptor->name;
  } else if (const Buffer* buffer = memory_.buffer_at(finding.bytes.begin)) {
    finding.tensor = buffer->name;
  }
  return finding;
}

void FindingLog::add_completed(Finding finding) {
  const auto repeats = [&](const Finding& other) {
    return other.offset == finding.offset && other.kind == finding.kind &&
           other.bytes == finding.bytes && other.problem == finding.problem;
  };
  if (std::ranges::any_of(findings_, repeats)) return;
  const auto order = [](const Finding& f) { return std::tuple(f.stream, f.offset, f.kind); };
  const auto place = std::ranges::upper_bound(findings_, order(finding), {}, order);
  findings_.insert(place, std::move(finding));
  if (findings_.size() > Sanitizer::kMaxFindings) {
    findings_.pop_back();
    ++dropped_;
  }
}

void FindingLog::end_stream(const Fault* fault) {
  if (!std::exchange(has_looped_, false) && fault != nullptr) {
    std::erase_if(findings_, [&](const Finding& finding) {
      return finding.stream == stream_ && finding.offset > fault->offset;
    });
  }
  for (Finding& finding : findings_) {
    if (finding.stream != stream_ || finding.shram) continue;
    if (const std::string* output = tenants_.output_concerned(finding)) finding.tensor = *output;
  }
  ++stream_;
}

std::vector<Finding> FindingLog::take() {
  dropped_ = 0;
  return std::exchange(findings_, {});
}

}  // namespace npusim
