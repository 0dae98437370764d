// What the driver's kernels must compute, on logical tensors. Those that TFLite has call its
// kernels in the parent folder, and add empty tensors and PyTorch's options. Each also takes
// float32, and is then the float reference.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/reference/movement.h"
#include "conformance/reference/pool.h"
#include "conformance/reference/tensor.h"

namespace npusim::reference::logical {

// PyTorch's: float32 x * (1 / scale), ties to even, plus the zero point. One scale only.
Tensor quantize_to_even(const Tensor& reals, const OutputSpec& output);

enum class Ties { Double, Truncate, Natural };
Tensor requantize(const Tensor& input, const OutputSpec& output, Ties ties = Ties::Double);
// The limits are real.
Tensor clamp(const Tensor& input, Limits<float> limits);
// 8-bit: 256 entries. 16-bit: 513 points, 128 codes apart.
Tensor look_up(const Tensor& input, const Tensor& table);

Tensor concat(const std::vector<Tensor>& inputs, std::int64_t axis, const OutputSpec& output);
// `amounts` holds a count before and a count after for each axis. The value is real.
Tensor pad_with(const Tensor& input, const Indices& amounts, float value);
Tensor minimum(const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor maximum(const Tensor& a, const Tensor& b, const OutputSpec& output);

// The weights' first axis is the output channel, and each channel may have its own zero point.
Tensor conv2d(const Tensor& input, const Tensor& weights, const Tensor& bias,
              const Sliding& sliding, const OutputSpec& output);
Tensor linear(const Tensor& input, const Tensor& weights, const Tensor& bias,
              const OutputSpec& output);
Tensor matmul(const Tensor& a, const Tensor& b, const OutputSpec& output);

// The pools keep their input's quantization.
Tensor max_pool2d(const Tensor& input, const PoolWindow& window, bool ceil_mode);
Tensor avg_pool2d(const Tensor& input, PoolWindow window, bool ceil_mode, bool count_include_pad);
Tensor adaptive_avg_pool2d(const Tensor& input, std::int64_t height, std::int64_t width);
// The axes keep size 1.
Tensor mean(const Tensor& input, const Indices& axes, const OutputSpec& output);

enum class Bag { Sum, Mean, Max };
// `weights` may be null.
Tensor embedding_bag(const Tensor& table, const Indices& indices, const Indices& offsets, Bag mode,
                     const Tensor* weights, const OutputSpec& output);
Tensor interaction(const std::vector<Tensor>& features, const OutputSpec& output);

// A tensor's bytes in a blocked format, in the physical dimensions. Padding is real zero.
Tensor nhwc_to_nhcwb16(const Tensor& input);
Tensor nchw_to_nchwc(const Tensor& input, std::int64_t block);
Tensor nchw_to_fractal_z(const Tensor& input);
Tensor matrices_to_fractal_nz(const Tensor& input);

}  // namespace npusim::reference::logical
