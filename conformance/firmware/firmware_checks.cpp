#include "conformance/firmware/firmware_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "driver/formats/region_use.h"
#include "model/sanitizer/finding_log.h"
#include "sim/firmware/unseen_writes.h"

namespace npusim::conformance {

using sim::firmware::non_secure;

FirmwareChecks::FirmwareChecks(Device& device, const sim::firmware::Image& image)
    : device_(device), image_(image) {
  device.add_observer(*this);
}

FirmwareChecks::~FirmwareChecks() { device_.remove_observer(*this); }

bool FirmwareChecks::on_cpu_access(const sim::firmware::CpuAccess& access) {
  constexpr std::size_t kMaxAccesses = 1 << 16;
  accesses_.emplace(non_secure(access.bytes.begin), access);
  incomplete_ = incomplete_ || accesses_.size() >= kMaxAccesses;
  return accesses_.size() < kMaxAccesses;
}

void FirmwareChecks::on_stream_start(const StreamSetup& setup) {
  ++stream_;
  setup_ = setup;
  footprints_.clear();
  for (int region = 0; region < kRegionCount; ++region) {
    const sim::firmware::Symbol* symbol = image_.symbol_at(setup.region_bases[region]);
    const bool bound = setup.region_bases[region] != 0;
    variables_[region] = bound && symbol != nullptr && !symbol->is_function ? symbol : nullptr;
  }
}

void FirmwareChecks::on_issue(const Command& command) {
  std::optional<Footprint> footprint = sim::footprint_of(device_.config(), command);
  if (!footprint) return;
  footprints_.push_back(std::move(*footprint));
  check_variables(command);
}

void FirmwareChecks::check_variables(const Command& command) {
  for (const driver::RegionAccess& access : driver::region_accesses(command)) {
    const sim::firmware::Symbol* variable = variables_[access.region];
    if (variable == nullptr) continue;
    const std::uint64_t base = setup_.region_bases[access.region];
    const std::uint64_t end =
        base - non_secure(base) + non_secure(variable->address) + variable->bytes;
    if (access.offsets.end <= end || !overrun_.insert(variable).second) continue;
    const sim::firmware::Symbol* victim = image_.symbol_at(access.offsets.end - 1);
    findings_.push_back(
        {.kind = FindingKind::OutOfBounds,
         .stream = stream_,
         .offset = offset_of(command),
         .bytes = {std::max(end, access.offsets.begin), access.offsets.end},
         .tensor = victim != nullptr ? victim->readable_name() : "",
         .problem = fmt::format("the {} of {} ends {} bytes past the {} bytes of '{}', which holds "
                                "region {}",
                                access.role, command_at(kind_name(command), offset_of(command)),
                                access.offsets.end - end, variable->bytes,
                                variable->readable_name(), access.region),
         .fix = "make that variable as large as the compiler asks"});
  }
}

void FirmwareChecks::on_wait_for_irq(bool /*raised*/) {
  // The last operations come first, since it is their results that firmware tends to read.
  for (auto footprint = footprints_.rbegin(); footprint != footprints_.rend(); ++footprint) {
    for (const Operand& operand : footprint->operands) {
      if (!operand.shram && !operand.bytes.empty()) check_race(*footprint, operand);
    }
  }
  footprints_.clear();
  accesses_.clear();
}

void FirmwareChecks::check_race(const Footprint& footprint, const Operand& operand) {
  constexpr std::uint64_t kWidestAccess = 16;
  const ByteRange bounds = operand.bytes.bounds();
  const std::uint64_t first = non_secure(bounds.begin);
  for (auto entry = accesses_.lower_bound(first - std::min(first, kWidestAccess));
       entry != accesses_.end() && entry->first < first + bounds.size(); ++entry) {
    const sim::firmware::CpuAccess& access = entry->second;
    if ((!access.store && !operand.written()) || racing_.contains(access.instruction)) continue;
    const std::uint64_t address = entry->first + (bounds.begin - first);
    const std::optional<ByteRange> shared =
        operand.bytes.overlap(ByteRange{address, address + access.bytes.size()});
    if (!shared || findings_.size() >= Sanitizer::kMaxFindings) continue;
    racing_.insert(access.instruction);
    const sim::firmware::Symbol* variable = image_.symbol_at(shared->begin);
    findings_.push_back({.kind = FindingKind::MissingWait,
                         .stream = stream_,
                         .offset = footprint.offset,
                         .bytes = *shared,
                         .tensor = variable != nullptr ? variable->readable_name() : "",
                         .problem = fmt::format(
                             "the CPU at {} {} the {} of {} while the stream is running",
                             image_.place(access.instruction), access.store ? "writes" : "reads",
                             to_string(operand.role), command_at(footprint.name, footprint.offset)),
                         .fix = "wait for the NPU's IRQ first"});
  }
}

}  // namespace npusim::conformance
