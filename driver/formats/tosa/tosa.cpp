#include "driver/formats/tosa/tosa.h"

#include <fmt/format.h>
#include <tosa_schema_generated.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "driver/formats/flatbuffer_copier.h"
#include "model/base/errors.h"
#include "model/base/json.h"

namespace npusim::driver::tosa {
namespace {

namespace schema = tosa_schema;
using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;
using RawBytes = flatbuffers::Vector<std::uint8_t>;

// By number, from 1.
constexpr std::array<std::string_view, 75> kOperatorNames = {"ARGMAX",
                                                             "AVG_POOL2D",
                                                             "CONV2D",
                                                             "CONV3D",
                                                             "DEPTHWISE_CONV2D",
                                                             "FFT2D",
                                                             "MATMUL",
                                                             "MAX_POOL2D",
                                                             "RFFT2D",
                                                             "TRANSPOSE_CONV2D",
                                                             "CLAMP",
                                                             "ERF",
                                                             "SIGMOID",
                                                             "TANH",
                                                             "ADD",
                                                             "ARITHMETIC_RIGHT_SHIFT",
                                                             "BITWISE_AND",
                                                             "BITWISE_OR",
                                                             "BITWISE_XOR",
                                                             "INTDIV",
                                                             "LOGICAL_AND",
                                                             "LOGICAL_LEFT_SHIFT",
                                                             "LOGICAL_RIGHT_SHIFT",
                                                             "LOGICAL_OR",
                                                             "LOGICAL_XOR",
                                                             "MAXIMUM",
                                                             "MINIMUM",
                                                             "MUL",
                                                             "POW",
                                                             "SUB",
                                                             "TABLE",
                                                             "ABS",
                                                             "BITWISE_NOT",
                                                             "CEIL",
                                                             "CLZ",
                                                             "COS",
                                                             "EXP",
                                                             "FLOOR",
                                                             "LOG",
                                                             "LOGICAL_NOT",
                                                             "NEGATE",
                                                             "RECIPROCAL",
                                                             "RSQRT",
                                                             "SIN",
                                                             "SELECT",
                                                             "EQUAL",
                                                             "GREATER",
                                                             "GREATER_EQUAL",
                                                             "REDUCE_ALL",
                                                             "REDUCE_ANY",
                                                             "REDUCE_MAX",
                                                             "REDUCE_MIN",
                                                             "REDUCE_PRODUCT",
                                                             "REDUCE_SUM",
                                                             "CONCAT",
                                                             "PAD",
                                                             "RESHAPE",
                                                             "REVERSE",
                                                             "SLICE",
                                                             "TILE",
                                                             "TRANSPOSE",
                                                             "GATHER",
                                                             "SCATTER",
                                                             "RESIZE",
                                                             "CAST",
                                                             "RESCALE",
                                                             "CONST",
                                                             "IDENTITY",
                                                             "CUSTOM",
                                                             "COND_IF",
                                                             "WHILE_LOOP",
                                                             "VARIABLE",
                                                             "VARIABLE_WRITE",
                                                             "VARIABLE_READ",
                                                             "CONST_SHAPE"};

struct StoredType {
  DataType type = DataType::Int8;
  int bits = 8;  // of each element in the file
  std::string_view unsupported;
};

StoredType stored_type(std::uint32_t code) {
  static const std::map<std::uint32_t, StoredType> types = {
      {1, {DataType::Bool, 8, {}}},           {2, {DataType::Int8, 4, {}}},
      {3, {DataType::Int8, 8, {}}},           {4, {DataType::Int16, 16, {}}},
      {5, {DataType::Int32, 32, {}}},         {6, {DataType::Int64, 48, {}}},
      {7, {DataType::Int32, 32, "float32"}},  {8, {DataType::Int16, 16, "float16"}},
      {9, {DataType::Int16, 16, "bfloat16"}}, {10, {DataType::Int64, 64, {}}}};
  const auto found = types.find(code);
  return found == types.end() ? StoredType{.unsupported = "outside the integer profile"}
                              : found->second;
}

// Elements are packed without gaps, low bits first.
Array unpack(const RawBytes* data, const StoredType& stored, const Shape& shape) {
  const std::int64_t count = element_count(shape);
  const std::size_t needed = stored.bits == 4 ? (count + 1) / 2 : count * (stored.bits / 8);
  if (size_of(data) < needed) {
    throw Error(fmt::format("it has {} bytes of data, and needs {}", size_of(data), needed));
  }
  Array values = Array::zeros(stored.type, shape);
  for (std::int64_t i = 0; i < count; ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, data->data() + i * stored.bits / 8, (stored.bits + 7) / 8);
    bits >>= i * stored.bits % 8;
    const int spare = 64 - stored.bits;
    const std::int64_t value = static_cast<std::int64_t>(bits << spare) >> spare;
    values.set_integer(i, stored.type == DataType::Bool ? value != 0 : value);
  }
  return values;
}

// ExecuTorch writes JSON with the node's history, oldest last, and the modules that it lies in.
// Other tools write a name.
std::string origin_of(const std::string& location) {
  constexpr std::size_t kLongestName = 200;
  if (!location.starts_with('{')) return location.substr(0, kLongestName);
  Json record;
  try {
    record = parse_json(location);
  } catch (const Error&) {
    return {};  // the graph is whole without it
  }
  const auto last_of = [&](const char* key) {
    const auto info = record.find("torch_info");
    if (info == record.end() || !info->contains(key)) return Json();
    const Json& list = (*info)[key];
    return list.is_structured() && !list.empty() ? list.back() : Json();
  };
  const Json node = last_of("node_trace");
  if (!node.contains("name") || !node["name"].is_string()) return {};
  std::string name = node["name"].get<std::string>();
  const Json module = last_of("nn_module_stack");
  if (module.is_array() && !module.empty() && module[0].is_string() &&
      !module[0].get<std::string>().empty()) {
    name += fmt::format(" ({})", module[0].get<std::string>());
  }
  return name.substr(0, kLongestName);
}

class GraphReader {
 public:
  explicit GraphReader(std::size_t file_bytes) : copier_(2 * file_bytes) {}

