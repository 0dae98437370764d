#include <fmt/format.h>
#include <npusim/conformance/firmware.h>
#include <npusim/model/registers.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <tuple>
#include <utility>

#include "conformance/bench/bench.h"
#include "conformance/bench/device_choice.h"
#include "conformance/bench/device_options.h"
#include "conformance/firmware/firmware_checks.h"
#include "conformance/firmware/stream_log.h"
#include "conformance/report/verdict_files.h"
#include "model/base/errors.h"
#include "model/base/files.h"
#include "sim/firmware/machine.h"

namespace npusim::conformance {
namespace {

using sim::firmware::Board;
using sim::firmware::BoardMemory;
using sim::firmware::Ending;
using sim::firmware::Image;

constexpr std::uint64_t kMaxImageFileBytes = std::uint64_t{1} << 30;
constexpr std::uint64_t kMaxLoadedFileBytes = std::uint64_t{2} << 30;
static_assert(FirmwareResult::kCpuHertz == sim::firmware::kCpuHertz);

void check_firmware_options(const FirmwareOptions& options) {
  if (!std::isfinite(options.timeout_seconds) || options.timeout_seconds < 0) {
    throw Error(option("timeout") + " must be a number of seconds, or 0 for no limit");
  }
  if (options.device.mode == Mode::Fast && !options.timeline.empty()) {
    throw Error(fmt::format("{} needs cycles, which only {} counts", option("timeline"),
                            option("mode", "timed")));
  }
  std::error_code ignored;
  if (!options.directory.empty() && !std::filesystem::is_directory(options.directory, ignored)) {
    throw Error(fmt::format("{}: is no folder for semihosting to work in", options.directory));
  }
}

void plan_firmware_files(FileLedger& ledger, const FirmwareOptions& options) {
  ledger.will_write(options.timeline);
  ledger.will_write(options.record);
  plan_device_files(ledger, options.device);
  for (const FirmwareOptions::Dump& dump : options.dumps) ledger.will_write(dump.file);
}

Board chosen_board(const FirmwareOptions& options) {
  constexpr std::uint32_t kMaxTcmBytes = 16 << 20;
  Board board = sim::firmware::board_named(options.board);
  const auto resize = [](sim::firmware::Ram& tcm, std::optional<std::uint32_t> bytes) {
    if (!bytes) return;
    if (*bytes == 0 || *bytes > kMaxTcmBytes || *bytes % sim::firmware::kWindowBytes != 0) {
      throw Error(fmt::format("the {} cannot have {} bytes; use a multiple of 4 KiB up to 16 MiB",
                              tcm.name, *bytes));
    }
    tcm.bytes = *bytes;
  };
  resize(board.memories[0], options.itcm_bytes);
  resize(board.memories[1], options.dtcm_bytes);
  return board;
}

void load_files(const FirmwareOptions& options, const Image& image, BoardMemory& memory) {
  with_context(options.image, [&] { memory.load(options.image, image); });
  for (const FirmwareOptions::Load& load : options.loads) {
    const std::vector<std::uint8_t> bytes = read_bytes(load.file, kMaxLoadedFileBytes);
    with_context(load.file, [&] { memory.load(load.file, load.address, bytes); });
  }
  for (const FirmwareOptions::Dump& dump : options.dumps) {
    with_context(dump.file, [&] { memory.bytes(dump.address, dump.bytes); });
  }
}

// The C libraries split the line at spaces, and keep what is in quotes together.
std::string semihosting_line(const FirmwareOptions& options) {
  const auto quoted = [](const std::string& word) {
    if (!word.empty() && word.find_first_of(" \t") == std::string::npos) return word;
    const char mark = word.find('"') == std::string::npos ? '"' : '\'';
    return mark + word + mark;
  };
  std::string line = options.program_name;
  if (line.empty()) line = quoted(std::filesystem::path(options.image).filename().string());
  for (const std::string& argument : options.arguments) line += " " + quoted(argument);
  return line;
}

sim::firmware::MachineOptions machine_options(const FirmwareOptions& options,
                                              const BoardMemory& memory, const Image& image,
                                              FirmwareResult& result) {
  const Board& board = memory.board();
  const std::uint32_t table =
      options.vector_table
          ? *options.vector_table
          : with_context(options.image, [&] { return memory.find_vector_table(image); });
  with_context("the vector table", [&] { memory.bytes(table, 2 * sizeof table); });
  if (!options.vector_table &&
      sim::firmware::non_secure(table) != sim::firmware::non_secure(board.vector_table)) {
    result.npu.notes.push_back(fmt::format(
        "the CPU starts from the image's vector table at {:#x}; the {} would look at {:#x}", table,
        board.name, board.vector_table));
  }
  const auto on_output = [&](int uart, std::string_view text) {
    result.output += text.substr(0, FirmwareResult::kMaxOutputBytes - result.output.size());
    if (options.on_output) options.on_output(uart, text);
  };
  return {.cpu = {.cortex_m85 = board.cortex_m85,
                  .semihosting = options.semihosting || !options.arguments.empty(),
                  .command_line = semihosting_line(options),
                  .directory = options.directory},
          .vector_table = table,
          .npu_cycle_limit = options.cycle_limit,
          .stop_at_eot = options.stop_at_eot,
          .stop_text = options.stop_at,
          .timeout_seconds = options.timeout_seconds,
          .cpu_cycle_limit = options.cpu_cycle_limit,
          .on_output = on_output,
          .on_poll = options.on_poll};
}

std::optional<int> printed_exit_code(std::string_view output) {
  constexpr std::string_view kLabel = "Application exit code: ";
  const std::size_t at = output.rfind(kLabel);
  int code = 0;
  if (at == std::string_view::npos ||
      std::from_chars(output.data() + at + kLabel.size(), output.data() + output.size(), code).ec !=
          std::errc()) {
    return std::nullopt;
  }
  return code;
}

// What there is to wait for.
std::string describe_npu(Device& device, const Board& board, const Ending& ending, int streams) {
  if (streams == 0 && !ending.npu_running) return "the NPU was never started";
  if (ending.npu_running) {
    return fmt::format("the NPU is still running stream {}, at offset {:#x}",
                       std::max(streams - 1, 0), device.read32(reg::QREAD));
  }
  if (!device.irq()) {
    return fmt::format("the NPU is idle after stream {}, and its IRQ has been cleared",
                       streams - 1);
  }
  return fmt::format("the NPU has ended stream {} and raises IRQ {}, which {}", streams - 1,
                     board.npu_irq,
                     ending.npu_irq_enabled == false ? "the firmware has not enabled in the NVIC"
                                                     : "the firmware has not cleared");
}

void take_ending(const Ending& ending, Device& device, const Board& board, FirmwareResult& result) {
  switch (ending.kind) {
    case Ending::Kind::Stopped:
      result.ending = FirmwareEnding::Stopped;
      break;
    case Ending::Kind::Exited:
      result.ending = FirmwareEnding::Exited;
      break;
    case Ending::Kind::TimedOut:
      result.ending = FirmwareEnding::TimedOut;
      break;
    case Ending::Kind::CpuFault:
      result.ending = FirmwareEnding::CpuFault;
      break;
  }
  result.cause = result.ending != FirmwareEnding::TimedOut
                     ? ending.cause
                     : fmt::format("time ran out: {}; {}", ending.cause,
                                   describe_npu(device, board, ending, result.npu.streams));
  result.exit_code = ending.exit_code;
  if (result.exit_code.value_or(0) == 0) {
    if (const std::optional<int> printed = printed_exit_code(result.output)) {
      result.exit_code = printed;
    }
  }
  result.cpu_cycles = ending.cpu_cycles;
  if (result.npu.total) result.npu.system = ending.system.name;
  result.npu.notes.insert(result.npu.notes.end(), ending.notes.begin(), ending.notes.end());
}

// A stream that outlasts the firmware is run to its end, so that it is checked and recorded whole.
// After a time-out it is cut short.
void close_last_stream(Device& device, const FirmwareOptions& options, StreamLog& log,
                       FirmwareResult& result) {
  const bool timed_out = result.ending == FirmwareEnding::TimedOut;
  if (timed_out) log.expect_interruption();
  if (!timed_out) result.npu.notes.emplace_back("the firmware ended while the NPU was running");
  while ((device.read32(reg::STATUS) & reg::status::kRunning) != 0) {
    if (timed_out) device.interrupt();
    device.run_until_irq(options.cycle_limit);
  }
}

void add_firmware_findings(const Bench& bench, const FirmwareChecks& checks, RunResult& npu) {
  npu.sanitized = true;
  npu.findings = bench.findings();
  npu.findings.insert(npu.findings.end(), checks.findings().begin(), checks.findings().end());
  std::ranges::stable_sort(npu.findings, {}, [](const Finding& finding) {
    return std::tuple(finding.stream, finding.offset);
  });
  npu.notes.emplace_back(
      "reads of unwritten bytes are not checked, since all of a board's memory counts as written");
  if (!checks.incomplete()) return;
  npu.notes.emplace_back(
      "the CPU was too busy beside a stream for all its accesses to be checked for races");
}

FirmwareResult run_on_board(const FirmwareOptions& options) {
  const Board board = chosen_board(options);
  const NpuConfig config = options.npu ? *options.npu : NpuConfig::from_name(board.default_npu);
  board.require_npu(config);
  std::vector<std::uint8_t> file = read_bytes(options.image, kMaxImageFileBytes);
  const Image image = with_context(options.image, [&] { return Image(std::move(file)); });
  BoardMemory memory(board);
  load_files(options, image, memory);

  FirmwareResult result;
  result.board = board.name;
  result.npu.notes = idle_option_notes(options.device);
  result.npu.model = options.image;
  result.npu.config = config;
  result.npu.mode = options.device.mode;
  result.npu.memory_mode = default_memory_mode(config);
  sim::firmware::MachineOptions machine = machine_options(options, memory, image, result);

  DeviceOptions device_options = options.device;
  if (device_options.system.empty()) device_options.system = "no-adapter";
  const DeviceChoice choice(device_options, config,
                            !options.timeline.empty() || !options.html.empty());
  machine.system = choice.system(config);
  Bench bench(choice.make(config),
              {.sanitize = options.sanitize, .record = options.record, .unseen_writes = true});
  Device& device = bench.device();
  memory.lend_to(device.memory());
  StreamLog log(device, board, image, result.npu);
  std::optional<FirmwareChecks> checks;
  if (options.sanitize) {
    checks.emplace(device, image);
    machine.on_access = [&](const auto& access) { return checks->on_cpu_access(access); };
  }

  const Ending ending = sim::firmware::run_machine(memory, image, device, machine);
  take_ending(ending, device, board, result);
  for (const FirmwareOptions::Dump& dump : options.dumps) {
    write_whole(dump.file, as_text(memory.bytes(dump.address, dump.bytes)));
  }
  if (ending.npu_running) close_last_stream(device, options, log, result);
  bench.finish();
  choice.close_rtl();
  result.npu.rtl = choice.rtl_report();
  if (checks) add_firmware_findings(bench, *checks, result.npu);
  if (result.npu.streams == 0 && !result.faulted()) {
    result.npu.notes.emplace_back("the firmware ran no command stream on the NPU");
  }
  if (result.npu.total) result.npu.total->clock_mhz = machine.system.clock_mhz;

  if (!options.report.empty()) write_whole(options.report, result.report_json());
  if (!options.html.empty()) write_whole(options.html, result.npu.profile_html());
  if (!options.timeline.empty()) write_whole(options.timeline, result.npu.timeline_json());
  return result;
}

}  // namespace

FirmwareResult run_firmware(const FirmwareOptions& options) {
  return with_verdict_files("firmware", {options.report, options.html}, [&](FileLedger& ledger) {
    check_firmware_options(options);
    plan_firmware_files(ledger, options);
    return run_on_board(options);
  });
}

}  // namespace npusim::conformance
