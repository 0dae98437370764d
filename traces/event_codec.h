// Events as the bytes inside the binary form's chunks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "traces/event.h"

namespace npusim::traces {

void encode_event(const Event& event, std::vector<std::uint8_t>& bytes);
// Takes one event off the front of the bytes. Throws Error.
Event decode_event(std::span<const std::uint8_t>& bytes);

}  // namespace npusim::traces
