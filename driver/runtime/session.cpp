#include <fmt/format.h>
#include <npusim/driver/launch.h>
#include <npusim/driver/session.h>

#include <algorithm>
#include <map>

#include "driver/formats/dim_order.h"
#include "driver/formats/real_zeros.h"
#include "driver/formats/vendor_forms.h"
#include "driver/runtime/memory_leases.h"
#include "driver/runtime/stream_results.h"
#include "driver/runtime/tensor_store.h"
#include "driver/shapes/geometry.h"
#include "model/base/bytes.h"
#include "model/base/errors.h"

namespace npusim::driver {
namespace {

using Role = StorageDescriptor::Role;

void check_target(const Model& model, const NpuConfig& device, const SessionOptions& options) {
  const bool from_pytorch = model.format == ModelFormat::ExecuTorch;
  if (!model.streams.empty() && model.config != device) {
    throw Error(
        fmt::format("it was compiled for {0}, but the NPU is {1}. Use {2}, or compile it with {3}",
                    model.config.name(), device.name(), option("npu", model.config.name()),
                    from_pytorch ? fmt::format("EthosUCompileSpec(\"{}\")", device.name())
                                 : fmt::format("'vela --accelerator-config {}'", device.name())));
  }
  if (options.arena_bytes && *options.arena_bytes < model.arena_bytes()) {
    throw Error(fmt::format(
        "the arena is too small: {0} bytes are needed, {1} given, {2} missing. Use {3}, or "
        "compile with {4}",
        model.arena_bytes(), *options.arena_bytes, model.arena_bytes() - *options.arena_bytes,
        option("arena", std::to_string(model.arena_bytes())),
        from_pytorch ? "'--optimise Size' in the compile spec's extra_flags"
                     : "'vela --optimise Size'"));
  }
}

bool is_all_true(const Array& condition) {
  for (std::int64_t i = 0; i < condition.size(); ++i) {
    if (condition.real(i) == 0) return false;
  }
  return true;
}

}  // namespace

class Session::State {
 public:
  State(const Model& model, Device& device, SessionOptions options)
      : model_(model),
        device_(device),
        options_(std::move(options)),
        leases_(device.memory()),
        store_(model, device.memory(), regions_) {
    if (!options_.memory_mode) options_.memory_mode = model.memory_mode;
    check_target(model, device.config(), options_);
    require_whole_stream(model, options_.poison_scratch);
    prepare_host();
    map_regions();
    const auto results = stream_results(model);
    for (const NpuStream& stream : model.streams) load_stream(stream, results[streams_.size()]);
    reset();
  }

  std::vector<Array> run(std::span<const Array> inputs) {
    check_inputs(inputs);
    if (options_.poison_scratch) poison_scratch();
    for (std::size_t i = 0; i < inputs.size(); ++i) store_.write(model_.inputs[i], inputs[i].bytes);
    std::uint64_t turns = 0;
    for (int at = 0; at < std::ssize(model_.steps);) {
      if (options_.before_step) options_.before_step(at);
      const int next = run_step(at);
      if (options_.after_step) options_.after_step(at);
      if (next <= at && ++turns > options_.loop_limit) {
        throw Error(fmt::format(
            "{}: its loops have not ended after {} turns; if they should, run it with a higher {}",
            model_.source, options_.loop_limit, option("loop_limit")));
      }
      at = next;
    }
    std::vector<Array> outputs;
    outputs.reserve(model_.outputs.size());
    for (const int index : model_.outputs) outputs.push_back(store_.read(index));
    return outputs;
  }

  void reset() { store_.reset(); }

  Array read(int index) const { return store_.read(checked_tensor(index)); }
  bool is_known(int index) const { return store_.is_known(checked_tensor(index)); }
  const std::vector<int>& skipped() const { return skipped_; }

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

  int checked_tensor(int index) const {
    if (index >= 0 && index < std::ssize(model_.tensors)) return index;
    throw Error(fmt::format("the model has no tensor {}", index));
  }

  std::uint64_t address_of(const Placement& placement) const {
    return store_.address_of(placement);
  }

  void prepare_host() {
    for (const Step& step : model_.steps) {
      if (step.unit != Step::Unit::Cpu) continue;
      try {
        if (!options_.host) {
          throw Error(fmt::format("it leaves {} to the CPU, and the session has no host executor",
                                  model_.graph.operators[step.index].name));
        }
        options_.host->prepare(model_.graph, step.index);
      } catch (const Error& error) {
        if (options_.cpu == CpuMode::Run) {
          throw Error(fmt::format("{}. For the cycles alone, run it with {}", error.what(),
                                  option("cpu", "skip")));
        }
        skipped_.push_back(step.index);
      }
    }
    std::ranges::sort(skipped_);
  }

  void map_regions() {
    for (int region = 0; region < kRegionCount; ++region) {
      std::uint64_t bytes = model_.region_bytes[region];
      if (region == kArenaRegion && options_.arena_bytes) {
        bytes = *options_.arena_bytes - model_.planned_bytes;
      }
      if (bytes > 0) regions_[region] = leases_.map(region_name(region), bytes, Role::Scratch);
    }
  }

  ByteRange load_constant(const std::string& name, ByteSpan bytes) {
    const ByteRange range = leases_.map(name, bytes.size(), Role::Constant);
    device_.memory().write(range.begin, bytes);
    return range;
  }

