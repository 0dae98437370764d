// A compiled model, whichever kind of file it came from.
#pragma once

#include <npusim/driver/tflite.h>
#include <npusim/model/array.h>
#include <npusim/model/config.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::driver {

// What Vela keeps in each region.
inline constexpr int kConstantsRegion = 0;
inline constexpr int kArenaRegion = 1;
inline constexpr int kFastScratchRegion = 2;
inline constexpr int kInputRegion = 3;  // these two with --separate-io-regions only
inline constexpr int kOutputRegion = 4;
std::string region_name(int region);  // "arena"

enum class ModelFormat { Tflite, VelaRaw, ExecuTorch, Stream };
std::string_view to_string(ModelFormat format);

struct Placement {
  int region = kArenaRegion;
  std::uint64_t offset = 0;

  bool operator==(const Placement&) const = default;
};

struct ModelTensor {
  std::string name;
  DataType type = DataType::Int8;
  bool type_is_known = true;  // Vela's raw format gives only the element size
  Shape shape;
  tflite::Quantization quantization;
  std::optional<Placement> placement;  // absent for a tensor that stays on the host
  // Where it lies in the memory that an ExecuTorch program plans for the host.
  std::optional<std::uint64_t> planned_offset;
  // Its axes from the outermost in memory to the innermost. Empty for row-major, which arrays
  // that enter and leave a session always are.
  std::vector<int> dim_order;

  std::uint64_t bytes() const { return element_count(shape) * element_bytes(type); }
};

// A tensor as one stream addresses it. One that lives on the host is copied there and back.
struct StreamOperand {
  int tensor = 0;  // index into Model::tensors
  Placement placement;
};

struct NpuStream {
  std::vector<std::uint32_t> words;
  std::span<const std::uint8_t> constants;  // streams may share them
  std::vector<StreamOperand> inputs;
  std::vector<StreamOperand> outputs;
};

struct Step {
  enum class Unit {
    Npu,   // runs Model::streams[index]
    Cpu,   // runs Model::graph's operator `index`
    Jump,  // goes to step `index`, unless `tensor` is given and all true
    Copy,  // gives tensor `index` the value of `tensor`, which has as many bytes
  };
  Unit unit = Unit::Npu;
  int index = 0;
  int tensor = -1;
};

// Inputs, and the outputs that they should give.
struct TestVector {
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

// One method of an ExecuTorch program, or one signature of a .tflite.
struct Model {
  std::string source;  // the file's name, for messages
  ModelFormat format = ModelFormat::Tflite;
  NpuConfig config;  // what the streams were compiled for; the default if there are none

  std::vector<ModelTensor> tensors;  // of a .tflite: under the graph's indices
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<int> variables;

  std::vector<NpuStream> streams;
  std::vector<Step> steps;
  // The size of each writable region; 0 for one that is not used, and for the constants.
  std::array<std::uint64_t, kRegionCount> region_bytes = {};

  std::vector<std::string> notes;  // what a user should know about how the file was read

  tflite::Graph graph;                   // the CPU operators; empty for the raw format
  std::shared_ptr<const Bytes> storage;  // what the constants point into

  std::string method;                // empty if the file names none
  std::vector<std::string> methods;  // all that the file has
  // What Vela compiled for, where the file says.
  std::optional<MemoryMode> memory_mode;
  std::string system_config;  // "Ethos_U55_High_End_Embedded"

  std::uint64_t planned_bytes = 0;  // what an ExecuTorch program needs for the host's tensors
  std::vector<std::shared_ptr<const Bytes>> more_storage;  // other files that constants point into
  std::vector<TestVector> test_vectors;                    // of a .bpte
  // An ExecuTorch program's only delegate by itself, on its integer tensors in memory order. Null
  // if there are several, or if the program is no more than that.
  std::shared_ptr<const Model> lone_delegate;

  std::uint64_t arena_bytes() const { return region_bytes[kArenaRegion] + planned_bytes; }
  std::uint64_t constant_bytes() const;  // shared constants count once
};

struct LoadOptions {
  // An ExecuTorch method or a TFLite signature. Empty: "forward", or else the first.
  std::string method;
  std::vector<std::string> external;  // .ptd files. None: those beside the program

  // For a bare command stream: the file of its weights, unless they are an array beside it; the
  // JSON file that says where its tensors lie; and the NPU, if it has no driver payload to say so.
  std::string constants;
  std::string layout;
  std::optional<NpuConfig> npu;
};

// Take Vela's .tflite or raw .npz, either as a C array, or an ExecuTorch .pte or .bpte, and tell
// them apart by content. Throw Error with the file's name, the cause and, where there is one, the
// fix.
Model load_program(const std::string& path, const LoadOptions& options = {});
Model parse_program(Bytes file, const std::string& source, const LoadOptions& options = {});
// The same, but a program that only converts from and to float around one delegate gives its
// Model::lone_delegate, which needs no host executor.
Model load_model(const std::string& path);
Model parse_model(Bytes file, const std::string& source);

}  // namespace npusim::driver