  tflite::Graph read(const schema::File& file) {
    std::vector<const schema::Block*> blocks;
    for (std::size_t i = 0; i < size_of(file.regions()); ++i) {
      const schema::Region& region = *file.regions()->Get(i);
      for (std::size_t k = 0; k < size_of(region.blocks()); ++k) {
        const int number = static_cast<int>(blocks.size()) - 1;
        blocks.push_back(region.blocks()->Get(k));
        block_numbers_.emplace(copier_.copy(region.name()), number);
        block_numbers_.emplace(copier_.copy(blocks.back()->name()), number);
        copier_.spend(64);
      }
    }
    if (blocks.empty()) throw Error("the TOSA file holds no graph");
    tflite::Graph main = read_block(*blocks[0]);
    for (const schema::Block* block : std::span(blocks).subspan(1)) {
      main.subgraphs.push_back(read_block(*block));
    }
    return main;
  }

 private:
  struct Entry {
    int index = 0;
    const RawBytes* data = nullptr;
    StoredType stored;
    bool has_value = false;
  };

  void add_tensor(tflite::Tensor tensor, const RawBytes* data, const StoredType& stored) {
    copier_.spend(16);
    const Entry entry = {static_cast<int>(graph_.tensors.size()), data, stored};
    if (!entries_.emplace(tensor.name, entry).second) {
      throw Error(fmt::format("two tensors are named '{}'", tensor.name));
    }
    with_context(fmt::format("tensor '{}'", tensor.name), [&] {
      if (tensor.shape.size() > kMaxRank) throw Error("its rank is over the limit of 8");
      if (std::ranges::count(tensor.shape, -1) > 0) throw Error("its shape is dynamic");
      element_count(tensor.shape);
    });
    tensor.type = stored.type;
    tensor.unsupported_type = stored.unsupported;
    graph_.tensors.push_back(std::move(tensor));
  }

