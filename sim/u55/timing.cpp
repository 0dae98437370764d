#include "sim/u55/timing.h"

#include "sim/u55/constants.h"
#include "sim/u55/job_costs.h"

namespace npusim::sim::u55 {
namespace {

// The timing adapter settings of Arm's Corstone-300 reference system.
constexpr PortTiming kU55Sram = {.max_reads = 8,
                                 .max_writes = 8,
                                 .read_latency = 32,
                                 .write_latency = 32,
                                 .pulse_on = 3999,
                                 .pulse_off = 1,
                                 .bandwidth_cap = 4000};
constexpr PortTiming kU55Flash = {
    .max_reads = 2, .read_latency = 64, .pulse_on = 320, .pulse_off = 80, .bandwidth_cap = 50};
constexpr PortTiming kU65Sram = {.max_reads = 16,
                                 .max_writes = 16,
                                 .read_latency = 32,
                                 .write_latency = 32,
                                 .pulse_on = 3999,
                                 .pulse_off = 1,
                                 .bandwidth_cap = 4000};
constexpr PortTiming kU65Dram = {.max_reads = 24,
                                 .max_writes = 12,
                                 .read_latency = 500,
                                 .write_latency = 250,
                                 .pulse_on = 4000,
                                 .pulse_off = 1000,
                                 .bandwidth_cap = 1172};

class Timing final : public FamilyTiming {
 public:
  std::vector<System> presets() const override {
    return {{.name = "u55-high-end", .clock_mhz = 500, .ports = {kU55Sram, kU55Flash}},
            {.name = "u65-high-end", .clock_mhz = 1000, .ports = {kU65Sram, kU65Dram}}};
  }
  std::string_view default_preset(const NpuConfig& config) const override {
    return config.product == Product::U55 ? "u55-high-end" : "u65-high-end";
  }
  std::span<const FittedConstant> constants() const override { return kFitted; }
  UnitParameters parameters(const NpuConfig& config, const Constants& values) const override {
    return {.beat_bytes = config.axi_beat_bytes,
            .memory_latency = values[kMemoryLatency],
            .adapter_cycles = values[kAdapterCycles],
            .bus_pipeline_cycles = values[kBusPipelineCycles],
            .command_queue_bytes = values[kCommandQueueBytes],
            .command_word_cycles = values[kCommandWordCycles],
            .operation_start_cycles = values[kOperationStartCycles],
            .dmas_in_flight = config.dmas_in_flight,
            .dma_buffer_bytes = kDmaBufferBytes,
            .input_read_bytes =
                config.product == Product::U55 ? values[kU55InputBeats] * config.axi_beat_bytes : 0,
            .buffer_parts = kBufferParts,
            .weight_buffer_bytes = values[kWeightBufferBytes] * config.cores,
            .prefetch_parts = kPrefetchParts,
            .scale_buffer_bytes = kScaleBufferBytes * config.cores,
            .output_buffer_bytes = kOutputBufferBytes * config.cores,
            .write_group_channels = kWriteGroupChannels * config.cores,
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

}  // namespace npusim::sim::u55
