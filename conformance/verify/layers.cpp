#include "conformance/verify/layers.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <set>

#include "conformance/sources/tflite/host_executor.h"
#include "conformance/verify/diagnosis.h"
#include "model/base/errors.h"
#include "model/base/shapes.h"

namespace npusim::conformance {
namespace {

// Each one found runs the rest of the reference again. A dump needs them all, to find every layer.
constexpr std::size_t kMostMismatches = 4;
constexpr std::size_t kMostMismatchesInDump = 1000;

// Vela adds and drops dimensions of size 1, and merges some in a raw file of high rank. ExecuTorch
// gives shapes as they lie in memory.
bool shape_agrees(driver::ModelFormat format, const Shape& compiled, const Shape& source) {
  const bool is_stated = format == driver::ModelFormat::Tflite ||
                         (format == driver::ModelFormat::VelaRaw && source.size() <= 4);
  return !is_stated || squeezed(compiled) == squeezed(source);
}

// Vela drops a reshape at the graph's edge, and a raw file then states the shape on its other side.
bool is_reshaped_to(const driver::tflite::Graph& source, int tensor, const Shape& shape) {
  std::set<int> same = {tensor};
  const auto follow = [&](const driver::tflite::Operator& op) {
    if (language_of(source).role(source, op) != LayerRole::Reshape || op.inputs.empty() ||
        op.outputs.empty()) {
      return;
    }
    if (same.contains(op.inputs[0]) || same.contains(op.outputs[0])) {
      same.insert({op.inputs[0], op.outputs[0]});
    }
  };
  std::for_each(source.operators.rbegin(), source.operators.rend(), follow);
  std::ranges::for_each(source.operators, follow);
  return std::ranges::any_of(same, [&](int other) {
    return other >= 0 && squeezed(source.tensors[other].shape) == squeezed(shape);
  });
}

void adopt_tensors(const driver::tflite::Graph& source, const std::vector<int>& originals,
                   driver::Model& compiled, const std::vector<int>& copies, const char* role) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(fmt::format("{} was not compiled from this source: {}", compiled.source, reason));
  };
  if (copies.size() != originals.size()) {
    refuse(
        fmt::format("it has {} {}s, and the source has {}", copies.size(), role, originals.size()));
  }
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const driver::tflite::Tensor& original = source.tensors[originals[i]];
    driver::ModelTensor& copy = compiled.tensors[copies[i]];
    const bool has_shape = shape_agrees(compiled.format, copy.shape, original.shape) ||
                           (compiled.format == driver::ModelFormat::VelaRaw &&
                            is_reshaped_to(source, originals[i], copy.shape));
    if (element_count(copy.shape) != element_count(original.shape) ||
        element_bytes(copy.type) != element_bytes(original.type) ||
        (copy.type_is_known && copy.type != original.type) || !has_shape) {
      refuse(fmt::format("its {} {} is {} {}, and the source's is {} {}", role, i,
                         to_string(copy.type), shape_string(copy.shape), to_string(original.type),
                         shape_string(original.shape)));
    }
    const bool both_state = compiled.format == driver::ModelFormat::Tflite &&
                            !copy.quantization.empty() && !original.quantization.empty();
    if (both_state && (copy.quantization.scales != original.quantization.scales ||
                       copy.quantization.zero_points != original.quantization.zero_points)) {
      refuse(
          fmt::format("its {} {} has scale {} and zero point {}, and the source's has {} and {}; "
                      "compile it again",
                      role, i, copy.quantization.scale(), copy.quantization.zero_point(),
                      original.quantization.scale(), original.quantization.zero_point()));
    }
    copy.type = original.type;
    copy.type_is_known = true;
    copy.shape = original.shape;
    copy.quantization = original.quantization;
  }
}

Writer writer_of(const Capture& capture, int index) {
  if (index < 0) return {};
  const Piece& piece = capture.pieces[index - (capture.pieces[index].is_rearrangement ? 1 : 0)];
  if (!piece.operation) return {piece.cpu_operator >= 0 ? "cpu" : ""};
  return {std::string(to_string(piece.operation->kind)), piece.stream, piece.operation->offset};
}

// A fault of Vela's that shows in the operation, whatever the layer. Vela sets the address of a
// tile that it does not mean to use to 0.
std::string_view known_fault_of(const Capture& capture, int piece) {
  if (piece < 0 || !capture.pieces[piece].operation) return {};
  const KernelOperation& op = *capture.pieces[piece].operation;
  if (op.kind != OpKind::Conv || op.ifm.width0 >= op.ifm.shape.width ||
      op.ifm.tile_offsets[1] != 0) {
    return {};
  }
  return "the IFM's tile is narrower than the map read, as Vela 5.1.0 leaves it in some "
         "FULLY_CONNECTED layers that feed a BATCH_MATMUL on the U85";
}

std::string undefined_result(const Runs& runs, int layer) {
  const Language& language = runs.language();
  std::deque<Array> values;
  std::vector<Array*> operands;
  for (const int tensor : runs.graph.operators[layer].inputs) {
    const Array* value = tensor < 0 ? nullptr : runs.reference.value(tensor);
    operands.push_back(value == nullptr ? nullptr : &values.emplace_back(*value));
  }
  const std::string rule = language.undefined_result(runs.graph, layer, operands);
  if (rule.empty()) return {};
  return fmt::format("{} defines no result for {} on these inputs, as {}", language.name(),
                     operator_label(runs.graph, layer), rule);
}

