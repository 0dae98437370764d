// Calls Arm's compiler.
#pragma once

#include <npusim/model/config.h>
#include <npusim/sim/system.h>

#include <filesystem>
#include <string>
#include <vector>

namespace npusim::conformance {

// The arguments that describe the target. `given` is what the user called the system. Vela plans
// for the section of its own configuration that the system stands for, or else for that of the
// NPU's default system.
std::vector<std::string> vela_target_arguments(const NpuConfig& config, const std::string& given,
                                               const sim::System& system, MemoryMode memory_mode);

// The program's path. Throws Error, with advice, if there is none.
std::string find_vela(const std::string& program);

// Where Vela puts what it makes of the source.
std::filesystem::path vela_result(const std::filesystem::path& source,
                                  const std::filesystem::path& folder);

// Compiles into the folder, and returns the path of the result. Throws Error with Vela's last
// words.
std::filesystem::path run_vela(const std::string& program, const std::filesystem::path& source,
                               std::vector<std::string> arguments,
                               const std::filesystem::path& folder);

}  // namespace npusim::conformance
