#include "conformance/layers/attribution.h"

#include <npusim/model/device.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "conformance/sources/language.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/verify/diagnosis.h"

namespace npusim::conformance {
namespace {

// After each layer that differs, the reference goes on from the device's values.
constexpr std::size_t kMostDifferingLayers = 16;

// For each piece, the tensor that it is a part of or leads to, or -1.
std::vector<int> destinations(const Runs& runs, const Alignment& alignment) {
  const std::vector<Piece>& pieces = runs.capture.pieces;
  std::vector<int> owners(pieces.size(), -1);
  for (const driver::tflite::Operator& op : runs.graph.operators) {
    for (const int tensor : op.outputs) {
      for (const Fit& fit : alignment.cover(tensor).fits) {
        if (owners[fit.piece] < 0) owners[fit.piece] = tensor;
      }
    }
  }
  std::vector<int> tensors = owners;
  for (std::size_t piece = pieces.size(); piece-- > 0;) {
    for (const int source : pieces[piece].sources) {
      if (owners[source] < 0 && tensors[piece] >= 0) tensors[source] = tensors[piece];
    }
  }
  return tensors;
}

// Shapes and indices are worked out by the compiler.
bool computes_indices(const driver::tflite::Graph& graph, int layer) {
  const driver::tflite::Operator& op = graph.operators[layer];
  return graph.dialect == driver::tflite::Dialect::Tflite && !op.name.starts_with("ARG_") &&
         std::ranges::all_of(op.outputs, [&](int index) {
           const driver::tflite::Tensor& tensor = graph.tensors[index];
           return element_bytes(tensor.type) >= 4 && tensor.quantization.empty() &&
                  element_count(tensor.shape) <= kMaxRank;
         });
}

// A transposition copies its input as it is, to other addresses. So the copy has the values of the
// reshape before it, and the transposition seems to have no operation.
int past_reshapes(const Runs& runs, const Alignment& alignment, int layer) {
  const std::vector<driver::tflite::Operator>& operators = runs.graph.operators;
  if (alignment.role(layer) != LayerRole::Reshape) return layer;
  for (int later = layer + 1; later < std::ssize(operators); ++later) {
    const driver::tflite::Operator& op = operators[later];
    if (alignment.role(later) == LayerRole::Movement && !op.outputs.empty() &&
        std::ranges::count(op.inputs, operators[layer].outputs[0]) > 0 &&
        !alignment.has_own_result(op.outputs[0])) {
      return later;
    }
  }
  return layer;
}

// The layers that lead to a tensor and have left no result of their own share its operations. A
// convolution with a fused sigmoid gives the sigmoid's tensor, but is the convolution's work.
int layer_behind(const Runs& runs, const Alignment& alignment, const std::vector<int>& layers,
                 const KernelOperation& op) {
  const Language& language = language_of(runs.graph);
  const auto weight = [&](int layer) {
    if (computes_indices(runs.graph, layer)) return -1;
    const LayerRole role = alignment.role(layer);
    if (can_merge(role)) return role == LayerRole::Reshape ? 0 : 1;
    if (language.usually_becomes(runs.graph.operators[layer], op.kind)) return 4;
    return role == LayerRole::Composite ? 3 : 2;
  };
  // Of equals, the last.
  const int heaviest = *std::max_element(layers.rbegin(), layers.rend(),
                                         [&](int a, int b) { return weight(a) < weight(b); });
  return past_reshapes(runs, alignment, heaviest);
}

}  // namespace

std::vector<Attribution> attribute_operations(const driver::tflite::Graph& source,
                                              const driver::Model& compiled,
                                              std::uint64_t cycle_limit) {
  std::vector<Array> inputs = random_inputs(compiled, 1);
  language_of(source).confine(source, inputs);
  Interpreter reference(source);
  reference.run(inputs);
  Capture capture;
  try {
    capture = capture_run(compiled, *make_fast_device(compiled.config), inputs, cycle_limit);
  } catch (const DeviceFault&) {
    return {};  // the run itself reports it
  }
  const Runs runs{source, reference, compiled, capture};
  const Alignment alignment = diagnose(runs, nullptr, kMostDifferingLayers).alignment;

  const std::vector<int> tensors = destinations(runs, alignment);
  std::vector<std::optional<Lineage>> lineages(source.tensors.size());
  std::vector<Attribution> found;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const Piece& piece = capture.pieces[index];
    if (!piece.operation || tensors[index] < 0) continue;
    std::optional<Lineage>& lineage = lineages[tensors[index]];
    if (!lineage) lineage = alignment.lineage(tensors[index]);
    found.push_back({piece.stream, piece.operation->offset,
                     layer_behind(runs, alignment, lineage->missing, *piece.operation)});
  }
  return found;
}

}  // namespace npusim::conformance
