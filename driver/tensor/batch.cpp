#include "driver/tensor/batch.h"

#include <npusim/driver/launch.h>
#include <npusim/model/profile.h>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "model/core/family.h"

namespace npusim::driver {
namespace {

class OperationCounter final : public DeviceObserver {
 public:
  OperationCounter(Device& device, ContextStatistics& statistics)
      : device_(device), statistics_(statistics) {
    device_.add_observer(*this);
  }
  ~OperationCounter() override { device_.remove_observer(*this); }
  OperationCounter(const OperationCounter&) = delete;
  OperationCounter& operator=(const OperationCounter&) = delete;

  void on_stream_start(const StreamSetup& /*setup*/) override { ++statistics_.streams; }
  void on_issue(const Command& command) override {
    statistics_.kernel_operations += std::holds_alternative<KernelOperation>(command);
    statistics_.dma_operations += std::holds_alternative<DmaOperation>(command);
  }

 private:
  Device& device_;
  ContextStatistics& statistics_;
};

BufferStart start_of(const StorageDescriptor& descriptor) {
  return {kTensorRegion, descriptor.range.empty() ? 0 : descriptor.range.begin - kTensorRegionBase};
}

}  // namespace

Operand operand_of(const Tensor& tensor) {
  BufferStart start = start_of(tensor.descriptor());
  if (tensor.placement() == TensorPlace::Sram) start.region = kSramTensorRegion;
  if (tensor.placement() == TensorPlace::External) start.region = kExternalTensorRegion;
  const DataType type = tensor.dtype() == DataType::Bool ? DataType::UInt8 : tensor.dtype();
  return {start, type, tensor.geometry()};
}

void check_npu_writes(std::string_view call, const Tensor& tensor) {
  if (tensor.placement() != TensorPlace::External) return;
  const NpuConfig config = tensor.context().device().config();
  if (!facts_of(config).writes_external_memory) {
    refuse_call("{}: '{}' is in external memory, which the {} can only read", call,
                tensor.descriptor().name, config.name());
  }
}

CallBatch::CallBatch(Context context)
    : context_(std::move(context)), builder_(context_.device().config()) {
  TensorAccess::state(context_).open_streams.push_back(&builder_);
}

CallBatch::~CallBatch() { std::erase(TensorAccess::state(context_).open_streams, &builder_); }

void CallBatch::add(Call call, std::vector<Tensor> inputs, const Tensor& output) {
  const std::string_view name = to_string(call.kind);
  check_same_context(name, context_, output);
  check_npu_writes(name, output);
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    check_same_context(name, context_, input);
    operands.push_back(operand_of(input));
  }
  try {
    lower(call, operands, operand_of(output), builder_, *this);
  } catch (const Error& error) {
    refuse_call("{}: {}", name, error.what());
  }
  steps_.push_back({std::move(call), std::move(inputs), output});
}

void CallBatch::copy(const Tensor& destination, const Tensor& source) {
  add({.kind = CallKind::Copy}, {source}, destination);
}

void CallBatch::fill(const Tensor& destination, std::int64_t code) {
  add({.kind = CallKind::Fill, .fill = code}, {}, destination);
}

void CallBatch::run() {
  auto& state = TensorAccess::state(context_);
  if (state.recorder != nullptr) {
    for (const Step& step : steps_) state.recorder->record(step.call, step.inputs, step.output);
  }
  if (builder_.empty()) return;

  Program program = builder_.finish();
  Launch launch = {.memory_mode = state.options.memory_mode,
                   .cycle_limit = state.options.cycle_limit};
  launch.region_bases[kTensorRegion] = kTensorRegionBase;
  if (state.places_storages) {
    launch.region_bases[kSramTensorRegion] = kTensorRegionBase;
    launch.region_bases[kExternalTensorRegion] = kTensorRegionBase;
    launch.region_ports[kSramTensorRegion] = 0;
    launch.region_ports[kExternalTensorRegion] = 1;
  }
  if (!program.constants.empty()) {
    const std::uint64_t address =
        make_untyped("constants", StorageDescriptor::Role::Constant, program.constants.size())
            .descriptor()
            .range.begin;
    state.device->memory().write(address, program.constants);
    launch.region_bases[ProgramOptions().constant_region] = address;
  }
  state.last_stream = std::move(program.words);
  const OperationCounter counter(*state.device, state.statistics);
  run_stream(*state.device, state.last_stream, launch);
  if (const Profile* profile = state.device->profile()) {
    state.statistics.cycles += profile->active_cycles;
  }
}

BufferStart CallBatch::allocate(std::uint64_t bytes) {
  return start_of(make_untyped("scratch", StorageDescriptor::Role::Scratch, bytes).descriptor());
}

const TensorStorage& CallBatch::make_untyped(std::string name, StorageDescriptor::Role role,
                                             std::uint64_t bytes) {
  const Geometry whole = row_major({static_cast<std::int64_t>(bytes)});
  StorageDescriptor descriptor = {.name = std::move(name),
                                  .role = role,
                                  .shape = whole.shape,
                                  .padded_shape = whole.shape,
                                  .strides = whole.strides};
  return *untyped_.emplace_back(
      std::make_unique<TensorStorage>(context_, std::move(descriptor), whole, whole.shape[0]));
}

}  // namespace npusim::driver
