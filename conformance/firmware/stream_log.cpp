#include "conformance/firmware/stream_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conformance/run/run_report.h"
#include "driver/formats/region_use.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

// Firmware may run for ever, so the lists of a result have an end.
constexpr std::size_t kMaxListedOperations = 20'000;
constexpr std::size_t kMaxListedIntervals = 200'000;

MemoryMode memory_mode_of(const StreamSetup& setup) {
  if (setup.region_port(1) != 0) return MemoryMode::DedicatedSram;
  return setup.region_port(0) != 0 ? MemoryMode::SharedSram : MemoryMode::SramOnly;
}

}  // namespace

StreamLog::StreamLog(Device& device, const sim::firmware::Board& board,
                     const sim::firmware::Image& image, RunResult& result)
    : device_(device), board_(board), image_(image), result_(result) {
  if (device.profile() != nullptr) result.total.emplace();
  device.add_observer(*this);
}

StreamLog::~StreamLog() { device_.remove_observer(*this); }

void StreamLog::on_stream_start(const StreamSetup& setup) {
  setup_ = setup;
  issued_.clear();
  result_.memory_mode = memory_mode_of(setup);
  if (listing_ && (result_.operations.size() >= kMaxListedOperations ||
                   result_.timeline.size() >= kMaxListedIntervals)) {
    listing_ = false;
    result_.notes.push_back(fmt::format(
        "totals cover all streams, but operations only the first {}", grouped(result_.streams)));
  }
  ++result_.streams;
}

void StreamLog::on_issue(const Command& command) {
  if (std::holds_alternative<Wait>(command) || std::holds_alternative<Signal>(command)) return;
  issued_.insert_or_assign(offset_of(command), command);
}

void StreamLog::on_stream_end(const Fault* fault) {
  const int stream = result_.streams - 1;
  if (fault != nullptr) {
    if (result_.fault || (interruption_expected_ && fault->kind == FaultKind::Interrupted)) return;
    result_.fault = *fault;
    result_.faulted_stream = stream;
    if (fault->kind == FaultKind::BusError) result_.fault->cause += explain_bus_error(*fault);
    return;
  }
  std::map<std::uint32_t, int> rows;
  if (!listing_) issued_.clear();
  for (auto& [offset, command] : issued_) {
    rows[offset] = static_cast<int>(result_.operations.size());
    result_.operations.push_back({stream, std::move(command)});
  }
  if (const Profile* profile = device_.profile()) {
    const std::size_t intervals = result_.timeline.size();
    add_timed_stream(result_, *profile, rows);
    if (!listing_) result_.timeline.resize(intervals);
  }
}

std::string StreamLog::explain_bus_error(const Fault& fault) const {
  const ByteRange stream = {setup_.address, setup_.address + setup_.bytes};
  if (device_.memory().find(stream) == nullptr) {
    return explain_place("The command stream", stream.begin);
  }
  const auto command = issued_.find(fault.offset);
  if (command == issued_.end()) return {};
  for (const driver::RegionAccess& access : driver::region_accesses(command->second)) {
    if (device_.memory().find(access.offsets) != nullptr) continue;
    return explain_place(
        access.region == 1 ? std::string("The arena") : fmt::format("Region {}", access.region),
        setup_.region_bases[access.region]);
  }
  return {};
}

std::string StreamLog::explain_place(std::string_view what, std::uint64_t base) const {
  if (base == 0) return {};  // it is unset, rather than meant for the ITCM
  const sim::firmware::Ram* ram = board_.ram_at(base);
  if (ram == nullptr) {
    return fmt::format(". {} is at {:#x}, where the {} has no memory", what, base, board_.name);
  }
  const sim::firmware::Symbol* symbol = image_.symbol_at(base);
  const std::string subject =
      fmt::format("{}{} at {:#x}", what,
                  symbol == nullptr ? "" : fmt::format(" '{}'", symbol->readable_name()), base);
  if (ram->npu_reaches) {
    return fmt::format(". {} does not fit in the {} of {}", subject, byte_size(ram->bytes),
                       ram->name);
  }
  return fmt::format(". {} is in {}, which the NPU cannot reach; link it into SRAM or DDR", subject,
                     ram->name);
}

}  // namespace npusim::conformance