LayerMismatch explain_divergence(const Runs& runs, const Divergence& divergence) {
  LayerMismatch result{.operators = divergence.layers,
                       .name = runs.graph.tensors[divergence.tensor].name,
                       .mismatch = *compare(divergence.expected, divergence.actual),
                       .writer = writer_of(runs.capture, divergence.piece)};
  for (const int layer : divergence.layers) {
    result.kinds.push_back(runs.graph.operators[layer].name);
    const std::string& node = runs.graph.operators[layer].origin;
    if (!node.empty() && std::ranges::count(result.nodes, node) == 0) result.nodes.push_back(node);
    if (result.known_difference.empty()) result.known_difference = undefined_result(runs, layer);
    if (result.known_difference.empty()) {
      result.known_difference =
          runs.language().known_difference(runs.graph, layer, result.mismatch);
    }
  }
  if (result.known_difference.empty()) {
    result.known_difference = known_fault_of(runs.capture, divergence.piece);
  }
  return result;
}

// "007_model_conv_Relu.npy". Tensor names hold slashes, and can be longer than a file's may be.
std::string dump_file_name(const driver::tflite::Graph& graph, int layer, std::size_t output) {
  const std::vector<int>& outputs = graph.operators[layer].outputs;
  std::string name = graph.tensors[outputs[output]].name.substr(0, 80);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return fmt::format("{:03}{}_{}.npy", layer, outputs.size() > 1 ? fmt::format(".{}", output) : "",
                     name);
}

void list_layers(const Runs& runs, const Diagnosis& diagnosis, const std::string& dump_folder,
                 Verification& result) {
  using Status = LayerOutcome::Status;
  for (int layer = 0; layer < std::ssize(runs.graph.operators); ++layer) {
    const driver::tflite::Operator& op = runs.graph.operators[layer];
    for (std::size_t output = 0; output < op.outputs.size(); ++output) {
      const int tensor = op.outputs[output];
      const Cover& cover = diagnosis.alignment.cover(tensor);
      const auto wrong = std::ranges::find(diagnosis.divergences, tensor, &Divergence::tensor);
      const bool differs = wrong != diagnosis.divergences.end();
      const bool is_output = std::ranges::count(runs.graph.outputs, tensor) > 0;
      const auto as_read = std::ranges::find(runs.graph.outputs, tensor);
      Array actual = diagnosis.alignment.expected(tensor);
      if (is_output)
        actual.bytes = runs.capture.outputs[as_read - runs.graph.outputs.begin()].bytes;

      LayerOutcome outcome{layer, op.name, runs.graph.tensors[tensor].name};
      if (differs || actual != diagnosis.alignment.expected(tensor)) {
        outcome.status = Status::Differs;
      } else if (cover.empty() && !is_output) {
        outcome.status = Status::Unseen;
      }
      outcome.partial = !cover.empty() && !cover.complete && !is_output;
      outcome.node = op.origin;
      outcome.file = dump_file_name(runs.graph, layer, output);
      if (!dump_folder.empty()) {
        driver::write_npy(dump_folder + "/reference/" + outcome.file,
                          *runs.reference.value(tensor));
        if (outcome.status != Status::Unseen) {
          driver::write_npy(dump_folder + "/device/" + outcome.file, actual);
        }
      }
      result.layers.push_back(std::move(outcome));
    }
  }
}

// One for each kind of caveat, at its first operator.
std::vector<std::string> caveat_notes(const driver::tflite::Graph& graph) {
  std::vector<std::string> notes;
  std::set<std::string_view> said = {""};
  for (int layer = 0; layer < std::ssize(graph.operators); ++layer) {
    const std::string_view caveat = language_of(graph).caveat(graph, layer);
    if (!said.insert(caveat).second) continue;
    notes.push_back(fmt::format("{}: {}", operator_label(graph, layer), caveat));
  }
  return notes;
}

}  // namespace

driver::Model with_source_interface(const driver::tflite::Graph& source, driver::Model compiled) {
  adopt_tensors(source, source.inputs, compiled, compiled.inputs, "input");
  adopt_tensors(source, source.outputs, compiled, compiled.outputs, "output");
  return compiled;
}

Verification compare_layers(const driver::tflite::Graph& source, const driver::Model& compiled,
                            Device& device, std::span<const Array> inputs,
                            const LayerOptions& options) {
  Interpreter reference = with_context(options.source_name, [&] { return Interpreter(source); });
  const driver::Model model = with_source_interface(source, compiled);
  std::optional<DebugDatabase> database;
  if (!options.debug_database.empty()) {
    database = DebugDatabase::load(options.debug_database, model);
  }
  const std::vector<Array> expected =
      with_context(options.source_name, [&] { return reference.run(inputs); });
  const Capture capture = capture_run(model, device, inputs, options.cycle_limit);
  const Runs runs{source, reference, model, capture};
  const Diagnosis diagnosis =
      diagnose(runs, database ? &*database : nullptr,
               options.dump_folder.empty() ? kMostMismatches : kMostMismatchesInDump);

  Verification result{.npu = model.config.name(),
                      .streams = static_cast<int>(model.streams.size()),
                      .stopped_early = diagnosis.stopped_early,
                      .outputs = static_cast<int>(expected.size()),
                      .notes = caveat_notes(source),
                      .language = std::string(runs.language().name())};
  for (const Divergence& divergence : diagnosis.divergences) {
    result.mismatches.push_back(explain_divergence(runs, divergence));
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (expected[i].bytes != capture.outputs[i].bytes) ++result.differing_outputs;
  }
  list_layers(runs, diagnosis, options.dump_folder, result);
  return result;
}

}  // namespace npusim::conformance
