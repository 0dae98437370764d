#include "tools/run/rtl_check.h"

#include <unistd.h>

#include <map>

#include "tools/report/json.h"

namespace npusim::cli {
namespace {

sim::RtlMismatch read_rtl_mismatch(const Json& json) {
  return {.unit = json.at("unit"),
          .operation = json.at("operation"),
          .offset = json.at("offset"),
          .coordinate = json.at("coordinate"),
          .inputs = json.at("inputs"),
          .expected = json.at("expected"),
          .actual = json.at("actual"),
          .cycle = json.at("cycle"),
          .seed = json.at("seed"),
          .waveform = json.at("waveform")};
}

void add_rtl_units(std::vector<sim::RtlUnitReport>& totals, const Json& units) {
  totals.resize(units.size());
  auto total = totals.begin();
  for (auto unit = units.begin(); unit != units.end(); ++unit, ++total) {
    total->name = unit.key();
    total->source = unit->at("source").get<std::string>();
    total->cycles += unit->at("cycles").get<std::uint64_t>();
    total->transactions += unit->at("transactions").get<std::uint64_t>();
    for (const auto& reason : unit->at("bypassed").items()) {
      total->bypassed[reason.key()] += reason.value().get<std::uint64_t>();
    }
  }
}

}  // namespace

conformance::CheckResult check_case_with_rtl(const conformance::CheckItem& item,
                                             const conformance::CheckSetup& setup) {
  const sim::Rtl& rtl = *setup.devices.back().rtl;
  const bool had_mismatch = rtl.report().mismatch.has_value();
  conformance::CheckResult result = conformance::check_case(item, setup);
  const sim::RtlReport report = rtl.report();
  if (report.mismatch && !had_mismatch &&
      result.message.find(report.mismatch->message()) == std::string::npos) {
    result.message += (result.passed ? "" : "\n") + report.mismatch->message();
    result.passed = false;
  }
  Json so_far = {{"process", getpid()}};
  add_rtl_fields(so_far, report);
  result.attachment = json_text(so_far, -1);
  return result;
}

sim::RtlReport total_rtl_report(std::span<const conformance::CheckResult> results) {
  sim::RtlReport total;
  std::map<int, Json> last_of_process;  // a process takes its cases in order
  for (const conformance::CheckResult& result : results) {
    if (result.attachment.empty()) continue;
    const Json so_far = parse_json(result.attachment);
    const Json& mismatch = so_far.at("rtl_mismatch");
    if (!total.mismatch && !mismatch.is_null()) total.mismatch = read_rtl_mismatch(mismatch);
    last_of_process[so_far.at("process").get<int>()] = so_far.at("rtl");
  }
  for (const auto& [process, units] : last_of_process) add_rtl_units(total.units, units);
  return total;
}

}  // namespace npusim::cli
