#include "conformance/bench/device_options.h"

#include <fmt/format.h>

#include <utility>

#include "model/base/errors.h"

namespace npusim::conformance {

void plan_device_files(FileLedger& ledger, const DeviceOptions& options) {
  ledger.will_write(options.rtl.waves);
  if (!options.rtl.units.empty()) ledger.will_write(options.rtl.mismatch_waves);
}

void refuse_idle_rtl_options(const sim::RtlOptions& rtl) {
  if (!rtl.units.empty()) return;
  const sim::RtlOptions usual;
  const bool names_waves =
      !rtl.mismatch_waves.empty() && rtl.mismatch_waves != usual.mismatch_waves;
  for (const auto& [name, is_set] :
       {std::pair("rtl_seed", rtl.seed != usual.seed),
        std::pair("rtl_stall", rtl.stall_percent != usual.stall_percent),
        std::pair("rtl_keep_going", !rtl.stop_at_mismatch),
        std::pair("rtl_mismatch_waves", names_waves)}) {
    if (!is_set) continue;
    throw Error(fmt::format("{} needs RTL units; add {} or one of them", option(name),
                            option("rtl", "mac,output,dma")));
  }
}

std::vector<std::string> idle_option_notes(const DeviceOptions& options, bool has_memory_mode) {
  std::vector<std::string> notes;
  const auto note = [&](std::string_view name, std::string_view mode) {
    notes.push_back(fmt::format("{} helps only in {}", option(name), option("mode", mode)));
  };
  if (options.mode == Mode::Timed && options.threads > 1) note("threads", "fast");
  if (options.mode == Mode::Fast && !options.system.empty()) note("system", "timed");
  if (options.mode == Mode::Fast && has_memory_mode) note("memory_mode", "timed");
  if (options.mode == Mode::Fast && options.bus != sim::Bus::Formula) note("bus", "timed");
  if (options.design.empty()) return notes;
  if (options.mode == Mode::Fast) {
    note("design", "timed");
  } else {
    notes.emplace_back("the design is not calibrated: no measurement backs its cycles");
  }
  return notes;
}

}  // namespace npusim::conformance
