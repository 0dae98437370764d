// Which outputs of an operation an input element can change.
#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace npusim {

// One mark per element of a feature map, row-major; 0 is unmarked.
using Marks = std::vector<std::uint32_t>;

// Whether spread_marks() takes a bounded time and memory for this operation.
bool can_spread_marks(const KernelOperation& op);

// Gives each output the mark of one input that it depends on. Pixels that the window strides over,
// zero weights, zero factors and a clamp to one value pass nothing on. An input without marks may
// be left empty. What a kept accumulator brings is the caller's to add.
Marks spread_marks(const NpuConfig& config, const KernelOperation& op, const Memory& memory,
                   const Marks& ifm, const Marks& ifm2);

}  // namespace npusim
