// A TOSA source stands for one delegate of an ExecuTorch program. Everything throws Error.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace npusim::conformance {

// The stream of the wanted delegate, or of the only one whose tensors fit the source's.
int delegate_for_source(const driver::tflite::Graph& source, const driver::Model& program,
                        std::optional<int> wanted);

// Runs the program on its own inputs as far as the stream, and returns what that would be given.
std::vector<Array> inputs_of_delegate(const driver::Model& program, int stream,
                                      std::span<const Array> inputs, std::uint64_t cycle_limit);

}  // namespace npusim::conformance
