// libFuzzer target for .tosa files, and for the reference kernels on what they ask.
#include <cstddef>
#include <cstdint>

#include "conformance/sources/language.h"
#include "conformance/sources/tflite/interpreter.h"
#include "driver/formats/tosa/tosa.h"

namespace {

bool is_small(const npusim::driver::tflite::Graph& graph) {
  std::int64_t bytes = 0;
  for (const npusim::driver::tflite::Tensor& tensor : graph.tensors) {
    bytes += tensor.bytes();
    if (bytes > 128 << 10) return false;
  }
  for (const npusim::driver::tflite::Graph& block : graph.subgraphs) {
    if (!is_small(block)) return false;
  }
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const npusim::driver::tflite::Graph graph = npusim::driver::tosa::parse({data, size});
    if (!is_small(graph)) return 0;
    npusim::conformance::Interpreter interpreter(graph);
    std::vector<npusim::Array> inputs;
    inputs.reserve(graph.inputs.size());
    for (const int index : graph.inputs) {
      inputs.push_back(npusim::Array::zeros(graph.tensors[index].type, graph.tensors[index].shape));
    }
    npusim::conformance::language_of(graph).confine(graph, inputs);
    interpreter.run(inputs);
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
