// The system around the NPU: its clock, and the timing of the memory behind each AXI port.
#pragma once

#include <npusim/model/config.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::sim {

// The settings of Arm's timing adapter, in NPU cycles.
struct PortTiming {
  int max_reads = 0;  // transactions outstanding; 0 is unlimited
  int max_writes = 0;
  int read_latency = 0;   // least cycles from address to first data
  int write_latency = 0;  // least cycles from last data to response
  int pulse_on = 0;       // addresses pass for this long,
  int pulse_off = 0;      // then are blocked for this long
  int bandwidth_cap = 0;  // data beats per pulse period; 0 is unlimited

  bool operator==(const PortTiming&) const = default;
};

// The functions throw Error, naming the key or value at fault.
struct System {
  std::string name;
  double clock_mhz = 500;
  std::array<PortTiming, 2> ports = {};  // AXI0, AXI1

  static std::vector<std::string> preset_names();
  // "u55-high-end", "u65-high-end" or "no-adapter".
  static System preset(std::string_view name, const NpuConfig& config);
  static System default_for(const NpuConfig& config);
  static System from_json(std::string_view text);
  // A [System_Config.NAME] section of a Vela configuration. Without a name there must be only one.
  static System from_vela_ini(std::string_view text, std::string_view section,
                              const NpuConfig& config);
  // What --system takes: a preset, a JSON file, "vela.ini" or "vela.ini:NAME". The kind of a file
  // is told from its content. Empty gives the default.
  static System load(const std::string& name_or_file, const NpuConfig& config);

  void validate() const;
  std::string to_json() const;  // as from_json() reads it

  bool operator==(const System&) const = default;
};

}  // namespace npusim::sim
