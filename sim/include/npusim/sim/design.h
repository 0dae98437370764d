// Changes to the NPU itself, to explore hardware that does not exist.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace npusim::sim {

// What is left empty, or at 1, is as in the real NPU. Results stay bit-exact, but no measurement
// backs the cycles of any other design. The functions throw Error, naming the key at fault.
struct Design {
  std::optional<int> axi_beat_bytes;  // 4, 8, 16, 32 or 64
  std::optional<int> dmas_in_flight;
  std::optional<int> input_buffers;
  std::optional<int> accumulator_buffers;
  std::optional<int> weight_buffer_bytes;  // of all cores together
  // How many times as fast the unit is.
  double mac_rate = 1;
  double output_rate = 1;
  double decoder_rate = 1;

  static Design from_json(std::string_view text);
  // A JSON file, or such text if it starts with a brace. Empty gives the real NPU.
  static Design load(const std::string& file_or_text);

  bool changes_anything() const { return *this != Design{}; }
  void validate() const;
  std::string to_json() const;  // as from_json() reads it

  bool operator==(const Design&) const = default;
};

}  // namespace npusim::sim
