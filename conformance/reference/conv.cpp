#include "conformance/reference/conv.h"

#include <algorithm>
#include <concepts>
#include <vector>

#include "conformance/reference/indexing.h"

namespace npusim::reference {
namespace {

// The codes without their zero point. Per-channel weights are symmetric.
template <typename Value>
std::vector<Value> centred_codes(const Tensor& tensor) {
  const std::int32_t zero_point = tensor.zero_point();
  std::vector<Value> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    values[i] = static_cast<Value>(tensor.integer(i) - zero_point);
  }
  return values;
}

// Whether any centred codes of the two types fit 16 bits, and any sum of their products 32.
bool fits_narrow_sums(const Tensor& a, const Tensor& b, std::int64_t products) {
  std::int64_t largest_product = 1;
  for (const Tensor* tensor : {&a, &b}) {
    if (bytes_of(tensor->type()) > 2) refuse_type(tensor->type());
    const std::int64_t low = lowest_of(tensor->type()) - tensor->zero_point();
    const std::int64_t high = highest_of(tensor->type()) - tensor->zero_point();
    if (low < INT16_MIN || high > INT16_MAX) return false;
    largest_product *= std::max(-low, high);
  }
  return products <= INT32_MAX / largest_product;
}

void store_sum(Tensor& sums, std::int64_t index, float sum) { sums.set_real(index, sum); }
void store_sum(Tensor& sums, std::int64_t index, std::integral auto sum) {
  sums.set_integer(index, sum);
}

// Calls fill(sums, a's values, b's values, a zero of the sums' type), for reals or for codes.
// Narrow types give the same sums where they are enough, and a compiler makes quicker loops of
// them.
template <typename Fill>
Tensor sum_products(const Tensor& a, const Tensor& b, const std::optional<Shape>& declared,
                    const Shape& shape, std::int64_t products_each, const Fill& fill) {
  const bool real = a.type() == Type::Float32;
  require(real == (b.type() == Type::Float32),
          "float32 and integer operands cannot be mixed; quantize the model fully");
  Tensor sums({real ? Type::Float32 : Type::Int64, {}, declared}, shape);
  if (real) {
    fill(sums, a.reals(), b.reals(), 0.0F);
  } else if (fits_narrow_sums(a, b, products_each)) {
    fill(sums, centred_codes<std::int16_t>(a), centred_codes<std::int16_t>(b), std::int32_t{0});
  } else {
    fill(sums, centred_codes<std::int32_t>(a), centred_codes<std::int32_t>(b), std::int64_t{0});
  }
  return sums;
}

// Compilers vectorize a loop most readily if its count is a multiple of 8, so the two functions
// below take that part first.
std::int64_t whole_eights(std::int64_t count) { return count & ~std::int64_t{7}; }

template <typename Sum, typename Value>
Sum dot_product(const Value* a, const Value* b, std::int64_t count) {
  Sum sum = 0;
  const std::int64_t most = whole_eights(count);
  for (std::int64_t i = 0; i < most; ++i) sum += static_cast<Sum>(a[i]) * b[i];
  for (std::int64_t i = most; i < count; ++i) sum += static_cast<Sum>(a[i]) * b[i];
  return sum;
}

template <typename Sum, typename Value>
void add_products(Sum* __restrict sums, const Value* a, const Value* b, std::int64_t count) {
  const std::int64_t most = whole_eights(count);
  for (std::int64_t i = 0; i < most; ++i) sums[i] += static_cast<Sum>(a[i]) * b[i];
  for (std::int64_t i = most; i < count; ++i) sums[i] += static_cast<Sum>(a[i]) * b[i];
}

// A filter's window, placed on an input.
struct ConvWindow {
  ConvWindow(const Tensor& input, const Tensor& filter, const Sliding& sliding)
      : in(input.shape()),
        taps(filter.shape()),
        rows(sliding.padding, sliding.y, in.height, taps.height),
        columns(sliding.padding, sliding.x, in.width, taps.width) {}

  Shape pixels() const { return {in.batches, rows.outputs(), columns.outputs()}; }
  Shape output(std::int64_t channels) const {
    return {in.batches, rows.outputs(), columns.outputs(), channels};
  }

  // Calls visit(the tap's number, the index of the input pixel under it), except on padding.
  template <typename Visit>
  void for_each_tap(const Shape& at, const Visit& visit) const {
    const std::int64_t first_x = columns.first_tap(at[2]), end_x = columns.end_tap(at[2]);
    for (std::int64_t ky = rows.first_tap(at[1]), end_y = rows.end_tap(at[1]); ky < end_y; ++ky) {
      for (std::int64_t kx = first_x; kx < end_x; ++kx) {
        visit(ky * taps.width + kx,
              in.pixel(at[0], rows.input(at[1], ky), columns.input(at[2], kx)));
      }
    }
  }

