#pragma once

#include <npusim/model/device.h>

#include <atomic>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "model/core/family.h"
#include "sim/units/channels.h"
#include "sim/units/data_mover.h"
#include "sim/units/family_timing.h"
#include "sim/units/prefetcher.h"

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

// Fetches and parses commands, and issues each once its queue has room and the waits allow. For an
// event it halts the clock.
class Sequencer final : public UnitModule {
 public:
  QueueOut<DmaTask*> dma_tasks{"dma_tasks"};
  QueueOut<KernelTask*> input_tasks{"input_tasks"};
  QueueOut<KernelTask*> weight_tasks{"weight_tasks"};
  QueueOut<KernelTask*> mac_tasks{"mac_tasks"};
  QueueOut<KernelTask*> output_tasks{"output_tasks"};
  CountIn dmas_retired{"dmas_retired"};
  CountIn kernels_retired{"kernels_retired"};
  BusPort bus{"bus"};

  Sequencer(const sc_core::sc_module_name& name, const UnitSetting& setting,
            const NpuConfig& config, DataMover& data,
            const std::vector<DeviceObserver*>& observers);

  void reset() override;
  void step(Cycle now) override;
  void probe(Cycle now, Probes& probes) const override;

  StreamControl& control() { return control_; }
  void reset_registers() { frontend_->reset(); }
  // After reset(). With `resume` it goes on behind the last STOP.
  void start(const StreamSetup& setup, bool resume);
  std::optional<StreamEvent> take_event() { return std::exchange(state_.event, std::nullopt); }
  std::uint32_t read_offset() const { return state_.read_offset; }
  // The earliest command that is unfinished, if any.
  const Command* oldest_command();

 private:
  // Each of these returns false if the sequencer has to wait.
  bool open_stream(Cycle now);
  bool run_command(Cycle now);
  bool execute(const KernelOperation& op, Cycle now);
  bool execute(const DmaOperation& dma, Cycle now);
  bool execute(const Wait& wait, Cycle now);
  bool execute(const Signal& signal, Cycle now);
  bool bring_missing(Operands& operands, const Issued* owner, Cycle now);
  bool read_indices(DmaTask& task, Cycle now);
  bool requests_done(Cycle now);
  bool branch(const Signal& signal, Cycle now);
  bool at_most_kernels(std::size_t count);
  bool at_most_dmas(std::size_t count);
  bool drained();

  std::span<const std::uint8_t> stream_bytes();
  void fetch_commands(Cycle now, bool present);
  void request(const Access& access, Operands& operands, const Issued* owner, Cycle now);
  void forget_retired();
  void admit(Cycle now);
  void issue(KernelTask& task, Cycle now);
  bool reads_constants_from_previous(const KernelOperation& op);
  bool needs_an_early_dma(const DmaOperation& dma) const;

  struct State {
    bool opened = false;
    bool resume = false;
    std::uint32_t read_offset = 0;  // behind the last command that was issued
    std::uint64_t issued = 0;       // commands; offsets cannot order them, as a stream may branch
    std::uint64_t kernels_retired = 0;
    std::uint64_t dmas_retired = 0;
    const Command* command = nullptr;
    PacedWork parsing;
    bool held = false;             // the command has had to wait
    bool admitted = false;         // and it now waits only for its constants
    bool indexing = false;         // it waits for a DMA's indices
    std::size_t chain_length = 0;  // of the task that is being put together
    IssueTimes times;
    std::optional<StreamEvent> ending;  // becomes the event once both queues have drained
    std::optional<StreamEvent> event;
  };

  NpuConfig config_;
  const Family& family_;
  DataMover& data_;
  const std::vector<DeviceObserver*>& observers_;
  std::unique_ptr<Frontend> frontend_;
  StreamControl control_;
  StreamSetup setup_;
  Operands stream_;
  Prefetcher commands_;
  std::deque<Transfer> requests_;  // of whole operands, which the present command waits for
  BoundedQueue<KernelTask> kernels_;
  BoundedQueue<DmaTask> dmas_;
  State state_;
};

}  // namespace npusim::sim
