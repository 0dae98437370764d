#include <fmt/format.h>
#include <npusim/driver/launch.h>
#include <npusim/driver/session.h>

#include <algorithm>
#include <map>

#include "driver/formats/real_zeros.h"
#include "driver/runtime/memory_leases.h"
#include "driver/shapes/geometry.h"
#include "model/base/bytes.h"
#include "model/base/errors.h"

namespace npusim::driver {
namespace {

using Role = StorageDescriptor::Role;

void check_target(const Model& model, const NpuConfig& device, const SessionOptions& options) {
  if (!model.streams.empty() && model.config != device) {
    throw Error(fmt::format(
        "it was compiled for {0}, but the NPU is {1}. Use {2}, or compile it with 'vela "
        "--accelerator-config {1}'",
        model.config.name(), device.name(), option("npu", model.config.name())));
  }
  if (options.arena_bytes && *options.arena_bytes < model.arena_bytes()) {
    throw Error(fmt::format(
        "the arena is too small: {0} bytes are needed, {1} given, {2} missing. Use {3}, or "
        "compile with 'vela --optimise Size'",
        model.arena_bytes(), *options.arena_bytes, model.arena_bytes() - *options.arena_bytes,
        option("arena", std::to_string(model.arena_bytes()))));
  }
}

Array initial_value(const Model& model, int index) {
  const ModelTensor& tensor = model.tensors[index];
  if (index < std::ssize(model.graph.tensors) && model.graph.tensors[index].is_constant()) {
    return model.graph.tensors[index].constant();
  }
  return real_zeros(tensor.type, tensor.shape, tensor.quantization);
}

}  // namespace

class Session::State {
 public:
  State(const Model& model, Device& device, SessionOptions options)
      : model_(model),
        device_(device),
        options_(std::move(options)),
        leases_(device.memory()),
        host_values_(model.tensors.size()) {
    check_target(model, device.config(), options_);
    prepare_host();
    map_regions();
    for (const NpuStream& stream : model.streams) load_stream(stream);
    reset();
  }

  std::vector<Array> run(std::span<const Array> inputs) {
    check_inputs(inputs);
    if (options_.poison_scratch) poison_scratch();
    for (std::size_t i = 0; i < inputs.size(); ++i) write(model_.inputs[i], inputs[i].bytes);
    for (int i = 0; i < std::ssize(model_.steps); ++i) {
      const Step& step = model_.steps[i];
      if (options_.before_step) options_.before_step(i);
      step.unit == Step::Unit::Npu ? run_on_npu(step.index) : run_on_host(step.index);
      if (options_.after_step) options_.after_step(i);
    }
    std::vector<Array> outputs;
    outputs.reserve(model_.outputs.size());
    for (const int index : model_.outputs) outputs.push_back(read(index));
    return outputs;
  }

  void reset() {
    for (const int index : model_.variables) write(index, initial_value(model_, index).bytes);
  }

  Array read(int index) const {
    if (index < 0 || index >= std::ssize(model_.tensors)) {
      throw Error(fmt::format("the model has no tensor {}", index));
    }
    const ModelTensor& tensor = model_.tensors[index];
    if (!tensor.placement) {
      return host_values_[index] ? *host_values_[index] : initial_value(model_, index);
    }
    Array value = Array::zeros(tensor.type, tensor.shape);
    device_.memory().read(address_of(*tensor.placement), value.bytes);
    return value;
  }

  const Launch& launch(int stream) const {
    if (stream < 0 || stream >= std::ssize(streams_)) {
      throw Error(fmt::format("the model has no stream {}", stream));
    }
    return streams_[stream].launch;
  }

 private:
  struct LoadedStream {
    ByteRange words;
    Launch launch;
    std::vector<StorageDescriptor> operands;
  };

  std::uint64_t address_of(const Placement& placement) const {
    return regions_[placement.region].begin + placement.offset;
  }

