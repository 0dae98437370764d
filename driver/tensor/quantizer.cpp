#include <npusim/driver/quantizer.h>

#include <algorithm>
#include <cmath>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/state.h"

namespace npusim::driver {
namespace {

// Says which scale and zero point each element of a row-major array has.
class ChannelIndex {
 public:
  ChannelIndex(const Quantizer& quantizer, const Shape& shape)
      : channels_(std::ssize(quantizer.scales())),
        run_(quantizer.is_per_channel() ? row_major(shape).strides[quantizer.axis()] : 1) {}

  std::int64_t operator()(std::int64_t element) const { return element / run_ % channels_; }

 private:
  std::int64_t channels_;
  std::int64_t run_;
};

void check_code_type(std::string_view call, DataType type) {
  if (is_float(type) || type == DataType::Bool || element_bytes(type) > 4) {
    refuse_call("{}: codes are integers of up to 32 bits, not {}", call, to_string(type));
  }
}

}  // namespace

Quantizer::Quantizer(std::vector<float> scales, std::vector<int> zero_points,
                     std::optional<int> axis)
    : scales_(std::move(scales)), zero_points_(std::move(zero_points)), axis_(axis) {
  for (const float scale : scales_) {
    if (!std::isnormal(scale) || scale < 0) {
      refuse_call("quantizer: scale {} must be positive, finite and at least 2^-126", scale);
    }
  }
  if (zero_points_.size() != scales_.size()) {
    refuse_call("quantizer: there are {} scales but {} zero points", scales_.size(),
                zero_points_.size());
  }
}

Quantizer Quantizer::per_tensor(float scale, int zero_point) {
  return {{scale}, {zero_point}, std::nullopt};
}

Quantizer Quantizer::per_channel(std::vector<float> scales, std::vector<int> zero_points,
                                 int axis) {
  return {std::move(scales), std::move(zero_points), axis};
}

float Quantizer::scale() const {
  if (is_per_channel()) refuse_call("a per-channel quantizer has no single scale; use scales()");
  return scales_.front();
}

int Quantizer::zero_point() const {
  if (is_per_channel()) {
    refuse_call("a per-channel quantizer has no single zero point; use zero_points()");
  }
  return zero_points_.front();
}

int Quantizer::axis() const {
  if (!is_per_channel()) refuse_call("a per-tensor quantizer has no axis");
  return *axis_;
}

std::optional<Quantizer> fit_quantizer(std::string_view call, std::optional<Quantizer> quantizer,
                                       DataType type, const Shape& shape) {
  if (!quantizer) return quantizer;
  for (const int zero_point : quantizer->zero_points()) {
    if (zero_point < min_value(type) || zero_point > max_value(type)) {
      refuse_call("{}: zero point {} is outside {}'s range {} to {}", call, zero_point,
                  to_string(type), min_value(type), max_value(type));
    }
  }
  if (!quantizer->is_per_channel()) return quantizer;
  const int rank = rank_of(shape);
  if (quantizer->axis() < -rank || quantizer->axis() >= rank) {
    refuse_call("{}: the quantizer's axis {} is no dim of shape {}", call, quantizer->axis(),
                shape_string(shape));
  }
  const int axis = wrap_dim(call, quantizer->axis(), rank);
  if (std::ssize(quantizer->scales()) != shape[axis]) {
    refuse_call("{}: the quantizer has {} scales, but axis {} of shape {} has size {}", call,
                quantizer->scales().size(), axis, shape_string(shape), shape[axis]);
  }
  return Quantizer::per_channel(quantizer->scales(), quantizer->zero_points(), axis);
}

Array quantize(const Array& reals, const Quantizer& quantizer, DataType type) {
  check_array("quantize", reals);
  check_code_type("quantize", type);
  if (!is_float(reals.type)) {
    refuse_call("quantize: the values must be float32 or float64, not {}", to_string(reals.type));
  }
  const ChannelIndex channel_of(*fit_quantizer("quantize", quantizer, type, reals.shape),
                                reals.shape);
  Array codes = Array::zeros(type, reals.shape);
  for (std::int64_t i = 0; i < codes.size(); ++i) {
    const auto real = static_cast<float>(reals.real(i));
    if (std::isnan(real)) refuse_call("quantize: element {} is NaN", i);
    const std::int64_t channel = channel_of(i);
    const double steps = std::nearbyint(real * (1.0F / quantizer.scales()[channel]));
    const double code =
        std::clamp(steps + quantizer.zero_points()[channel], static_cast<double>(min_value(type)),
                   static_cast<double>(max_value(type)));
    codes.set_integer(i, static_cast<std::int64_t>(code));
  }
  return codes;
}

Array dequantize(const Array& codes, const Quantizer& quantizer) {
  check_array("dequantize", codes);
  check_code_type("dequantize", codes.type);
  const ChannelIndex channel_of(*fit_quantizer("dequantize", quantizer, codes.type, codes.shape),
                                codes.shape);
  std::vector<float> reals(codes.size());
  for (std::int64_t i = 0; i < codes.size(); ++i) {
    const std::int64_t channel = channel_of(i);
    reals[i] = static_cast<float>(codes.integer(i) - quantizer.zero_points()[channel]) *
               quantizer.scales()[channel];
  }
  return Array::from_floats(codes.shape, reals);
}

}  // namespace npusim::driver
