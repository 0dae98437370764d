// Where the cycles of one stream went. Times are NPU cycles from the stream's start.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace npusim {

enum class Unit : std::uint8_t { Sequencer, Dma, InputFetch, WeightDecoder, MacArray, OutputStage };
inline constexpr std::size_t kUnitCount = 6;

constexpr std::string_view to_string(Unit unit) {
  constexpr std::array<std::string_view, kUnitCount> kNames = {
      "sequencer", "dma", "input-fetch", "weight-decoder", "mac-array", "output-stage"};
  return kNames[static_cast<std::size_t>(unit)];
}

// What the unit that does a command's work was waiting for: the MAC array, the output stage of an
// elementwise operation, or the DMA engine.
enum class StallCause : std::uint8_t {
  None,
  CommandFetch,     // the command had not been read and issued yet
  DmaWait,          // a DMA_WAIT held the command back
  KernelWait,       // a KERNEL_WAIT held the command back
  BlockDependency,  // BLOCKDEP: the previous operation's last blocks were unwritten
  InputRead,        // feature maps, or a DMA's source
  WeightRead,       // the encoded weights had not arrived
  WeightDecode,     // they had, and the decoder was the limit
  OutputStage,      // both accumulator buffers were waiting for bias, scaling and activation
  OutputWrite,      // results had not reached memory
};
inline constexpr std::size_t kStallCauseCount = 10;

constexpr std::string_view to_string(StallCause cause) {
  constexpr std::array<std::string_view, kStallCauseCount> kNames = {
      "none",       "command-fetch", "dma-wait",      "kernel-wait",  "block-dependency",
      "input-read", "weight-read",   "weight-decode", "output-stage", "output-write"};
  return kNames[static_cast<std::size_t>(cause)];
}

// Data beats on one AXI port. A beat counts whole even if only some of its bytes are wanted.
struct PortTraffic {
  std::uint64_t read_beats = 0;
  std::uint64_t write_beats = 0;
  std::uint64_t read_bytes = 0;  // beats times the width of the bus
  std::uint64_t write_bytes = 0;

  bool operator==(const PortTraffic&) const = default;
};

// One kernel operation or DMA.
struct OperationProfile {
  std::uint32_t offset = 0;  // bytes into the stream
  std::string_view kind;     // kind_name(): static text
  std::uint64_t start = 0;   // its first read
  std::uint64_t end = 0;     // its last write
  // Its share of the stream's time. Neighbours overlap, so this counts from the end of the kernel
  // operation before it, and the shares of all kernel operations add up to the end of the last.
  // For a DMA it is end - start, which passes beside them.
  std::uint64_t cycles = 0;
  std::uint64_t busy_cycles = 0;  // of the unit that does its work

  std::uint64_t macs = 0;       // that contribute to a result
  std::uint64_t mac_slots = 0;  // that the array stepped through, after rounding up to its shape
  double mac_use = 0;           // macs / (cycles * the NPU's MACs), 0 to 1
  double padding_waste = 0;     // 1 - macs / mac_slots

  std::array<PortTraffic, 2> ports = {};
  std::array<std::uint64_t, kStallCauseCount> stall_cycles = {};  // indexed by StallCause
  StallCause main_stall = StallCause::None;  // the largest, or None under 2% of `cycles`

  bool operator==(const OperationProfile&) const = default;
};

// A unit worked for one command from `start` to `end`. A unit's intervals never overlap.
struct BusyInterval {
  Unit unit = Unit::Sequencer;
  std::uint32_t offset = 0;  // of the command
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool operator==(const BusyInterval&) const = default;
};

struct Profile {
  std::uint64_t active_cycles = 0;
  double clock_mhz = 0;
  std::array<PortTraffic, 2> ports = {};  // command fetch included
  // The most that each port can sustain, in bytes per cycle: the slopes of a roofline.
  std::array<double, 2> peak_bytes_per_cycle = {};
  std::array<std::uint64_t, kUnitCount> busy_cycles = {};  // indexed by Unit
  std::vector<OperationProfile> operations;                // in stream order

  // Empty unless the device was asked for it. To bound its size, idle gaps of up to
  // `timeline_resolution` cycles within one command are drawn as busy.
  std::vector<BusyInterval> timeline;
  std::uint64_t timeline_resolution = 0;
  bool calibrated = true;  // false for a sim::Design other than the real NPU's

  bool operator==(const Profile&) const = default;
};

}  // namespace npusim
