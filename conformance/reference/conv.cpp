#include "conformance/reference/conv.h"

#include <vector>

#include "conformance/reference/indexing.h"

namespace npusim::reference {
namespace {

// The codes without their zero point. Per-channel weights are symmetric.
std::vector<std::int32_t> centred_codes(const Tensor& tensor) {
  if (bytes_of(tensor.type()) > 2) refuse_type(tensor.type());
  const std::int32_t zero_point = tensor.zero_point();
  std::vector<std::int32_t> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.integer(i) - zero_point;
  return values;
}

void store_sum(Tensor& sums, std::int64_t index, std::int64_t sum) { sums.set_integer(index, sum); }
void store_sum(Tensor& sums, std::int64_t index, float sum) { sums.set_real(index, sum); }

// Calls fill(sums, a's values, b's values, a zero of the sums' type), for reals or for codes.
template <typename Fill>
Tensor sum_products(const Tensor& a, const Tensor& b, const std::optional<Shape>& declared,
                    const Shape& shape, std::int64_t products_each, const Fill& fill) {
  require_bounded_work(count_of(shape), products_each);
  const bool real = a.type() == Type::Float32;
  require(real == (b.type() == Type::Float32),
          "float32 and integer operands cannot be mixed; quantize the model fully");
  Tensor sums({real ? Type::Float32 : Type::Int64, {}, declared}, shape);
  if (real) {
    fill(sums, a.reals(), b.reals(), 0.0F);
  } else {
    fill(sums, centred_codes(a), centred_codes(b), std::int64_t{0});
  }
  return sums;
}

// Where a filter's weights lie, and which input channels each output channel reads.
struct FilterPlan {
  std::int64_t channels;
  std::int64_t group_inputs;
  std::int64_t group_outputs;
  std::int64_t channel_stride;
  std::int64_t tap_stride;
};

FilterPlan dense_plan(const Nhwc& in, const Nhwc& filter) {
  require(in.depth % filter.depth == 0 && filter.batches % (in.depth / filter.depth) == 0,
          "the filter's channels do not fit the input's");
  return {filter.batches, filter.depth, filter.batches / (in.depth / filter.depth),
          filter.height * filter.width * filter.depth, filter.depth};
}

FilterPlan depthwise_plan(const Nhwc& in, const Nhwc& filter) {
  require(filter.batches == 1 && filter.depth % in.depth == 0,
          "the filter's channels do not fit the input's");
  return {filter.depth, 1, filter.depth / in.depth, 1, filter.depth};
}

using Planner = FilterPlan (*)(const Nhwc&, const Nhwc&);

Tensor convolve(const Tensor& input, const Tensor& filter, const Sliding& sliding, Planner planner,
                const std::optional<Shape>& declared) {
  const Nhwc in(input.shape());
  const Nhwc taps(filter.shape());
  const FilterPlan plan = planner(in, taps);
  const AxisWalk rows(sliding.padding, sliding.y, in.height, taps.height);
  const AxisWalk columns(sliding.padding, sliding.x, in.width, taps.width);
  const Shape pixels = {in.batches, rows.outputs(), columns.outputs()};
  const auto fill = [&](Tensor& sums, const auto& values, const auto& weights, auto zero) {
    for_each_coordinate(pixels, [&](std::int64_t pixel, const Shape& at) {
      const std::int64_t first_y = rows.first_tap(at[1]), end_y = rows.end_tap(at[1]);
      const std::int64_t first_x = columns.first_tap(at[2]), end_x = columns.end_tap(at[2]);
      for (std::int64_t channel = 0; channel < plan.channels; ++channel) {
        const std::int64_t group = channel / plan.group_outputs * plan.group_inputs;
        auto sum = zero;
        for (std::int64_t ky = first_y; ky < end_y; ++ky) {
          for (std::int64_t kx = first_x; kx < end_x; ++kx) {
            const auto* value =
                &values[in.pixel(at[0], rows.input(at[1], ky), columns.input(at[2], kx)) + group];
            const auto* weight =
                &weights[channel * plan.channel_stride + (ky * taps.width + kx) * plan.tap_stride];
            for (std::int64_t c = 0; c < plan.group_inputs; ++c) {
              sum += static_cast<decltype(zero)>(value[c]) * weight[c];
            }
          }
        }
        store_sum(sums, pixel * plan.channels + channel, sum);
      }
    });
  };
  return sum_products(input, filter, declared, {pixels[0], pixels[1], pixels[2], plan.channels},
                      filter.size() / plan.channels, fill);
}

Tensor transpose_convolve(const Tensor& input, const Tensor& filter, const Shape& shape,
                          const Sliding& sliding, const std::optional<Shape>& declared) {
  const Nhwc in(input.shape());
  const Nhwc taps(filter.shape());
  const Nhwc out(shape);
  require(taps.depth == in.depth && taps.batches == out.depth && in.batches == out.batches,
          "the filter does not fit the input and the output");
  require_bounded_work(input.size() / in.depth, filter.size());
  const AxisWalk rows(sliding.padding, sliding.y, out.height, taps.height);
  const AxisWalk columns(sliding.padding, sliding.x, out.width, taps.width);
  const auto fill = [&](Tensor& sums, const auto& values, const auto& weights, auto zero) {
    std::vector totals(sums.size(), zero);
    for_each_coordinate(input.shape(), [&](std::int64_t index, const Shape& at) {
      for (std::int64_t ky = rows.first_tap(at[1]); ky < rows.end_tap(at[1]); ++ky) {
        for (std::int64_t kx = columns.first_tap(at[2]); kx < columns.end_tap(at[2]); ++kx) {
          const std::int64_t to = out.pixel(at[0], rows.input(at[1], ky), columns.input(at[2], kx));
          for (std::int64_t c = 0; c < out.depth; ++c) {
            totals[to + c] +=
                static_cast<decltype(zero)>(values[index]) * weights[taps.pixel(c, ky, kx) + at[3]];
          }
        }
      }
    });
    for (std::int64_t i = 0; i < sums.size(); ++i) store_sum(sums, i, totals[i]);
  };
  return sum_products(input, filter, declared, shape, 1, fill);
}

Tensor multiply_rows(const Tensor& input, const Tensor& weights,
                     const std::optional<Shape>& declared) {
  require(weights.rank() == 2 && weights.size() > 0, "the weights must be a matrix");
  const std::int64_t outputs = weights.shape()[0];
  const std::int64_t depth = weights.shape()[1];
  require(input.size() % depth == 0, "the input does not divide into rows as long as the weights'");
  const auto fill = [&](Tensor& sums, const auto& values, const auto& factors, auto zero) {
    for (std::int64_t i = 0; i < sums.size(); ++i) {
      const auto* value = &values[i / outputs * depth];
      const auto* factor = &factors[i % outputs * depth];
      auto sum = zero;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += static_cast<decltype(zero)>(value[k]) * factor[k];
      }
      store_sum(sums, i, sum);
    }
  };
  return sum_products(input, weights, declared, {input.size() / depth, outputs}, depth, fill);
}

// TFLite multiplies the input's scale by the weights' in float or in double, by operator and type.
enum class ScaleProduct { Float, Double };

// What turns sums into results.
struct OutputStage {
  const Tensor& input;
  const Tensor& weights;
  const Tensor* bias;
  std::int64_t channels;
  ScaleProduct product;
  FusedActivation activation;
  const OutputSpec& output;

