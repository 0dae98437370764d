#include "sim/u85/timing.h"

#include <algorithm>

#include "model/u85/hardware.h"
#include "sim/u85/constants.h"
#include "sim/u85/job_costs.h"

namespace npusim::sim::u85 {
namespace {

// The timing adapter settings that Arm's evaluation kit uses on the Corstone-320.
constexpr PortTiming sram_with_latency(int cycles) {
  return {.max_reads = 8,
          .max_writes = 8,
          .read_latency = cycles,
          .write_latency = cycles,
          .pulse_on = 3999,
          .pulse_off = 1,
          .bandwidth_cap = 4000};
}
constexpr PortTiming kLowDram = {.max_reads = 24,
                                 .max_writes = 12,
                                 .read_latency = 250,
                                 .write_latency = 125,
                                 .pulse_on = 4000,
                                 .pulse_off = 1000,
                                 .bandwidth_cap = 2344};
constexpr PortTiming kMidDram = {.max_writes = 32,
                                 .read_latency = 500,
                                 .write_latency = 250,
                                 .pulse_on = 4000,
                                 .pulse_off = 1000,
                                 .bandwidth_cap = 3750};

class Timing final : public FamilyTiming {
 public:
  std::vector<System> presets() const override {
    return {{.name = "u85-low", .clock_mhz = 500, .ports = {sram_with_latency(16), kLowDram}},
            {.name = "u85-mid", .clock_mhz = 1000, .ports = {sram_with_latency(32), kMidDram}}};
  }
  std::string_view default_preset(const NpuConfig& config) const override {
    return config.macs <= 256 ? "u85-low" : "u85-mid";
  }
  std::span<const FittedConstant> constants() const override { return kFitted; }
  UnitParameters parameters(const NpuConfig& config, const Constants& values) const override {
    const npusim::u85::Hardware& hardware = npusim::u85::hardware_of(config);
    const ReadBuffers& beats = *std::ranges::find(kReadBuffers, config.macs, &ReadBuffers::macs);
    const int beat = config.axi_beat_bytes;
    return {.ports = {hardware.sram_ports, hardware.ext_ports},
            .beat_bytes = beat,
            .memory_latency = kMemoryLatency,
            .adapter_cycles = kAdapterCycles,
            .bus_pipeline_cycles = values[kBusPipelineCycles],
            .command_queue_bytes = kCommandQueueBytes,
            .command_word_cycles = 1,
            .operation_start_cycles = values[kOperationStartCycles],
            .dmas_in_flight = config.dmas_in_flight,
            .dma_buffer_bytes = beats.dma * beat,
            .input_read_bytes = beats.feature_maps * beat,
            .buffer_parts = kBufferParts,
            .weight_buffer_bytes = beats.weights * beat + values[kDecoderBufferBytes],
            .fast_weight_percent = 100 * beats.fast_weights / beats.weights,
            .prefetch_parts = kBufferParts,
            .scale_buffer_bytes = values[kScaleBufferBytes],
            .output_buffer_bytes = hardware.output_buffer_bytes,
            .write_group_channels = kBrickDepth,
            .constants = values};
  }
  std::unique_ptr<JobPlan> make_job_plan(const NpuConfig& config) const override {
    return std::make_unique<JobCosts>(config);
  }
};

}  // namespace

const FamilyTiming& timing() {
  static const Timing instance;
  return instance;
}

}  // namespace npusim::sim::u85