  Nhwc in;
  Nhwc taps;
  AxisWalk rows;
  AxisWalk columns;
};

// Copies what lies under the window into a patch that is laid out as one channel's weights are.
// Each sum is then one dot product.
Tensor convolve(const Tensor& input, const Tensor& filter, const Sliding& sliding,
                const std::optional<Shape>& declared) {
  const ConvWindow window(input, filter, sliding);
  const std::int64_t channels = window.taps.batches;
  const std::int64_t depth = window.taps.depth;
  const std::int64_t groups = window.in.depth / depth;
  require(window.in.depth % depth == 0 && channels % groups == 0,
          "the filter's channels do not fit the input's");
  const std::int64_t length = filter.size() / channels;
  const std::int64_t group_channels = channels / groups;
  require_bounded_work(count_of(window.output(channels)), length);
  const auto fill = [&]<typename Value, typename Sum>(Tensor& sums,
                                                      const std::vector<Value>& values,
                                                      const std::vector<Value>& weights, Sum) {
    std::vector<Value> patch;
    for_each_coordinate(window.pixels(), [&](std::int64_t pixel, const Shape& at) {
      for (std::int64_t group = 0; group < groups; ++group) {
        patch.assign(length, 0);
        window.for_each_tap(at, [&](std::int64_t tap, std::int64_t from) {
          std::copy_n(&values[from + group * depth], depth, &patch[tap * depth]);
        });
        for (std::int64_t c = group * group_channels; c < (group + 1) * group_channels; ++c) {
          store_sum(sums, pixel * channels + c,
                    dot_product<Sum>(patch.data(), &weights[c * length], length));
        }
      }
    });
  };
  return sum_products(input, filter, declared, window.output(channels), length, fill);
}

Tensor convolve_depthwise(const Tensor& input, const Tensor& filter, const Sliding& sliding,
                          const std::optional<Shape>& declared) {
  const ConvWindow window(input, filter, sliding);
  const std::int64_t channels = window.taps.depth;
  require(window.taps.batches == 1 && channels % window.in.depth == 0,
          "the filter's channels do not fit the input's");
  const std::int64_t copies = channels / window.in.depth;
  require_bounded_work(count_of(window.output(channels)), filter.size() / channels);
  const auto fill = [&]<typename Value, typename Sum>(Tensor& sums,
                                                      const std::vector<Value>& values,
                                                      const std::vector<Value>& weights, Sum) {
    std::vector<Sum> totals;
    std::vector<Value> repeated(channels);
    for_each_coordinate(window.pixels(), [&](std::int64_t pixel, const Shape& at) {
      totals.assign(channels, 0);
      window.for_each_tap(at, [&](std::int64_t tap, std::int64_t from) {
        const Value* under_tap = &values[from];
        if (copies > 1) {
          for (std::int64_t c = 0; c < channels; ++c) repeated[c] = under_tap[c / copies];
          under_tap = repeated.data();
        }
        add_products(totals.data(), under_tap, &weights[tap * channels], channels);
      });
      for (std::int64_t c = 0; c < channels; ++c) store_sum(sums, pixel * channels + c, totals[c]);
    });
  };
  return sum_products(input, filter, declared, window.output(channels), filter.size() / channels,
                      fill);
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
  return sum_products(input, filter, declared, shape, filter.size() / out.depth, fill);
}

Tensor multiply_rows(const Tensor& input, const Tensor& weights,
                     const std::optional<Shape>& declared) {
  require(weights.rank() == 2 && weights.size() > 0, "the weights must be a matrix");
  const std::int64_t outputs = weights.shape()[0];
  const std::int64_t depth = weights.shape()[1];
  require(input.size() % depth == 0, "the input does not divide into rows as long as the weights'");
  require_bounded_work(input.size(), outputs);
  const auto fill = [&](Tensor& sums, const auto& values, const auto& factors, auto zero) {
    for (std::int64_t row = 0; row < input.size() / depth; ++row) {
      for (std::int64_t c = 0; c < outputs; ++c) {
        store_sum(sums, row * outputs + c,
                  dot_product<decltype(zero)>(&values[row * depth], &factors[c * depth], depth));
      }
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
    std::vector<std::int64_t> biases(channels);
    for (std::int64_t c = 0; c < channels && bias; ++c) biases[c] = kBias.clamp(bias->integer(c));
    for (std::int64_t first = 0; first < sums.size(); first += channels) {
      for (std::int64_t c = 0; c < channels; ++c) {
        const std::int64_t sum = sums.integer(first + c) + biases[c];
        const auto scaled = wide ? rescale_wide(sum, multipliers[c]) : rescale(sum, multipliers[c]);
        result.set_integer(first + c, limits.clamp(scaled + zero_point));
      }
    }
  }
};

ScaleProduct convolution_product(const Tensor& input) {
  return input.type() == Type::UInt8 ? ScaleProduct::Float : ScaleProduct::Double;
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias, const Sliding& sliding,
              FusedActivation activation, const OutputSpec& output) {
  const Tensor sums = convolve(input, filter, sliding, output.shape);
  return OutputStage{input,      filter, bias, filter.shape()[0], convolution_product(input),
                     activation, output}
      .apply(sums);
}

Tensor depthwise_conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias,
                        const Sliding& sliding, FusedActivation activation,
                        const OutputSpec& output) {
  const Tensor sums = convolve_depthwise(input, filter, sliding, output.shape);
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
  require_bounded_work(count_of(shape), depth);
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
  return convolve(input, filter, sliding, std::nullopt);
}

}  // namespace npusim::reference
