// A .tflite file, compiled or not, as plain data. Every index in it has been checked.
#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace npusim::driver {

using Bytes = std::vector<std::uint8_t>;

namespace tflite {

// Empty for a tensor that is not quantized; else one entry, or one per index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<std::int64_t> zero_points;  // as many as scales
  int axis = 0;

  bool empty() const { return scales.empty(); }
  float scale() const { return empty() ? 0.0F : scales.front(); }
  std::int64_t zero_point() const { return empty() ? 0 : zero_points.front(); }
  bool operator==(const Quantization&) const = default;
};

struct Tensor {
  std::string name;
  DataType type = DataType::Int8;
  // Empty, or what the tensor is if `type` cannot say it ("float16", "string", "sparse").
  std::string unsupported_type;
  Shape shape;
  Quantization quantization;
  std::span<const std::uint8_t> data;  // of a constant: bytes() long, at any alignment
  bool is_variable = false;

  std::int64_t bytes() const { return element_count(shape) * element_bytes(type); }
  bool is_constant() const { return !data.empty(); }
  Array constant() const { return {type, shape, {data.begin(), data.end()}}; }
};

// An operator's builtin options under TFLite's field names, such as "stride_w". Enumerations and
// flags are integers. The fallback applies where the file has no options for the operator.
struct Options {
  std::map<std::string, double, std::less<>> scalars;
  std::map<std::string, std::vector<int>, std::less<>> lists;
  std::map<std::string, std::string, std::less<>> texts;

  int integer(std::string_view name, int fallback = 0) const;
  float real(std::string_view name, float fallback = 0) const;
  std::vector<int> list(std::string_view name) const;
};

// A positional argument of an ExecuTorch operator: one value, or a list of them.
struct Argument {
  struct Input {
    int index = 0;  // into Operator::inputs
  };
  using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, Input>;

  std::vector<Value> values;
  bool is_list = false;
};

// Whose operators a graph holds. The structs here serve ExecuTorch's programs and TOSA too.
enum class Dialect { Tflite, ExecuTorch, Tosa };

inline constexpr int kCustomOperator = 32;
inline constexpr int kAbsentTensor = -1;

struct Operator {
  int code = 0;      // TFLite's BuiltinOperator
  std::string name;  // "CONV_2D", or a custom operator's own: "ethos-u"
  int version = 1;
  std::vector<int> inputs;  // tensor indices; kAbsentTensor for an optional one left out
  std::vector<int> outputs;
  std::vector<int> intermediates;
  Options options;
  std::span<const std::uint8_t> custom_options;
  std::vector<Argument> arguments;  // ExecuTorch's, without those that take the results
  std::string origin;               // the PyTorch node behind a TOSA operator, if the file has it

  bool runs_on_npu() const { return code == kCustomOperator && name == "ethos-u"; }
};

// The main subgraph.
struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;  // in execution order
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::string description;
  std::map<std::string, std::span<const std::uint8_t>, std::less<>> metadata;
  std::shared_ptr<const Bytes> file;  // what the spans point into
  Dialect dialect = Dialect::Tflite;
  std::vector<Graph> subgraphs;         // what the main graph's branches and loops run
  int subgraph_index = 0;               // which of the file's this is
  std::string signature;                // its name, if it has one
  std::vector<std::string> signatures;  // all of the file's
};

// Both throw Error. load() also takes a C array, and names the file in its errors.
Graph parse(Bytes file);
Graph load(const std::string& path);

}  // namespace tflite
}  // namespace npusim::driver
