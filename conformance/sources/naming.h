// What the executors of all dialects share.
#pragma once

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "conformance/reference/tensor.h"
#include "conformance/sources/tflite/host_executor.h"

namespace npusim::conformance {

// Gives a refusal the operator's name.
template <typename Action>
auto naming_operator(const driver::tflite::Graph& graph, int operator_index, const Action& action) {
  try {
    return action();
  } catch (const reference::Refusal& refusal) {
    throw Error(fmt::format("{} cannot run on the host: {}", operator_label(graph, operator_index),
                            refusal.what()));
  }
}

// Refuses an operator whose tensors are too large, or of a type that Array lacks.
inline void check_tensors(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  std::int64_t elements = 0;
  for (const std::vector<int>* indices : {&op.inputs, &op.outputs}) {
    for (const int index : *indices) {
      const driver::tflite::Tensor& tensor = graph.tensors[index];
      if (!tensor.unsupported_type.empty()) {
        throw reference::Refusal(fmt::format("its tensor '{}' is {}, which is not supported",
                                             tensor.name, tensor.unsupported_type));
      }
      // Kernels may still loop over the other axes of an empty tensor.
      Shape sizes = tensor.shape;
      std::ranges::replace(sizes, 0, 1);
      elements += reference::count_of(sizes);
      reference::require(tensor.bytes() > 0 || reference::count_of(sizes) <= 1 << 20,
                         "an empty tensor has very large axes");
    }
  }
  reference::require(elements <= reference::kMaxElements,
                     "its tensors have more than 2^28 elements");
}

}  // namespace npusim::conformance
