// What a model meets on a board, where TFLite Micro runs the operators that Vela leaves to the CPU.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <string>

namespace npusim::conformance {

// Says that TFLite Micro has no kernel for the operator, or how its result differs from TFLite's,
// which is the one that npusim gives. Empty if neither holds.
std::string micro_warning(const driver::tflite::Graph& graph, const driver::tflite::Operator& op);

// What TFLite Micro must find room for in its arena, beside what Vela planned.
struct UnplannedMemory {
  std::uint64_t tensors = 0;  // the most that are alive at once
  std::uint64_t state = 0;    // variables
};

UnplannedMemory unplanned_memory(const driver::Model& model);

}  // namespace npusim::conformance
