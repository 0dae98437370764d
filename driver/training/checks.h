#pragma once

#include <npusim/driver/tensor.h>

#include <string_view>

#include "driver/shapes/refusal.h"

namespace npusim::driver::training {

inline void check_gradient_shape(std::string_view name, const Tensor& grad, const Shape& expected) {
  if (grad.shape() != expected) {
    refuse_call("{}: grad must have shape {}, but has {}", name, shape_string(expected),
                shape_string(grad.shape()));
  }
}

}  // namespace npusim::driver::training
