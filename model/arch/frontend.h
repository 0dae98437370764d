#pragma once

#include <npusim/model/device.h>

#include <array>
#include <cstdint>
#include <span>

#include "model/isa/command_table.h"

namespace npusim {

// Reads a stream on demand. It holds the SET registers, and turns each action into a validated
// Command. Errors are thrown as DeviceFault.
class Frontend {
 public:
  explicit Frontend(const NpuConfig& config) : config_(config) {}

  // Checks the setup's alignment. The SET registers keep their values from earlier streams.
  void start(const StreamSetup& setup, std::span<const std::uint8_t> stream);
  // Goes on after a STOP that was not the stream's last command, with the registers as they are
  // now.
  void resume(const StreamSetup& setup, std::span<const std::uint8_t> stream);
  // The result lives until the next call.
  const Command& next();
  // Bytes consumed: QREAD.
  std::uint32_t read_offset() const { return read_offset_; }
  void reset() { registers_ = {}; }

 private:
  void decode_action(std::uint16_t code, std::uint16_t parameter);

  NpuConfig config_;
  StreamSetup setup_;
  std::span<const std::uint8_t> stream_;
  std::uint32_t read_offset_ = 0;
  isa::SetRegisters registers_;
  Command command_;
};

}  // namespace npusim
