#include "driver/formats/executorch/delegate.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "driver/formats/formats.h"
#include "driver/formats/payload.h"
#include "model/base/errors.h"
#include "model/base/shapes.h"

namespace npusim::driver::executorch {
namespace {

NamedData read_blocks(Container& container, ByteSpan data) {
  constexpr std::array<std::string_view, 10> kKnown = {
      "vela_bin_stream", "cmd_data",        "weight_data", "scratch_size", "scratch_data",
      "persistent_size", "persistent_init", "inputs",      "outputs",      "vela_end_stream"};
  NamedData blocks;
  ByteReader reader(data, "the delegate's data");
  while (!blocks.contains("vela_end_stream")) {
    std::string_view name = as_text(reader.take(16));
    name = name.substr(0, name.find('\0'));
    const std::uint64_t size = reader.read<std::uint32_t>();
    const bool external = reader.take(12)[0] != 0;
    if (std::ranges::find(kKnown, name) == kKnown.end() || blocks.contains(name)) {
      throw Error(fmt::format("the delegate's block '{}' is unknown or repeated", name));
    }
    const ByteSpan content = reader.take(size);
    blocks[name] = external ? container.named_data(as_text(content)) : content;
    reader.take(-size % 16);
  }
  return blocks;
}

std::vector<RawTensor> read_operands(ByteSpan block, std::string_view role) {
  ByteReader reader(block, "the list of inputs or outputs");
  const std::size_t count = reader.read<std::uint32_t>();
  if (count == 0) return {};
  // Each has a shape, of four dimensions in older programs and six in newer, and three more words.
  const std::size_t words = reader.remaining() / count / 4;
  if (words != 7 && words != 9) throw Error(fmt::format("the delegate's {}s are damaged", role));
  std::vector<RawTensor> operands(count);
  for (std::size_t i = 0; i < count; ++i) {
    RawTensor& raw = operands[i];
    raw.name = fmt::format("{} {}", role, i);
    while (raw.shape.size() < words - 3) {
      const int size = reader.read<std::int32_t>();
      raw.shape.push_back(size == 0 ? 1 : size);
    }
    raw.element_bytes = reader.read<std::int32_t>();
    raw.offset = reader.read<std::int32_t>();
    raw.region = reader.read<std::int32_t>();
  }
  return operands;
}

StreamOperand bind_operand(Model& model, const RawTensor& raw, int index) {
  const ModelTensor& tensor = model.tensors[index];
  if (raw.element_bytes != element_bytes(tensor.type) ||
      element_count(raw.shape) != element_count(tensor.shape) || is_float(tensor.type)) {
    throw Error(fmt::format("its {} is {} in {}-byte integers, but the program passes {} {}",
                            raw.name, shape_string(raw.shape), raw.element_bytes,
                            to_string(tensor.type), shape_string(tensor.shape)));
  }
  if (raw.offset < 0 || raw.region == kStateRegion) {
    throw Error(
        fmt::format("its {} is at offset {} of region {}", raw.name, raw.offset, raw.region));
  }
  grow_region(model, raw.region, raw.offset + tensor.bytes());
  return {index, {static_cast<int>(raw.region), static_cast<std::uint64_t>(raw.offset)}};
}

// The state enters and leaves the stream as one variable tensor, since each delegate has its own.
void add_state(Model& model, NpuStream& stream, std::uint32_t bytes, ByteSpan initial) {
  if (!initial.empty() && initial.size() != bytes) {
    throw Error(
        fmt::format("its state has {} bytes, and its initial state {}", bytes, initial.size()));
  }
  const int index = static_cast<int>(model.tensors.size());
  const std::string name = fmt::format("state of delegate {}", model.streams.size());
  model.tensors.push_back({.name = name, .shape = {bytes}});
  model.graph.tensors.push_back({.name = name, .shape = {bytes}, .data = initial});
  model.variables.push_back(index);
  grow_region(model, kStateRegion, bytes);
  stream.inputs.push_back({index, {kStateRegion, 0}});
  stream.outputs.push_back({index, {kStateRegion, 0}});
}

// Vela takes the last of a repeated flag, with its value after '=' or a space.
std::string vela_flag(const pte_schema::Delegate& delegate, std::string_view name) {
  std::string value;
  for (std::size_t i = 0; i < size_of(delegate.specs()); ++i) {
    const pte_schema::CompileSpec& spec = *delegate.specs()->Get(i);
    if (text_of(spec.key()) != "compile_flags") continue;
    std::string flags(as_text(bytes_of(spec.value())));
    std::ranges::replace(flags, '=', ' ');
    std::istringstream words(flags);
    for (std::string word; words >> word;) {
      if (word.starts_with("--") && word.substr(2) == name) words >> value;
    }
    break;
  }
  return value;
}

void adopt_compile_spec(Model& model, const pte_schema::Delegate& delegate) {
  const std::string name = vela_flag(delegate, "memory-mode");
  std::optional<MemoryMode> mode;
  // Arm's vela.ini has variants such as Dedicated_Sram_384KB.
  for (const std::string_view known : {"Sram_Only", "Shared_Sram", "Dedicated_Sram"}) {
    if (name.starts_with(known)) mode = memory_mode_from_name(known);
  }
  std::string note;
  if (!name.empty() && !mode) {
    note = fmt::format(
        "it was compiled for the memory mode '{}', which is none of Arm's; unless {} says "
        "otherwise, the NPU's usual one is taken",
        name, option("memory_mode"));
  } else if (!model.streams.empty() && mode != model.memory_mode) {
    note = "its delegates were compiled for different memory modes; the first one's is taken";
  }
  if (!note.empty() && std::ranges::count(model.notes, note) == 0) model.notes.push_back(note);
  if (!model.streams.empty()) return;
  model.memory_mode = mode;
  model.system_config = vela_flag(delegate, "system-config");
}

bool is_same_storage(const Model& model, int a, int b) {
  const ModelTensor& first = model.tensors[a];
  const ModelTensor& second = model.tensors[b];
  return a == b || (first.planned_offset && first.planned_offset == second.planned_offset &&
                    first.type == second.type && first.bytes() == second.bytes());
}

// How a delegate's operand relates to the program's inputs or outputs.
struct Counterpart {
  std::optional<std::size_t> position;
  tflite::Quantization quantization;
};

tflite::Quantization quantization_of(const tflite::Operator& op) {
  if (op.arguments.size() < 3 || op.arguments[1].values.empty() || op.arguments[2].values.empty()) {
    return {};
  }
  const auto* scale = std::get_if<double>(op.arguments[1].values.data());
  const auto* zero_point = std::get_if<std::int64_t>(op.arguments[2].values.data());
  if (scale == nullptr || zero_point == nullptr) return {};
  return {{static_cast<float>(*scale)}, {*zero_point}};
}

// Follows an operand through the conversion, if any, between it and the program's edge.
Counterpart counterpart_of(const Model& model, int tensor, bool is_input) {
  Counterpart found{.quantization = model.tensors[tensor].quantization};
  const auto call = std::ranges::find(model.steps, Step::Unit::Npu, &Step::unit);
  const std::span<const Step> side =
      is_input ? std::span(model.steps.begin(), call) : std::span(call + 1, model.steps.end());
  for (const Step& step : side) {
    if (step.unit != Step::Unit::Cpu) continue;
    const tflite::Operator& op = model.graph.operators[step.index];
    if (op.name.find("quantize_per_tensor.") == std::string::npos || op.inputs.empty() ||
        op.outputs.empty() || (is_input ? op.outputs : op.inputs)[0] != tensor) {
      continue;
    }
    found.quantization = quantization_of(op);
    tensor = (is_input ? op.inputs : op.outputs)[0];
    break;
  }
  const std::vector<int>& edge = is_input ? model.inputs : model.outputs;
  auto at = std::ranges::find(edge, tensor);
  if (at == edge.end()) {
    at = std::ranges::find_if(edge,
                              [&](int other) { return is_same_storage(model, tensor, other); });
  }
  if (at != edge.end()) found.position = at - edge.begin();
  return found;
}

// Those that the program takes or gives come in its order. The others keep their places.
void follow_program_order(const Model& model, Model& alone, bool inputs) {
  const auto& operands = inputs ? model.streams[0].inputs : model.streams[0].outputs;
  std::vector<int>& indices = inputs ? alone.inputs : alone.outputs;
  std::vector<std::size_t> places;
  std::multimap<std::size_t, int> ordered;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    Counterpart counterpart = counterpart_of(model, operands[i].tensor, inputs);
    alone.tensors[indices[i]].quantization = std::move(counterpart.quantization);
    if (!counterpart.position) continue;
    places.push_back(i);
    ordered.emplace(*counterpart.position, indices[i]);
  }
  auto next = ordered.begin();
  for (const std::size_t place : places) indices[place] = (next++)->second;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    alone.tensors[indices[i]].name = fmt::format("{}{}", inputs ? "input" : "output", i);
  }
}

