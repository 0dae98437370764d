// What the registers can state and the hardware does not accept. The model runs such commands, so
// they are findings and notes; validate.h has those that are faults.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/core/family.h"

namespace npusim::u55 {

// These are Family::undefined, notes and check_payload.
std::vector<CommandProblem> broken_limits(const NpuConfig& config, const Command& command);
std::vector<std::string> stream_notes(const NpuConfig& config,
                                      std::span<const std::uint32_t> words);
void refuse_unmarked_u65(std::uint32_t config_word, std::span<const std::uint32_t> words);

}  // namespace npusim::u55
