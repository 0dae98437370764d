#include <npusim/model/memory.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "driver/formats/control_flow.h"
#include "driver/formats/formats.h"
#include "driver/formats/payload.h"
#include "driver/formats/region_use.h"
#include "driver/formats/subgraph_overlap.h"
#include "driver/formats/tflite_file.h"
#include "model/base/errors.h"

namespace npusim::driver {
namespace {

// The inputs of an ethos-u operator.
enum NpuOperand { kPayloadOperand, kConstantsOperand, kArenaOperand, kFastOperand, kFirstTensor };

constexpr std::string_view kMemoryPlanName = "OfflineMemoryAllocation";

bool was_compiled(const tflite::Graph& graph) {
  return std::ranges::any_of(graph.operators, &tflite::Operator::runs_on_npu) ||
         graph.metadata.contains("vela_version") || graph.description.starts_with("Vela");
}

// Each tensor's offset, or -1. The plan lists the tensors of one subgraph after another.
std::vector<std::int32_t> read_memory_plan(const tflite::Graph& graph,
                                           const std::vector<int>& numbers_in_file) {
  std::vector<std::int32_t> offsets(graph.tensors.size(), -1);
  const auto found = graph.metadata.find(kMemoryPlanName);
  if (found == graph.metadata.end()) return offsets;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (numbers_in_file[i] < 0) continue;
    ByteReader reader(found->second, "the memory plan");
    reader.take(12);  // version, subgraph count, tensor count
    reader.take(sizeof(std::int32_t) * numbers_in_file[i]);
    offsets[i] = reader.read<std::int32_t>();
  }
  return offsets;
}

// Vela plans for the shapes in the file, which for these outputs may have been left empty.
void unplan_crowded_detections(const tflite::Graph& graph, std::vector<std::int32_t>& offsets) {
  for (const tflite::Operator& op : graph.operators) {
    if (op.name != tflite::kDetectionOperator || op.outputs.size() != 4) continue;
    bool crowded = false;
    for (const int a : op.outputs) {
      for (const int b : op.outputs) {
        crowded = crowded || (a != b && offsets[a] >= 0 && offsets[a] <= offsets[b] &&
                              offsets[b] < offsets[a] + graph.tensors[a].bytes());
      }
    }
    for (const int output : op.outputs) offsets[output] = crowded ? -1 : offsets[output];
  }
}

void note_unscaled_anchors(Model& model) {
  for (const tflite::Operator& op : model.graph.operators) {
    if (op.name != tflite::kDetectionOperator || op.inputs.size() != 3 || op.inputs[0] < 0 ||
        op.inputs[2] < 0 || is_float(model.tensors[op.inputs[0]].type) ||
        !is_float(model.tensors[op.inputs[2]].type)) {
      continue;
    }
    model.notes.push_back(
        fmt::format("{} has quantized boxes and float anchors, which TFLite then reads as zeros; "
                    "so every box is empty. Quantize the anchors, or dequantize the boxes",
                    op.name));
  }
}

class CompiledGraphReader {
 public:
  // The model's steps still have each ethos-u operator as one for the CPU.
  CompiledGraphReader(Model& model, const std::vector<int>& numbers_in_file)
      : model_(model), graph_(model.graph), offsets_(read_memory_plan(graph_, numbers_in_file)) {
    unplan_crowded_detections(graph_, offsets_);
  }

  void read() {
    for (const tflite::Tensor& tensor : graph_.tensors) {
      if (tensor.is_variable) model_.variables.push_back(static_cast<int>(model_.tensors.size()));
      model_.tensors.push_back({tensor.name, tensor.type, true, tensor.shape, tensor.quantization});
    }
    model_.inputs = graph_.inputs;
    model_.outputs = graph_.outputs;
    last_stream_.assign(graph_.tensors.size(), -1);
    add_streams();
    add_lowered_variables();
    if (separate_io_) {
      place_separate_operands();
    } else {
      place_in_arena();
    }
    check_data_flow();
  }

 private:
  void add_streams() {
    std::map<int, int> streams;  // by operator; a subgraph may be called from several places
    for (Step& step : model_.steps) {
      if (step.unit != Step::Unit::Cpu || !graph_.operators[step.index].runs_on_npu()) continue;
      const auto [stream, is_new] =
          streams.try_emplace(step.index, static_cast<int>(streams.size()));
      if (is_new) {
        with_context(fmt::format("operator {} (ethos-u)", step.index),
                     [&] { add_stream(graph_.operators[step.index]); });
      }
      step = {Step::Unit::Npu, stream->second};
    }
  }