  Tensor apply(const Tensor& sums) const {
    require(bias == nullptr || bias->size() == channels, "there must be one bias per channel");
    Tensor result(output, sums.shape());
    if (sums.type() == Type::Float32) {
      finish_reals(sums, result);
    } else {
      finish_codes(sums, result);
    }
    return result;
  }

  void finish_reals(const Tensor& sums, Tensor& result) const {
    const Limits<float> limits = real_limits(activation);
    for (std::int64_t i = 0; i < sums.size(); ++i) {
      result.set_real(i, limits.clamp(sums.real(i) + (bias ? bias->real(i % channels) : 0)));
    }
  }

  void finish_codes(const Tensor& sums, Tensor& result) const {
    std::vector<Multiplier> multipliers(channels);
    for (std::int64_t c = 0; c < channels; ++c) {
      const float scale = weights.quantization().scale(c);
      const double unit = product == ScaleProduct::Float ? double{input.scale() * scale}
                                                         : double{input.scale()} * scale;
      multipliers[c] = Multiplier::of(unit / result.scale());
    }
    const bool wide = input.type() == Type::Int16 && (!bias || bias->type() == Type::Int64);
    const Limits<std::int64_t> limits = code_limits(activation, output);
    const std::int64_t zero_point = result.zero_point();
    constexpr Limits<std::int64_t> kBias = {INT64_MIN / 2, INT64_MAX / 2};
    for (std::int64_t i = 0; i < sums.size(); ++i) {
      const std::int64_t c = i % channels;
      const std::int64_t sum = sums.integer(i) + (bias ? kBias.clamp(bias->integer(c)) : 0);
      const auto scaled = wide ? rescale_wide(sum, multipliers[c]) : rescale(sum, multipliers[c]);
      result.set_integer(i, limits.clamp(scaled + zero_point));
    }
  }
};

ScaleProduct convolution_product(const Tensor& input) {
  return input.type() == Type::UInt8 ? ScaleProduct::Float : ScaleProduct::Double;
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias, const Sliding& sliding,
              FusedActivation activation, const OutputSpec& output) {
  const Tensor sums = convolve(input, filter, sliding, dense_plan, output.shape);
  return OutputStage{input,      filter, bias, filter.shape()[0], convolution_product(input),
                     activation, output}
      .apply(sums);
}

Tensor depthwise_conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias,
                        const Sliding& sliding, FusedActivation activation,
                        const OutputSpec& output) {
  const Tensor sums = convolve(input, filter, sliding, depthwise_plan, output.shape);
  return OutputStage{input,      filter, bias, filter.shape()[3], convolution_product(input),
                     activation, output}
      .apply(sums);
}

