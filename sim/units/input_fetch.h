#pragma once

#include <array>
#include <optional>

#include "sim/units/channels.h"
#include "sim/units/data_mover.h"
#include "sim/units/memory_port.h"

namespace npusim::sim {

// Reads each job's input into an input buffer, as soon as one is free and BLOCKDEP allows.
class InputFetch final : public UnitModule {
 public:
  QueueIn<KernelTask*> tasks{"tasks"};
  // The two share the input buffers. Elementwise operations go straight to the output stage.
  QueueOut<InputBuffer> mac_inputs{"mac_inputs"};
  QueueOut<InputBuffer> elementwise_inputs{"elementwise_inputs"};
  CountIn blocks_drained{"blocks_drained"};
  CountIn blocks_written{"blocks_written"};
  BusPort bus{"bus"};

  InputFetch(const sc_core::sc_module_name& name, const UnitSetting& setting, DataMover& data)
      : UnitModule(name, Unit::InputFetch, setting), data_(data) {}

  void reset() override;
  void step(Cycle now) override;
  void probe(Cycle now, Probes& probes) const override;

 private:
  struct Read {
    Transfer transfer;
    int region = 0;
    Cycle fill_cycles = 0;
  };
  // An input buffer from the request of its data until it is handed on.
  struct Filling {
    KernelTask* task = nullptr;
    Cycle asked = 0;
    InputBuffer buffer;
    std::optional<Box> completes;  // the block whose last input it is
    // Two operands, and one more for each further member of a chain.
    std::array<Read, kMaxChainLength + 1> reads;
    std::size_t read_count = 0;
  };

  bool may_request(Cycle now);
  void plan_job();
  bool held_by_previous();
  void request(Cycle now);
  void read(Filling& filling, IssuedKernel& member, bool second, const Box& box);
  void move_on();
  bool find_ready(Filling& filling);
  void hand_on(Cycle now);

  struct State {
    KernelTask* task = nullptr;  // null between operations
    Job job;
    Box input;  // of that job
    std::size_t slots = 0;
    std::uint64_t jobs_done = 0;  // of this operation, as BLOCKDEP counts them
    bool started = false;
    bool held = false;  // the next job has had to wait for the operation before
    UnitState waits = UnitState::Idle;
    Cycle filled = 0;  // when the last buffer whose time is known is full

    std::uint64_t blocks_before = 0;  // of all earlier operations
    ShramLayout layout_before;
  };

  DataMover& data_;
  BoundedQueue<Filling> fillings_;
  RunList runs_;
  State state_;
};

}  // namespace npusim::sim
