#pragma once

#include <npusim/model/device.h>
#include <npusim/model/registers.h>

#include <array>
#include <cstdint>
#include <optional>

#include "model/registers/pmu.h"

namespace npusim {

// The state behind the host's registers, shared by both devices. Registers that are not modelled
// read as zero and ignore writes.
class RegisterFile {
 public:
  // What a write asks of the rest of the device.
  enum class Request { None, Start, Resume, Reset };

  explicit RegisterFile(const NpuConfig& config) : config_(config) {}

  std::uint32_t read(std::uint32_t offset) const;
  Request write(std::uint32_t offset, std::uint32_t value);

  bool running() const { return (state_.status & reg::status::kRunning) != 0; }
  bool stop_requested() const { return state_.stop_requested; }
  bool irq() const {
    return (state_.status & (reg::status::kIrqRaised | reg::status::kPmuIrqRaised)) != 0;
  }
  StreamSetup setup() const;
  const std::optional<Fault>& fault() const { return fault_; }

  // Events of the running stream.
  void set_read_offset(std::uint32_t offset) { state_.read_offset = offset; }
  void raise_irq(std::uint16_t mask);
  // After STOP or a stop request. If commands are left, the run bit resumes the stream.
  void stop(std::uint16_t mask);
  void fail(Fault fault);

  Pmu& pmu() { return state_.pmu; }
  // Pmu::count(), and its interrupt.
  void count(const PmuCounts& before, const PmuCounts& after);

 private:
  struct State {
    std::uint32_t status = 0;
    std::uint32_t power_bits = reg::cmd::kClockQEnable | reg::cmd::kPowerQEnable;
    std::uint32_t protection = 0;
    std::uint32_t lock = 0;
    std::uint64_t stream_address = 0;
    std::uint32_t stream_bytes = 0;
    std::uint32_t read_offset = 0;
    std::uint32_t qconfig = 0;
    std::uint32_t regioncfg = 0;
    std::array<std::uint32_t, 4> axi_limits = {};
    std::array<std::uint64_t, kRegionCount> region_bases = {};
    bool stop_requested = false;
    bool resumable = false;
    Pmu pmu;
  };

  Request write_command(std::uint32_t value);
  void write_setup(std::uint32_t offset, std::uint32_t value);
  void write_address(std::uint64_t& address, std::uint32_t offset, std::uint32_t value) const;

  NpuConfig config_;
  State state_;
  std::optional<Fault> fault_;
};

}  // namespace npusim
