#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "conformance/fuzz/fuzzer.h"

namespace npusim::conformance {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FuzzFailure, seed, family, npu, device, message, steps, trace,
                                   command)

std::vector<std::string> FuzzResult::empty_bins() const {
  std::vector<std::string> bins;
  for (const auto& [bin, hits] : coverage) {
    if (hits == 0) bins.push_back(bin);
  }
  return bins;
}

void FuzzResult::merge(const FuzzResult& other) {
  programs += other.programs;
  for (const auto& [family, count] : other.programs_by_family) programs_by_family[family] += count;
  for (const auto& [bin, hits] : other.coverage) coverage[bin] += hits;
  failures.insert(failures.end(), other.failures.begin(), other.failures.end());
  std::ranges::stable_sort(failures, {}, &FuzzFailure::seed);
}

std::string FuzzResult::to_json() const {
  nlohmann::json report;
  report["format_version"] = 1;
  report["command"] = "fuzz";
  report["programs"] = programs;
  report["programs_by_family"] = programs_by_family;
  report["passed"] = programs - failures.size();
  report["failed"] = failures.size();
  report["failures"] = failures;
  report["coverage"] = coverage;
  report["empty_bins"] = empty_bins();
  return report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

FuzzResult FuzzResult::from_json(std::string_view text) {
  const auto limit_nesting = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    if (depth > 64) throw Error("the fuzz report is nested more than 64 deep");
    return true;
  };
  try {
    const nlohmann::json report = nlohmann::json::parse(text, limit_nesting);
    if (report.at("format_version") != 1) throw Error("the fuzz report's format_version is not 1");
    FuzzResult result;
    report.at("programs").get_to(result.programs);
    report.at("programs_by_family").get_to(result.programs_by_family);
    report.at("coverage").get_to(result.coverage);
    report.at("failures").get_to(result.failures);
    return result;
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("not a fuzz report: {}", error.what()));
  }
}

}  // namespace npusim::conformance