  void prepare_host() {
    for (const Step& step : model_.steps) {
      if (step.unit == Step::Unit::Npu) continue;
      if (!options_.host) {
        throw Error(fmt::format("it leaves {} to the CPU, and the session has no host executor",
                                model_.graph.operators[step.index].name));
      }
      options_.host->prepare(model_.graph, step.index);
    }
  }

  void map_regions() {
    for (int region = 0; region < kRegionCount; ++region) {
      std::uint64_t bytes = model_.region_bytes[region];
      if (region == kArenaRegion) bytes = options_.arena_bytes.value_or(bytes);
      if (bytes > 0) regions_[region] = leases_.map(region_name(region), bytes, Role::Scratch);
    }
  }

  ByteRange load_constant(const std::string& name, ByteSpan bytes) {
    const ByteRange range = leases_.map(name, bytes.size(), Role::Constant);
    device_.memory().write(range.begin, bytes);
    return range;
  }

  void load_stream(const NpuStream& stream) {
    LoadedStream loaded;
    loaded.words = load_constant(fmt::format("command stream {}", streams_.size()),
                                 as_byte_span(stream.words));
    loaded.launch = {.memory_mode = options_.memory_mode, .cycle_limit = options_.cycle_limit};
    std::ranges::transform(regions_, loaded.launch.region_bases.begin(), &ByteRange::begin);
    if (!stream.constants.empty()) {
      std::uint64_t& address = constants_[{stream.constants.data(), stream.constants.size()}];
      if (address == 0) address = load_constant("constants", stream.constants).begin;
      loaded.launch.region_bases[kConstantsRegion] = address;
    }
    for (const StreamOperand& input : stream.inputs) {
      loaded.operands.push_back(descriptor(input, Role::Input));
    }
    for (const StreamOperand& output : stream.outputs) {
      const bool written = must_write(stream, output.tensor);
      loaded.operands.push_back(descriptor(output, written ? Role::Output : Role::Tensor));
    }
    streams_.push_back(std::move(loaded));
  }

  // A stream that only reshapes is a lone STOP, and a state tensor keeps what is not rewritten.
  bool must_write(const NpuStream& stream, int tensor) const {
    constexpr std::size_t kMostWordsOfLoneStop = 2;  // Vela pads it
    return stream.words.size() > kMostWordsOfLoneStop &&
           std::ranges::count(model_.variables, tensor) == 0;
  }

  StorageDescriptor descriptor(const StreamOperand& operand, Role role) const {
    const ModelTensor& tensor = model_.tensors[operand.tensor];
    const std::uint64_t address = address_of(operand.placement);
    return {.name = tensor.name,
            .range = {address, address + tensor.bytes()},
            .role = role,
            .type = tensor.type,
            .shape = tensor.shape,
            .padded_shape = tensor.shape,
            .strides = row_major(tensor.shape).strides};
  }

  void check_inputs(std::span<const Array> inputs) const {
    if (inputs.size() != model_.inputs.size()) {
      throw Error(fmt::format("the model takes {} input(s), but got {}", model_.inputs.size(),
                              inputs.size()));
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const ModelTensor& tensor = model_.tensors[model_.inputs[i]];
      const Array& input = inputs[i];
      const bool type_fits = tensor.type_is_known
                                 ? input.type == tensor.type
                                 : element_bytes(input.type) == element_bytes(tensor.type);
      if (type_fits && input.bytes.size() == tensor.bytes()) continue;
      throw Error(fmt::format("input {} ('{}') must be {} {}, but is {} {}", i, tensor.name,
                              to_string(tensor.type), shape_string(tensor.shape),
                              to_string(input.type), shape_string(input.shape)));
    }
  }

