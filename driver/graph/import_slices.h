// TFLite's STRIDED_SLICE and TRANSPOSE as views. Both throw Error.
#pragma once

#include <npusim/driver/tensor.h>
#include <npusim/driver/tflite.h>

namespace npusim::driver::graph {

Geometry strided_slice_view(const Shape& input, const Shape& begins, const Shape& ends,
                            const Shape& steps, const tflite::Options& options);
Geometry transpose_view(const Shape& input, const Shape& permutation);

}  // namespace npusim::driver::graph
