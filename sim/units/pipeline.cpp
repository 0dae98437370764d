#include "sim/units/pipeline.h"

#include <utility>

#include "model/core/limits.h"

namespace npusim::sim {
namespace {

StreamEvent fault_event(const Fault& fault, const Command* command) {
  return {.kind = StreamEvent::Kind::Fault,
          .fault = command == nullptr ? fault : located(fault, *command)};
}

UnitParameters with_design(UnitParameters parameters, const Design& design) {
  const int beat_bytes = design.axi_beat_bytes.value_or(parameters.beat_bytes);
  // The input's read queue holds as many beats, however wide they are.
  parameters.input_read_bytes = parameters.input_read_bytes / parameters.beat_bytes * beat_bytes;
  parameters.beat_bytes = beat_bytes;
  parameters.dmas_in_flight = design.dmas_in_flight.value_or(parameters.dmas_in_flight);
  parameters.input_buffers = design.input_buffers.value_or(parameters.input_buffers);
  parameters.accumulator_buffers =
      design.accumulator_buffers.value_or(parameters.accumulator_buffers);
  parameters.weight_buffer_bytes =
      design.weight_buffer_bytes.value_or(parameters.weight_buffer_bytes);
  parameters.mac_rate = design.mac_rate;
  parameters.output_rate = design.output_rate;
  parameters.decoder_rate = design.decoder_rate;
  return parameters;
}

}  // namespace

Pipeline::Pipeline(const NpuConfig& config, const TimedOptions& options,
                   const Surroundings& surroundings)
    : config_(config),
      design_(options.design),
      next_parameters_(with_design(
          timing_of(config).parameters(config, timing_of(config).fitted_values()), design_)),
      parameters_(next_parameters_),
      profiler_(config, parameters_, options.timeline_intervals),
      setting_{clock_, parameters_, profiler_, surroundings.memory_may_wait},
      ports_{surroundings.make_port("axi0_port", 0, setting_),
             surroundings.make_port("axi1_port", 1, setting_)},
      bus_("bus", *ports_[0], *ports_[1]),
      data_(config, parameters_, surroundings.memory, bus_.sends_bursts(), options.stages,
            surroundings.observers),
      sequencer_("sequencer", setting_, config, data_, surroundings.observers),
      dma_("dma", setting_, data_),
      input_fetch_("input_fetch", setting_, data_),
      weight_decoder_("weight_decoder", setting_),
      mac_array_("mac_array", setting_, data_),
      output_stage_("output_stage", setting_, data_) {
  clock_.woken_from_outside = bus_.sends_bursts();
  connect();
}

void Pipeline::connect() {
  const auto join = [](auto& writer, auto& channel, auto& reader) {
    writer.bind(channel);
    reader.bind(channel);
  };
  join(sequencer_.dma_tasks, dma_tasks_, dma_.tasks);
  join(sequencer_.input_tasks, input_tasks_, input_fetch_.tasks);
  join(sequencer_.weight_tasks, weight_tasks_, weight_decoder_.tasks);
  join(sequencer_.mac_tasks, mac_tasks_, mac_array_.tasks);
  join(sequencer_.output_tasks, output_tasks_, output_stage_.tasks);
  join(input_fetch_.mac_inputs, mac_inputs_, mac_array_.inputs);
  join(input_fetch_.elementwise_inputs, elementwise_inputs_, output_stage_.elementwise_inputs);
  join(mac_array_.accumulators, accumulators_, output_stage_.accumulators);
  join(output_stage_.blocks_drained, blocks_drained_, input_fetch_.blocks_drained);
  join(output_stage_.blocks_written, blocks_written_, input_fetch_.blocks_written);
  join(output_stage_.kernels_retired, kernels_retired_, sequencer_.kernels_retired);
  join(dma_.dmas_retired, dmas_retired_, sequencer_.dmas_retired);
  mac_array_.weights.bind(weight_decoder_.weights);
  for (BusPort* port :
       {&sequencer_.bus, &dma_.bus, &input_fetch_.bus, &weight_decoder_.bus, &output_stage_.bus}) {
    port->bind(bus_);
  }
}

void Pipeline::set_parameters(const UnitParameters& parameters) {
  next_parameters_ = with_design(parameters, design_);
}

void Pipeline::set_routes(const System& system, const StreamSetup& setup) {
  const auto route = [&](int index) {
    const BusLimits limits = registers_of(config_).bus_limits(setup, index);
    return Route{limits.port,
                 index,
                 {parameters_.beat_bytes, limits.burst_bytes},
                 limits.max_reads,
                 limits.max_writes};
  };
  bus_.route(-1) = route(setup.stream_limit);
  for (int region = 0; region < kRegionCount; ++region) {
    bus_.route(region) = route(setup.region_limits[region]);
  }
  constexpr std::uint64_t kAxiPage = 4096;
  for (int region = -1; region < kRegionCount && !bus_.sends_bursts(); ++region) {
    bus_.route(region).skew = (region < 0 ? setup.address : setup.region_bases[region]) % kAxiPage;
  }
  for (int i = 0; i < 2; ++i) {
    ports_[i]->start(system.ports[i], setup);
    const Route widest = route(2 * i);
    profiler_.profile().peak_bytes_per_cycle[i] =
        parameters_.beat_bytes *
        AxiPort(system.ports[i], parameters_, parameters_.ports[i])
            .peak_beats_per_cycle(widest.shape.burst_bytes / parameters_.beat_bytes,
                                  widest.max_reads);
  }
}

void Pipeline::start(const System& system, const sc_core::sc_time& period, const StreamSetup& setup,
                     bool resume) {
  parameters_ = next_parameters_;
  clock_.restart(period);
  expired_ = false;
  profiler_.start();
  profiler_.profile().clock_mhz = system.clock_mhz;
  profiler_.profile().calibrated = !design_.changes_anything();
  set_routes(system, setup);

  dma_tasks_.reset(parameters_.dmas_in_flight);
  for (auto* tasks : {&input_tasks_, &weight_tasks_, &mac_tasks_, &output_tasks_}) {
    tasks->reset(kKernelQueueDepth);
  }
  const std::size_t parts = parameters_.buffer_parts;
  mac_inputs_.reset(parts * parameters_.input_buffers);
  elementwise_inputs_.reset(parts * parameters_.input_buffers);
  accumulators_.reset(parts * parameters_.accumulator_buffers);
  for (Counter* counter : {&blocks_drained_, &blocks_written_, &kernels_retired_, &dmas_retired_}) {
    counter->reset();
  }
  data_.reset();
  for (UnitModule* unit : units_) unit->reset();
  sequencer_.start(setup, resume);
}

void Pipeline::expire() {
  clock_.expire();
  expired_ = !clock_.running();
}

StreamEvent Pipeline::failure_event(const std::exception_ptr& failure,
                                    std::exception_ptr& exception) const {
  try {
    std::rethrow_exception(failure);
  } catch (const PortFault& error) {
    return fault_event(error.fault(), nullptr);
  } catch (const DeviceFault& error) {
    return fault_event(error.fault(), data_.current());
  } catch (const std::exception& error) {
    exception = failure;
    return fault_event({.kind = FaultKind::Interrupted, .cause = error.what()}, data_.current());
  }
}

std::optional<StreamEvent> Pipeline::take_event(std::exception_ptr& exception) {
  std::optional<StreamEvent> event = sequencer_.take_event();
  if (const std::exception_ptr failure = clock_.take_failure()) {
    event = failure_event(failure, exception);
  } else if (std::exchange(expired_, false)) {
    event =
        fault_event(cycle_limit_fault(control().cycle_limit).fault(), sequencer_.oldest_command());
  }
  if (event && event->ends_stream()) {
    for (const auto& port : ports_) port->abandon();
    profiler_.finish(clock_.now());
  }
  return event;
}

void Pipeline::reset() {
  clock_.restart(clock_.period());
  for (const auto& port : ports_) port->abandon();
  sequencer_.reset_registers();
  data_.forget();
}

std::vector<std::pair<const char*, const Probed*>> Pipeline::probed() const {
  std::vector<std::pair<const char*, const Probed*>> modules;
  modules.reserve(units_.size() + ports_.size());
  for (const UnitModule* unit : units_) modules.emplace_back(unit->basename(), unit);
  modules.emplace_back("axi0", ports_[0].get());
  modules.emplace_back("axi1", ports_[1].get());
  return modules;
}

}  // namespace npusim::sim