  void poison_scratch() {
    std::vector<ByteRange> kept;
    for (const int index : model_.variables) {
      const ModelTensor& tensor = model_.tensors[index];
      if (!tensor.placement) continue;
      const std::uint64_t address = address_of(*tensor.placement);
      kept.push_back({address, address + tensor.bytes()});
    }
    std::ranges::sort(kept, {}, &ByteRange::begin);
    for (ByteRange rest : regions_) {
      for (const ByteRange& variable : kept) {
        if (!rest.overlaps(variable)) continue;
        if (rest.begin < variable.begin) device_.memory().poison({rest.begin, variable.begin});
        rest.begin = variable.end;
      }
      if (!rest.empty()) device_.memory().poison(rest);
    }
  }

  void write(int index, const Bytes& bytes) {
    const ModelTensor& tensor = model_.tensors[index];
    if (tensor.placement) return device_.memory().write(address_of(*tensor.placement), bytes);
    host_values_[index] = Array{tensor.type, tensor.shape, bytes};
  }

  void run_on_npu(int index) {
    const NpuStream& stream = model_.streams[index];
    const LoadedStream& loaded = streams_[index];
    MemoryLeases described(device_.memory());
    for (const StorageDescriptor& operand : loaded.operands) described.describe(operand);
    for (const StreamOperand& input : stream.inputs) {
      if (model_.tensors[input.tensor].placement) continue;
      device_.memory().write(address_of(input.placement), read(input.tensor).bytes);
    }
    run_stream(device_, loaded.words, loaded.launch);
    for (const StreamOperand& output : stream.outputs) {
      const ModelTensor& tensor = model_.tensors[output.tensor];
      if (tensor.placement) continue;
      Array& value = host_values_[output.tensor].emplace(Array::zeros(tensor.type, tensor.shape));
      device_.memory().read(address_of(output.placement), value.bytes);
    }
  }

  void run_on_host(int index) {
    const tflite::Operator& op = model_.graph.operators[index];
    std::vector<Array*> inputs;
    for (const int input : op.inputs) {
      if (input == tflite::kAbsentTensor) {
        inputs.push_back(nullptr);
        continue;
      }
      std::optional<Array>& value = host_values_[input];
      if (model_.tensors[input].placement || !value) value = read(input);
      inputs.push_back(&*value);
    }
    const std::vector<Array> outputs = options_.host->run(model_.graph, index, inputs);
    for (const int input : op.inputs) {
      if (input == tflite::kAbsentTensor || !model_.tensors[input].placement) continue;
      if (host_values_[input] && model_.graph.tensors[input].is_variable) {
        write(input, host_values_[input]->bytes);
      }
      host_values_[input].reset();
    }
    for (std::size_t i = 0; i < op.outputs.size(); ++i) {
      const ModelTensor& tensor = model_.tensors[op.outputs[i]];
      if (i >= outputs.size() || outputs[i].bytes.size() != tensor.bytes()) {
        throw Error(fmt::format("operator {} ({}) did not give the {} {} of tensor '{}'", index,
                                op.name, to_string(tensor.type), shape_string(tensor.shape),
                                tensor.name));
      }
      write(op.outputs[i], outputs[i].bytes);
    }
  }

  const Model& model_;
  Device& device_;
  SessionOptions options_;
  MemoryLeases leases_;
  std::array<ByteRange, kRegionCount> regions_ = {};
  std::map<std::pair<const std::uint8_t*, std::size_t>, std::uint64_t> constants_;  // to addresses
  std::vector<LoadedStream> streams_;
  std::vector<std::optional<Array>> host_values_;  // by tensor
};

Session::Session(const Model& model, Device& device, SessionOptions options)
    : state_(with_context(model.source, [&] {
        return std::make_unique<State>(model, device, std::move(options));
      })) {}

Session::~Session() = default;

std::vector<Array> Session::run(std::span<const Array> inputs) { return state_->run(inputs); }

void Session::reset() { state_->reset(); }

Array Session::read_tensor(int index) const { return state_->read(index); }

std::array<std::uint64_t, kRegionCount> Session::region_bases(int stream) const {
  return state_->launch(stream).region_bases;
}

}  // namespace npusim::driver
