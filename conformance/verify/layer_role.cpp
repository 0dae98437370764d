#include "conformance/verify/layer_role.h"

namespace npusim::conformance {

bool is_copy_like(const KernelOperation& op) {
  if (op.activation.function != Activation::Function::Clamp) return false;
  if (op.kind == OpKind::Add) return op.ifm2_scalar == op.ifm2.zero_point;
  if (op.kind == OpKind::NoPool) return true;
  return (op.kind == OpKind::AveragePool || op.kind == OpKind::MaxPool ||
          op.kind == OpKind::SumPool) &&
         op.window.height * op.window.width == 1 && op.window.upscale == Upscale::None;
}

}  // namespace npusim::conformance
