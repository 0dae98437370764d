#include "conformance/sources/language.h"

#include <npusim/driver/files.h>

#include "conformance/sources/tflite/interpreter.h"
#include "driver/formats/c_array.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/tflite_file.h"
#include "driver/formats/tosa/tosa.h"
#include "model/base/errors.h"

namespace npusim::conformance {
namespace {

driver::tflite::Graph parse_source(driver::Bytes file) {
  if (driver::looks_like_c_source(file)) file = driver::parse_c_array(as_text(file));
  const driver::FileKind kind = driver::file_kind(file);
  if (kind == driver::FileKind::ExecuTorch || kind == driver::FileKind::ExecuTorchBundle) {
    throw Error(
        "this program is already compiled. Name first the .tosa of its delegate, which the compile "
        "spec's dump_intermediate_artifacts_to() has ExecuTorch write");
  }
  if (kind == driver::FileKind::Tosa) return driver::tosa::parse(file);
  return driver::tflite::parse(std::move(file));
}

}  // namespace

const Language& language_of(const driver::tflite::Graph& graph) {
  return graph.dialect == driver::tflite::Dialect::Tosa ? tosa_language() : tflite_language();
}

driver::tflite::Graph load_source(const std::string& path) {
  driver::Bytes file = driver::read_file(path);
  return with_context(path, [&] {
    driver::tflite::Graph graph = parse_source(std::move(file));
    Interpreter::check(graph);
    return graph;
  });
}

driver::tflite::Graph signature_like(driver::tflite::Graph source, const driver::Model& compiled) {
  const std::string& wanted = compiled.graph.signature;
  if (source.signatures.size() < 2 || wanted.empty() || wanted == source.signature) return source;
  return with_context("the source",
                      [&] { return driver::tflite::parse_signature(*source.file, wanted); });
}

std::string layer_name(const driver::tflite::Graph& graph, int layer) {
  const driver::tflite::Operator& op = graph.operators[layer];
  if (!op.origin.empty()) return op.origin;
  return op.outputs.empty() ? op.name : graph.tensors[op.outputs[0]].name;
}

}  // namespace npusim::conformance
