#pragma once

#include <npusim/driver/tflite.h>

namespace npusim::driver {

// The codes that stand for 0.0, which is what a variable tensor holds before the first run.
inline Array real_zeros(DataType type, const Shape& shape,
                        const tflite::Quantization& quantization) {
  Array zeros = Array::zeros(type, shape);
  if (is_float(type) || quantization.zero_point() == 0) return zeros;
  for (std::int64_t i = 0; i < zeros.size(); ++i) zeros.set_integer(i, quantization.zero_point());
  return zeros;
}

}  // namespace npusim::driver
