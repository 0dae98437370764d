#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "model/core/address_space.h"
#include "model/core/command_set.h"

namespace npusim {

// Reads a stream on demand. It holds the SET registers, and a family's subclass turns each action
// into a validated Command. Errors are thrown as DeviceFault.
//
// A stream may branch, so offsets need not ascend, and one offset may be issued many times.
class Frontend {
 public:
  virtual ~Frontend() = default;

  // Checks the setup's alignment. The SET registers keep their values from earlier streams.
  void start(const StreamSetup& setup, std::span<const std::uint8_t> stream);
  // Goes on after a STOP that was not the stream's last command, with the registers as they are
  // now.
  void resume(const StreamSetup& setup, std::span<const std::uint8_t> stream);
  // The result lives until the next call.
  const Command& next();
  // Where next() will go on: QREAD.
  std::uint32_t read_offset() const { return read_offset_; }
  // The bytes that the last next() read: its action, and the SET commands before it.
  std::uint32_t bytes_parsed() const { return bytes_parsed_; }
  const isa::SetRegisters& registers() const { return registers_; }
  void reset() { registers_ = {}; }

  // A device makes these two calls for the command that next() gave. Their faults are for located()
  // to complete.

  // Fills in the indices of a DMA that has an index.
  void read_indices(AddressSpace& memory);
  // Follows a branch, and returns whether it is taken. `flag` is the datapath's result flag.
  bool branch(const Signal& signal, std::optional<bool> flag, std::uint64_t cycle_limit);

 protected:
  Frontend(const NpuConfig& config, const isa::CommandSet& commands)
      : config_(config), commands_(commands) {}

  // Sets `command` for an action that is not common to all families. Its faults need no offset.
  virtual void decode_action(isa::CodedValue action, std::uint32_t offset, Command& command) = 0;
  // Checks a command against those before it. restart_sequence() says that there were none.
  virtual void check_sequence(const Command& /*command*/) {}
  virtual void restart_sequence() {}

  const NpuConfig& config() const { return config_; }
  const StreamSetup& setup() const { return setup_; }

 private:
  void decode(const isa::CommandSpec& spec, std::uint64_t value, std::uint32_t offset);

  NpuConfig config_;
  const isa::CommandSet& commands_;
  StreamSetup setup_;
  std::span<const std::uint8_t> stream_;
  std::uint32_t read_offset_ = 0;
  std::uint32_t bytes_parsed_ = 0;
  std::uint32_t furthest_offset_ = 0;
  std::uint64_t repeated_words_ = 0;  // read again, because a branch went back
  isa::SetRegisters registers_;
  Command command_;
};

// Visits the commands that decode_stream() lists, one at a time.
void for_each_command(const NpuConfig& config, std::span<const std::uint32_t> words,
                      const std::function<void(const Command&)>& visit);

}  // namespace npusim