Tensor transpose_conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias,
                        const Shape& shape, const Sliding& sliding, FusedActivation activation,
                        const OutputSpec& output) {
  const Tensor sums = transpose_convolve(input, filter, shape, sliding, output.shape);
  return OutputStage{input, filter, bias, shape[3], convolution_product(input), activation, output}
      .apply(sums);
}

Tensor fully_connected(const Tensor& input, const Tensor& weights, const Tensor* bias,
                       FusedActivation activation, const OutputSpec& output) {
  const Tensor sums = multiply_rows(input, weights, output.shape);
  const ScaleProduct product =
      weights.quantization().scales.size() > 1 ? ScaleProduct::Double : ScaleProduct::Float;
  return OutputStage{input, weights, bias, weights.shape()[0], product, activation, output}.apply(
      sums);
}

Tensor batch_matmul(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  require(a.rank() >= 2 && b.rank() >= 2, "the operands must be matrices");
  const std::int64_t rows = a.shape().end()[-2];
  const std::int64_t depth = a.shape().back();
  const std::int64_t columns = b.shape().back();
  require(b.shape().end()[-2] == depth, "the matrices' inner sizes differ");
  const Shape a_batches(a.shape().begin(), a.shape().end() - 2);
  const Shape b_batches(b.shape().begin(), b.shape().end() - 2);
  Shape shape = broadcast_shape(a_batches, b_batches);
  shape.insert(shape.end(), {rows, columns});
  const auto fill = [&](Tensor& sums, const auto& left, const auto& right, auto zero) {
    for_each_pair(a_batches, b_batches, [&](std::int64_t batch, std::int64_t i, std::int64_t j) {
      for (std::int64_t cell = 0; cell < rows * columns; ++cell) {
        const std::int64_t row = (i * rows + cell / columns) * depth;
        const std::int64_t column = j * depth * columns + cell % columns;
        auto sum = zero;
        for (std::int64_t k = 0; k < depth; ++k) {
          sum += static_cast<decltype(zero)>(left[row + k]) * right[column + k * columns];
        }
        store_sum(sums, batch * rows * columns + cell, sum);
      }
    });
  };
  const Tensor sums = sum_products(a, b, output.shape, shape, depth, fill);
  if (output.type == Type::Int32) {
    return Tensor::from_integers(Type::Int32, sums.shape(), sums.integers(), output.quantization);
  }
  return OutputStage{a, b, nullptr, 1, ScaleProduct::Float, FusedActivation::None, output}.apply(
      sums);
}

Tensor conv2d_sums(const Tensor& input, const Tensor& filter, const Sliding& sliding) {
  return convolve(input, filter, sliding, dense_plan, std::nullopt);
}

}  // namespace npusim::reference