  void add_stream(const tflite::Operator& op) {
    if (op.inputs.size() < kFirstTensor ||
        std::ranges::count(op.inputs, tflite::kAbsentTensor) > 0) {
      throw Error("it lacks its command stream, constants or scratch tensors");
    }
    const ByteSpan bytes = graph_.tensors[op.inputs[kPayloadOperand]].data;
    // Operators may share a payload, but a file in which many do is not Vela's.
    payload_bytes_ += bytes.size();
    if (payload_bytes_ > 16 * graph_.file->size()) {
      throw Error("the file repeats its command streams too often");
    }
    Payload payload = parse_payload(bytes);
    if (!model_.streams.empty() && payload.config != model_.config) {
      throw Error(fmt::format("it is for {}, but an earlier stream is for {}",
                              payload.config.name(), model_.config.name()));
    }
    model_.config = payload.config;
    separate_io_ = separate_io_ || payload.separate_io_regions;

    const int arena = op.inputs[kArenaOperand];
    const int fast = op.inputs[kFastOperand];
    if (offsets_[arena] > 0) throw Error("its scratch tensor does not start the arena");
    grow_region(model_, kArenaRegion, graph_.tensors[arena].bytes());
    // The plan gives fast scratch offset 0 too, but it is separate memory.
    if (fast != arena) grow_region(model_, kFastScratchRegion, graph_.tensors[fast].bytes());

    NpuStream stream{std::move(payload.words), graph_.tensors[op.inputs[kConstantsOperand]].data};
    for (const int index : std::span(op.inputs).subspan(kFirstTensor)) {
      if (!is_fixed(index)) stream.inputs.push_back({index});
    }
    for (const int index : op.outputs) stream.outputs.push_back({index});
    for (const auto* operands : {&stream.inputs, &stream.outputs}) {
      for (const StreamOperand& operand : *operands) {
        last_stream_[operand.tensor] = static_cast<int>(model_.streams.size());
      }
    }
    model_.streams.push_back(std::move(stream));
  }

  // Where the NPU can hold a resource variable, Vela leaves no mark of it: a stream reads a tensor
  // that nothing writes, at a place in the arena to which a stream writes another.
  void add_lowered_variables() {
    std::set<int> given(model_.inputs.begin(), model_.inputs.end());
    given.insert(model_.variables.begin(), model_.variables.end());
    std::set<std::pair<std::int32_t, std::int64_t>> stored;
    for (const Step& step : model_.steps) {
      for (const int index : tensors_of(model_, step).written) {
        given.insert(index);
        if (step.unit != Step::Unit::Npu || offsets_[index] < 0) continue;
        stored.emplace(offsets_[index], graph_.tensors[index].bytes());
      }
    }
    for (const NpuStream& stream : model_.streams) {
      for (const StreamOperand& input : stream.inputs) {
        const int index = input.tensor;
        if (stored.contains({offsets_[index], graph_.tensors[index].bytes()}) &&
            given.insert(index).second) {
          model_.variables.push_back(index);
        }
      }
    }
  }

  bool is_fixed(int index) const {
    return graph_.tensors[index].is_constant() && !graph_.tensors[index].is_variable;
  }

  void place(int index) {
    if (index == tflite::kAbsentTensor || offsets_[index] < 0 || is_fixed(index)) return;
    ModelTensor& tensor = model_.tensors[index];
    if (tensor.bytes() == 0) return;
    tensor.placement = {kArenaRegion, static_cast<std::uint64_t>(offsets_[index])};
    grow_region(model_, kArenaRegion, offsets_[index] + tensor.bytes());
  }

  // As on a target, CPU operators' tensors lie in the arena too.
  void place_in_arena() {
    for (const int index : model_.inputs) place(index);
    for (const int index : model_.variables) place(index);
    for (const tflite::Operator& op : graph_.operators) {
      for (const int index : op.outputs) place(index);
    }
    for (const Step& step : model_.steps) {
      if (step.unit == Step::Unit::Copy) place(step.index);
    }
    for (NpuStream& stream : model_.streams) {
      for (auto* operands : {&stream.inputs, &stream.outputs}) {
        for (StreamOperand& operand : *operands) {
          const ModelTensor& tensor = model_.tensors[operand.tensor];
          if (!tensor.placement) {
            throw Error(fmt::format("tensor '{}' has no place in the {} metadata that Vela writes",
                                    tensor.name, kMemoryPlanName));
          }
          operand.placement = *tensor.placement;
        }
      }
    }
  }

