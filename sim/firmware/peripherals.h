// The board's devices that QEMU lacks or has elsewhere. Offsets are those of whole words.
#pragma once

#include <npusim/model/device.h>
#include <npusim/sim/system.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sim/firmware/board.h"

namespace npusim::sim::firmware {

// Registers that only keep what is written.
class PlainRegisters {
 public:
  std::uint32_t read(std::uint32_t offset) const { return words_[offset / 4]; }
  void write(std::uint32_t offset, std::uint32_t value) { words_[offset / 4] = value; }

 private:
  std::array<std::uint32_t, kWindowBytes / 4> words_ = {};
};

// Arm's timing adapters. Source: the driver in ethos-u-core-software.
class TimingAdapters {
 public:
  // They start with the system's settings.
  TimingAdapters(const Board& board, System system);

  std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value);

  // What they are set to now. `notes` gets each setting that has no effect.
  System system(std::set<std::string>& notes) const;

 private:
  // The port that the offset's adapter is in front of, if any.
  std::optional<int> port_at(std::uint32_t offset) const;

  std::uint32_t axi1_offset_;
  System initial_;
  System current_;
  PlainRegisters others_;
};

// The cycle counters of the CPU's DWT and PMU, which QEMU reads as zero. Events are not counted.
class CpuCounters {
 public:
  static constexpr std::uint32_t kDwtAddress = 0xE000'1000;
  static constexpr std::uint32_t kPmuAddress = 0xE000'3000;

  // `now` is in cycles.
  std::uint32_t read(std::uint32_t address, std::uint64_t now);
  void write(std::uint32_t address, std::uint32_t value, std::uint64_t now);

 private:
  void count(std::uint64_t now);

  std::map<std::uint32_t, std::uint32_t> words_;  // by address
  std::uint64_t counted_until_ = 0;
};

// Keeps a device in time with the CPU, on one clock. The device is never ahead: it catches up at
// each access, and at ticks that grow apart as a stream goes on, so that a long one costs few. An
// IRQ is therefore seen late, by at most 256 cycles or 1/128 of the stream. The NPU's own counters
// leave that time out.
class NpuClock {
 public:
  NpuClock(Device& device, std::uint64_t cycle_limit) : device_(device), limit_(cycle_limit) {}

  void catch_up(std::uint64_t now);
  // Call catch_up() first.
  void write(std::uint32_t offset, std::uint32_t value);
  bool running() const { return running_; }
  // While it is running.
  std::uint64_t next_tick() const;

 private:
  void read_status();

  Device& device_;
  std::uint64_t limit_;
  std::uint64_t now_ = 0;
  std::uint64_t started_ = 0;
  bool running_ = false;
};

}  // namespace npusim::sim::firmware
