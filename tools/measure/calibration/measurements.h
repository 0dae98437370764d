// A table of measured cycle counts, and the simulator's answer to each row.
#pragma once

#include <npusim/driver/session.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/u55/timing.h"

namespace npusim::timing {

struct Measurement {
  std::string network;
  std::string npu;
  std::string system;
  std::string memory_mode;
  std::uint64_t cycles = 0;
  std::optional<std::uint64_t> axi0_beats;  // reads and writes
  std::optional<std::uint64_t> axi1_read_beats;
  std::optional<std::uint64_t> vela_estimate;
};

// CSV with a header that names the members above. Other columns are ignored. Throws Error.
std::vector<Measurement> read_measurements(const std::string& path);

struct Counts {
  std::uint64_t cycles = 0;
  std::uint64_t axi0_beats = 0;
  std::uint64_t axi1_read_beats = 0;
};

// One row's model on its device, ready to run again and again.
class Experiment {
 public:
  // The model is MODELS/NETWORK/NPU.tflite, and the system SYSTEMS/NAME.json or a preset.
  Experiment(Measurement measurement, const std::string& models, const std::string& systems);

  const Measurement& measurement() const { return measurement_; }
  Counts run(const sim::u55::FittedConstants& constants);

 private:
  Measurement measurement_;
  driver::Model model_;
  std::unique_ptr<Device> device_;
  std::optional<driver::Session> session_;
  std::vector<Array> inputs_;
  Counts counts_;
};

// In percent, with a sign.
inline double percent_error(std::uint64_t value, std::uint64_t measured) {
  return 100 * (static_cast<double>(value) / static_cast<double>(measured) - 1);
}

}  // namespace npusim::timing