  // Each stream has an input and an output region of its own. The plan keeps only a tensor's offset
  // for the last stream that uses it; for the others it follows the operands before it.
  void place_separate_operands() {
    if (std::ranges::any_of(model_.variables,
                            [&](int index) { return last_stream_[index] >= 0; })) {
      throw Error(
          "its variable tensors cannot keep their state in separate I/O regions; compile it "
          "without --separate-io-regions");
    }
    std::vector<bool> from_npu(graph_.tensors.size());
    for (int index = 0; index < std::ssize(model_.streams); ++index) {
      NpuStream& stream = model_.streams[index];
      std::array<std::uint64_t, kRegionCount> ends = {};
      const auto next_in = [&](int region, int tensor) {
        const bool planned = last_stream_[tensor] == index && offsets_[tensor] >= 0;
        return Placement{region, planned ? offsets_[tensor] : ends[region]};
      };
      const auto put = [&](StreamOperand& operand, const Placement& place) {
        operand.placement = place;
        ends[place.region] = (place.offset + model_.tensors[operand.tensor].bytes() + 15) / 16 * 16;
        grow_region(model_, place.region, ends[place.region]);
      };
      for (StreamOperand& input : stream.inputs) {
        // Vela leaves an earlier stream's output in the output region.
        const Placement kept = next_in(kOutputRegion, input.tensor);
        const bool stays = from_npu[input.tensor] && reads_first(index, input.tensor, kept);
        put(input, stays ? kept : next_in(kInputRegion, input.tensor));
      }
      for (StreamOperand& output : stream.outputs) {
        put(output, next_in(kOutputRegion, output.tensor));
        from_npu[output.tensor] = true;
      }
    }
  }

  // Whether the stream reads a tensor's bytes at this place before it writes any of them.
  bool reads_first(int stream, int tensor, const Placement& place) const {
    const ByteRange range = {place.offset, place.offset + model_.tensors[tensor].bytes()};
    for (const RegionAccess& access : stream_accesses(model_, stream)) {
      if (access.region == place.region && access.offsets.overlaps(range)) return !access.writes();
    }
    return false;
  }

  // Every tensor that is read has a value by then, and the host's copies fit in memory.
  void check_data_flow() const {
    std::vector<bool> has_value(graph_.tensors.size());
    std::uint64_t host_bytes = 0;
    const auto write = [&](int index) {
      if (has_value[index]) return;
      has_value[index] = true;
      if (!model_.tensors[index].placement) host_bytes += model_.tensors[index].bytes();
      if (host_bytes > Memory::kDefaultLimitBytes) throw Error("its tensors need over 4 GiB");
    };
    const auto read = [&](int index) {
      if (index == tflite::kAbsentTensor || has_value[index]) return;
      const tflite::Tensor& tensor = graph_.tensors[index];
      if (tensor.is_constant() || tensor.bytes() == 0 || !tensor.unsupported_type.empty()) {
        return write(index);
      }
      throw Error(fmt::format("tensor '{}' is read, but nothing writes it", tensor.name));
    };
    std::ranges::for_each(model_.inputs, write);
    std::ranges::for_each(model_.variables, write);
    for (const Step& step : model_.steps) {
      const StepTensors used = tensors_of(model_, step);
      std::ranges::for_each(used.read, read);
      std::ranges::for_each(used.written, write);
    }
    std::ranges::for_each(model_.outputs, read);
    for (const auto* indices : {&model_.inputs, &model_.outputs}) {
      for (const int index : *indices) {
        const tflite::Tensor& tensor = graph_.tensors[index];
        if (tensor.unsupported_type.empty()) continue;
        throw Error(fmt::format("tensor '{}' is {}, which is not supported", tensor.name,
                                tensor.unsupported_type));
      }
    }
  }

  Model& model_;
  const tflite::Graph& graph_;
  std::vector<std::int32_t> offsets_;
  std::vector<int> last_stream_;  // by tensor
  std::uint64_t payload_bytes_ = 0;
  bool separate_io_ = false;
};

}  // namespace

Model read_compiled_tflite(Bytes file, const std::string& source, std::string_view signature) {
  FlatGraph flat = flatten(tflite::parse_signature(std::move(file), signature));
  Model model{.format = ModelFormat::Tflite,
              .steps = std::move(flat.steps),
              .notes = std::move(flat.notes),
              .graph = std::move(flat.graph)};
  if (!was_compiled(model.graph)) {
    throw OtherKindOfFile(fmt::format(
        "it has not been compiled for an NPU. Run\n  vela {} --accelerator-config ethos-u55-128\n"
        "and give npusim the file ending in _vela.tflite that it writes to output/",
        source));
  }
  model.storage = model.graph.file;
  model.method = model.graph.signature;
  model.methods = model.graph.signatures;
  CompiledGraphReader(model, flat.numbers_in_file).read();
  note_unscaled_anchors(model);
  if (std::string note = subgraph_overlap_note(model, flat.numbers_in_file); !note.empty()) {
    model.notes.push_back(std::move(note));
  }
  if (signature.empty() && model.methods.size() > 1) {
    model.notes.push_back(fmt::format("this is the first of {} signatures; {} picks another",
                                      model.methods.size(), option("method")));
  }
  if (model.streams.empty()) model.notes.emplace_back("Vela left every operator to the CPU");
  return model;
}

}  // namespace npusim::driver
