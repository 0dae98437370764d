#include "tools/cli/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/sim/system.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <functional>
#include <span>
#include <utility>

#include "conformance/bench/workers.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/parse_number.h"
#include "model/base/user_text.h"
#include "tools/cli/argument_checks.h"
#include "tools/cli/compile_command.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/cli/firmware_command.h"
#include "tools/cli/fvp_command.h"
#include "tools/cli/inspect_commands.h"
#include "tools/cli/verbs.h"
#include "tools/version/version.h"

namespace npusim::cli {
namespace {

using conformance::CheckOptions;
using conformance::DeviceOptions;
using conformance::DiffOptions;
using conformance::ReplayOptions;
using conformance::RunOptions;
using conformance::VerifyOptions;

// How the libraries' messages name an option here: "--cycle-limit 5".
std::string as_flag(std::string_view keyword, std::string_view value) {
  std::string flag = fmt::format("--{}", keyword);
  std::ranges::replace(flag, '_', '-');
  return value.empty() ? flag : fmt::format("{} {}", flag, value);
}

// "ethos-u55-32, -64; ethos-u65-256, -512"
std::string npu_names() {
  std::string text;
  std::string product;
  for (const NpuConfig& config : NpuConfig::all()) {
    const std::string name = config.name();
    const std::size_t dash = name.rfind('-');
    const bool same = std::exchange(product, name.substr(0, dash)) == name.substr(0, dash);
    text += same ? ", " + name.substr(dash) : (text.empty() ? "" : "; ") + name;
  }
  return text;
}

std::string system_help() {
  return fmt::format("{}, a name of Vela's, a JSON file, or vela.ini[:SECTION]",
                     fmt::join(sim::System::preset_names(), ", "));
}

// CLI11 would read 010 as octal and -1 as a huge count.
std::uint64_t parse_count(const std::string& flag, std::string_view text, std::uint64_t lowest,
                          std::uint64_t highest) {
  const std::optional<std::uint64_t> value = parse_whole_number(text);
  if (value && *value >= lowest && *value <= highest) return *value;
  throw Error(fmt::format("{} takes a whole number from {}{}, not '{}'", flag, lowest,
                          highest == UINT64_MAX ? " up" : fmt::format(" to {}", highest), text));
}

double parse_tolerance(const std::string& text) {
  if (const std::optional<double> value = parse_as<double>(text)) return *value;
  throw Error(fmt::format("--tolerance takes a number, such as 1 or 0.01, not '{}'", text));
}

// One command's arguments. Each function binds a flag, or without dashes a required positional
// argument, to a field.
class Arguments {
 public:
  explicit Arguments(CLI::App* app) : app_(app) {}

  CLI::Option* text(const std::string& name, std::string& field, const std::string& type,
                    const std::string& help) {
    return app_->add_option(name, field, help)->type_name(type)->required(!name.starts_with('-'));
  }

  CLI::Option* list(const std::string& name, std::vector<std::string>& field,
                    const std::string& type, const std::string& help) {
    const bool positional = !name.starts_with('-');
    return app_->add_option(name, field, help)
        ->type_name(type)
        ->required(positional)
        ->allow_extra_args(positional);
  }

  template <typename Field>
  CLI::Option* number(const std::string& name, Field& field, std::uint64_t lowest,
                      std::uint64_t highest, const std::string& help) {
    const std::function<void(const std::string&)> store = [=, &field](const std::string& value) {
      field = static_cast<Field>(parse_count(name, value, lowest, highest));
    };
    return app_->add_option_function(name, store, help)->type_name("N");
  }

  template <typename Field>
  CLI::Option* bytes(const std::string& name, Field& field, const std::string& help) {
    const std::function<void(const std::string&)> store = [=, &field](const std::string& value) {
      field = parse_byte_size(name, value);
    };
    return app_->add_option_function(name, store, help)->type_name("BYTES");
  }

