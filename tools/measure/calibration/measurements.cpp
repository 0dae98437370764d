#include "tools/measure/calibration/measurements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/files.h>
#include <npusim/sim/timed_device.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/printable.h"
#include "model/base/user_text.h"
#include "sim/systemc/calibration.h"
#include "tools/measure/calibration/csv_table.h"

namespace npusim::timing {
namespace {

using Row = std::map<std::string, std::string>;

std::vector<std::string_view> known_columns() {
  std::vector<std::string_view> names = {"network", "layer",      "npu",
                                         "file",    "system",     "memory_mode",
                                         "cycles",  "mac_active", "vela_estimate"};
  for (const auto& column : kBeatColumns) names.push_back(column.name);
  return names;
}

const std::string& required(const Row& row, const std::string& column) {
  const auto cell = row.find(column);
  if (cell == row.end()) throw Error(fmt::format("it gives no '{}'", column));
  return cell->second;
}

std::uint64_t count(const Row& row, const std::string& column) {
  std::string_view text = required(row, column);
  // A column with gaps becomes a column of floats in many programs.
  for (const std::string_view ending : {".0", ",0", ".00", ",00"}) {
    if (text.ends_with(ending)) text.remove_suffix(ending.size());
  }
  const std::uint64_t value = parse_whole_number(text).value_or(0);
  if (value > 0) return value;
  throw Error(fmt::format("'{}' is '{}', not a count above 0 in plain digits", column,
                          required(row, column)));
}

std::optional<std::uint64_t> optional_count(const Row& row, const std::string& column) {
  return row.contains(column) && row.at(column) != "0" ? std::optional(count(row, column))
                                                       : std::nullopt;
}

Measurement parse_row(const Row& row) {
  Measurement measurement = {.network = required(row, row.contains("layer") ? "layer" : "network"),
                             .npu = lower_cased(required(row, "npu")),
                             .file = row.contains("file") ? row.at("file") : "",
                             .system = required(row, "system"),
                             .memory_mode = required(row, "memory_mode"),
                             .cycles = count(row, "cycles"),
                             .mac_active = optional_count(row, "mac_active"),
                             .vela_estimate = optional_count(row, "vela_estimate")};
  for (std::size_t i = 0; i < kBeatColumns.size(); ++i) {
    measurement.beats[i] = optional_count(row, std::string(kBeatColumns[i].name));
  }
  return measurement;
}

std::string model_path(const Measurement& row, const std::string& models) {
  const std::string folder = fmt::format("{}/{}/", models, row.network);
  if (!row.file.empty()) return folder + row.file;
  const std::string raw = folder + row.npu + ".npz";
  return std::filesystem::exists(raw) ? raw : folder + row.npu + ".tflite";
}

}  // namespace

std::vector<Measurement> read_measurements(const std::string& path) {
  const std::string text = read_text(path, driver::kMaxFileBytes);
  const CsvTable table = with_context(path, [&] { return parse_csv(text, "npu"); });
  std::vector<Measurement> measurements;
  measurements.reserve(table.rows.size());
  for (const CsvTable::Row& row : table.rows) {
    measurements.push_back(with_context(fmt::format("{}, row {}", path, row.number),
                                        [&] { return parse_row(row.cells); }));
  }
  const std::vector<std::string_view> known = known_columns();
  for (const std::string& column : table.columns) {
    const auto fills = [&](const CsvTable::Row& row) { return row.cells.contains(column); };
    if (std::ranges::count(known, column) > 0 || std::ranges::none_of(table.rows, fills)) continue;
    fmt::print(stderr, "npusim-timing: note: the column '{}' is not compared; the columns are {}\n",
               printable(column), fmt::join(known, ", "));
  }
  if (measurements.empty()) throw Error(fmt::format("{} holds no measurement", path));
  return measurements;
}

Experiment::Experiment(Measurement measurement, const std::string& models,
                       const std::string& systems, sim::Bus bus)
    : measurement_(std::move(measurement)),
      model_(driver::load_model(model_path(measurement_, models))) {
  const std::string file = fmt::format("{}/{}.json", systems, measurement_.system);
  device_ = sim::make_timed_device(
      model_.config,
      sim::System::load(std::filesystem::exists(file) ? file : measurement_.system, model_.config),
      {.bus = bus});

  const auto add_stream = [this](int /*step*/) {
    const Profile& profile = *device_->profile();
    counts_.cycles += profile.active_cycles;
    counts_.mac_cycles += profile.busy_cycles[static_cast<std::size_t>(Unit::MacArray)];
    for (std::size_t port = 0; port < profile.ports.size(); ++port) {
      counts_.beats[2 * port] += profile.ports[port].read_beats;
      counts_.beats[2 * port + 1] += profile.ports[port].write_beats;
    }
  };
  session_.emplace(
      model_, *device_,
      driver::SessionOptions{.memory_mode = memory_mode_from_name(measurement_.memory_mode),
                             .after_step = add_stream});
  for (const int input : model_.inputs) {
    inputs_.push_back(Array::zeros(model_.tensors[input].type, model_.tensors[input].shape));
  }
}

Counts Experiment::run(const sim::Constants& constants) {
  sim::UnitParameters parameters = family().parameters(device_->config(), constants);
  parameters.moves_data = false;
  sim::set_parameters(*device_, parameters);
  counts_ = {};
  session_->run(inputs_);
  return counts_;
}

}  // namespace npusim::timing
