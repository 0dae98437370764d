// An ExecuTorch program whose one delegate wraps Vela's raw output in named blocks.
#include <pte_schema_generated.h>

#include <algorithm>
#include <map>

#include "driver/formats/flatbuffer_copier.h"
#include "driver/formats/formats.h"
#include "driver/formats/region_use.h"
#include "model/base/shapes.h"

namespace npusim::driver {
namespace {

using DelegateBlocks = std::map<std::string_view, ByteSpan>;

template <typename T>
auto pte_element(const flatbuffers::Vector<T>* values, std::int64_t index, std::string_view what) {
  if (index < 0 || index >= static_cast<std::int64_t>(size_of(values))) {
    throw Error(fmt::format("the program refers to {} {}, which it does not have", what, index));
  }
  return values->Get(index);
}

std::string_view pte_text(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->c_str(), text->size());
}

ByteSpan delegate_data(ByteSpan file, const pte_schema::Program& program,
                       const pte_schema::Delegate& delegate) {
  if (delegate.data() == nullptr) throw Error("the delegate has no data");
  const std::uint32_t index = delegate.data()->index();
  if (delegate.data()->in_segment() == 0) {
    const auto* data = pte_element(program.delegate_data(), index, "delegate data")->data();
    return data == nullptr ? ByteSpan() : ByteSpan(data->data(), data->size());
  }
  // Segments follow the FlatBuffer, from an offset that an extended header states.
  if (!has_magic(file, 8, "eh00")) throw Error("the program has segments but no header for them");
  ByteReader header(file, "the .pte file");
  header.take(24);
  const pte_schema::Segment& segment = *pte_element(program.segments(), index, "segment");
  ByteReader reader(file, "the .pte file");
  reader.take(header.read<std::uint64_t>());
  reader.take(segment.offset());
  return reader.take(segment.size());
}

DelegateBlocks read_delegate_blocks(ByteSpan data) {
  constexpr std::array<std::string_view, 8> kKnown = {
      "vela_bin_stream", "cmd_data", "weight_data", "scratch_size",
      "scratch_data",    "inputs",   "outputs",     "vela_end_stream"};
  DelegateBlocks blocks;
  ByteReader reader(data, "the delegate's data");
  while (!blocks.contains("vela_end_stream")) {
    std::string_view name = as_text(reader.take(16));
    name = name.substr(0, name.find('\0'));
    const std::uint64_t size = reader.read<std::uint32_t>();
    const bool external = reader.take(12)[0] != 0;
    if (external || std::ranges::find(kKnown, name) == kKnown.end()) {
      throw Error(fmt::format("the delegate's {}block '{}' is not supported",
                              external ? "external " : "", name));
    }
    blocks[name] = reader.take(size);
    reader.take(-size % 16);
  }
  return blocks;
}

std::vector<int> add_delegate_tensors(Model& model, ByteSpan block, std::string_view role) {
  ByteReader reader(block, "the list of inputs or outputs");
  const std::size_t count = reader.read<std::uint32_t>();
  if (count == 0) return {};
  // Each has a shape, of four dimensions in older programs and six in newer, and three more words.
  const std::size_t words = reader.remaining() / count / 4;
  if (words != 7 && words != 9) throw Error(fmt::format("the delegate's {}s are damaged", role));
  std::vector<int> indices;
  for (std::size_t i = 0; i < count; ++i) {
    RawTensor raw{fmt::format("{}{}", role, i)};
    while (raw.shape.size() < words - 3) {
      const int size = reader.read<std::int32_t>();
      raw.shape.push_back(size == 0 ? 1 : size);
    }
    raw.element_bytes = reader.read<std::int32_t>();
    raw.offset = reader.read<std::int32_t>();
    raw.region = reader.read<std::int32_t>();
    indices.push_back(add_raw_tensor(model, raw));
  }
  return indices;
}

// The program knows a tensor's type and rank, which the delegate's blocks have lost.
void adopt_program_tensor(ModelTensor& tensor, const pte_schema::Tensor& source) {
  static const std::map<int, DataType> scalar_types = {
      {0, DataType::UInt8}, {1, DataType::Int8},    {2, DataType::Int16}, {3, DataType::Int32},
      {4, DataType::Int64}, {6, DataType::Float32}, {11, DataType::Bool}};
  const auto type = scalar_types.find(source.scalar_type());
  if (type != scalar_types.end() && element_bytes(type->second) == element_bytes(tensor.type)) {
    tensor.type = type->second;
    tensor.type_is_known = true;
  }
  const std::size_t rank = size_of(source.sizes());
  if (rank > kMaxRank || size_of(source.dim_order()) != rank) return;
  Shape in_memory;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    in_memory.push_back(pte_element(source.sizes(), source.dim_order()->Get(axis), "dimension"));
  }
  if (squeezed(in_memory) == squeezed(tensor.shape)) tensor.shape = std::move(in_memory);
}

