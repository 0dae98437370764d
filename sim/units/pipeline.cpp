#include "sim/units/pipeline.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "model/core/limits.h"

namespace npusim::sim {
namespace {

StreamEvent fault_event(const Fault& fault, const Command* command) {
  return {.kind = StreamEvent::Kind::Fault,
          .fault = command == nullptr ? fault : located(fault, *command)};
}

}  // namespace

Pipeline::Pipeline(const NpuConfig& config, System system, const TimedOptions& options, Bus& bus,
                   const std::vector<DeviceObserver*>& observers)
    : system_(std::move(system)),
      next_parameters_(timing_of(config).parameters(config)),
      machine_(config, options.timeline_intervals),
      data_(config, bus, options.stages, observers),
      dma_(machine_, data_),
      input_(machine_, data_),
      decoder_(machine_),
      mac_(machine_, data_, decoder_),
      output_(machine_, data_),
      sequencer_(
          {machine_, timing_of(config), bus, data_, decoder_, output_, observers, control_}) {}

Channel Pipeline::channel(const StreamSetup& setup, int limit_index) {
  const BusLimits limits = registers_of(machine_.config).bus_limits(setup, limit_index);
  return {.port = &machine_.ports[limits.port],
          .port_index = limits.port,
          .shape = {machine_.config.axi_beat_bytes, limits.burst_bytes},
          .max_reads = limits.max_reads,
          .max_writes = limits.max_writes};
}

void Pipeline::start(const StreamSetup& setup, bool resume) {
  machine_.parameters = next_parameters_;
  for (std::size_t i = 0; i < machine_.ports.size(); ++i) {
    machine_.ports[i] = AxiPort(system_.ports[i], machine_.parameters);
  }
  for (int region = 0; region < kRegionCount; ++region) {
    machine_.channels[region] = channel(setup, setup.region_limits[region]);
  }
  machine_.command_channel = channel(setup, setup.stream_limit);
  machine_.reset();

  Profile& profile = machine_.profiler.profile();
  profile.clock_mhz = system_.clock_mhz;
  for (int i = 0; i < 2; ++i) {
    const Channel widest = channel(setup, 2 * i);
    profile.peak_bytes_per_cycle[i] =
        widest.shape.beat_bytes *
        widest.port->peak_beats_per_cycle(widest.shape.burst_bytes / widest.shape.beat_bytes,
                                          widest.max_reads);
  }

  data_.reset();
  dma_.reset();
  input_.reset();
  decoder_.reset();
  mac_.reset();
  output_.reset();
  sequencer_.start(setup, resume);
  now_ = 0;
  machine_.agenda.wake(Unit::Sequencer, 0);
}

Cycle Pipeline::next_step() const { return machine_.agenda.first().time; }

std::optional<StreamEvent> Pipeline::run_until(Cycle horizon) {
  std::optional<StreamEvent> event;
  try {
    event = step_units(horizon);
  } catch (const DeviceFault& error) {
    return abort(error.fault());
  }
  update_traffic();
  if (event && event->ends_stream()) machine_.profiler.finish(now_);
  return event;
}

StreamEvent Pipeline::abort(const Fault& fault) {
  update_traffic();
  machine_.profiler.finish(now_);
  return fault_event(fault, data_.current());
}

std::optional<StreamEvent> Pipeline::step_units(Cycle horizon) {
  while (true) {
    const auto [time, unit] = machine_.agenda.first();
    if (time == kNever) throw std::logic_error("the timed pipeline has stalled for good");
    if (time > control_.cycle_limit) {
      now_ = std::max(now_, control_.cycle_limit);
      return fault_event(cycle_limit_fault(control_.cycle_limit).fault(), oldest_command());
    }
    if (time > horizon) return std::nullopt;
    now_ = time;
    machine_.agenda.remove(unit);
    step(unit);
    if (sequencer_.event()) {
      machine_.agenda.wake(Unit::Sequencer, now_);
      return std::exchange(sequencer_.event(), std::nullopt);
    }
  }
}

void Pipeline::step(Unit unit) {
  switch (unit) {
    case Unit::Sequencer:
      return sequencer_.step(now_);
    case Unit::Dma:
      return dma_.step(now_);
    case Unit::InputFetch:
      return input_.step(now_);
    case Unit::WeightDecoder:  // it moves in step with the MAC array
    case Unit::MacArray:
      return mac_.step(now_);
    case Unit::OutputStage:
      return output_.step(now_);
  }
}

const Command* Pipeline::oldest_command() {
  const KernelTask* kernel = machine_.kernels.empty() ? nullptr : &machine_.kernels.front();
  const DmaTask* dma = machine_.dmas.empty() ? nullptr : &machine_.dmas.front();
  if (dma != nullptr && (kernel == nullptr || dma->sequence < kernel->sequence))
    return &dma->command;
  return kernel != nullptr ? &kernel->command : sequencer_.command();
}

PmuCounts Pipeline::counts() const {
  PmuCounts counts = {.busy_cycles = profile().busy_cycles,
                      .mac_stalls = machine_.profiler.stalls(Unit::MacArray),
                      .output_stalls = machine_.profiler.stalls(Unit::OutputStage)};
  for (std::size_t i = 0; i < machine_.ports.size(); ++i) {
    const Traffic& reads = machine_.ports[i].read_total();
    const Traffic& writes = machine_.ports[i].write_total();
    counts.ports[i] = {reads.bursts, reads.beats, writes.bursts, writes.beats};
  }
  return counts;
}

void Pipeline::update_traffic() {
  const std::uint64_t width = machine_.config.axi_beat_bytes;
  for (std::size_t i = 0; i < machine_.ports.size(); ++i) {
    const std::uint64_t reads = machine_.ports[i].read_total().beats;
    const std::uint64_t writes = machine_.ports[i].write_total().beats;
    machine_.profiler.profile().ports[i] = {reads, writes, reads * width, writes * width};
  }
}

}  // namespace npusim::sim
