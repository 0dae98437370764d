#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/driver/tflite.h>
#include <tflite_schema_generated.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>

#include "driver/formats/c_array.h"
#include "driver/formats/flatbuffer_copier.h"
#include "driver/formats/formats.h"
#include "driver/formats/tflite_file.h"
#include "driver/formats/tflite_options.h"
#include "model/base/bytes.h"
#include "model/base/errors.h"

namespace npusim::driver::tflite {
namespace {

namespace schema = tflite_schema;

// In the order of TFLite's TensorType.
constexpr std::string_view kTensorTypeNames[] = {
    "float32", "float16",   "int32",  "uint8",   "int64",      "string", "bool",
    "int16",   "complex64", "int8",   "float64", "complex128", "uint64", "resource",
    "variant", "uint32",    "uint16", "int4",    "bfloat16"};

void set_tensor_type(Tensor& tensor, int code) {
  const bool known = code >= 0 && code < std::ssize(kTensorTypeNames);
  const std::string name =
      known ? std::string(kTensorTypeNames[code]) : fmt::format("type {}", code);
  for (int type = 0; type <= static_cast<int>(DataType::Bool); ++type) {
    tensor.type = static_cast<DataType>(type);
    if (to_string(tensor.type) == name) return;
  }
  tensor.type = DataType::UInt8;
  tensor.unsupported_type = name;
}

// The file, and constants that had to be unpacked.
struct GraphStorage {
  Bytes file;
  std::deque<Bytes> unpacked;
};

// Two signed values to a byte, the low half first.
Bytes unpack_int4(ByteSpan packed, std::uint64_t count) {
  Bytes values(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    values[i] = static_cast<std::uint8_t>(((packed[i / 2] >> (i % 2 * 4) & 15) ^ 8) - 8);
  }
  return values;
}

// Older converters leave these shapes for the kernel to set.
void shape_detection_outputs(Graph& graph, const Operator& op) {
  const auto count = [&](const char* name) {
    const auto found = op.options.scalars.find(name);
    const bool sound =
        found != op.options.scalars.end() && found->second >= 0 && found->second < INT16_MAX;
    return sound ? static_cast<std::int64_t>(found->second) : 0;
  };
  const std::int64_t slots = count("max_detections") * count("max_classes_per_detection");
  if (op.outputs.size() != 4 || slots == 0) return;
  const std::array<Shape, 4> shapes = {Shape{1, slots, 4}, {1, slots}, {1, slots}, Shape{1}};
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    Tensor& tensor = graph.tensors[op.outputs[i]];
    if (!tensor.is_constant()) tensor.shape = shapes[i];
  }
}

class GraphReader {
 public:
  explicit GraphReader(GraphStorage& storage)
      : file_(storage.file),
        unpacked_(storage.unpacked),
        verifier_(file_.data(), file_.size()),
        copier_(file_.size()) {
    if (!schema::VerifyModelBuffer(verifier_)) {
      throw Error(fmt::format("the .tflite file is cut off or damaged ({} bytes); copy it again",
                              file_.size()));
    }
    model_ = schema::GetModel(file_.data());
    if (size_of(model_->subgraphs()) == 0) throw Error("the .tflite file has no graph");
  }

  Graph read(std::string_view signature) {
    std::vector<Graph> subgraphs;
    for (const schema::Subgraph* source : *model_->subgraphs()) {
      copier_.spend(sizeof(Graph) / 16);
      const int index = static_cast<int>(subgraphs.size());
      const auto read_it = [&] { return read_subgraph(*source); };
      subgraphs.push_back(index == 0 ? read_it()
                                     : with_context(fmt::format("subgraph {}", index), read_it));
      subgraphs.back().subgraph_index = index;
    }
    Graph graph = choose_subgraph(std::move(subgraphs), signature);
    graph.description = copier_.copy(model_->description());
    for (std::size_t i = 0; i < size_of(model_->metadata()); ++i) {
      const schema::Metadata& entry = *model_->metadata()->Get(i);
      graph.metadata[copier_.copy(entry.name())] = buffer(entry.buffer());
    }
    return graph;
  }