// Null if they are the shapes that it has.
std::shared_ptr<const Model> with_compiled_shapes(const Model& alone,
                                                  const CompiledShapes& shapes) {
  std::shared_ptr<Model> reshaped;
  const auto adopt = [&](const std::vector<StreamOperand>& operands,
                         const std::vector<Shape>& compiled) {
    for (std::size_t i = 0; i < compiled.size(); ++i) {
      if (squeezed(compiled[i]) == squeezed(alone.tensors[operands[i].tensor].shape)) continue;
      if (!reshaped) reshaped = std::make_shared<Model>(alone);
      reshaped->tensors[operands[i].tensor].shape = compiled[i];
    }
  };
  adopt(alone.streams[0].inputs, shapes.inputs);
  adopt(alone.streams[0].outputs, shapes.outputs);
  return reshaped;
}

}  // namespace

bool is_ethos_u(const pte_schema::Delegate& delegate) {
  const std::string_view backend = text_of(delegate.backend());
  return backend == "EthosUBackend" || backend == "ArmBackend";
}

CompiledShapes add_delegate_call(Model& model, Container& container,
                                 const pte_schema::Delegate& delegate,
                                 std::span<const int> arguments) {
  NamedData blocks = read_blocks(container, container.delegate_data(delegate));
  Payload payload = parse_payload(blocks["cmd_data"]);
  if (!model.streams.empty() && payload.config != model.config) {
    throw Error(fmt::format("it is for {}, but an earlier delegate is for {}",
                            payload.config.name(), model.config.name()));
  }
  model.config = payload.config;
  adopt_compile_spec(model, delegate);
  grow_region(model, kArenaRegion,
              blocks.contains("scratch_size")
                  ? ByteReader(blocks["scratch_size"], "the scratch size").read<std::uint32_t>()
                  : blocks["scratch_data"].size());

  const std::vector<RawTensor> inputs = read_operands(blocks["inputs"], "input");
  const std::vector<RawTensor> outputs = read_operands(blocks["outputs"], "output");
  if (inputs.size() + outputs.size() != arguments.size()) {
    throw Error(fmt::format("it has {} inputs and {} outputs, but the program passes {} tensors",
                            inputs.size(), outputs.size(), arguments.size()));
  }
  CompiledShapes shapes;
  NpuStream stream{std::move(payload.words), blocks["weight_data"]};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool is_input = i < inputs.size();
    const RawTensor& raw = is_input ? inputs[i] : outputs[i - inputs.size()];
    (is_input ? stream.inputs : stream.outputs).push_back(bind_operand(model, raw, arguments[i]));
    (is_input ? shapes.inputs : shapes.outputs).push_back(raw.shape);
  }
  if (blocks.contains("persistent_size")) {
    const auto bytes = ByteReader(blocks["persistent_size"], "its state").read<std::uint32_t>();
    if (bytes > 0) add_state(model, stream, bytes, blocks["persistent_init"]);
  }
  model.steps.push_back({Step::Unit::Npu, static_cast<int>(model.streams.size())});
  model.streams.push_back(std::move(stream));
  return shapes;
}

void add_lone_delegate(Model& model, const CompiledShapes& shapes) {
  const bool jumps = std::ranges::count(model.steps, Step::Unit::Jump, &Step::unit) > 0;
  if (model.streams.size() != 1 || jumps) return;
  Model alone = stream_alone(model, 0);
  follow_program_order(model, alone, true);
  follow_program_order(model, alone, false);
  const bool reorders = std::ranges::any_of(
      model.tensors, [](const ModelTensor& tensor) { return !tensor.dim_order.empty(); });
  if (model.steps.size() == 1 && !reorders) {
    model.lone_delegate = with_compiled_shapes(alone, shapes);
    return;
  }
  alone.notes.emplace_back(
      model.steps.size() == 1
          ? "npusim runs the delegate alone, so tensors have the shape in which they lie in memory"
          : "npusim runs the delegate alone, so inputs and outputs are the quantized ones. The "
            "program's own inputs would run its CPU operators too");
  alone.lone_delegate = with_compiled_shapes(alone, shapes);
  model.lone_delegate = std::make_shared<const Model>(std::move(alone));
}

}  // namespace npusim::driver::executorch
