// Seeded kernel cases, and seeded ways to lay their operands out in memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/suites/choices.h"
#include "conformance/suites/kernel_case.h"

namespace npusim::conformance {

std::vector<std::string> random_kernel_names();
// Sizes are small and odd, and sometimes 0. Scales let the results spread over the output's codes.
KernelCase random_kernel_case(const std::string& kernel, Choices& random);
// The case up to where it first rounds to an output, which is what floats can be compared with.
KernelCase first_stage(KernelCase test);

// A view that holds `codes`: plain, or permuted with gaps and an offset, or in a blocked format.
driver::Tensor upload_in_random_layout(const driver::Context& context, const Array& codes,
                                       const std::optional<driver::Quantizer>& quantizer,
                                       Choices& random);

}  // namespace npusim::conformance
