// Runs seeded random programs on the devices against a reference. See docs/fuzzing.md.
#pragma once

#include <npusim/conformance/options.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace npusim::conformance {

struct FuzzOptions {
  // Program n depends on seed + n alone, however a range of seeds is split up.
  std::uint64_t seed = 1;
  std::uint64_t count = 1000;
  DeviceOptions device = {.mode = Mode::Both};
  std::optional<NpuConfig> npu;  // by default, each seed picks one
  std::string family;            // likewise: "commands", "tensors" or "graphs"
  int max_failures = 5;          // the run ends there
  bool require_coverage = false;

  // Files to write.
  std::string trace_directory = ".";  // for the shrunk traces of failures
  std::string junit;
  std::string report;

  Progress progress;  // in programs
};

struct FuzzFailure {
  std::uint64_t seed = 0;
  std::string family;
  std::string npu;
  std::string device;
  std::string message;             // of the shrunk program
  std::vector<std::string> steps;  // likewise
  std::string trace;               // its file, or empty
  std::string command;

  bool operator==(const FuzzFailure&) const = default;
};

struct FuzzResult {
  std::vector<std::uint64_t> seeds;  // that ran, in ascending order
  bool stopped_early = false;        // at max_failures
  std::map<std::string, std::uint64_t> programs_by_family;
  std::map<std::string, std::uint64_t> coverage;  // programs in each bin; zeros included
  bool requires_coverage = false;
  std::vector<FuzzFailure> failures;  // by seed
  std::optional<sim::RtlReport> rtl;

  std::vector<std::string> empty_bins() const;
  bool passed() const;
  // Adds the result of other seeds.
  void merge(const FuzzResult& other);

  // Whole lines. The coverage has a row for each operation, or for each bin.
  std::string summary(bool every_bin = false) const;
  std::string report_json() const;
  std::string junit_xml() const;
};

FuzzResult fuzz(const FuzzOptions& options);

}  // namespace npusim::conformance
