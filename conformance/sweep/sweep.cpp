#include <fmt/format.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/sweep.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "conformance/bench/workers.h"
#include "conformance/report/model_info.h"
#include "conformance/report/verdict_files.h"
#include "conformance/sweep/reference_samples.h"
#include "conformance/sweep/vela.h"
#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/json.h"
#include "sim/system/system_source.h"

namespace npusim::conformance {
namespace {

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "npusim-sweep-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw Error(fmt::format("cannot make the folder {}: {}", name, std::strerror(errno)));
    }
    path_ = std::filesystem::absolute(name);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// "ethos-u55-128_u55-high-end_shared-sram.tflite"
std::string compiled_name(const SweepRow& row) {
  std::string system = row.system.substr(0, 80);
  std::ranges::replace_if(
      system, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '-');
  return fmt::format("{}_{}_{}.tflite", row.config.name(), system, to_string(row.memory_mode));
}

class Sweeper {
 public:
  Sweeper(const SweepOptions& options, FileLedger& ledger) : options_(options) {
    result_.source = options.source;
    if (options.jobs < 0) throw Error(option("jobs") + " must not be negative");
    plan_rows();
    for (const SweepRow& row : result_.rows) ledger.will_write(row.file);
    // Vela gets a copy, since the source may be a C array or a pipe.
    const driver::tflite::Graph graph = driver::tflite::load(options.source);
    samples_ = write_reference_samples(graph, options, scratch_.path(), result_.notes);
    result_.samples = samples_.count;
    driver::write_file(source_copy(), *graph.file);
    vela_ = find_vela(options.vela);
  }

  SweepResult run() {
    std::int64_t done = 0;
    const auto take = [&](std::size_t index, const WorkOutcome& outcome) {
      take_outcome(index, outcome);
      if (options_.progress) options_.progress(++done, std::ssize(result_.rows));
    };
    run_in_workers(result_.rows.size(), [&](std::size_t index) { return measure(index); }, take,
                   {.jobs = options_.jobs > 0 ? options_.jobs : usable_cores()});
    if (compiled_ == 0) {
      const SweepRow& first = result_.rows[0];
      throw Error(fmt::format("{}: for {}, {}, {}: {}", options_.source, first.config.name(),
                              first.system, to_string(first.memory_mode), first.problem));
    }
    return std::move(result_);
  }

 private:
  std::filesystem::path source_copy() const { return scratch_.path() / "model.tflite"; }
  std::filesystem::path row_folder(std::size_t index) const {
    return scratch_.path() / std::to_string(index);
  }

  void plan_rows() {
    const std::span<const NpuConfig> npus =
        options_.npus.empty() ? NpuConfig::all() : std::span(options_.npus);
    std::vector<std::string> given = options_.systems;
    given.resize(std::max<std::size_t>(given.size(), 1));
    const std::vector<sim::SystemSource> sources(given.begin(), given.end());
    for (const NpuConfig& config : npus) {
      std::vector<MemoryMode> modes = options_.memory_modes;
      if (modes.empty()) modes.push_back(default_memory_mode(config));
      for (std::size_t i = 0; i < sources.size(); ++i) {
        for (const MemoryMode mode : modes) add_row(config, given[i], sources[i], mode);
      }
    }
  }

  void add_row(const NpuConfig& config, const std::string& given, const sim::SystemSource& source,
               MemoryMode mode) {
    const sim::System system = source.for_npu(config);
    SweepRow row{config, system.name, mode, vela_target_arguments(config, given, system, mode)};
    row.vela_arguments.insert(row.vela_arguments.end(), options_.vela_options.begin(),
                              options_.vela_options.end());
    row.clock_mhz = system.clock_mhz;
    if (!names_.insert(compiled_name(row)).second) {
      throw Error(
          fmt::format("{}, {}, {} is asked for twice", config.name(), row.system, to_string(mode)));
    }
    if (!options_.output_directory.empty()) {
      row.file = std::filesystem::path(options_.output_directory) / compiled_name(row);
    }
    result_.rows.push_back(std::move(row));
    // A system file may be a pipe, which a worker could not read again.
    const bool is_file = std::ranges::count(sim::System::preset_names(), system.name) == 0 ||
                         system != sim::System::preset(system.name, config);
    systems_.push_back(is_file
                           ? (scratch_.path() / fmt::format("{}.json", systems_.size())).string()
                           : system.name);
    if (is_file) write_whole(systems_.back(), system.to_json());
  }

  // In a worker.
  std::string measure(std::size_t index) const {
    const SweepRow& row = result_.rows[index];
    RunOptions options;
    options.model = run_vela(vela_, source_copy(), row.vela_arguments, row_folder(index));
    options.inputs = samples_.inputs;
    options.expected = samples_.expected;
    options.device.system = systems_[index];
    options.npu = row.config;
    options.memory_mode = row.memory_mode;
    options.cycle_limit = options_.cycle_limit;
    options.list_all_operations = false;
    const RunResult run = conformance::run(options);
    if (run.fault) throw Error(run.fault->message());
    const driver::Model model = driver::load_model(options.model);
    std::string problem;
    if (!run.mismatches.empty()) {
      const OutputMismatch& first = run.mismatches[0];
      problem = fmt::format("sample {}, output {}: {}; 'npusim verify' names the layer",
                            first.sample, first.output, first.mismatch.summary());
    }
    return json_text({{"problem", problem},
                      {"cycles", run.total->active_cycles},
                      {"arena", model.arena_bytes()},
                      {"fast scratch", fast_scratch_bytes(model)},
                      {"flash", flash_bytes(model)},
                      {"cpu", run.cpu_operators}});
  }

  void take_outcome(std::size_t index, const WorkOutcome& outcome) {
    SweepRow& row = result_.rows[index];
    const std::filesystem::path compiled = vela_result(source_copy(), row_folder(index));
    std::error_code ignored;
    if (std::filesystem::exists(compiled, ignored)) {
      ++compiled_;
      if (!row.file.empty()) driver::write_file(row.file, driver::read_file(compiled));
    } else {
      row.file.clear();
    }
    if (!outcome.failure.empty()) {
      row.problem = outcome.failure;
      return;
    }
    const Json figures = parse_json(outcome.bytes);
    row.problem = figures.at("problem");
    row.exact = row.problem.empty();
    row.cycles = figures.at("cycles");
    row.arena_bytes = figures.at("arena");
    row.fast_scratch_bytes = figures.at("fast scratch");
    row.flash_bytes = figures.at("flash");
    row.cpu_operators = figures.at("cpu");
  }

  const SweepOptions& options_;
  ScratchFolder scratch_;
  SweepResult result_;
  std::set<std::string> names_;
  std::vector<std::string> systems_;  // by row, as RunOptions takes them
  ReferenceSamples samples_;
  std::string vela_;
  int compiled_ = 0;
};

}  // namespace

SweepResult sweep(const SweepOptions& options) {
  return with_verdict_files("sweep", {options.report, options.html}, [&](FileLedger& ledger) {
    // Its scratch files last until the verdict is written.
    Sweeper sweeper(options, ledger);
    SweepResult result = sweeper.run();
    if (!options.report.empty()) write_whole(options.report, result.report_json());
    if (!options.html.empty()) write_whole(options.html, result.html());
    return result;
  });
}

}  // namespace npusim::conformance