// Returns the one delegate call. Conversions from and to float may stand around it.
const pte_schema::DelegateCall& only_delegate_call(const pte_schema::Plan& plan, Model& model) {
  std::vector<const pte_schema::DelegateCall*> calls;
  bool converts = false;
  const auto* instructions = pte_element(plan.chains(), 0, "chain")->instructions();
  for (std::size_t i = 0; i < size_of(instructions); ++i) {
    const pte_schema::Instruction& instruction = *instructions->Get(i);
    if (const auto* call = instruction.kind_as_DelegateCall()) calls.push_back(call);
    const auto* kernel = instruction.kind_as_KernelCall();
    if (kernel == nullptr) continue;
    const auto* op = pte_element(plan.operators(), kernel->operator_index(), "operator");
    if (!pte_text(op->name()).ends_with("quantize_per_tensor")) {
      throw Error(fmt::format("the CPU operator {} is not supported; delegate it to the NPU",
                              pte_text(op->name())));
    }
    converts = true;
  }
  if (calls.size() != 1) {
    throw Error(fmt::format(
        "the program calls {} delegates; npusim runs programs with one Ethos-U delegate",
        calls.size()));
  }
  if (converts) {
    model.notes.emplace_back(
        "the program converts from or to float on the CPU; npusim runs the delegate alone, so "
        "inputs and outputs are the quantized ones");
  }
  return *calls[0];
}

void read_delegate(Model& model, ByteSpan data) {
  DelegateBlocks blocks = read_delegate_blocks(data);
  grow_region(model, kArenaRegion,
              blocks.contains("scratch_size")
                  ? ByteReader(blocks["scratch_size"], "the scratch size").read<std::uint32_t>()
                  : blocks["scratch_data"].size());
  model.inputs = add_delegate_tensors(model, blocks["inputs"], "input");
  model.outputs = add_delegate_tensors(model, blocks["outputs"], "output");
  set_only_stream(model, blocks["cmd_data"], blocks["weight_data"]);
  // The file does not say how much fast scratch it expects.
  grow_region(model, kFastScratchRegion, addressed_region_bytes(model)[kFastScratchRegion]);
}

}  // namespace

Model read_executorch(Bytes file) {
  Model model{.format = ModelFormat::ExecuTorch};
  model.storage = std::make_shared<const Bytes>(std::move(file));
  const ByteSpan bytes = *model.storage;
  flatbuffers::Verifier verifier(
      bytes.data(), std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!pte_schema::VerifyProgramBuffer(verifier)) {
    throw Error(
        fmt::format("the .pte file is cut off or damaged ({} bytes); copy it again", bytes.size()));
  }
  const pte_schema::Program& program = *pte_schema::GetProgram(bytes.data());
  const pte_schema::Plan* plan = pte_element(program.plans(), 0, "method");
  for (const pte_schema::Plan* other : *program.plans()) {
    if (pte_text(other->name()) == "forward") plan = other;
  }
  const pte_schema::DelegateCall& call = only_delegate_call(*plan, model);
  const auto& delegate = *pte_element(plan->delegates(), call.delegate_index(), "delegate");
  const std::string_view backend = pte_text(delegate.backend());
  if (backend != "EthosUBackend" && backend != "ArmBackend") {
    throw Error(fmt::format("its delegate is {}, not EthosUBackend", backend));
  }
  read_delegate(model, delegate_data(bytes, program, delegate));

  // The call's arguments are the inputs and then the outputs, as the model's tensors are.
  if (size_of(call.arguments()) != model.tensors.size()) return model;
  for (std::size_t i = 0; i < model.tensors.size(); ++i) {
    const auto* value = pte_element(plan->values(), call.arguments()->Get(i), "value");
    if (const auto* tensor = value->kind_as_Tensor())
      adopt_program_tensor(model.tensors[i], *tensor);
  }
  return model;
}

}  // namespace npusim::driver
