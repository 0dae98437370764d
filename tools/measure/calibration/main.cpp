// Prints the timing model's error against a table of measurements, and fits its constants.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <set>

#include "tools/measure/calibration/fit.h"

namespace npusim::timing {
namespace {

constexpr std::string_view kUsage =
    R"(usage: npusim-timing TABLE.csv MODELS [--fit | --cross-validate]

Runs MODELS/NETWORK/NPU.tflite for each row of the table, and prints the error.
  --fit             fit the constants to all rows first
  --cross-validate  for each network, fit to the other networks and print this one's error
Exits with 1 if an error is above its limit. docs/timing.md describes the table.
)";

// In percent.
constexpr double kMeanLimit = 4;
constexpr double kWorstLimit = 10;
constexpr double kBeatLimit = 3;
constexpr double kLeftOutMeanLimit = 6;
constexpr std::uint64_t kFewBeats = 1000;  // counts up to this are not judged

class Errors {
 public:
  double add(std::uint64_t value, std::uint64_t measured) {
    const double error = percent_error(value, measured);
    sum_ += std::abs(error);
    worst_ = std::max(worst_, std::abs(error));
    ++count_;
    return error;
  }
  double mean() const { return count_ == 0 ? 0 : sum_ / count_; }
  double worst() const { return worst_; }
  void print(std::string_view what) const {
    if (count_ == 0) return;
    fmt::print("{:<34} {:>3} counts, mean error {:5.2f}%, worst {:5.2f}%\n", what, count_, mean(),
               worst_);
  }

 private:
  double sum_ = 0;
  double worst_ = 0;
  int count_ = 0;
};

void print_constants(const sim::u55::FittedConstants& constants) {
  for (const sim::u55::FittedConstant& constant : sim::u55::kFittedConstants) {
    fmt::print("  {} = {}\n", constant.name, constants.*constant.value);
  }
}

bool print_errors(std::span<Experiment* const> experiments,
                  const sim::u55::FittedConstants& constants) {
  constexpr std::string_view kLine = "{:<18} {:<8} {:<22} {:>10} {:>10} {:>8} {:>8} {:>8} {:>8}\n";
  fmt::print(kLine, "network", "npu", "system", "measured", "npusim", "error", "axi0", "axi1",
             "vela");
  Errors cycles;
  Errors beats;
  Errors vela;
  Errors beside_vela;
  const auto percent = [](double error) { return fmt::format("{:+.2f}%", error); };
  const auto beat_error = [&](std::uint64_t value, std::optional<std::uint64_t> measured) {
    if (!measured) return std::string();
    return percent(*measured > kFewBeats ? beats.add(value, *measured)
                                         : percent_error(value, *measured));
  };
  for (Experiment* experiment : experiments) {
    const Measurement& row = experiment->measurement();
    const Counts counts = experiment->run(constants);
    if (row.vela_estimate) beside_vela.add(counts.cycles, row.cycles);
    fmt::print(kLine, row.network, row.npu, row.system, row.cycles, counts.cycles,
               percent(cycles.add(counts.cycles, row.cycles)),
               beat_error(counts.axi0_beats, row.axi0_beats),
               beat_error(counts.axi1_read_beats, row.axi1_read_beats),
               row.vela_estimate ? percent(vela.add(*row.vela_estimate, row.cycles)) : "");
  }
  fmt::print("\n");
  cycles.print("cycles");
  beats.print(fmt::format("beats, where above {}", kFewBeats));
  beside_vela.print("cycles, where Vela has an estimate");
  vela.print("Vela's estimate");
  return cycles.mean() <= kMeanLimit && cycles.worst() <= kWorstLimit &&
         beats.worst() <= kBeatLimit;
}

bool cross_validate(std::span<Experiment* const> experiments) {
  std::set<std::string> networks;
  for (const Experiment* experiment : experiments) {
    networks.insert(experiment->measurement().network);
  }
  if (networks.size() < 2) throw Error("--cross-validate needs at least two networks");
  bool passed = true;
  for (const std::string& network : networks) {
    std::vector<Experiment*> known;
    std::vector<Experiment*> left_out;
    for (Experiment* experiment : experiments) {
      (experiment->measurement().network == network ? left_out : known).push_back(experiment);
    }
    const sim::u55::FittedConstants constants = fit(known);
    Errors errors;
    for (Experiment* experiment : left_out) {
      errors.add(experiment->run(constants).cycles, experiment->measurement().cycles);
    }
    errors.print(fmt::format("{}, left out", network));
    print_constants(constants);
    passed &= errors.mean() <= kLeftOutMeanLimit;
  }
  return passed;
}

bool run(const std::string& table, const std::string& models, std::string_view action) {
  const std::string systems = std::filesystem::path(table).replace_filename("systems").string();
  std::deque<Experiment> storage;
  std::vector<Experiment*> experiments;
  for (Measurement& measurement : read_measurements(table)) {
    experiments.push_back(&storage.emplace_back(std::move(measurement), models, systems));
  }
  if (action == "--cross-validate") return cross_validate(experiments);
  sim::u55::FittedConstants constants;
  if (action == "--fit") {
    constants = fit(experiments);
    print_constants(constants);
  }
  return print_errors(experiments, constants);
}

}  // namespace
}  // namespace npusim::timing

int main(int argc, char** argv) {
  const std::string_view action = argc == 4 ? argv[3] : "";
  if (argc != 3 && action != "--fit" && action != "--cross-validate") {
    const bool asked = argc == 2 && std::string_view(argv[1]) == "--help";
    fmt::print(asked ? stdout : stderr, "{}", npusim::timing::kUsage);
    return asked ? 0 : 2;
  }
  try {
    return npusim::timing::run(argv[1], argv[2], action) ? 0 : 1;
  } catch (const npusim::DeviceFault& error) {
    fmt::print(stderr, "npusim-timing: {}\n", error.what());
    return 3;
  } catch (const npusim::Error& error) {
    fmt::print(stderr, "npusim-timing: {}\n", error.what());
    return 2;
  }
}