 private:
  // Without a signature it is the first subgraph, which is what TFLite Micro runs.
  Graph choose_subgraph(std::vector<Graph> subgraphs, std::string_view wanted) {
    std::vector<std::string> names;
    std::optional<std::size_t> chosen;
    for (std::size_t i = 0; i < size_of(model_->signatures()); ++i) {
      const schema::Signature& entry = *model_->signatures()->Get(i);
      copier_.spend(1);
      names.push_back(copier_.copy(entry.key()));
      if (!chosen && entry.subgraph() == 0) chosen = i;
    }
    if (!wanted.empty()) chosen = choose_method(names, wanted, {});
    const std::uint32_t index = chosen ? model_->signatures()->Get(*chosen)->subgraph() : 0;
    if (index >= subgraphs.size()) {
      throw Error(
          fmt::format("signature '{}' is subgraph {}, which does not exist", wanted, index));
    }
    Graph graph = subgraphs.size() == 1 ? std::move(subgraphs[0]) : subgraphs[index];
    if (subgraphs.size() > 1) graph.subgraphs = std::move(subgraphs);
    if (chosen) graph.signature = names[*chosen];
    graph.signatures = std::move(names);
    return graph;
  }

  Graph read_subgraph(const schema::Subgraph& source) {
    tensor_count_ = static_cast<int>(size_of(source.tensors()));
    Graph graph;
    graph.tensors.reserve(tensor_count_);
    for (int i = 0; i < tensor_count_; ++i) {
      graph.tensors.push_back(read_tensor(*source.tensors()->Get(i)));
    }
    for (std::size_t i = 0; i < size_of(source.operators()); ++i) {
      const Operator& op = graph.operators.emplace_back(read_operator(*source.operators()->Get(i)));
      if (op.name == kDetectionOperator) shape_detection_outputs(graph, op);
    }
    graph.inputs = read_indices(source.inputs());
    graph.outputs = read_indices(source.outputs());
    return graph;
  }

  // TFLite and TFLite Micro widen such weights to int8 before they use them.
  void widen_int4_constant(Tensor& tensor, ByteSpan packed) {
    const auto count = static_cast<std::uint64_t>(element_count(tensor.shape));
    if (packed.empty() || packed.size() != (count + 1) / 2) return;
    copier_.spend(packed.size());
    tensor.type = DataType::Int8;
    tensor.unsupported_type.clear();
    tensor.data = unpacked_.emplace_back(unpack_int4(packed, count));
  }

  ByteSpan buffer(std::uint32_t index) const {
    if (index >= size_of(model_->buffers())) {
      if (index == 0) return {};
      throw Error(fmt::format("buffer {} does not exist", index));
    }
    const schema::Buffer& entry = *model_->buffers()->Get(index);
    if (entry.offset() > 1) {
      ByteReader reader(file_, "the .tflite file");
      reader.take(entry.offset());
      return reader.take(entry.size());
    }
    return entry.data() ? ByteSpan(entry.data()->data(), entry.data()->size()) : ByteSpan();
  }

  std::vector<int> read_indices(const flatbuffers::Vector<int>* source, int lowest = 0) {
    std::vector<int> indices = copier_.copy(source);
    for (const int index : indices) {
      if (index < lowest || index >= tensor_count_) {
        throw Error(fmt::format("tensor {} does not exist; there are {}", index, tensor_count_));
      }
    }
    return indices;
  }

  Quantization read_quantization(const schema::Quantization& source, const Shape& shape) {
    Quantization result{copier_.copy(source.scale()), copier_.copy(source.zero_point()),
                        source.axis()};
    const std::int64_t shared = result.zero_points.size() == 1 ? result.zero_points[0] : 0;
    result.zero_points.resize(result.scales.size(), shared);
    // Older converters left a filter's axis on its one-dimensional bias.
    if (result.scales.size() <= 1 || shape.size() <= 1) result.axis = 0;
    if (result.scales.size() > 1 && (result.axis < 0 || result.axis >= std::ssize(shape))) {
      throw Error(fmt::format("its quantization axis {} does not exist", result.axis));
    }
    return result;
  }

