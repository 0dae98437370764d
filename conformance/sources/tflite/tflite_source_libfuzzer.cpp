// libFuzzer target for source models: their subgraphs, loops, options and reference kernels.
#include <npusim/driver/tflite.h>
#include <npusim/model/error.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "conformance/sources/tflite/interpreter.h"
#include "driver/formats/control_flow.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::int64_t kMostBytes = 1 << 14;
  constexpr std::uint64_t kMostTurns = 4;
  try {
    const npusim::driver::tflite::Graph graph = npusim::driver::tflite::parse({data, data + size});
    const npusim::driver::FlatGraph flat = npusim::driver::flatten(graph);
    for (const npusim::driver::tflite::Tensor& tensor : flat.graph.tensors) {
      if (tensor.bytes() > kMostBytes) return 0;
    }
    std::vector<npusim::Array> inputs;
    inputs.reserve(graph.inputs.size());
    for (const int index : graph.inputs) {
      inputs.push_back(npusim::Array::zeros(graph.tensors[index].type, graph.tensors[index].shape));
    }
    npusim::conformance::Interpreter(graph, kMostTurns).run(inputs);
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
