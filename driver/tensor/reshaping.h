// The shapes that reshape calls ask for.
#pragma once

#include <npusim/driver/tensor.h>

#include <string_view>

namespace npusim::driver {

// Infers a size of -1, and refuses a shape with another number of elements.
Shape resolve_shape(std::string_view call, const Shape& from, Shape to);
// Replaces TVM's codes other than -1.
Shape expand_tvm_codes(const Shape& from, const Shape& codes);
// The tensor's quantizer for the same elements in another shape. Refuses a shape in which a
// per-channel quantizer's dimension is merged or split.
std::optional<Quantizer> reshaped_quantizer(std::string_view call, const Tensor& tensor,
                                            const Shape& shape);

}  // namespace npusim::driver
