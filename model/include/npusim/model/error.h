#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace npusim {

// A refused call or file. Nothing has changed when it is thrown.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class FaultKind {
  BadCommand,   // unknown, malformed or not modelled
  BusError,     // unmapped, misaligned or forbidden access
  BadWeights,   // a weight stream or scale record that does not decode
  MissingStop,  // the stream ended without STOP
  CycleLimit,
  Interrupted,  // Device::interrupt()
  RtlMismatch,  // an RTL unit departed from the model
  BadBranch,    // a target outside the stream, or a condition that nothing has computed
};

// Why a device stopped before the end of its stream.
struct Fault {
  FaultKind kind = FaultKind::BadCommand;
  std::uint32_t offset = 0;  // bytes into the stream
  std::string command;       // empty before the first command
  std::string cause;
  int axi_port = 0;     // of a bus error
  int axi_channel = 0;  // STATUS.faulting_channel

  // The cause with its stream offset and command.
  std::string message() const;
};

// A fault as an exception. A Device never throws it; drivers do, once they have read STATUS.
class DeviceFault : public std::runtime_error {
 public:
  explicit DeviceFault(Fault fault);
  const Fault& fault() const { return fault_; }

 private:
  Fault fault_;
};

}  // namespace npusim
