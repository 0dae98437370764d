// Prints the timing model's error against a table of measurements, and fits its constants.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/base/parse_number.h"
#include "tools/measure/calibration/fit.h"

namespace npusim::timing {
namespace {

constexpr std::string_view kUsage = R"(usage: npusim-timing TABLE.csv MODELS [OPTION]...

Runs the model of each row of the table, and prints the error.
  --fit             fit the constants to the rows first
  --cross-validate  for each network, fit to the other networks and print this one's error
  --compare-buses   print how far the TLM bus is from the formula instead
  --set NAME=VALUE  change one constant
  --only TEXT       keep the rows whose "NETWORK NPU SYSTEM" holds the text
  --with-beats      keep the rows that give beats
  --mean PERCENT    the limit of the mean error in cycles
  --worst PERCENT   the limit of the worst
Exits with 1 if an error is above its limit. docs/timing.md describes the table.
)";

// In percent.
constexpr double kMeanLimit = 4;
constexpr double kWorstLimit = 10;
constexpr double kBeatLimit = 3;
constexpr double kLeftOutMeanLimit = 6;
constexpr double kBusMeanLimit = 3;
constexpr double kBusWorstLimit = 8;
constexpr std::uint64_t kFewBeats = 1000;  // counts up to this are not judged

struct Arguments {
  std::string table;
  std::string models;
  std::string action;
  std::vector<std::string> settings;
  std::string only;
  bool with_beats = false;
  std::optional<double> mean;
  std::optional<double> worst;
};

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

std::string percent(double error) { return fmt::format("{:+.2f}%", error); }

std::string label(const Measurement& row) {
  return fmt::format("{:<18} {:<8} {:<28}", row.network, row.npu, row.system);
}

void print_constants(const sim::FamilyTiming& family, const sim::Constants& values) {
  for (std::size_t i = 0; i < family.constants().size(); ++i) {
    fmt::print("  {} = {}\n", family.constants()[i].name, values[i]);
  }
}

bool print_errors(std::span<Experiment* const> experiments, const sim::Constants& constants,
                  const Arguments& arguments) {
  constexpr std::string_view kLine = "{} {:>10} {:>10} {:>8} {:>8} {}\n";
  fmt::print(kLine, label({"network", "npu", "", "system"}), "measured", "npusim", "error", "vela",
             "  beats");
  Errors cycles;
  Errors beats;
  Errors macs;
  Errors vela;
  Errors beside_vela;
  for (Experiment* experiment : experiments) {
    const Measurement& row = experiment->measurement();
    const Counts counts = experiment->run(constants);
    if (row.vela_estimate) beside_vela.add(counts.cycles, row.cycles);
    if (row.mac_active) macs.add(counts.mac_cycles, *row.mac_active);
    std::string beat_errors;
    for (std::size_t i = 0; i < kBeatColumns.size(); ++i) {
      const std::uint64_t measured = row.beats[i].value_or(0);
      const std::uint64_t value = kBeatColumns[i].of(counts);
      if (measured == 0) continue;
      beat_errors +=
          fmt::format("{:>9}", percent(measured > kFewBeats ? beats.add(value, measured)
                                                            : percent_error(value, measured)));
    }
    fmt::print(kLine, label(row), row.cycles, counts.cycles,
               percent(cycles.add(counts.cycles, row.cycles)),
               row.vela_estimate ? percent(vela.add(*row.vela_estimate, row.cycles)) : "",
               beat_errors);
  }
  fmt::print("\n");
  cycles.print("cycles");
  beats.print(fmt::format("beats, where above {}", kFewBeats));
  macs.print("cycles of the MAC array");
  beside_vela.print("cycles, where Vela has an estimate");
  vela.print("Vela's estimate");
  return cycles.mean() <= arguments.mean.value_or(kMeanLimit) &&
         cycles.worst() <= arguments.worst.value_or(kWorstLimit) && beats.worst() <= kBeatLimit;
}

bool compare_buses(std::span<Experiment* const> experiments, const sim::Constants& constants,
                   const Arguments& arguments, const std::string& systems) {
  constexpr std::string_view kLine = "{} {:>10} {:>10} {:>8}  {}\n";
  fmt::print(kLine, label({"network", "npu", "", "system"}), "formula", "tlm", "apart", "beats");
  Errors apart;
  Errors measured;
  bool same_beats = true;
  for (Experiment* experiment : experiments) {
    const Measurement& row = experiment->measurement();
    const Counts formula = experiment->run(constants);
    const Counts tlm = Experiment(row, arguments.models, systems, sim::Bus::Tlm).run(constants);
    same_beats &= formula.beats == tlm.beats;
    measured.add(tlm.cycles, row.cycles);
    fmt::print(kLine, label(row), formula.cycles, tlm.cycles,
               percent(apart.add(tlm.cycles, formula.cycles)),
               formula.beats == tlm.beats ? "same" : "DIFFER");
  }
  fmt::print("\n");
  apart.print("TLM bus against the formula");
  measured.print("TLM bus against the table");
  return same_beats && apart.mean() <= arguments.mean.value_or(kBusMeanLimit) &&
         apart.worst() <= arguments.worst.value_or(kBusWorstLimit);
}

bool cross_validate(std::span<Experiment* const> experiments, const Arguments& arguments) {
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
    const sim::Constants constants = fit(known);
    Errors errors;
    for (Experiment* experiment : left_out) {
      errors.add(experiment->run(constants).cycles, experiment->measurement().cycles);
    }
    errors.print(fmt::format("{}, left out", network));
    print_constants(known[0]->family(), constants);
    passed &= errors.mean() <= arguments.mean.value_or(kLeftOutMeanLimit);
  }
  return passed;
}