  // Given more than once, it names several .ini files, as Vela's --config does.
  void system(std::string& field) {
    const std::function<void(const std::vector<std::string>&)> store =
        [&field](const auto& values) { field = fmt::format("{}", fmt::join(values, ",")); };
    app_->add_option_function("--system", store, system_help())
        ->type_name("NAME|FILE")
        ->allow_extra_args(false);
  }

  CLI::Option* declared(const std::string& name) { return app_->get_option(name); }

  // A flag whose value `parse` turns into the field's type.
  template <typename Field, typename Parse>
  void choice(const std::string& name, Field& field, Parse parse, const std::string& type,
              const std::string& help) {
    const std::function<void(const std::string&)> store = [=, &field](const std::string& value) {
      field = parse(value);
    };
    app_->add_option_function(name, store, help)->type_name(type);
  }

  // The same for a list, which has commas between its values or gives the flag again.
  template <typename Value, typename Parse>
  void choices(const std::string& name, std::vector<Value>& field, Parse parse,
               const std::string& help) {
    const std::function<void(const std::vector<std::string>&)> store = [=,
                                                                        &field](const auto& lists) {
      for (const std::string& list : lists) {
        for (std::size_t begin = 0, end = 0; begin <= list.size(); begin = end + 1) {
          end = std::min(list.find(',', begin), list.size());
          const std::string value(
              without_blanks(std::string_view(list).substr(begin, end - begin)));
          if (value.empty()) throw Error(fmt::format("{} has an empty entry in '{}'", name, list));
          field.push_back(parse(value));
        }
      }
    };
    app_->add_option_function(name, store, help)->type_name("A,B")->allow_extra_args(false);
  }

  void types(const std::string& name, std::vector<DataType>& field, const std::string& help) {
    const std::function<void(const std::vector<std::string>&)> store =
        [&field](const auto& values) {
          for (const std::string& value : values) field.push_back(data_type_from_name(value));
        };
    app_->add_option_function(name, store, help)->type_name("TYPE")->allow_extra_args(false);
  }

  void ignored_flag(const std::string& name, const std::string& help) {
    app_->add_flag(name, help);
  }
  void flag(const std::string& name, bool& field, const std::string& help) {
    app_->add_flag(name, field, help);
  }
  CLI::Option* cleared_flag(const std::string& name, bool& field, const std::string& help) {
    return app_->add_flag_callback(
        name, [&field] { field = false; }, help);
  }

