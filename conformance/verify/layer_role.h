// Which layers and operations may stand for others.
#pragma once

#include <npusim/model/operation.h>

#include "conformance/sources/language.h"

namespace npusim::conformance {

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
// Whether the operation at most copies, rescales or clamps its input.
bool is_copy_like(const KernelOperation& op);

}  // namespace npusim::conformance
