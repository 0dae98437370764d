#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/conformance/fuzz.h>

#include <algorithm>
#include <span>

#include "conformance/report/junit.h"
#include "conformance/report/report.h"
#include "conformance/report/rtl_report.h"
#include "model/base/errors.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

std::string fuzz_failure_text(const FuzzFailure& failure) {
  std::string text = fmt::format("FAIL seed {} ({}, {}, {} mode): {}\n", failure.seed,
                                 failure.family, failure.npu, failure.device, failure.message);
  for (std::size_t i = 0; i < failure.steps.size(); ++i) {
    text += fmt::format("  step {}: {}\n", i + 1, failure.steps[i]);
  }
  if (!failure.trace.empty()) text += fmt::format("  shrunk trace: {}\n", failure.trace);
  return text + fmt::format("  repeat: {}\n", failure.command);
}

// Bins are "kind/operation/dimension=value", and a row has one operation's.
std::string coverage_text(const FuzzResult& result, bool every_bin) {
  struct Group {
    std::uint64_t bins = 0;
    std::uint64_t hit = 0;
    std::uint64_t fewest = UINT64_MAX;
  };
  std::map<std::string, Group> groups;
  for (const auto& [bin, hits] : result.coverage) {
    Group& group = groups[every_bin ? bin : bin.substr(0, bin.find('/', bin.find('/') + 1))];
    group = {group.bins + 1, group.hit + (hits > 0), std::min(group.fewest, hits)};
  }
  std::vector<std::vector<std::string>> rows = {{"", "bins hit", "programs in the rarest"}};
  rows.reserve(groups.size() + 1);
  for (const auto& [name, group] : groups) {
    rows.push_back({name, fmt::format("{}/{}", group.hit, group.bins), grouped(group.fewest)});
  }
  const std::vector<std::string> empty = result.empty_bins();
  std::string text = fmt::format(
      "coverage by operation, dtype, layout, rounding, upscale and NPU: {} of {} bins hit\n{}",
      result.coverage.size() - empty.size(), result.coverage.size(), text_table("<>>", rows));
  constexpr std::size_t kMostListed = 8;
  if (empty.empty() || every_bin) return text;
  return text +
         fmt::format("not hit: {}{}\n",
                     fmt::join(std::span(empty).first(std::min(empty.size(), kMostListed)), ", "),
                     empty.size() > kMostListed
                         ? fmt::format(", ... ({} lists all)", option("coverage"))
                         : "");
}

}  // namespace

std::vector<std::string> FuzzResult::empty_bins() const {
  std::vector<std::string> bins;
  for (const auto& [bin, hits] : coverage) {
    if (hits == 0) bins.push_back(bin);
  }
  return bins;
}

void FuzzResult::merge(const FuzzResult& other) {
  const auto added = seeds.insert(seeds.end(), other.seeds.begin(), other.seeds.end());
  std::inplace_merge(seeds.begin(), added, seeds.end());
  stopped_early |= other.stopped_early;
  requires_coverage |= other.requires_coverage;
  add_rtl_report(rtl, other.rtl);
  for (const auto& [family, count] : other.programs_by_family) programs_by_family[family] += count;
  for (const auto& [bin, hits] : other.coverage) coverage[bin] += hits;
  failures.insert(failures.end(), other.failures.begin(), other.failures.end());
  std::ranges::stable_sort(failures, {}, &FuzzFailure::seed);
}

bool FuzzResult::passed() const {
  return failures.empty() && !(requires_coverage && !empty_bins().empty()) && rtl_passed(rtl) &&
         !seeds.empty();
}

std::string FuzzResult::summary(bool every_bin) const {
  std::string text = coverage_text(*this, every_bin);
  for (const FuzzFailure& failure : failures) text += fuzz_failure_text(failure);
  if (rtl) text += rtl_summary(*rtl);
  return text +
         fmt::format("{} from seed {}: {} passed, {} failed{}\n", counted(seeds.size(), "program"),
                     seeds.empty() ? 0 : seeds.front(), grouped(seeds.size() - failures.size()),
                     failures.size(),
                     stopped_early ? fmt::format(" (stopped at {})", option("max_failures")) : "");
}

std::string FuzzResult::report_json() const {
  Json report = new_report("fuzz");
  report["programs"] = seeds.size();
  report["programs_by_family"] = programs_by_family;
  report["passed"] = seeds.size() - failures.size();
  report["failed"] = failures.size();
  Json& listed = report["failures"] = Json::array();
  for (const FuzzFailure& failure : failures) {
    listed.push_back({{"seed", failure.seed},
                      {"family", failure.family},
                      {"npu", failure.npu},
                      {"device", failure.device},
                      {"message", failure.message},
                      {"steps", failure.steps},
                      {"trace", failure.trace},
                      {"command", failure.command}});
  }
  report["coverage"] = coverage;
  report["empty_bins"] = empty_bins();
  if (rtl) add_rtl_fields(report, *rtl);
  return json_file_text(report);
}

std::string FuzzResult::junit_xml() const {
  std::vector<CaseResult> cases;
  cases.reserve(seeds.size());
  for (const std::uint64_t seed : seeds) {
    const auto failure = std::ranges::find(failures, seed, &FuzzFailure::seed);
    const bool failed = failure != failures.end();
    cases.push_back(
        {.id = fmt::format("fuzz/{}", seed),
         .passed = !failed,
         .message =
             failed ? fmt::format("{}\n  repeat: {}", failure->message, failure->command) : ""});
  }
  return junit_suite("npusim fuzz", cases);
}

}  // namespace npusim::conformance
