#pragma once

#include <npusim/sim/system.h>

#include <array>
#include <string_view>

namespace npusim::sim {

inline constexpr int kMaxPortValue = 1'000'000;

struct PortField {
  const char* name;
  int PortTiming::*value;
};

inline constexpr std::array<PortField, 7> kPortFields = {{
    {"max_reads", &PortTiming::max_reads},
    {"max_writes", &PortTiming::max_writes},
    {"read_latency", &PortTiming::read_latency},
    {"write_latency", &PortTiming::write_latency},
    {"pulse_on", &PortTiming::pulse_on},
    {"pulse_off", &PortTiming::pulse_off},
    {"bandwidth_cap", &PortTiming::bandwidth_cap},
}};

// Throws Error, with the field as NAME.FIELD.
void validate_port(const PortTiming& port, std::string_view name);

}  // namespace npusim::sim
