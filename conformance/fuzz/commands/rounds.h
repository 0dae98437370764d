// Runs a random command stream on the device, and compares all memory with a scalar NPU's.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/fuzz/commands/program_memory.h"
#include "conformance/fuzz/program_kind.h"

namespace npusim::conformance {

struct FinishedProgram {
  struct Output {
    std::size_t step = 0;  // from 1
    std::string_view name;
    FeatureMap map;
  };

  const ProgramMemory& memory;
  std::vector<std::uint32_t> words;
  std::vector<Output> outputs;  // to say where a wrong byte lies
  // Runs a round on its image, and returns the findings that the sanitizer owes.
  std::function<std::set<FindingKind>(int round, ScalarMemory&)> evaluate;
};

// Returns the first difference.
std::optional<std::string> run_rounds(Trial& trial, const FinishedProgram& program, int rounds);

}  // namespace npusim::conformance