template <typename Number>
Number number_from(std::string_view text) {
  if (const std::optional<Number> value = parse_as<Number>(text)) return *value;
  throw Error(fmt::format("'{}' is no number", text));
}

void apply_setting(const sim::FamilyTiming& family, std::string_view setting,
                   sim::Constants& values) {
  const std::size_t equals = setting.find('=');
  const std::span<const sim::FittedConstant> constants = family.constants();
  const auto found =
      std::ranges::find(constants, setting.substr(0, equals), &sim::FittedConstant::name);
  if (found == constants.end() || equals == std::string_view::npos) {
    throw Error(fmt::format("'{}' is not NAME=VALUE for one of the family's constants", setting));
  }
  const int value = number_from<int>(setting.substr(equals + 1));
  if (value < found->min || value > found->max) {
    throw Error(fmt::format("{} must be from {} to {}", found->name, found->min, found->max));
  }
  values[found - constants.begin()] = value;
}

bool is_wanted(const Measurement& row, const Arguments& arguments) {
  const bool has_beats =
      std::ranges::any_of(row.beats, [](const auto& count) { return count.has_value(); });
  return (has_beats || !arguments.with_beats) &&
         fmt::format("{} {} {}", row.network, row.npu, row.system).find(arguments.only) !=
             std::string::npos;
}

bool run(const Arguments& arguments) {
  const std::string systems =
      std::filesystem::path(arguments.table).replace_filename("systems").string();
  std::deque<Experiment> storage;
  std::vector<Experiment*> experiments;
  for (Measurement& row : read_measurements(arguments.table)) {
    if (!is_wanted(row, arguments)) continue;
    experiments.push_back(
        &storage.emplace_back(std::move(row), arguments.models, systems, sim::Bus::Formula));
    if (&storage.back().family() != &storage.front().family()) {
      throw Error("the rows are of several NPU families, which have different constants");
    }
  }
  if (experiments.empty()) throw Error("no row is left");
  if (arguments.action == "--cross-validate") return cross_validate(experiments, arguments);

  const sim::FamilyTiming& family = experiments[0]->family();
  sim::Constants constants = family.fitted_values();
  if (arguments.action == "--fit") {
    constants = fit(experiments);
    print_constants(family, constants);
  }
  for (const std::string& setting : arguments.settings) apply_setting(family, setting, constants);
  return arguments.action == "--compare-buses"
             ? compare_buses(experiments, constants, arguments, systems)
             : print_errors(experiments, constants, arguments);
}

// Nothing if the words are no valid command line.
std::optional<Arguments> parse_arguments(const std::vector<std::string>& words) {
  if (words.size() < 2) return std::nullopt;
  Arguments arguments = {words[0], words[1]};
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool has_value = i + 1 < words.size();
    if (arguments.action.empty() &&
        (word == "--fit" || word == "--cross-validate" || word == "--compare-buses")) {
      arguments.action = word;
    } else if (word == "--with-beats") {
      arguments.with_beats = true;
    } else if (has_value && word == "--set") {
      arguments.settings.push_back(words[++i]);
    } else if (has_value && word == "--only") {
      arguments.only = words[++i];
    } else if (has_value && (word == "--mean" || word == "--worst")) {
      (word == "--mean" ? arguments.mean : arguments.worst) = number_from<double>(words[++i]);
    } else {
      return std::nullopt;
    }
  }
  return arguments;
}

}  // namespace
}  // namespace npusim::timing

int main(int argc, char** argv) {
  try {
    if (const auto arguments = npusim::timing::parse_arguments({argv + 1, argv + argc})) {
      return npusim::timing::run(*arguments) ? 0 : 1;
    }
    const bool asked = argc == 2 && std::string_view(argv[1]) == "--help";
    fmt::print(asked ? stdout : stderr, "{}", npusim::timing::kUsage);
    return asked ? 0 : 2;
  } catch (const npusim::DeviceFault& error) {
    fmt::print(stderr, "npusim-timing: {}\n", error.what());
    return 3;
  } catch (const npusim::Error& error) {
    fmt::print(stderr, "npusim-timing: {}\n", error.what());
    return 2;
  }
}
