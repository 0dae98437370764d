// What a device computed, in the terms that a trace stores and compares.
#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "traces/event.h"

namespace npusim::traces {

// The hash of what a command that has just completed wrote.
ResultEvent result_of(const Command& command, const Memory& memory);

// The first byte that differs, as an element of the tensor if there is one. The two spans have
// the same size, start at `address` and are not equal.
std::string describe_difference(std::uint64_t address, std::span<const std::uint8_t> first,
                                std::span<const std::uint8_t> second,
                                const StorageDescriptor* tensor, std::string_view first_name,
                                std::string_view second_name);

// "ends at STOP", "faults with bus-error at 0x40"
std::string describe_ending(const StreamEndEvent& end);

}  // namespace npusim::traces
