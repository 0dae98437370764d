#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <span>

namespace npusim {

// Reads a stream on demand. It holds the SET registers, and turns each action into a validated
// Command. Errors are thrown as DeviceFault.
//
// A stream may branch, so offsets need not ascend, and one offset may be issued many times.
class Frontend {
 public:
  virtual ~Frontend() = default;

  // Checks the setup's alignment. The SET registers keep their values from earlier streams.
  virtual void start(const StreamSetup& setup, std::span<const std::uint8_t> stream) = 0;
  // Goes on after a STOP that was not the stream's last command, with the registers as they are
  // now.
  virtual void resume(const StreamSetup& setup, std::span<const std::uint8_t> stream) = 0;
  // The result lives until the next call.
  virtual const Command& next() = 0;
  // Where next() will go on: QREAD.
  virtual std::uint32_t read_offset() const = 0;
  // The bytes that the last next() read: its action, and the SET commands before it.
  virtual std::uint32_t bytes_parsed() const = 0;
  // Clears the SET registers.
  virtual void reset() = 0;
};

}  // namespace npusim
