#include "conformance/reference/resize.h"

#include <algorithm>
#include <cmath>

#include "conformance/reference/indexing.h"
#include "conformance/reference/rounding.h"
#include "conformance/reference/window.h"

namespace npusim::reference {
namespace {

// The two inputs around a position, and how far it lies past the first.
template <typename T>
struct Neighbours {
  std::int64_t first;
  std::int64_t second;
  T weight;
};

class ResizeAxis {
 public:
  static constexpr std::int64_t kOne = 1 << 10;

  ResizeAxis(std::int64_t inputs, std::int64_t outputs, const Resizing& resizing)
      : last_(inputs - 1), resizing_(resizing) {
    require(outputs > 0, "the new size must be positive");
    const int ends = resizing.align_corners && outputs > 1 ? 1 : 0;
    step_ = static_cast<float>(inputs - ends) / static_cast<float>(outputs - ends);
    fixed_step_ = divide_rounded(kOne * (inputs - ends), outputs - ends);
  }

  std::int64_t nearest(std::int64_t output) const {
    const float position = (static_cast<float>(output) + centre()) * step_;
    return round_into(resizing_.align_corners ? position : std::floor(position), 0, last_);
  }

  Neighbours<float> real_neighbours(std::int64_t output) const {
    const float position = (static_cast<float>(output) + centre()) * step_ - centre();
    const std::int64_t first = round_into(std::floor(position), 0, last_);
    return {first, round_into(std::ceil(position), 0, last_), position - static_cast<float>(first)};
  }

  Neighbours<std::int64_t> fixed_neighbours(std::int64_t output) const {
    const std::int64_t position =
        output * fixed_step_ + (resizing_.half_pixel_centers ? fixed_step_ / 2 - kOne / 2 : 0);
    const std::int64_t first = std::clamp<std::int64_t>(position / kOne, 0, last_);
    return {first, std::min((position + kOne - 1) / kOne, last_),
            std::min(position - first * kOne, kOne)};
  }

 private:
  float centre() const { return resizing_.half_pixel_centers ? 0.5F : 0; }

  std::int64_t last_;
  Resizing resizing_;
  float step_;
  std::int64_t fixed_step_;
};

template <typename T, typename Value>
T blend_corners(const Neighbours<T>& y, const Neighbours<T>& x, T one, const Value& value) {
  return value(y.first, x.first) * (one - y.weight) * (one - x.weight) +
         value(y.second, x.first) * y.weight * (one - x.weight) +
         value(y.first, x.second) * (one - y.weight) * x.weight +
         value(y.second, x.second) * y.weight * x.weight;
}

}  // namespace

Tensor resize_nearest(const Tensor& input, const Resizing& resizing, const OutputSpec& output) {
  const Nhwc in(input.shape());
  const Shape shape = {in.batches, resizing.height, resizing.width, in.depth};
  Tensor result(output, shape);
  const ResizeAxis rows(in.height, resizing.height, resizing);
  const ResizeAxis columns(in.width, resizing.width, resizing);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    result.copy_element(index, input,
                        in.pixel(at[0], rows.nearest(at[1]), columns.nearest(at[2])) + at[3]);
  });
  return result;
}

Tensor resize_bilinear(const Tensor& input, const Resizing& resizing, const OutputSpec& output) {
  require_same_type(input.type(), output.type);
  const Nhwc in(input.shape());
  const Shape shape = {in.batches, resizing.height, resizing.width, in.depth};
  Tensor result(output, shape);
  const ResizeAxis rows(in.height, resizing.height, resizing);
  const ResizeAxis columns(in.width, resizing.width, resizing);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    const auto code = [&](std::int64_t y, std::int64_t x) {
      return input.integer(in.pixel(at[0], y, x) + at[3]);
    };
    if (input.type() == Type::Int8 || input.type() == Type::Int16) {
      constexpr std::int64_t kOne = ResizeAxis::kOne;
      const std::int64_t blend =
          blend_corners(rows.fixed_neighbours(at[1]), columns.fixed_neighbours(at[2]), kOne, code);
      result.set_integer(index, divide_rounded(blend, kOne * kOne));
      return;
    }
    const bool codes = input.type() == Type::UInt8;
    const auto real = [&](std::int64_t y, std::int64_t x) {
      return codes ? static_cast<float>(code(y, x)) : input.real(in.pixel(at[0], y, x) + at[3]);
    };
    const float blend =
        blend_corners(rows.real_neighbours(at[1]), columns.real_neighbours(at[2]), 1.0F, real);
    if (codes) {
      result.set_integer(index, round_into(std::floor(blend + 0.5F), 0, 255));
    } else {
      result.set_real(index, blend);
    }
  });
  return result;
}

}  // namespace npusim::reference
