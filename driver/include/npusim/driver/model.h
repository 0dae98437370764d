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

enum class ModelFormat { Tflite, VelaRaw, ExecuTorch };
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
  enum class Unit { Npu, Cpu };
  Unit unit = Unit::Npu;
  int index = 0;  // into Model::streams, or for the CPU into Model::graph's operators
};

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

  tflite::Graph graph;                   // empty for the other formats
  std::shared_ptr<const Bytes> storage;  // what the constants point into

  std::uint64_t arena_bytes() const { return region_bytes[kArenaRegion]; }
  std::uint64_t constant_bytes() const;  // shared constants count once
};

// Take Vela's .tflite or raw .npz, either as a C array, or an ExecuTorch .pte, and tell them apart
// by content. Throw Error with the file's name, the cause and, where there is one, the fix.
Model load_model(const std::string& path);
Model parse_model(Bytes file, const std::string& source);

}  // namespace npusim::driver
