#include "tools/measure/calibration/measurements.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/sim/timed_device.h>

#include <charconv>
#include <filesystem>
#include <map>

#include "sim/systemc/calibration.h"
#include "sim/units/stages.h"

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
  return row.contains(column) ? std::optional(count(row, column)) : std::nullopt;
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
  return {required(row, "network"),
          required(row, "npu"),
          required(row, "system"),
          required(row, "memory_mode"),
          count(row, "cycles"),
          optional_count(row, "axi0_beats"),
          optional_count(row, "axi1_read_beats"),
          optional_count(row, "vela_estimate")};
}

// Cycles do not depend on the data, so a fit need not wait for the arithmetic.
class NoArithmetic final : public sim::Stages {
  void accumulate(const Kernel& /*kernel*/, Block& /*block*/) override {}
  void finish(const Kernel& /*kernel*/, Block& /*block*/) override {}
};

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
                       const std::string& systems)
    : measurement_(std::move(measurement)),
      model_(driver::load_model(
          fmt::format("{}/{}/{}.tflite", models, measurement_.network, measurement_.npu))) {
  const std::string file = fmt::format("{}/{}.json", systems, measurement_.system);
  device_ = sim::make_timed_device(
      model_.config,
      sim::System::load(std::filesystem::exists(file) ? file : measurement_.system, model_.config),
      {.stages = std::make_shared<NoArithmetic>()});

  const auto add_stream = [this](int /*step*/) {
    const Profile& profile = *device_->profile();
    counts_.cycles += profile.active_cycles;
    counts_.axi0_beats += profile.ports[0].read_beats + profile.ports[0].write_beats;
    counts_.axi1_read_beats += profile.ports[1].read_beats;
  };
  session_.emplace(
      model_, *device_,
      driver::SessionOptions{.memory_mode = memory_mode_from_name(measurement_.memory_mode),
                             .after_step = add_stream});
  for (const int input : model_.inputs) {
    inputs_.push_back(Array::zeros(model_.tensors[input].type, model_.tensors[input].shape));
  }
}

Counts Experiment::run(const sim::u55::FittedConstants& constants) {
  sim::set_parameters(*device_, sim::u55::unit_parameters(device_->config(), constants));
  counts_ = {};
  session_->run(inputs_);
  return counts_;
}

}  // namespace npusim::timing