  void read_tensors(const schema::Block& block) {
    for (std::size_t i = 0; i < size_of(block.tensors()); ++i) {
      const schema::Tensor& tensor = *block.tensors()->Get(i);
      const std::string name = copier_.copy(tensor.name());
      if (tensor.is_variable() != 0 || tensor.is_unranked() != 0) {
        throw Error(fmt::format("tensor '{}' is {}, which is not supported", name,
                                tensor.is_variable() != 0 ? "a variable" : "of unknown rank"));
      }
      const std::vector<int> sizes = copier_.copy(tensor.shape());
      add_tensor({.name = name, .shape = {sizes.begin(), sizes.end()}}, tensor.data(),
                 stored_type(tensor.type()));
    }
    for (std::size_t i = 0; i < size_of(block.sizes()); ++i) {
      const schema::Sizes& sizes = *block.sizes()->Get(i);
      add_tensor({.name = copier_.copy(sizes.name()), .shape = {sizes.count()}}, sizes.data(),
                 {DataType::Int64, 64, {}});
    }
  }

  enum class Use { Read, Write, Constant };

  std::vector<int> tensors_named(const Names* names, Use use) {
    std::vector<int> indices;
    for (std::size_t i = 0; i < size_of(names); ++i) {
      const std::string name = copier_.copy(names->Get(i));
      copier_.spend(4);
      const auto found = entries_.find(name);
      if (found == entries_.end()) throw Error(fmt::format("there is no tensor '{}'", name));
      Entry& entry = found->second;
      if (entry.has_value != (use == Use::Read)) {
        throw Error(
            fmt::format("tensor '{}' is {}", name,
                        entry.has_value ? "written twice" : "read before anything writes it"));
      }
      entry.has_value = true;
      if (use == Use::Constant) {
        with_context(fmt::format("constant '{}'", name), [&] { add_constant(entry); });
      }
      indices.push_back(entry.index);
    }
    return indices;
  }

  void add_constant(const Entry& entry) {
    const Array values = unpack(entry.data, entry.stored, graph_.tensors[entry.index].shape);
    copier_.spend(values.bytes.size());
    constant_offsets_[entry.index] = constants_.size();
    constants_.insert(constants_.end(), values.bytes.begin(), values.bytes.end());
  }

  int block_number(const flatbuffers::String* name) {
    const auto found = block_numbers_.find(copier_.copy(name));
    if (found == block_numbers_.end() || found->second < 0) {
      throw Error("it runs a block that the file does not have");
    }
    return found->second;
  }

  void read_attributes(const schema::Operator& stored, tflite::Operator& op) {
    auto& scalars = op.options.scalars;
    auto& lists = op.options.lists;
    for (const schema::Axis* axis :
         {stored.attributes_as_ArgMax(), stored.attributes_as_ReduceAll(),
          stored.attributes_as_ReduceAny(), stored.attributes_as_ReduceMax(),
          stored.attributes_as_ReduceMin(), stored.attributes_as_ReduceSum(),
          stored.attributes_as_Concat(), stored.attributes_as_Reverse()}) {
      if (axis != nullptr) scalars["axis"] = axis->axis();
    }
    for (const auto* pool : {stored.attributes_as_AveragePool(), stored.attributes_as_MaxPool()}) {
      if (pool == nullptr) continue;
      lists = {{"kernel", copier_.copy(pool->kernel())},
               {"stride", copier_.copy(pool->stride())},
               {"pad", copier_.copy(pool->pad())}};
    }
    for (const auto* conv : {stored.attributes_as_Conv2d(), stored.attributes_as_Conv3d(),
                             stored.attributes_as_Depthwise()}) {
      if (conv == nullptr) continue;
      lists = {{"pad", copier_.copy(conv->pad())},
               {"stride", copier_.copy(conv->stride())},
               {"dilation", copier_.copy(conv->dilation())}};
    }
    for (const auto* blocks : {stored.attributes_as_Branch(), stored.attributes_as_Loop()}) {
      if (blocks == nullptr) continue;
      scalars["first"] = block_number(blocks->first());
      scalars["second"] = block_number(blocks->second());
    }
    if (const auto* conv = stored.attributes_as_TransposedConvolution()) {
      lists = {{"out_pad", copier_.copy(conv->pad())}, {"stride", copier_.copy(conv->stride())}};
    } else if (const auto* bounds = stored.attributes_as_Bounds(); bounds && !op.inputs.empty()) {
      const StoredType type = entries_.at(graph_.tensors[op.inputs[0]].name).stored;
      scalars["min_val"] = unpack(bounds->low(), type, {}).real(0);
      scalars["max_val"] = unpack(bounds->high(), type, {}).real(0);
    } else if (const auto* shift = stored.attributes_as_Shift()) {
      scalars["round"] = shift->rounds();
    } else if (const auto* permutation = stored.attributes_as_Permutation()) {
      lists["perms"] = copier_.copy(permutation->order());
    } else if (const auto* resize = stored.attributes_as_Resize()) {
      scalars["mode"] = resize->mode();
    } else if (const auto* rescale = stored.attributes_as_Rescale()) {
      scalars["scale32"] = rescale->scale32();
      scalars["rounding_mode"] = rescale->rounding();
      scalars["per_channel"] = rescale->per_channel();
      scalars["input_unsigned"] = rescale->input_unsigned();
      scalars["output_unsigned"] = rescale->output_unsigned();
    }
  }

