// Runs Cortex-M firmware on a Corstone board, with qemu-system-arm as its CPU.
#pragma once

#include <npusim/conformance/options.h>
#include <npusim/conformance/run.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::conformance {

struct FirmwareOptions {
  struct Load {
    std::string file;
    std::uint64_t address = 0;
  };
  struct Dump {
    std::string file;
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
  };

  std::string image;  // an ELF file or Intel HEX
  std::string board = "corstone-300";
  std::optional<NpuConfig> npu;  // without it, the board's usual one
  std::vector<Load> loads;       // before the start
  std::vector<Dump> dumps;       // at the end, of any kind
  // Its system holds until the firmware sets the timing adapters. The default is "no-adapter".
  DeviceOptions device;
  // In place of the board's own.
  std::optional<std::uint32_t> vector_table;
  std::optional<std::uint32_t> itcm_bytes;
  std::optional<std::uint32_t> dtcm_bytes;

  // Lets the firmware use the user's files and run commands. Arguments switch it on too.
  bool semihosting = false;
  std::vector<std::string> arguments;  // after the program's name
  std::string program_name;            // without it, that of the image
  std::string directory;               // that the firmware's relative paths start from

  bool stop_at_eot = true;       // when UART 0 sends the byte 4,
  std::string stop_at;           // or this text
  double timeout_seconds = 120;  // of the host's time; 0 is no limit, here and below
  std::uint64_t cpu_cycle_limit = 0;
  std::uint64_t cycle_limit = kDefaultCycleLimit;  // of each stream
  bool sanitize = false;

  // Files to write.
  std::string report;
  std::string html;
  std::string timeline;
  std::string record;

  // Gets the firmware's text as it comes, with the number of its UART, or -1 for semihosting.
  std::function<void(int uart, std::string_view text)> on_output;
  // Called about ten times a second. It may throw to end the run.
  std::function<void()> on_poll;
};

enum class FirmwareEnding {
  Stopped,  // by the end of transmission, or the text to stop at
  Exited,   // through semihosting
  TimedOut,
  CpuFault,  // it stayed or ended in a fault's handler, or locked up
};
std::string_view to_string(FirmwareEnding ending);  // "timed-out"

struct FirmwareResult {
  static constexpr std::uint64_t kCpuHertz = 32'000'000;
  static constexpr std::size_t kMaxOutputBytes = 16 << 20;

  // The NPU's side, summed over the streams, with the first of its faults. `model` is the image.
  RunResult npu;
  std::string board;
  FirmwareEnding ending = FirmwareEnding::Stopped;
  // From semihosting, or from the line "Application exit code: N." that Arm's platform prints.
  std::optional<int> exit_code;
  std::string cause;             // of a time-out or a fault of the CPU
  std::uint64_t cpu_cycles = 0;  // they count instructions and sleep, not a real CPU's time
  std::string output;            // the first kMaxOutputBytes of all the firmware's text

  // The CPU or the NPU faulted, or time ran out.
  bool faulted() const;
  // None of that, no finding, and no exit code but 0.
  bool passed() const;
  std::string fault_message() const;
  std::string summary() const;  // whole lines
  std::string report_json() const;
};

// Faults and time-outs are part of the result. Throws Error if QEMU is missing or does not fit.
FirmwareResult run_firmware(const FirmwareOptions& options);

}  // namespace npusim::conformance
