// A table of measured cycle counts, and the simulator's answer to each row.
#pragma once

#include <npusim/driver/session.h>
#include <npusim/sim/timed_device.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/units/family_timing.h"

namespace npusim::timing {

struct Counts {
  std::uint64_t cycles = 0;
  std::uint64_t mac_cycles = 0;
  std::array<std::uint64_t, 4> beats = {};  // read and written on AXI0 or SRAM, then on AXI1 or EXT
};

// A column of beat counts, and the entries of Counts::beats that it sums.
struct BeatColumn {
  std::string_view name;
  std::size_t first;
  std::size_t last;

  std::uint64_t of(const Counts& counts) const {
    return counts.beats[first] + (last != first ? counts.beats[last] : 0);
  }
};
inline constexpr std::array<BeatColumn, 6> kBeatColumns = {{{"axi0_beats", 0, 1},
                                                            {"axi1_read_beats", 2, 2},
                                                            {"sram_read_beats", 0, 0},
                                                            {"sram_write_beats", 1, 1},
                                                            {"ext_read_beats", 2, 2},
                                                            {"ext_write_beats", 3, 3}}};

struct Measurement {
  std::string network;  // or `layer`
  std::string npu;
  std::string file;  // may be empty
  std::string system;
  std::string memory_mode;
  std::uint64_t cycles = 0;
  std::array<std::optional<std::uint64_t>, kBeatColumns.size()> beats;
  std::optional<std::uint64_t> mac_active;
  std::optional<std::uint64_t> vela_estimate;
};

// CSV with a header that names the members above. Any other column gets a note on standard error.
// Throws Error.
std::vector<Measurement> read_measurements(const std::string& path);

// One row's model on its device, ready to run again and again.
class Experiment {
 public:
  // The model is in MODELS/NETWORK, and the system is SYSTEMS/NAME.json or a preset.
  Experiment(Measurement measurement, const std::string& models, const std::string& systems,
             sim::Bus bus);

  const Measurement& measurement() const { return measurement_; }
  const sim::FamilyTiming& family() const { return sim::timing_of(model_.config); }
  Counts run(const sim::Constants& constants);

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
