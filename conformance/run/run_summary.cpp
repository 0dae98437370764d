#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "conformance/layers/layer_rows.h"
#include "conformance/report/rtl_report.h"
#include "conformance/run/run_report.h"
#include "conformance/tensors/labels.h"
#include "conformance/tensors/program_form.h"
#include "conformance/tensors/tensor_fit.h"
#include "model/base/errors.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

constexpr std::size_t kListedValues = 16;
constexpr std::size_t kListedMismatches = 10;

std::string values_text(const Array& array) {
  if (array.size() == 0) return "empty";
  std::vector<double> values;
  std::int64_t largest = 0;
  for (std::int64_t i = 0, size = array.size(); i < size; ++i) {
    if (values.size() < kListedValues) values.push_back(array.real(i));
    const bool first_nan = std::isnan(array.real(i)) && !std::isnan(array.real(largest));
    if (first_nan || array.real(i) > array.real(largest)) largest = i;
  }
  const std::string listed = is_float(array.type) ? fmt::format("{:.4g}", fmt::join(values, " "))
                                                  : fmt::format("{:.0f}", fmt::join(values, " "));
  return fmt::format("{}{} ({} at {})", listed, array.size() > std::ssize(values) ? " ..." : "",
                     std::isnan(array.real(largest)) ? "NaN" : "largest", largest);
}

std::string agreement(const RunResult& report) {
  if (report.tolerated_values == 0) return "exact";
  return fmt::format("within {}", option("tolerance", fmt::format("{}", report.tolerance)));
}

std::string single_run_outputs(const RunResult& report) {
  std::string text;
  for (int i = 0; i < std::ssize(report.outputs); ++i) {
    const Array& output = report.outputs[i];
    if (std::ranges::count(report.unknown_outputs, i) > 0) {
      text += fmt::format("output {} '{}': unknown, as it depends on a skipped operator\n", i,
                          report.output_names[i]);
      continue;
    }
    const auto found = std::ranges::find(report.mismatches, i, &OutputMismatch::output);
    const std::string verdict = found != report.mismatches.end()
                                    ? "MISMATCH: " + found->mismatch.message()
                                : report.compared ? agreement(report)
                                                  : values_text(output);
    text += fmt::format("output {} '{}' {}: {}\n", i, report.output_names[i],
                        type_and_shape(output.type, output.shape), verdict);
  }
  return text;
}

std::string data_set_outputs(const RunResult& report) {
  const std::string samples = counted(report.samples, "sample");
  if (!report.compared) return fmt::format("ran {}\n", samples);
  if (report.mismatches.empty()) return fmt::format("{}: all {}\n", samples, agreement(report));
  std::string text =
      fmt::format("{}: MISMATCH in {}\n", samples, grouped(report.mismatched_samples));
  for (std::size_t i = 0; i < std::min(report.mismatches.size(), kListedMismatches); ++i) {
    const OutputMismatch& entry = report.mismatches[i];
    text += fmt::format("sample {}, output {}, against {}: {}\n", entry.sample, entry.output,
                        entry.expected_file,
                        i == 0 ? entry.mismatch.message() : entry.mismatch.summary());
  }
  return text;
}

std::string stall_text(const OperationProfile& profile) {
  if (profile.main_stall == StallCause::None || profile.cycles == 0) return "none";
  const auto stalled =
      static_cast<double>(profile.stall_cycles[static_cast<std::size_t>(profile.main_stall)]);
  return fmt::format("{} {}", to_string(profile.main_stall),
                     percent(stalled / static_cast<double>(profile.cycles)));
}

