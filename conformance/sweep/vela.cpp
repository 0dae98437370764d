#include "conformance/sweep/vela.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string_view>
#include <utility>

#include "model/base/errors.h"
#include "model/base/user_text.h"

namespace npusim::conformance {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kArmConfiguration = "Arm/vela.ini";

// The sections of Arm's configuration whose clocks and memories the presets have.
std::string_view section_of_preset(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kSections = {{
      {"u55-high-end", "Ethos_U55_High_End_Embedded"},
      {"u65-high-end", "Ethos_U65_High_End"},
      {"u85-low", "Ethos_U85_SYS_DRAM_Low"},
      {"u85-mid", "Ethos_U85_SYS_DRAM_Mid"},
  }};
  for (const auto& [preset, section] : kSections) {
    if (preset == name) return section;
  }
  return {};
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Returns the wait status.
int run_program(const std::vector<std::string>& arguments, const fs::path& log) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw Error(fmt::format("cannot start {}: {}", arguments[0], std::strerror(failure)));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

// The last line that speaks of an error, or else the last line.
std::string complaint_in(const fs::path& log) {
  std::ifstream file(log);
  std::string last;
  std::string error;
  for (std::string line; std::getline(file, line);) {
    if (without_blanks(line).empty()) continue;
    last = without_blanks(line).substr(0, 300);
    if (lower_cased(last).find("error") != std::string::npos) error = last;
  }
  if (!error.empty()) last = error;
  // Python puts the exception's class first.
  const std::size_t start = last.rfind("Error: ");
  if (start != std::string::npos) last.erase(0, start + std::strlen("Error: "));
  return last.empty() ? "it gave no reason" : last;
}

}  // namespace

std::vector<std::string> vela_target_arguments(const NpuConfig& config, const std::string& given,
                                               const sim::System& system, MemoryMode memory_mode) {
  std::vector<std::string> arguments = {"--accelerator-config", config.name(), "--config",
                                        std::string(kArmConfiguration)};
  std::string section(section_of_preset(system.name));
  const std::string path = given.substr(0, given.rfind(".ini") + 4);
  if (given.find(".ini") != std::string::npos) {
    section = system.name;
    if (path != kArmConfiguration)
      arguments.insert(arguments.end(), {"--config", fs::absolute(path)});
  } else if (section.empty() && system.name.starts_with("Ethos_")) {
    section = system.name;
  }
  if (section.empty()) section = section_of_preset(sim::System::default_for(config).name);
  constexpr std::array<const char*, 3> kModes = {"Shared_Sram", "Dedicated_Sram", "Sram_Only"};
  arguments.insert(arguments.end(), {"--system-config", section, "--memory-mode",
                                     kModes.at(static_cast<std::size_t>(memory_mode))});
  // What Vela takes when it is given no configuration at all.
  if (memory_mode == MemoryMode::DedicatedSram) {
    arguments.insert(arguments.end(), {"--arena-cache-size", std::to_string(384 << 10)});
  }
  return arguments;
}

std::string find_vela(const std::string& program) {
  if (program.find('/') != std::string::npos) {
    if (is_program(program)) return program;
    throw Error(fmt::format("{} is no program that can be run", option("vela", program)));
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && is_program(fs::path(folder) / program))
      return fs::path(folder) / program;
  }
  // In a virtual environment that was not activated, it lies beside this program.
  std::error_code unknown;
  const fs::path beside = fs::read_symlink("/proc/self/exe", unknown).replace_filename(program);
  if (!unknown && is_program(beside)) return beside;
  throw Error(fmt::format("'{}' is not on PATH; run 'pip install ethos-u-vela', or name it with {}",
                          program, option("vela")));
}

fs::path vela_result(const fs::path& source, const fs::path& folder) {
  return folder / (source.stem().string() + "_vela.tflite");
}

fs::path run_vela(const std::string& program, const fs::path& source,
                  std::vector<std::string> arguments, const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  arguments.insert(arguments.begin(), {program, source, "--output-dir", folder});
  const int status = run_program(arguments, folder / "log");
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format("Vela crashed: {}", strsignal(WTERMSIG(status))));
  }
  fs::path result = vela_result(source, folder);
  if (WEXITSTATUS(status) != 0 || !fs::exists(result, ignored)) {
    throw Error(fmt::format("Vela failed: {}", complaint_in(folder / "log")));
  }
  return result;
}

}  // namespace npusim::conformance
