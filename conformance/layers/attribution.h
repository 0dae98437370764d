// Finds the source layer behind each NPU operation without any help from the compiler.
#pragma once

#include <npusim/driver/model.h>
#include <npusim/driver/tflite.h>

#include <cstdint>
#include <vector>

namespace npusim::conformance {

struct Attribution {
  int stream = 0;
  std::uint32_t offset = 0;
  int layer = 0;
};

// Runs both models on the same random inputs. An operation whose result is a source tensor, or a
// part of one, works for that tensor's layer; any other works for the same layer as the first
// operation that reads it. Operations of which neither holds are left out. The compiled model must
// have the source's interface. Throws Error.
std::vector<Attribution> attribute_operations(const driver::tflite::Graph& source,
                                              const driver::Model& compiled,
                                              std::uint64_t cycle_limit);

}  // namespace npusim::conformance