  void read_operator(const schema::Operator& stored, tflite::Operator& op) {
    op.inputs = tensors_named(stored.inputs(), Use::Read);
    op.outputs = tensors_named(stored.outputs(), Use::Write);
    if (op.outputs.empty()) throw Error("it has no result");
    read_attributes(stored, op);
    if (stored.location() != nullptr)
      op.origin = origin_of(copier_.copy(stored.location()->text()));
  }

  tflite::Graph read_block(const schema::Block& block) {
    graph_ = {.dialect = tflite::Dialect::Tosa};
    entries_.clear();
    constant_offsets_.clear();
    read_tensors(block);
    graph_.inputs = tensors_named(block.inputs(), Use::Write);
    // A constant may stand after its readers.
    for (std::size_t i = 0; i < size_of(block.operators()); ++i) {
      const schema::Operator& stored = *block.operators()->Get(i);
      copier_.spend(16);
      tflite::Operator& op = graph_.operators.emplace_back();
      op.name = stored.code() - 1 < kOperatorNames.size()
                    ? std::string(kOperatorNames[stored.code() - 1])
                    : fmt::format("number {}", stored.code());
      if (op.name.starts_with("CONST")) tensors_named(stored.outputs(), Use::Constant);
    }
    for (std::size_t i = 0; i < graph_.operators.size(); ++i) {
      tflite::Operator& op = graph_.operators[i];
      if (op.name.starts_with("CONST")) continue;
      with_context(fmt::format("operator {} ({})", i, op.name),
                   [&] { read_operator(*block.operators()->Get(i), op); });
    }
    graph_.outputs = tensors_named(block.outputs(), Use::Read);
    graph_.file = std::make_shared<const Bytes>(std::exchange(constants_, {}));
    for (const auto& [index, offset] : constant_offsets_) {
      tflite::Tensor& tensor = graph_.tensors[index];
      tensor.data = ByteSpan(*graph_.file).subspan(offset, tensor.bytes());
    }
    return std::move(graph_);
  }

  FlatBufferCopier copier_;
  std::map<std::string, int> block_numbers_;  // into the subgraphs; the main block is -1
  // Of the block that is being read.
  tflite::Graph graph_;
  std::map<std::string, Entry> entries_;
  Bytes constants_;
  std::map<int, std::size_t> constant_offsets_;
};

template <typename Root>
const Root& verified(ByteSpan file) {
  flatbuffers::Verifier verifier(
      file.data(), std::min<std::size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (!has_magic(file, 4, "TOSA") || !verifier.VerifyBuffer<Root>("TOSA")) {
    throw Error(
        fmt::format("the .tosa file is cut off or damaged ({} bytes); copy it again", file.size()));
  }
  return *flatbuffers::GetRoot<Root>(file.data());
}

}  // namespace

tflite::Graph parse(ByteSpan file) {
  const schema::Version* version = verified<schema::FileStart>(file).version();
  if (version == nullptr) throw Error("the .tosa file states no version");
  if (version->major_number() != 1) {
    throw Error(fmt::format("it is TOSA {}.{}, and npusim reads version 1; export it again",
                            version->major_number(), version->minor_number()));
  }
  return GraphReader(file.size()).read(verified<schema::File>(file));
}

}  // namespace npusim::driver::tosa