 private:
  CLI::App* app_;
};

constexpr std::uint64_t kAnyCount = UINT64_MAX;
constexpr const char* kModelHelp =
    "Vela's .tflite or raw .npz, a C array of either, or an ExecuTorch .pte or .bpte";
constexpr const char* kMemoryModeHelp =
    "shared-sram (U55's default), dedicated-sram (the others') or sram-only. A .pte states its own";
constexpr const char* kSanitizeHelp =
    "Report races, reads of unwritten bytes and unwritten outputs";

void declare_rtl(Arguments& args, sim::RtlOptions& rtl) {
  for (CLI::Option* option :
       {args.text("--rtl", rtl.units, "UNITS",
                  "Run mac, output or dma, separated by commas, as RTL; UNIT=FILE loads a plug-in"),
        args.text("--rtl-mismatch-waves", rtl.mismatch_waves, "F.vcd",
                  "Where the waveform around a mismatch goes"),
        args.text("--rtl-export", rtl.export_directory, "DIR",
                  "Write each unit's stimulus and expected responses"),
        args.number("--rtl-seed", rtl.seed, 0, kAnyCount, "Seed of the back-pressure"),
        args.number("--rtl-stall", rtl.stall_percent, 0, 90,
                    "Percentage of cycles with back-pressure"),
        args.cleared_flag("--rtl-keep-going", rtl.stop_at_mismatch, "Go on after a wrong value")}) {
    option->group("RTL");
  }
  for (const char* name :
       {"--rtl-seed", "--rtl-stall", "--rtl-keep-going", "--rtl-mismatch-waves"}) {
    args.declared(name)->needs("--rtl");
  }
}

void declare_device(Arguments& args, DeviceOptions& device,
                    const std::string& modes = "timed|fast") {
  args.choice("--mode", device.mode, conformance::mode_from_name, modes,
              "timed (the default) counts cycles on SystemC; fast only computes");
  args.system(device.system);
  args.choice("--bus", device.bus, sim::bus_from_name, "formula|tlm",
              "formula (the default) computes memory's time; tlm sends every burst");
  args.text("--design", device.design, "F.json",
            "Change the NPU's bus, buffers or rates; not calibrated");
  args.text("--waves", device.rtl.waves, "F.vcd",
            "Write the units' waveforms; with --rtl, the RTL's");
  args.number("--threads", device.threads, 1, 1024,
              "Threads for large operations in fast mode (default 1)");
  declare_rtl(args, device.rtl);
}

void declare_cycle_limit(Arguments& args, std::uint64_t& limit) {
  args.number("--cycle-limit", limit, 1, kAnyCount,
              fmt::format("Fault if a stream needs more cycles (default {})", kDefaultCycleLimit));
}

void declare_load(Arguments& args, driver::LoadOptions& load) {
  args.text("--method", load.method, "NAME",
            "An ExecuTorch method or a TFLite signature (default: forward, or the first)");
  args.list("--external", load.external, "F.ptd",
            "An ExecuTorch program's external data (default: the .ptd files beside it)");
  args.text("--constants", load.constants, "F",
            "A bare command stream's weights, as a C array or raw bytes");
  args.text("--layout", load.layout, "F.json", "Where a bare command stream keeps its tensors");
}

void declare(Arguments& args, RunOptions& options) {
  args.text("MODEL", options.model, "FILE", kModelHelp);
  declare_load(args, options.load);
  args.choice("--cpu", options.cpu, conformance::cpu_mode_from_name, "run|skip",
              "skip passes over CPU operators that npusim lacks, to count cycles");
  args.number("--loop-limit", options.loop_limit, 0, kAnyCount,
              fmt::format("Turns that a program's loops may take in one inference (default {})",
                          driver::kDefaultLoopLimit));
  args.list(
      "-i,--input", options.inputs, "F",
      "Once for each input: a .npy or raw file, a stacked .npy, or a folder (default: random)");
  args.list("-e,--expect", options.expected, "F", "The same for each expected output");
  args.choice(
      "--tolerance", options.tolerance, parse_tolerance, "N",
      "Accept outputs within N codes or quantization steps; below 1, within that difference");
  args.list("--exclude", options.exclude, "GLOB", "Leave these files of a data set's folders out");
  args.text("--output-dir", options.output_directory, "DIR", "Write output0.npy, output1.npy, ...");
  args.types("--output-type", options.output_types,
             "The type of all outputs, or of each, where a raw .npz gives none");
  args.number("--seed", options.seed, 0, kAnyCount, "Seed of random inputs (default 1)");
  args.number("--repeat", options.repeat, 1, 10'000'000,
              "Run this many times, each from the same inputs and state");
  args.flag("--keep-state", options.keep_state,
            "Carry variable tensors from each sample of a data set to the next");
  args.choice("--npu", options.npu, NpuConfig::from_name, "NAME",
              fmt::format("{} (default: the model's)", npu_names()));
  declare_device(args, options.device);
  options.jobs = conformance::usable_cores();
  args.declared("--threads")
      ->description("Cores for a data set (default: all), or for large operations in fast mode")
      ->each([&options](const std::string& value) {
        options.jobs = static_cast<int>(parse_whole_number(value).value_or(1));
      });
  args.choice("--memory-mode", options.memory_mode, memory_mode_from_name, "NAME", kMemoryModeHelp);
  args.bytes("--arena", options.arena_bytes,
             "The bytes that the target has for the arena, such as 256KiB");
  args.bytes("--memory-limit", options.memory_limit, "Bytes of device memory (default 4 GiB)");
  declare_cycle_limit(args, options.cycle_limit);
  args.flag("--sanitize", options.sanitize, kSanitizeHelp);
  args.number("--max-active-cycles", options.max_active_cycles, 0, kAnyCount,
              "Exit with 1 if an inference takes more cycles");
  args.text("--labels", options.labels, "F",
            "Each sample's class, as .npy or text, to give the accuracy of the first output");
  args.text("--source", options.source, "F",
            "The .tflite or .tosa that went into the compiler, to add up cycles by its layers");
  args.text("--debug-db", options.debug_db, "F.xml", "The same from Vela's --enable-debug-db file");
  args.text("--report", options.report, "F.json", "Write results, and each operation's profile");
  args.text("--html", options.html, "F.html", "Write the profile as one self-contained page");
  args.text("--timeline", options.timeline, "F.json",
            "Write a trace for Perfetto, one track per unit");
  args.text("--record", options.record, "F.trace", "Record a trace for 'npusim replay'");
}

void declare(Arguments& args, conformance::SweepOptions& options) {
  args.text("SOURCE", options.source, "FILE", "A .tflite that Vela has not compiled");
  args.choices("--npu", options.npus, NpuConfig::from_name,
               fmt::format("{} (default: all)", npu_names()));
  args.choices("--system", options.systems, std::identity(),
               system_help() + " (default: each NPU's own)");
  args.choices("--memory-mode", options.memory_modes, memory_mode_from_name,
               "shared-sram, dedicated-sram or sram-only (default: each NPU's own)");
  args.list("-i,--input", options.inputs, "F",
            "Once for each input: a tensor, a stacked .npy, or a folder (default: random)");
  args.number("--seed", options.seed, 0, kAnyCount, "Seed of random inputs (default 1)");
  declare_cycle_limit(args, options.cycle_limit);
  args.text("--vela", options.vela, "PROGRAM", "The compiler (default: vela, on PATH)");
  args.list("--vela-option", options.vela_options, "WORD",
            "A further argument for Vela, as in --vela-option=--optimise=Size");
  args.number("-j,--jobs", options.jobs, 1, 4096, "Worker processes (default: one for each core)");
  args.text("--output-dir", options.output_directory, "DIR", "Keep the compiled models");
  args.text("--report", options.report, "F.json", "Write the rows");
  args.text("--html", options.html, "F.html",
            "Write the table and a plot as one self-contained page");
}

void declare(Arguments& args, CheckOptions& options) {
  args.list("PATH", options.paths, "",
            "Folders of cases, compiled files in them, traces, or .jsonl files of view cases");
  args.list("--exclude", options.exclude, "GLOB", "Leave these files and folders out on purpose");
  declare_device(args, options.device, "timed|fast|both");
  args.choice("--memory-mode", options.memory_mode, memory_mode_from_name, "NAME", kMemoryModeHelp);
  declare_cycle_limit(args, options.cycle_limit);
  args.ignored_flag("--sanitize", "Always on in this command");
  args.number("-j,--jobs", options.jobs, 1, 4096, "Worker processes (default: one for each core)");
  args.text("--shard", options.shard, "I/N", "Check only the I-th of N parts; I counts from 1");
  args.number("--timeout", options.timeout_seconds, 1, 1'000'000,
              "Fail a case after this many seconds");
  args.text("--junit", options.junit, "F.xml", "Write a JUnit report");
  args.text("--report", options.report, "F.json", "Write the counts and the failures");
}

void declare(Arguments& args, ReplayCommandOptions& command) {
  ReplayOptions& options = command.replay;
  args.list("TRACE", command.traces, "", "Recorded traces, or their text forms");
  declare_device(args, options.device);
  declare_cycle_limit(args, options.cycle_limit);
  args.bytes("--memory-limit", options.memory_limit, "Bytes of device memory (default 4 GiB)");
  args.flag("--sanitize", options.sanitize, kSanitizeHelp);
  args.text("--record", options.record, "F.trace", "Record the replay, with this device's results");
  args.text("--report", options.report, "F.json", "Write the counts and the first difference");
  args.text("--junit", options.junit, "F.xml", "Write a JUnit report");
  args.text("--html", options.html, "F.html", "Write the profile of one trace as a page");
  args.number("--max-active-cycles", options.max_active_cycles, 0, kAnyCount,
              "Exit with 1 if a trace takes more cycles");
}

void declare(Arguments& args, ConvertOptions& options) {
  args.text("TRACE", options.trace, "FILE", "A trace in either form");
  args.text("-o,--output", options.output, "F", "The file to write")->required();
  args.text("--to", options.form, "text|listing|binary",
            "Its form (default: binary if F ends in .trace); listing is text with the streams as "
            "commands");
}

void declare(Arguments& args, FuzzCommandOptions& command) {
  conformance::FuzzOptions& options = command.fuzz;
  args.number("--seed", options.seed, 0, kAnyCount, "The first program's seed (default 1)");
  args.number("--count", options.count, 1, kAnyCount, "Programs, one for each seed (default 1000)");
  args.text("--family", options.family, "NAME", "Only commands, tensors or graphs");
  args.choice("--npu", options.npu, NpuConfig::from_name, "NAME",
              fmt::format("{} (default: all)", npu_names()));
  declare_device(args, options.device, "both|timed|fast");
  args.text("--output-dir", options.trace_directory, "DIR",
            "Where failures' traces go (default .)");
  args.number("--max-failures", options.max_failures, 1, 1'000'000,
              "Stop after so many (default 5)");
  args.flag("--coverage", command.list_every_bin, "List every coverage bin");
  args.flag("--require-coverage", options.require_coverage, "Exit with 1 if a bin stays empty");
  args.text("--junit", options.junit, "F.xml", "Write a JUnit report, with a case for each seed");
  args.text("--report", options.report, "F.json", "Write the failures and the coverage");
}

void declare(Arguments& args, CompileCommandOptions& options) {
  args.text("SOURCE", options.source, "FILE", "An int8 .tflite that Vela has not compiled");
  args.text("-o,--output", options.output, "F.npz", "The result, in Vela's raw format")->required();
  args.text("--npu", options.npu, "NAME",
            fmt::format("{} (default: {})", npu_names(), options.npu));
  args.system(options.system);
  args.text("--memory-mode", options.memory_mode, "NAME", kMemoryModeHelp);
  args.flag("--no-fuse", options.no_fuse, "Keep each operator, view and concatenation apart");
  args.flag("--tune", options.tune,
            "Search for schedules on the timed device, and log the winners");
  args.number("--trials", options.trials, 1, 100'000,
              fmt::format("Schedules to try for each operation (default {})", options.trials))
      ->needs("--tune");
  args.text("--tuning-log", options.tuning_log, "F.json",
            "Reuse this log; --tune also adds to it (default then: OUTPUT as .tuning.json)");
  args.flag("--explain", options.explain, "List the fused graph and each operation's schedule");
  args.text("--dot", options.dot, "F.dot", "Write the fused graph for Graphviz");
}

void declare(Arguments& args, VerifyOptions& options) {
  args.text("SOURCE", options.source, "FILE",
            "The .tflite or .tosa file that went into the compiler");
  args.text("COMPILED", options.compiled, "FILE", kModelHelp);
  declare_load(args, options.load);
  args.number("--delegate", options.delegate, 0, INT32_MAX,
              "Which delegate of a .pte the .tosa is for, from 0 (default: the one that fits)");
  args.list("-i,--input", options.inputs, "F",
            "For each input: a .npy or raw file (default: random)");
  args.number("--seed", options.seed, 0, kAnyCount, "Seed of random inputs (default 1)");
  args.text("--debug-db", options.debug_db, "F.xml",
            "Vela's --enable-debug-db file, to help tell alike layers apart");
  declare_cycle_limit(args, options.cycle_limit);
  args.text("--dump", options.dump, "DIR", "Write every layer of both sides as .npy");
  args.text("--report", options.report, "F.json", "Write the mismatches and each layer's outcome");
}

void declare(Arguments& args, DiffOptions& options) {
  args.text("A", options.a, "FILE", "The earlier or expected one");
  args.text("B", options.b, "FILE", "The later or actual one");
}

void declare(Arguments& args, InfoOptions& options) {
  args.text("MODEL", options.model, "FILE", kModelHelp);
  declare_load(args, options.load);
  args.text("--report", options.report, "F.json", "Write the same as JSON");
}

void declare(Arguments& args, DisasmOptions& options) {
  args.text("MODEL", options.file, "FILE",
            "A compiled model, a driver payload, or what 'npusim asm' wrote");
  declare_load(args, options.load);
  args.number("--stream", options.stream, 0, INT32_MAX, "List only this stream, counting from 0");
  args.text("--npu", options.npu, "NAME", "Whose commands bare words are (default: a U55's)");
  args.flag("--raw", options.raw, "Take the file as command words, even without a STOP at its end");
  args.text("-o,--output", options.output, "F", "Write the listing to a file");
}

void declare(Arguments& args, AsmOptions& options) {
  args.text("LISTING", options.listing, "FILE", "As 'npusim disasm' prints it");
  args.text("--npu", options.npu, "NAME", "Whose commands they are (default: a U55's)");
  args.text("-o,--output", options.output, "F", "The file for the little-endian command words")
      ->required();
}

void declare(Arguments& args, FirmwareCommandOptions& command) {
  conformance::FirmwareOptions& options = command.firmware;
  args.text("IMAGE", options.image, "FILE", "Cortex-M firmware, as ELF or Intel HEX");
  args.text("--board", options.board, "NAME", "corstone-300 (the default), -310, -315 or -320");
  args.choice("--npu", options.npu, NpuConfig::from_name, "NAME",
              fmt::format("{} (default: the board's)", npu_names()));
  args.list("--load", command.loads, "F@ADDRESS", "Put a file into memory before the start");
  args.list("--dump", command.dumps, "F@ADDRESS,BYTES", "Write memory to a file at the end");
  args.flag(
      "--semihosting", options.semihosting,
      "Let the firmware use your files and run commands, as '-- ARGUMENTS' at the end does too");
  args.number("--vector-table", options.vector_table, 0, UINT32_MAX,
              "The address that the CPU starts from (default: the image's)");
  args.text("--stop-at", options.stop_at, "TEXT", "Stop when the UART has sent this text");
  args.choice(
      "--timeout", options.timeout_seconds,
      [](const std::string& text) { return parse_seconds("--timeout", text); }, "SECONDS",
      "Fail after so much of the host's time (default 120; 0 is no limit)");
  args.number("--cpu-cycle-limit", options.cpu_cycle_limit, 0, kAnyCount,
              "Fail after so many of the CPU's cycles");
  declare_device(args, options.device);
  declare_cycle_limit(args, options.cycle_limit);
  args.flag("--sanitize", options.sanitize,
            "Report races, also with the CPU, and streams that overrun a variable");
  args.text("--report", options.report, "F.json", "Write results, and each operation's profile");
  args.text("--html", options.html, "F.html", "Write the profile as one self-contained page");
  args.text("--timeline", options.timeline, "F.json", "Write a trace for Perfetto");
  args.text("--record", options.record, "F.trace", "Record a trace that replays without QEMU");
}

void declare(Arguments& args, conformance::DemoOptions& options) {
  args.number("DIGIT", options.digit, 0, 9, "Whose image to classify, 0 to 9 (default 3)");
  args.text("--output-dir", options.output_directory, "DIR",
            "Keep the model, the image, the scores and the profile there");
}

void declare(Arguments& args, FvpLinksOptions& options) {
  args.text("DIR", options.directory, "", "The folder for them, to be put first on PATH");
}

struct CommandLine : CLI::App {
  using CLI::App::App;
  std::vector<std::string> words;  // after the program's name
};

// Returns the options that the command will get.
template <typename Options>
Options& add_command(CommandLine& app, int& exit_code, const std::string& name,
                     int (*command)(const Options&), const std::string& help) {
  const auto options = std::make_shared<Options>();
  CLI::App* subcommand = app.add_subcommand(name, help);
  // Declaring every command's flags would take longer than a small inference.
  subcommand->preparse_callback([=, &app](std::size_t /*remaining*/) {
    Arguments args(subcommand);
    declare(args, *options);
    refuse_lost_values(app.words, [&](const std::string& flag) {
      const CLI::Option* option = subcommand->get_option_no_throw(flag);
      return option != nullptr && option->get_items_expected_min() > 0;
    });
  });
  subcommand->callback([=, &exit_code] { exit_code = command(*options); });
  return *options;
}

int parse_and_run(int argc, const char* const* argv) {
  // The FVP's flags follow rules of their own.
  if (argc > 1 && std::string_view(argv[1]) == "fvp") return fvp_command({argv + 2, argv + argc});
  CommandLine app("A bit-exact, cycle-approximate simulator of the Arm Ethos-U55, U65 and U85",
                  "npusim");
  app.set_version_flag("--version", fmt::format("npusim {} ({})", version(), git_revision()));
  app.require_subcommand(0, 1);
  app.footer(
      "Exit codes: 0 matched; 1 mismatch, finding or broken budget; 2 could not start; 3 device "
      "fault");
  int code = kExitRefused;
  add_command(app, code, "demo", demo_command,
              "Classify a handwritten digit with a built-in model");
  add_command(app, code, "run", run_command,
              "Run a compiled model, compare its outputs and count its cycles");
  add_command(app, code, "check", check_command, "Run every case in some folders");
  FirmwareCommandOptions& firmware =
      add_command(app, code, "firmware", firmware_command,
                  "Run Cortex-M firmware on a Corstone board, with QEMU as its CPU");
  // Arguments switch semihosting on, so a stray word must never count as one.
  if (argc > 1 && std::string_view(argv[1]) == "firmware") {
    const char* const* end = argv + argc;
    const char* const* dashes = std::find(argv, end, std::string_view("--"));
    if (dashes != end) firmware.firmware.arguments.assign(dashes + 1, end);
    argc = static_cast<int>(dashes - argv);
  }
  add_command(app, code, "fvp-links", fvp_links_command,
              "Write launchers that have the names of Arm's FVPs and take their flags");
  add_command(app, code, "sweep", sweep_command,
              "Have Vela compile a model for many NPUs, and give exactness, time and memory");
  add_command(app, code, "replay", replay_command,
              "Run a trace again, and stop at the first difference");
  add_command(app, code, "convert", convert_command, "Convert a trace to or from its text form");
  add_command(app, code, "fuzz", fuzz_command,
              "Run random programs on both devices against a reference");
  add_command(app, code, "compile", compile_command,
              "Lower an int8 source model through npusim's own driver");
  add_command(app, code, "verify", verify_command,
              "Name the first layer where a compiled model differs from its source");
  add_command(app, code, "diff", diff_command, "Compare two traces, two reports or two tensors");
  add_command(app, code, "info", info_command,
              "List what a model needs: NPU, memory, tensors, CPU operators");
  add_command(app, code, "disasm", disasm_command, "List a model's command streams");
  add_command(app, code, "asm", asm_command, "Turn a listing into command words");
  app.words.assign(argv + 1, argv + argc);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> used = app.get_subcommands();
    throw Error(fmt::format("{}; see 'npusim {}--help'", error.what(),
                            used.empty() ? "" : used[0]->get_name() + " "));
  }
  if (app.get_subcommands().empty()) std::fputs(app.help().c_str(), stderr);
  return code;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  set_option_spelling(as_flag);
  const FileLedger ledger;
  try {
    const int code = parse_and_run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw Error("cannot write to standard output");
    return code;
  } catch (const DeviceFault& fault) {
    log_error(fault.what());
    return fault.fault().kind == FaultKind::RtlMismatch ? kExitMismatch : kExitFault;
  } catch (const std::bad_alloc&) {
    log_error("out of memory");
  } catch (const std::exception& error) {
    log_error(error.what());
    withdraw_named_verdicts(std::vector<std::string>(argv + 1, argv + argc), error.what());
  }
  return kExitRefused;
}

}  // namespace npusim::cli
