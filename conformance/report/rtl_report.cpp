#include "conformance/report/rtl_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/base/text.h"

namespace npusim::conformance {

void add_rtl_fields(Json& report, const sim::RtlReport& rtl) {
  report["rtl"] = Json::object();
  for (const sim::RtlUnitReport& unit : rtl.units) {
    report["rtl"][unit.name] = {{"cycles", unit.cycles},
                                {"transactions", unit.transactions},
                                {"source", unit.source},
                                {"bypassed", unit.bypassed}};
  }
  report["rtl_mismatch"] = nullptr;
  if (!rtl.mismatch) return;
  const sim::RtlMismatch& found = *rtl.mismatch;
  report["rtl_mismatch"] = {{"unit", found.unit},     {"operation", found.operation},
                            {"offset", found.offset}, {"coordinate", found.coordinate},
                            {"inputs", found.inputs}, {"expected", found.expected},
                            {"actual", found.actual}, {"cycle", found.cycle},
                            {"seed", found.seed},     {"waveform", found.waveform}};
}

bool rtl_checked_nothing(const std::optional<sim::RtlReport>& rtl) {
  return rtl && !rtl->mismatch && !rtl->units.empty() &&
         std::ranges::all_of(rtl->units,
                             [](const sim::RtlUnitReport& unit) { return unit.transactions == 0; });
}

std::string rtl_summary(const sim::RtlReport& rtl) {
  std::string text;
  for (const sim::RtlUnitReport& unit : rtl.units) {
    std::vector<std::string> bypassed;
    bypassed.reserve(unit.bypassed.size());
    for (const auto& [reason, values] : unit.bypassed) {
      bypassed.push_back(fmt::format("{} ({})", reason, counted(values, "value")));
    }
    text += fmt::format("rtl {} ({}): {}, {} checked, {}\n", unit.name, unit.source,
                        counted(unit.cycles, "cycle"), counted(unit.transactions, "transaction"),
                        bypassed.empty() ? "nothing bypassed"
                                         : fmt::format("bypassed: {}", fmt::join(bypassed, ", ")));
    if (unit.transactions == 0 && !rtl.mismatch) {
      text += fmt::format("rtl {}: NOT CHECKED, since no operation used the unit\n", unit.name);
    }
  }
  if (rtl.mismatch) text += rtl.mismatch->message() + "\n";
  return text;
}

void add_rtl_report(std::optional<sim::RtlReport>& total,
                    const std::optional<sim::RtlReport>& part) {
  if (!part) return;
  if (!total) {
    total = part;
    return;
  }
  for (std::size_t i = 0; i < part->units.size(); ++i) {
    sim::RtlUnitReport& sum = total->units.at(i);
    sum.cycles += part->units[i].cycles;
    sum.transactions += part->units[i].transactions;
    for (const auto& [reason, values] : part->units[i].bypassed) sum.bypassed[reason] += values;
  }
  if (!total->mismatch) total->mismatch = part->mismatch;
}

sim::RtlReport rtl_report_since(const sim::RtlReport& before, sim::RtlReport now) {
  for (std::size_t i = 0; i < before.units.size(); ++i) {
    sim::RtlUnitReport& unit = now.units.at(i);
    unit.cycles -= before.units[i].cycles;
    unit.transactions -= before.units[i].transactions;
    for (const auto& [reason, values] : before.units[i].bypassed) unit.bypassed[reason] -= values;
  }
  if (before.mismatch) now.mismatch.reset();
  return now;
}

}  // namespace npusim::conformance
