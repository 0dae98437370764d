// The command line of Arm's Corstone FVPs. Source: the scripts that call them.
#pragma once

#include <npusim/conformance/firmware.h>

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::cli {

struct FvpModel {
  std::string_view name;  // after "FVP_" or "VHT_"
  std::string_view board;
  std::string_view product;
  int default_macs = 0;
};

inline constexpr std::array<FvpModel, 6> kFvpModels = {{
    {"Corstone_SSE-300_Ethos-U55", "corstone-300", "u55", 128},
    {"Corstone_SSE-300_Ethos-U65", "corstone-300", "u65", 256},
    {"Corstone_SSE-310", "corstone-310", "u55", 128},
    {"Corstone_SSE-310_Ethos-U65", "corstone-310", "u65", 256},
    {"Corstone_SSE-315", "corstone-315", "u65", 256},
    {"Corstone_SSE-320", "corstone-320", "u85", 256},
}};

struct FvpCall {
  enum class Action { Run, PrintVersion, PrintHelp };

  Action action = Action::Run;
  conformance::FirmwareOptions firmware;
  // For each UART: "-" is standard output, and nothing drops its text.
  std::array<std::string, 3> uart_files = {"-", "", ""};
  bool statistics = false;
  std::vector<std::string> notes;
};

// Throws Error for an unknown flag, and for a parameter that npusim cannot honour.
FvpCall parse_fvp_flags(const FvpModel& model, std::span<const char* const> flags);

}  // namespace npusim::cli