std::string costliest_operations(const RunResult& report) {
  std::vector<const OperationRow*> ranked;
  for (const OperationRow& row : report.operations) {
    if (row.profile && !row.is_dma()) ranked.push_back(&row);
  }
  if (ranked.empty()) return {};
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const OperationRow* row) { return row->profile->cycles; });
  ranked.resize(std::min(ranked.size(), kCostliestOperations));
  const bool named =
      std::ranges::any_of(ranked, [](const OperationRow* row) { return !row->name.empty(); });
  std::vector<std::vector<std::string>> rows = {{report.streams > 1 ? "stream" : "", "offset",
                                                 "kind", "shape", "cycles", "share", "MAC use",
                                                 "padding", "stall", named ? "layer" : ""}};
  for (const OperationRow* row : ranked) {
    const OperationProfile& profile = *row->profile;
    const bool macs = profile.mac_slots > 0;
    rows.push_back(
        {report.streams > 1 ? std::to_string(row->stream) : "", std::to_string(profile.offset),
         std::string(profile.kind), row->geometry(), grouped(profile.cycles),
         percent(static_cast<double>(profile.cycles) /
                 static_cast<double>(report.total->active_cycles)),
         macs ? percent(profile.mac_use) : "-", macs ? percent(profile.padding_waste) : "-",
         stall_text(profile), shortened_name(row->name, 32)});
  }
  return fmt::format("costliest of {}:\n{}", counted(report.kernel_operations, "operation"),
                     text_table(">><<>>>><<", rows));
}

std::string timing_summary(const RunResult& report) {
  const Profile& total = *report.total;
  if (total.active_cycles == 0) return "cycles: 0 active\n";
  std::string text =
      fmt::format("cycles: {} active, {} at {:g} MHz; MAC use {}\n", grouped(total.active_cycles),
                  duration_text(static_cast<double>(total.active_cycles) / total.clock_mhz / 1e6),
                  total.clock_mhz, percent(report.mac_use()));
  if (report.cpu_operators > 0) {
    text += fmt::format("not counted: {} on the CPU\n", counted(report.cpu_operators, "operator"));
  }
  text += fmt::format("traffic: AXI0 {} read, {} written; AXI1 {} read, {} written\n",
                      byte_size(total.ports[0].read_bytes), byte_size(total.ports[0].write_bytes),
                      byte_size(total.ports[1].read_bytes), byte_size(total.ports[1].write_bytes));
  return text + layers_summary(report) + costliest_operations(report);
}

std::string host_time_summary(const RunResult& report) {
  if (report.host_seconds.empty() || (report.host_seconds.size() == 1 && !report.is_data_set))
    return {};
  std::vector<double> seconds = report.host_seconds;
  std::ranges::sort(seconds);
  const double each = seconds[seconds.size() / 2] / static_cast<double>(report.samples);
  return fmt::format(
      "host time: {} per inference{}\n", duration_text(each),
      seconds.size() > 1 ? fmt::format(", median of {} repeats", seconds.size()) : "");
}

}  // namespace

std::string RunResult::summary() const {
  if (faulted() && findings.empty()) return {};
  std::string text = fmt::format("{} on {}, {} mode", model, config.name(), to_string(mode));
  if (!system.empty()) text += fmt::format(" ({}, {})", system, to_string(memory_mode));
  if (bus != sim::Bus::Formula) text += fmt::format(", {} bus", to_string(bus));
  if (design.changes_anything()) text += ", with a design that is not calibrated";
  text += "\n";
  if (!fault) {
    text += is_data_set ? data_set_outputs(*this) : single_run_outputs(*this);
    text += compared ? fmt::format("compared: {}\n", counted(values_compared, "value"))
                     : "compared: nothing, as no expected output was given\n";
    if (mismatched_samples > 0) text += fmt::format("{}\n", oracle_hint(format));
    if (tolerated_values > 0) {
      text +=
          fmt::format("not exact: {} within the tolerance\n", counted(tolerated_values, "value"));
    }
    if (!skipped_operators.empty()) {
      text += fmt::format("skipped on the CPU: {}\n", fmt::join(skipped_operators, ", "));
    }
    if (accuracy) text += accuracy_summary(*accuracy);
    if (total) text += timing_summary(*this);
    text += host_time_summary(*this);
  }
  if (rtl) text += rtl_summary(*rtl);
  if (!findings.empty())
    text += fmt::format("sanitizer: {}\n", counted(findings.size(), "finding"));
  for (const Finding& finding : findings) {
    text += fmt::format("  {}{}\n", streams > 1 ? fmt::format("stream {}: ", finding.stream) : "",
                        finding.message());
  }
  if (over_budget()) {
    text += fmt::format("OVER BUDGET: {} active cycles are {} more than the {} of {}\n",
                        total->active_cycles, total->active_cycles - *max_active_cycles,
                        *max_active_cycles, option("max_active_cycles"));
  }
  if (sanitized && findings.empty()) text += "sanitizer: no findings\n";
  return text;
}

}  // namespace npusim::conformance
