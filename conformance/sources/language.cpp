#include "conformance/sources/language.h"

#include "conformance/sources/tflite/interpreter.h"
#include "model/base/errors.h"

namespace npusim::conformance {

const Language& language_of(const driver::tflite::Graph& /*graph*/) { return tflite_language(); }

driver::tflite::Graph load_source(const std::string& path) {
  driver::tflite::Graph graph = driver::tflite::load(path);
  with_context(path, [&] { Interpreter::check(graph); });
  return graph;
}

std::string layer_name(const driver::tflite::Graph& graph, int layer) {
  const driver::tflite::Operator& op = graph.operators[layer];
  if (!op.origin.empty()) return op.origin;
  return op.outputs.empty() ? op.name : graph.tensors[op.outputs[0]].name;
}

}  // namespace npusim::conformance
