#include "tools/cli/fvp_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "model/base/file_ledger.h"
#include "model/base/files.h"
#include "model/base/pending_file.h"
#include "model/base/printable.h"
#include "model/base/text.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/cli/firmware_command.h"
#include "tools/cli/fvp_flags.h"
#include "tools/version/version.h"

// ExecuTorch's scripts fail on any line that starts with E or F, so none of ours may.
namespace npusim::cli {
namespace {

constexpr std::array<std::string_view, 2> kLauncherPrefixes = {"FVP_", "VHT_"};
constexpr std::string_view kLauncherStart =
    "#!/bin/sh\n# This is npusim in the place of Arm's FVP. 'npusim fvp-links' wrote it.\n";

// Scripts search this for the version that they know, and some take its first x.y.z.
constexpr std::string_view kFvpVersions =
    "This is npusim, not Arm's FVP. It takes the flags of Fast Models [11.27.0], and of 11.16, "
    "11.17, 11.22 and 11.24.\n";

constexpr std::string_view kFvpHelp = R"(This is npusim, not Arm's FVP. It takes these of its flags:
  [-a] FILE                       the firmware, as ELF or Intel HEX
  --data FILE@ADDRESS             load a file before the start
  --dump FILE@ADDRESS,BYTES       write memory to a file at the end
  -C NAME=VALUE, -f FILE          parameters; see npusim's docs/firmware.md
  --timelimit S, --cpulimit S     stop after so many seconds of the host
  --simlimit S, --cyclelimit N    stop after so many seconds or cycles of the board
  --stat                          print the NPU's profile at the end
  --version, --help
)";

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

void refuse_replacing_another_program(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return;
  if (as_text(read_start(path.string(), kLauncherStart.size())) == kLauncherStart) return;
  throw Error(
      fmt::format("{}: is not one of npusim's launchers; choose another folder", path.string()));
}

const FvpModel& fvp_model_named(std::string_view name) {
  const auto* model = std::ranges::find(
      kFvpModels, name.substr(std::min(name.size(), kLauncherPrefixes[0].size())), &FvpModel::name);
  if (model != kFvpModels.end()) return *model;
  throw Error(fmt::format("npusim cannot stand in for '{}'; see 'npusim fvp-links --help'", name));
}

// Sends each UART's text where the parameters say.
class UartFiles {
 public:
  explicit UartFiles(const FvpCall& call) : paths_(call.uart_files) {
    note_input(call.firmware.image);
    for (const auto& load : call.firmware.loads) note_input(load.file);
    for (const std::string& path : paths_) {
      if (!path.empty() && path != "-") files_.try_emplace(path, path);
    }
  }

  void write(int uart, std::string_view text) {
    if (uart < 0 || paths_[uart] == "-") {
      print_firmware_output(stdout, text);
      at_line_start_ = text.ends_with('\n');
    } else if (!paths_[uart].empty()) {
      files_.at(paths_[uart]).write(text);
    }
  }

  void close() {
    if (!at_line_start_) std::fputs("\n", stdout);
    for (auto& [path, file] : files_) file.commit();
  }

 private:
  FileLedger ledger_;  // keeps these files off the inputs
  std::array<std::string, 3> paths_;
  std::map<std::string, PendingFile> files_;
  bool at_line_start_ = true;
};

int end_as_the_fvp(const FvpCall& call, const conformance::FirmwareResult& result) {
  using conformance::FirmwareEnding;
  if (call.statistics) {
    std::string lines = "npusim: ";
    for (const char letter : printable(result.summary())) {
      lines += letter == '\n' ? std::string("\nnpusim: ") : std::string(1, letter);
    }
    print_result(lines.substr(0, lines.rfind('\n') + 1));
  }
  // To run into a limit is how firmware without a shutdown parameter ends.
  if (result.faulted()) {
    const bool only_time = result.ending == FirmwareEnding::TimedOut && !result.npu.fault;
    (only_time ? log_note : log_error)(result.fault_message());
  }
  const conformance::FirmwareOptions& options = call.firmware;
  const bool stuck = result.ending == FirmwareEnding::CpuFault && !result.exit_code;
  if (options.cpu_cycle_limit != 0 && result.cpu_cycles >= options.cpu_cycle_limit) {
    print_result("Info: Simulation is stopping. Reason: Simulated time has been exceeded.\n");
  } else if (result.ending == FirmwareEnding::TimedOut || (stuck && options.timeout_seconds != 0)) {
    // After a fault the FVP would wait for its limit, and scripts know the failure by this line.
    print_result("Info: Simulation is stopping. Reason: CPU time has been exceeded.\n");
  }
  if (result.ending == FirmwareEnding::CpuFault) return kExitFault;
  return result.ending == FirmwareEnding::Exited ? *result.exit_code : kExitMatched;
}

}  // namespace

int fvp_links_command(const FvpLinksOptions& options) {
  namespace fs = std::filesystem;
  const std::string program = shell_word(fs::read_symlink("/proc/self/exe").string());
  std::vector<fs::path> paths;
  for (const std::string_view prefix : kLauncherPrefixes) {
    for (const FvpModel& model : kFvpModels) {
      paths.push_back(fs::path(options.directory) / fmt::format("{}{}", prefix, model.name));
      refuse_replacing_another_program(paths.back());
    }
  }
  for (const fs::path& path : paths) {
    write_whole(path.string(), fmt::format("{}exec {} fvp {} \"$@\"\n", kLauncherStart, program,
                                           path.filename().string()));
    fs::permissions(path, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
  }
  print_result(fmt::format("wrote {} to {}; put it first on PATH\n",
                           counted(paths.size(), "launcher"), options.directory));
  return kExitMatched;
}

int fvp_command(std::span<const char* const> arguments) {
  const FvpModel& model = fvp_model_named(arguments.empty() ? "" : arguments[0]);
  FvpCall call = parse_fvp_flags(model, arguments.subspan(1));
  if (call.action != FvpCall::Action::Run) {
    print_result(call.action == FvpCall::Action::PrintHelp ? kFvpHelp : kFvpVersions);
    print_result(fmt::format("npusim {} ({})\n", version(), git_revision()));
    return kExitMatched;
  }
  log_note(fmt::format("this is npusim {} with QEMU's Cortex-M55, not Arm's FVP", version()));
  for (const std::string& note : call.notes) log_note(note);
  UartFiles uarts(call);
  call.firmware.on_output = [&](int uart, std::string_view text) { uarts.write(uart, text); };
  call.firmware.on_poll = [] { std::fflush(stdout); };
  const conformance::FirmwareResult result = conformance::run_firmware(call.firmware);
  uarts.close();
  for (const std::string& note : result.npu.notes) log_note(note);
  return end_as_the_fvp(call, result);
}

}  // namespace npusim::cli
