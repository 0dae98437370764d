// A sweep's result as a table, as JSON and as a page.
#include <fmt/format.h>
#include <npusim/conformance/sweep.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "conformance/report/page.h"
#include "conformance/report/report.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

constexpr std::string_view kSweepPage =
#include "sweep_html.inc"
    ;

constexpr double kLongestBar = 24;

std::vector<std::string> sweep_cells(const SweepRow& row, double slowest) {
  std::vector<std::string> cells = {row.config.name(), row.system,
                                    std::string(to_string(row.memory_mode))};
  if (!row.exact) {
    cells.emplace_back("NOT RUN");
    return cells;
  }
  const double bar = slowest > 0 ? std::ceil(kLongestBar * row.seconds() / slowest) : 0;
  cells.insert(
      cells.end(),
      {*row.exact ? "exact" : "MISMATCH", grouped(row.cycles), duration_text(row.seconds()),
       byte_size(row.arena_bytes), byte_size(row.fast_scratch_bytes), byte_size(row.flash_bytes),
       std::to_string(row.cpu_operators), std::string(static_cast<std::size_t>(bar), '#')});
  return cells;
}

Json sweep_row_json(const SweepRow& row) {
  const auto figure = [&](auto value) { return row.exact ? Json(value) : Json(); };
  Json entry;
  entry["npu"] = row.config.name();
  entry["system"] = row.system;
  entry["memory_mode"] = to_string(row.memory_mode);
  entry["exact"] = figure(row.exact.value_or(false));
  entry["cycles"] = figure(row.cycles);
  entry["clock_mhz"] = row.clock_mhz;
  entry["seconds"] = figure(row.seconds());
  entry["arena_bytes"] = figure(row.arena_bytes);
  entry["fast_scratch_bytes"] = figure(row.fast_scratch_bytes);
  entry["flash_bytes"] = figure(row.flash_bytes);
  entry["cpu_operators"] = figure(row.cpu_operators);
  entry["problem"] = row.problem.empty() ? Json() : Json(row.problem);
  entry["vela_arguments"] = row.vela_arguments;
  if (!row.file.empty()) entry["file"] = row.file;
  return entry;
}

Json sweep_object(const SweepResult& result) {
  Json object = new_report("sweep");
  object["source"] = result.source;
  object["passed"] = result.passed();
  object["samples"] = result.samples;
  object["rows"] = Json::array();
  for (const SweepRow& row : result.rows) object["rows"].push_back(sweep_row_json(row));
  return object;
}

}  // namespace

bool SweepResult::passed() const {
  return !rows.empty() &&
         std::ranges::all_of(rows, [](const SweepRow& row) { return row.exact.value_or(false); });
}

std::string SweepResult::summary() const {
  double slowest = 0;
  for (const SweepRow& row : rows) slowest = std::max(slowest, row.seconds());
  std::vector<std::vector<std::string>> table = {{"NPU", "system", "memory mode", "outputs",
                                                  "cycles", "time", "arena", "fast scratch",
                                                  "flash", "on the CPU", ""}};
  std::string problems;
  for (const SweepRow& row : rows) {
    table.push_back(sweep_cells(row, slowest));
    if (row.problem.empty()) continue;
    problems += fmt::format("{}, {}, {}: {}\n", row.config.name(), row.system,
                            to_string(row.memory_mode), row.problem);
  }
  const auto exact =
      std::ranges::count_if(rows, [](const SweepRow& row) { return row.exact.value_or(false); });
  const bool uses_cpu =
      std::ranges::any_of(rows, [](const SweepRow& row) { return row.cpu_operators > 0; });
  return fmt::format("{}\n{}{}{}{} of {} exact against the reference kernels, on {}\n", source,
                     text_table("<<<<>>>>>><", table), problems,
                     uses_cpu ? "the time of operators on the CPU is not counted\n" : "", exact,
                     rows.size(), counted(samples, "sample"));
}

std::string SweepResult::report_json() const { return json_file_text(sweep_object(*this)); }

std::string SweepResult::html() const { return filled_page(kSweepPage, sweep_object(*this)); }

}  // namespace npusim::conformance
