#pragma once

#include <npusim/model/device.h>
#include <npusim/model/registers.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "model/core/pmu.h"
#include "model/core/register_map.h"

namespace npusim {

// The state behind the host's registers, shared by both devices. Offsets that the family's table
// lacks read as zero and ignore writes.
class RegisterFile {
 public:
  // What a write asks of the rest of the device.
  enum class Request { None, Start, Resume, Reset };

  explicit RegisterFile(const NpuConfig& config);

  const RegisterMap& map() const { return map_; }
  std::uint32_t read(std::uint32_t offset) const;
  Request write(std::uint32_t offset, std::uint32_t value);

  bool running() const { return (word(reg::STATUS) & reg::status::kRunning) != 0; }
  bool stop_requested() const { return stop_requested_; }
  bool irq() const {
    return (word(reg::STATUS) & (reg::status::kIrqRaised | reg::status::kPmuIrqRaised)) != 0;
  }
  StreamSetup setup() const;
  const std::optional<Fault>& fault() const { return fault_; }

  // Events of the running stream.
  void set_read_offset(std::uint32_t offset) { word(reg::QREAD) = offset; }
  void set_result_flag(std::optional<bool> flag) {
    if (flag && map_.layout().has_result_flag) word(reg::COND_STATUS) = *flag;
  }
  void raise_irq(std::uint16_t mask);
  // After STOP or a stop request. If commands are left, the run bit resumes the stream.
  void stop(std::uint16_t mask);
  void fail(Fault fault);

  Pmu& pmu() { return pmu_; }
  bool is_pmu_register(std::uint32_t offset) const;
  // Pmu::count(), and its interrupt.
  void count(const PmuCounts& before, const PmuCounts& after);

 private:
  std::uint32_t& word(std::uint32_t offset) { return words_[offset / 4]; }
  std::uint32_t word(std::uint32_t offset) const { return words_[offset / 4]; }
  std::uint64_t address(std::uint32_t low_offset) const;
  void reset();
  Request write_control(const RegisterSpec& spec, std::uint32_t value);
  Request write_command(std::uint32_t value);

  const RegisterMap& map_;
  std::uint32_t config_word_;
  std::vector<std::uint32_t> words_;
  Pmu pmu_;
  bool stop_requested_ = false;
  bool resumable_ = false;
  std::optional<Fault> fault_;
};

}  // namespace npusim