  Tensor read_tensor(const schema::Tensor& source) {
    Tensor tensor;
    copier_.spend(sizeof(Tensor) / 16);
    tensor.name = copier_.copy(source.name());
    with_context(fmt::format("tensor '{}'", tensor.name), [&] {
      set_tensor_type(tensor, source.type());
      if (source.sparsity()) tensor.unsupported_type = "sparse";
      if (size_of(source.shape()) > kMaxRank) {
        throw Error(
            fmt::format("rank {} is over the limit of {}", source.shape()->size(), kMaxRank));
      }
      for (const int size : copier_.copy(source.shape())) tensor.shape.push_back(size);
      const auto bytes = static_cast<std::uint64_t>(tensor.bytes());
      if (source.quantization()) {
        tensor.quantization = read_quantization(*source.quantization(), tensor.shape);
      }
      tensor.is_variable = source.is_variable();
      if (tensor.unsupported_type == "int4") {
        return widen_int4_constant(tensor, buffer(source.buffer()));
      }
      if (!tensor.unsupported_type.empty()) return;
      const ByteSpan data = buffer(source.buffer());
      if (!data.empty() && data.size() < bytes) {
        throw Error(fmt::format("shape {} needs {} bytes, but it has {}",
                                shape_string(tensor.shape), bytes, data.size()));
      }
      if (!data.empty()) tensor.data = data.first(bytes);
    });
    return tensor;
  }

  Operator read_operator(const schema::Operator& source) {
    if (source.code_index() >= size_of(model_->operator_codes())) {
      throw Error(fmt::format("operator code {} does not exist", source.code_index()));
    }
    const schema::OperatorCode& code = *model_->operator_codes()->Get(source.code_index());
    copier_.spend(sizeof(Operator) / 8);
    Operator op;
    op.code = std::max<int>(code.short_code(), code.code());
    op.name = op.code == kCustomOperator ? copier_.copy(code.custom_name())
                                         : builtin_operator_name(op.code);
    op.version = code.version();
    op.inputs = read_indices(source.inputs(), kAbsentTensor);
    op.outputs = read_indices(source.outputs());
    op.intermediates = read_indices(source.intermediates());
    if (source.options()) {
      const auto& table = *reinterpret_cast<const flatbuffers::Table*>(source.options());
      op.options = read_options(source.options_type(), table, verifier_, copier_);
    }
    if (const auto* custom = source.custom_options()) {
      op.custom_options = {custom->data(), custom->size()};
      if (op.name == kDetectionOperator)
        op.options = read_custom_options(op.custom_options, copier_);
    }
    return op;
  }

  ByteSpan file_;
  std::deque<Bytes>& unpacked_;
  flatbuffers::Verifier verifier_;
  FlatBufferCopier copier_;
  const schema::Model* model_ = nullptr;
  int tensor_count_ = 0;
};

}  // namespace

Graph parse(Bytes file) { return parse_signature(std::move(file), {}); }

Graph parse_signature(Bytes file, std::string_view signature) {
  if (!has_magic(file, 4, "TFL3")) throw Error("not a .tflite file");
  if (file.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) throw Error("the file is over the 2 GiB limit");
  const auto storage = std::make_shared<GraphStorage>(GraphStorage{std::move(file)});
  Graph graph = GraphReader(*storage).read(signature);
  graph.file = {storage, &storage->file};
  return graph;
}

Graph load(const std::string& path) {
  Bytes file = read_file(path);
  return with_context(path, [&] {
    if (looks_like_c_source(file)) file = parse_c_array(as_text(file));
    return parse(std::move(file));
  });
}

}  // namespace npusim::driver::tflite
