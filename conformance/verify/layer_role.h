// What a compiler can make of each kind of source operator.
#pragma once

#include <npusim/driver/tflite.h>
#include <npusim/model/operation.h>

namespace npusim::conformance {

enum class LayerRole {
  Reshape,    // the same bytes
  Movement,   // copies, or nothing but the addressing of a neighbour
  Clamp,      // an operation of its own, or the output stage of the one before
  Function,   // the same, through a table
  Weighted,   // one convolution, in stripes and slices
  Plain,      // one pool or elementwise operation
  Composite,  // any number of operations
};

LayerRole role_of(const driver::tflite::Graph& graph, const driver::tflite::Operator& op);

// Whether the layer may have no operation of its own, but share those of its input.
constexpr bool can_merge(LayerRole role) {
  switch (role) {
    case LayerRole::Reshape:
    case LayerRole::Movement:
    case LayerRole::Clamp:
    case LayerRole::Function:
      return true;
    case LayerRole::Weighted:
    case LayerRole::Plain:
    case LayerRole::Composite:
      break;
  }
  return false;
}
// Whether a Weighted or Plain layer usually becomes this kind of operation.
bool usually_becomes(const driver::tflite::Operator& op, OpKind kind);
// Whether the operation at most copies, rescales or clamps its input.
bool is_copy_like(const KernelOperation& op);

}  // namespace npusim::conformance
