// Steps through the streams that a device was given (docs/debugger.md).
#pragma once

#include <npusim/model/array.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace npusim {

// Keeps a copy of memory from the start of each stream, and runs the stream again on that copy, one
// command at a time and in program order. So it works alike in both modes and after a fault, and it
// changes nothing on the device.
class Debugger {
 public:
  enum class When { Before, After };
  enum class Operand {
    Ifm,  // the feature maps are [height, width, depth], and a scalar has no dimension
    Ifm2,
    Ofm,
    Accumulators,  // int64, before bias and scale
    Weights,       // [outputs, height, width, inputs], without their zero point
    Scaling,       // [outputs, 3]: bias, multiplier and shift
    Table,
    Source,  // of a DMA: bytes as [planes, rows, run]
    Destination,
  };

  // Keeps the streams that start from now on. The device must live until detach().
  explicit Debugger(Device& device);
  ~Debugger();
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  // Keeps no more streams. Those that it has can still be stepped through.
  void detach();

  // The two moves return false at the end of the last stream, and where a command faults.

  // Runs one command, and stops after it.
  bool step();
  // Goes on to the next command that is wanted. The test may look at this debugger.
  bool run_to(const std::function<bool(const Command&)>& wanted, When when = When::Before);
  // Goes back to before the first stream.
  void restart();

  // Null before the first move and at the end.
  const Command* command() const;
  When when() const;
  int stream() const;  // counts from 0
  const std::optional<Fault>& fault() const;
  // The values of the SET commands, by Arm's names without NPU_SET_.
  std::map<std::string, std::uint64_t> registers() const;
  // Inputs are what the command reads, even after it has overwritten them. Outputs are what memory
  // holds at this stop. Throws Error if the command has no such operand.
  Array operand(Operand which) const;
  // The tensor in which a feature map or a side of a DMA starts. Empty if none is described.
  std::string tensor_name(Operand which) const;
  // Where it stands, and the command.
  std::string describe() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace npusim
