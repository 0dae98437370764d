// How a tensor's integers stand for real numbers: real = scale * (code - zero point).
#pragma once

#include <npusim/model/array.h>

#include <optional>
#include <vector>

namespace npusim::driver {

class Quantizer {
 public:
  // Both throw Error unless every scale is positive and finite. Zero points and the axis are
  // checked when the quantizer meets a tensor.
  static Quantizer per_tensor(float scale, int zero_point);
  static Quantizer per_channel(std::vector<float> scales, std::vector<int> zero_points, int axis);

  bool is_per_channel() const { return axis_.has_value(); }
  // These two throw Error for a per-channel quantizer, and axis() for a per-tensor one.
  float scale() const;
  int zero_point() const;
  int axis() const;
  // One entry, or one per channel.
  const std::vector<float>& scales() const { return scales_; }
  const std::vector<int>& zero_points() const { return zero_points_; }

  bool operator==(const Quantizer&) const = default;

 private:
  Quantizer(std::vector<float> scales, std::vector<int> zero_points, std::optional<int> axis);

  std::vector<float> scales_;
  std::vector<int> zero_points_;
  std::optional<int> axis_;
};

// On the host, in float32: x * (1 / scale), ties to even, plus the zero point, saturated. Throws
// Error for NaN.
Array quantize(const Array& reals, const Quantizer& quantizer, DataType type);
// On the host, in float32: (code - zero point) * scale.
Array dequantize(const Array& codes, const Quantizer& quantizer);

}  // namespace npusim::driver
