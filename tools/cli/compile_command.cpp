#include "tools/cli/compile_command.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/sim/timed_device.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/pending_file.h"
#include "model/base/text.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"

namespace npusim::cli {
namespace {

namespace graph = driver::graph;

// A file's system may change and keep its name, so its settings count too.
std::string name_in_log(const sim::System& system, const NpuConfig& npu) {
  if (system == sim::System::default_for(npu)) return graph::CompileOptions().system;
  const std::string json = system.to_json();
  return fmt::format("{}-{:08x}", system.name, XXH32(json.data(), json.size(), 0));
}

std::string tuning_log_path(const CompileCommandOptions& options) {
  if (!options.tuning_log.empty() || !options.tune) return options.tuning_log;
  if (is_stream_output(options.output)) {
    throw Error(fmt::format("no log can lie beside {}; give --tuning-log", options.output));
  }
  return std::filesystem::path(options.output).replace_extension(".tuning.json").string();
}

graph::TuningLog log_so_far(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable) ? graph::TuningLog::load(path)
                                                   : graph::TuningLog();
}

void refuse_shared_paths(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    std::error_code error;
    const std::filesystem::path real =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
    if (path.empty() || error) continue;
    if (std::ranges::count(seen, real) > 0) {
      throw Error(fmt::format("{}: it is named twice, and would be overwritten", path));
    }
    seen.push_back(real);
  }
}

std::string tune(const graph::Graph& source, const graph::CompileOptions& settings,
                 const sim::System& system, int trials, graph::TuningLog& log) {
  ProgressBar bar("trials");
  const graph::TuningReport report =
      graph::tune(source, settings,
                  {.make_device = [&] { return sim::make_timed_device(settings.npu, system); },
                   .trials = trials,
                   .progress = [&](int done, int total) { bar.update(done, total); }},
                  log);
  std::uint64_t tried = 0;
  std::uint64_t known = 0;
  for (const graph::TunedOperation& operation : report.operations) {
    tried += operation.trials;
    known += operation.trials == 0;
  }
  return fmt::format("tuned on {}: {} cycles, from {} ({}; {} of {} known from the log)\n",
                     system.name, grouped(report.tuned_cycles), grouped(report.untuned_cycles),
                     counted(tried, "trial"), known,
                     counted(report.operations.size(), "operation"));
}

std::string explanation(const graph::Compilation& result) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(result.operations.size());
  for (const graph::PlannedOperation& operation : result.operations) {
    rows.push_back({operation.workload,
                    driver::to_string(operation.schedule) + (operation.bricks ? ", NHCWB16" : ""),
                    operation.node});
  }
  return fmt::format("{}operations:\n{}", graph::to_string(result.graph), text_table("<<<", rows));
}

std::string summary(const std::string& path, const graph::Compilation& result) {
  const driver::Model& model = result.model;
  const std::uint64_t fast = model.region_bytes[driver::kFastScratchRegion];
  return fmt::format("{}: {}, {}; stream {}, constants {}, arena {}{}\n", path, model.config.name(),
                     counted(result.operations.size(), "operation"),
                     byte_size(model.streams[0].words.size() * 4),
                     byte_size(model.constant_bytes()), byte_size(model.arena_bytes()),
                     fast > 0 ? ", fast scratch " + byte_size(fast) : "");
}

}  // namespace

int compile_command(const CompileCommandOptions& options) {
  FileLedger ledger;
  ledger.will_write(options.output);
  ledger.will_write(options.dot);
  if (!options.system.empty() && !options.tune && options.tuning_log.empty()) {
    log_note("--system changes nothing without --tune or --tuning-log");
  }
  graph::CompileOptions settings = {.npu = NpuConfig::from_name(options.npu),
                                    .fuse = !options.no_fuse};
  if (!options.memory_mode.empty())
    settings.memory_mode = memory_mode_from_name(options.memory_mode);
  const sim::System system = sim::System::load(options.system, settings.npu);
  settings.system = name_in_log(system, settings.npu);
  const std::string log_path = tuning_log_path(options);
  for (const std::string& other : {options.source, options.output, options.dot}) {
    refuse_shared_paths({other, log_path});
  }

  const graph::Graph source = graph::import_tflite(options.source);
  graph::TuningLog log;
  if (!log_path.empty())
    log = options.tune ? log_so_far(log_path) : graph::TuningLog::load(log_path);
  std::string tuning;
  const graph::Compilation result = with_context(options.source, [&] {
    if (options.tune) tuning = tune(source, settings, system, options.trials, log);
    return graph::compile(source, settings, log);
  });

  // The log goes first: it took the longest to make.
  if (options.tune) log.save(log_path);
  if (!options.dot.empty()) driver::write_file(options.dot, graph::to_dot(result.graph));
  driver::write_file(options.output, graph::to_vela_raw(result.model));
  if (options.explain) print_result(explanation(result));
  print_result(tuning + summary(options.output, result));
  if (!log_path.empty()) {
    const auto reused =
        std::ranges::count_if(result.operations, &graph::PlannedOperation::from_log);
    print_result(fmt::format("{}: schedules for {} of {}\n", log_path, reused,
                             counted(result.operations.size(), "operation")));
  }
  return kExitMatched;
}

}  // namespace npusim::cli
