#pragma once

#include <npusim/model/device.h>

#include <atomic>
#include <optional>
#include <vector>

#include "model/core/frontend.h"
#include "sim/units/data_mover.h"
#include "sim/units/family_timing.h"
#include "sim/units/machine.h"
#include "sim/units/output_stage.h"
#include "sim/units/prefetcher.h"
#include "sim/units/weight_decoder.h"

namespace npusim::sim {

// What the host's side may ask of a running stream.
struct StreamControl {
  Cycle cycle_limit = kDefaultCycleLimit;
  bool stop_requested = false;
  const std::atomic<bool>* interrupted = nullptr;
};

// Something that the host's side has to act on.
struct StreamEvent {
  enum class Kind { Irq, PmuMask, Stop, Fault };
  Kind kind = Kind::Stop;
  std::uint16_t mask = 0;
  Fault fault;

  bool ends_stream() const { return kind == Kind::Stop || kind == Kind::Fault; }
};

// Fetches and parses commands, and issues each once its queue has room and the waits allow.
class Sequencer {
 public:
  struct Wiring {
    Machine& machine;
    const FamilyTiming& timing;
    Bus& bus;
    DataMover& data;
    WeightDecoder& decoder;
    OutputStage& output;
    const std::vector<DeviceObserver*>& observers;
    const StreamControl& control;
  };

  explicit Sequencer(const Wiring& wiring)
      : wires_(wiring), frontend_(wiring.machine.family.make_frontend(wiring.machine.config)) {}

  void reset_registers() { frontend_->reset(); }
  // With `resume` it goes on behind the last STOP.
  void start(const StreamSetup& setup, bool resume);
  void step(Cycle now);

  std::optional<StreamEvent>& event() { return state_.event; }
  std::uint32_t read_offset() const { return state_.read_offset; }
  // The command that is being parsed or held back, if any.
  const Command* command() const { return state_.command; }

 private:
  void open_stream(Cycle now);
  std::span<const std::uint8_t> bind_stream();
  // Each returns false if the sequencer has to wait.
  bool run_command(Cycle now);
  bool parse(Cycle now);
  bool execute(const KernelOperation& op, Cycle now);
  bool execute(const DmaOperation& dma, Cycle now);
  bool execute(const Wait& wait, Cycle now);
  bool execute(const Signal& signal, Cycle now);

  void admit(Cycle now);
  void end_with(Fault fault);
  bool reads_constants_from_previous(const KernelOperation& op);
  bool drained() const { return wires_.machine.kernels.empty() && wires_.machine.dmas.empty(); }

  struct State {
    bool opened = false;
    bool resume = false;
    std::uint32_t read_offset = 0;  // behind the last command that was issued
    std::uint64_t issued = 0;       // commands; offsets cannot order them, as a stream may branch
    const Command* command = nullptr;
    PacedWork parsing;
    Cycle busy_until = 0;
    bool held = false;  // the command has had to wait
    IssueTimes times;
    std::optional<StreamEvent> ending;  // becomes the event once both queues have drained
    std::optional<StreamEvent> event;
  };

  Wiring wires_;
  std::unique_ptr<Frontend> frontend_;
  StreamSetup setup_;
  Operands stream_;
  Prefetcher commands_;
  State state_;
};

}  // namespace npusim::sim
