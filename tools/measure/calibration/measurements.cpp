#include "tools/measure/calibration/measurements.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/sim/timed_device.h>

#include <charconv>
#include <filesystem>
#include <map>

#include "sim/systemc/calibration.h"

namespace npusim::timing {
namespace {

using Row = std::map<std::string, std::string>;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else if (letter != '\r') {
      parts.back() += letter;
    }
  }
  return parts;
}

const std::string& required(const Row& row, const std::string& column) {
  const auto cell = row.find(column);
  if (cell == row.end()) throw Error(fmt::format("it gives no '{}'", column));
  return cell->second;
}

std::uint64_t count(const Row& row, const std::string& column) {
  const std::string& text = required(row, column);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value == 0) {
    throw Error(fmt::format("'{}' is '{}', not a count above 0", column, text));
  }
  return value;
}

std::optional<std::uint64_t> optional_count(const Row& row, const std::string& column) {
  return row.contains(column) && row.at(column) != "0" ? std::optional(count(row, column)) : std::nullopt;
}

Measurement parse_row(const std::vector<std::string>& columns,
                      const std::vector<std::string>& cells) {
  if (cells.size() != columns.size()) {
    throw Error(fmt::format("it has {} cells, and the header {}", cells.size(), columns.size()));
  }
  Row row;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!cells[i].empty()) row[columns[i]] = cells[i];
  }
  Measurement measurement = {.network = required(row, row.contains("layer") ? "layer" : "network"),
                             .npu = required(row, "npu"),
                             .file = row["file"],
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
  const std::vector<std::string> lines = split(driver::read_text_file(path), '\n');
  const std::vector<std::string> columns = split(lines.front(), ',');
  std::vector<Measurement> measurements;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    try {
      measurements.push_back(parse_row(columns, split(lines[i], ',')));
    } catch (const Error& error) {
      throw Error(fmt::format("{}, line {}: {}", path, i + 1, error.what()));
    }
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
