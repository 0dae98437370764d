// A kind of random program. To add one, list it in program_kinds().
#pragma once

#include <npusim/model/device.h>
#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/suites/choices.h"

namespace npusim::conformance {

// One run of one program on one new device.
struct Trial {
  Choices& choices;
  Device& device;
  // A finding that the program does not take is a failure.
  Sanitizer& sanitizer;
  // Set when a failure is being saved. Give it the reference's bytes with expect().
  traces::Recorder* recorder = nullptr;
  std::set<std::string> bins;      // the coverage bins that the program hit
  std::vector<std::string> steps;  // a line on each step, for the failure's message
};

struct ProgramKind {
  std::string_view name;
  int share = 1;  // of the seeds, against the other kinds'
  std::vector<std::string> (*bins)() = nullptr;
  // Makes a program from the choices alone, runs it, and returns how the result differs from the
  // reference's. Any exception is a failure too.
  std::optional<std::string> (*run)(Trial&) = nullptr;
  // The NPUs that it is for. Kinds for different NPUs may share a name.
  bool (*suits)(const NpuConfig&) = [](const NpuConfig&) { return true; };
};

std::span<const ProgramKind> program_kinds();

ProgramKind command_programs();
ProgramKind u85_command_programs();
ProgramKind tensor_programs();
ProgramKind graph_programs();

}  // namespace npusim::conformance
