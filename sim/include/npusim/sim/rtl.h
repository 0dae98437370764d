// SystemVerilog units in the place of the timed device's own. See docs/rtl.md.
#pragma once

#include <npusim/model/config.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace npusim::sim {

struct RtlOptions {
  // "mac", "output" and "dma", separated by commas. "output=FILE" loads a plug-in.
  std::string units;
  // Of the back-pressure.
  std::uint64_t seed = 1;
  // The share of cycles, 0 to 90, in which each channel's other side holds back.
  int stall_percent = 10;
  // If false, a wrong value is noted and goes on to memory. A broken protocol always stops.
  bool stop_at_mismatch = true;
  // A VCD file for every cycle. Empty for none.
  std::string waves;
  // A VCD file for the cycles around the first mismatch. Empty for none.
  std::string mismatch_waves = "npusim-rtl-mismatch.vcd";
  // A folder for each unit's stimulus and expected responses. Empty for none.
  std::string export_directory;
};

struct RtlUnitReport {
  std::string name;    // "mac", "output" or "dma"
  std::string source;  // "built-in", or the plug-in's file
  std::uint64_t cycles = 0;
  std::uint64_t transactions = 0;  // responses checked against the model
  // Values (for the DMA, bytes) left to the model as the unit has no such function, by reason.
  std::map<std::string, std::uint64_t> bypassed;
};

// The first transaction at which a unit departed from the model.
struct RtlMismatch {
  std::string unit;
  std::string operation;     // "conv"
  std::uint32_t offset = 0;  // of the operation, in bytes into the stream
  std::string coordinate;    // "y=1 x=2 c=3"; for a DMA "plane=0 row=1 byte=16"
  std::string inputs;
  std::string expected;
  std::string actual;
  std::uint64_t cycle = 0;  // of the unit's clock
  std::uint64_t seed = 0;
  std::string waveform;          // the file; empty if none was written
  std::string waveform_problem;  // why it could not be written

  std::string message() const;
};

struct RtlReport {
  std::vector<RtlUnitReport> units;  // the chosen ones
  std::optional<RtlMismatch> mismatch;
};

class Cosimulation;
class Stages;

// The chosen units and their scoreboards. Timed devices of any configuration may share one, and
// its report then covers them all. A mismatch stops the stream with FaultKind::RtlMismatch.
class Rtl {
 public:
  // Throws Error for an unknown unit, a file that is no plug-in of its unit, or a built-in unit
  // in a build without Verilator.
  explicit Rtl(const RtlOptions& options);
  ~Rtl();
  Rtl(const Rtl&) = delete;
  Rtl& operator=(const Rtl&) = delete;

  static bool has_built_in_units();

  // For TimedOptions::stages, of one device with this configuration. It may outlive the Rtl.
  std::shared_ptr<Stages> stages(const NpuConfig& config);

  RtlReport report() const;
  // Writes the waves and the exported transactions, and records no more. Throws Error. The
  // destructor does the same, but cannot report a failure.
  void close();

 private:
  std::shared_ptr<Cosimulation> cosimulation_;
};

}  // namespace npusim::sim