  void load_stream(const NpuStream& stream, const std::vector<StreamResult>& results) {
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
    for (const auto& [output, finished] : results) {
      const bool written = finished && must_write(stream, output.tensor);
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
    const Shape shape = shape_in_memory(tensor);
    return {.name = tensor.name,
            .range = {address, address + tensor.bytes()},
            .role = role,
            .type = tensor.type,
            .shape = shape,
            .padded_shape = shape,
            .strides = row_major(shape).strides};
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

  // Returns the step to go on with.
  int run_step(int at) {
    const Step& step = model_.steps[at];
    switch (step.unit) {
      case Step::Unit::Npu:
        run_on_npu(step.index);
        break;
      case Step::Unit::Cpu:
        run_on_host(step.index);
        break;
      case Step::Unit::Copy: {
        const bool known = store_.is_known(step.tensor);
        store_.write(step.index, store_.read(step.tensor).bytes);
        store_.set_known(step.index, known);
        break;
      }
      case Step::Unit::Jump:
        if (step.tensor < 0) return step.index;
        if (!store_.is_known(step.tensor)) {
          throw Error(
              fmt::format("{}: a branch depends on a skipped operator, so its cycles are unknown",
                          model_.source));
        }
        if (!is_all_true(store_.read(step.tensor))) return step.index;
    }
    return at + 1;
  }

  void run_on_npu(int index) {
    const NpuStream& stream = model_.streams[index];
    const LoadedStream& loaded = streams_[index];
    MemoryLeases described(device_.memory());
    for (const StorageDescriptor& operand : loaded.operands) described.describe(operand);
    bool known = true;
    for (const StreamOperand& input : stream.inputs) {
      known = known && store_.is_known(input.tensor);
      if (model_.tensors[input.tensor].placement) continue;
      device_.memory().write(address_of(input.placement), store_.read_stored(input.tensor));
    }
    run_stream(device_, loaded.words, loaded.launch);
    for (const StreamOperand& output : stream.outputs) {
      const ModelTensor& tensor = model_.tensors[output.tensor];
      if (!tensor.placement) {
        Bytes bytes(tensor.bytes());
        device_.memory().read(address_of(output.placement), bytes);
        store_.write_stored(output.tensor, std::move(bytes));
      }
      store_.set_known(output.tensor, known);
    }
  }

  // Later streams still get bytes that have been written.
  void skip(const tflite::Operator& op) {
    for (const int output : op.outputs) {
      const ModelTensor& tensor = model_.tensors[output];
      store_.write(output, real_zeros(tensor.type, tensor.shape, tensor.quantization).bytes);
      store_.set_known(output, false);
    }
    for (const int input : op.inputs) {
      if (input >= 0 && model_.graph.tensors[input].is_variable) store_.set_known(input, false);
    }
  }

  void run_on_host(int index) {
    const tflite::Operator& op = model_.graph.operators[index];
    const auto is_unknown = [&](int input) { return input >= 0 && !store_.is_known(input); };
    if (std::ranges::binary_search(skipped_, index) || std::ranges::any_of(op.inputs, is_unknown)) {
      return skip(op);
    }
    std::map<int, Array> copies;
    std::vector<Array*> inputs;
    for (const int input : op.inputs) {
      Array* value = input == tflite::kAbsentTensor ? nullptr : store_.own_array(input);
      if (value == nullptr && input != tflite::kAbsentTensor) {
        value = &(copies[input] = store_.read(input));
      }
      inputs.push_back(value);
    }
    std::vector<Array> outputs = options_.host->run(model_.graph, index, inputs);
    for (auto& [input, value] : copies) {
      if (model_.graph.tensors[input].is_variable) store_.write(input, std::move(value.bytes));
    }
    for (std::size_t i = 0; i < op.outputs.size(); ++i) {
      const ModelTensor& tensor = model_.tensors[op.outputs[i]];
      if (i >= outputs.size() || outputs[i].bytes.size() != tensor.bytes()) {
        throw Error(fmt::format("operator {} ({}) did not give the {} {} of tensor '{}'", index,
                                op.name, to_string(tensor.type), shape_string(tensor.shape),
                                tensor.name));
      }
      store_.write(op.outputs[i], std::move(outputs[i].bytes));
    }
  }

  const Model& model_;
  Device& device_;
  SessionOptions options_;
  MemoryLeases leases_;
  std::array<ByteRange, kRegionCount> regions_ = {};
  std::map<std::pair<const std::uint8_t*, std::size_t>, std::uint64_t> constants_;  // to addresses
  std::vector<LoadedStream> streams_;
  TensorStore store_;
  std::vector<int> skipped_;  // operators, in order
};

Session::Session(const Model& model, Device& device, SessionOptions options)
    : state_(with_context(model.source, [&] {
        return std::make_unique<State>(model, device, std::move(options));
      })) {}

Session::~Session() = default;

std::vector<Array> Session::run(std::span<const Array> inputs) { return state_->run(inputs); }

void Session::reset() { state_->reset(); }

Array Session::read_tensor(int index) const { return state_->read(index); }

bool Session::is_known(int tensor) const { return state_->is_known(tensor); }

const std::vector<int>& Session::skipped_operators() const { return state_->skipped(); }

std::array<std::uint64_t, kRegionCount> Session::region_bases(int stream) const {
  return state_->launch(stream).region_bases;
}

}  // namespace npusim::driver
