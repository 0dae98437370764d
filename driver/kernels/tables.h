// 8-bit functions as tables for Call::table, with the values of TFLite's reference kernels. The
// call that carries one leaves its input as it is: a Requantize whose output Affine is `in`.
#pragma once

#include <npusim/driver/call.h>

#include <cstdint>
#include <vector>

namespace npusim::driver {

using Table = std::vector<std::uint8_t>;

Table tanh_table(DataType type, Affine in, Affine out);
Table sigmoid_table(DataType type, Affine in, Affine out);
Table hard_swish_table(DataType type, Affine in, Affine out);
Table leaky_relu_table(DataType type, Affine in, Affine out, float alpha);
// Not TFLite's bits, but the nearest codes. For int16 the 513 points of Output::table.
Array gelu_codes(DataType type, Affine in, Affine out, bool by_tanh);
// TFLite's RELU, RELU6, RELU_N1_TO_1 and RELU_0_TO_1. The limits are real, and may be infinite.
Table relu_table(DataType type, Affine in, Affine out, float min, float max);

// The code nearest to a real limit of a fused activation, within the type.
int clamp_code(float limit, DataType type, Affine out);

}  // namespace npusim::driver
