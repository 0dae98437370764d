// Runs seeded random programs on several devices against a reference. See docs/fuzzing.md.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/fuzz/family.h"

namespace npusim::conformance {

struct FuzzDevice {
  std::string name;
  std::function<std::unique_ptr<Device>(const NpuConfig&)> make;
};

// The fast device, and the timed one on its family's default system.
std::vector<FuzzDevice> default_fuzz_devices();

struct FuzzOptions {
  // Program n depends on seed + n alone, however a range of seeds is split up.
  std::uint64_t seed = 1;
  std::uint64_t count = 100;
  std::vector<FuzzDevice> devices = default_fuzz_devices();
  std::optional<NpuConfig> npu;  // by default, each seed picks one
  std::string family;            // likewise
  std::span<const ProgramFamily> families = program_families();
  // Where the traces of failures go. Empty for none.
  std::filesystem::path trace_directory;
  int max_failures = 5;  // the run ends there
  int shrink_runs = 1500;
  std::string repeat_flags;  // what else the command that repeats a failure needs
  // Called after each program with the number done. Returning false ends the run.
  std::function<bool(std::uint64_t)> progress;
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
  std::uint64_t programs = 0;
  std::map<std::string, std::uint64_t> programs_by_family;
  std::map<std::string, std::uint64_t> coverage;  // programs in each bin; zeros included
  std::vector<FuzzFailure> failures;              // by seed

  std::vector<std::string> empty_bins() const;
  void merge(const FuzzResult& other);
  // The report of `npusim fuzz --report`. from_json() throws Error.
  std::string to_json() const;
  static FuzzResult from_json(std::string_view text);

  bool operator==(const FuzzResult&) const = default;
};

// Throws Error for an unknown family, or if a device cannot be made or a trace written.
FuzzResult fuzz(const FuzzOptions& options);

}  // namespace npusim::conformance
