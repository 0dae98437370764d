// TOSA's convolutions, pools, matrix product and resizing. Feature maps are channels-last.
#include <algorithm>
#include <bit>

#include "conformance/reference/tosa/evaluation.h"

namespace npusim::reference::tosa {
namespace {

constexpr double kMostSteps = 0x1p36;

void limit_work(const Evaluation& call, std::int64_t steps_each) {
  require(
      static_cast<double>(count_of(call.shape())) * static_cast<double>(steps_each) <= kMostSteps,
      "it needs more than 2^36 steps of work");
}

// The values less their zero point. The product of two fits 32 bits and a sign.
std::vector<std::int32_t> centred(const Tensor& tensor, std::int64_t zero_point) {
  if (tensor.type() != Type::Int8 && tensor.type() != Type::Int16) refuse_type(tensor.type());
  require(zero_point >= INT8_MIN && zero_point <= INT8_MAX, "a zero point is out of range");
  std::vector<std::int32_t> values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    values[i] = static_cast<std::int32_t>(tensor.integer(i) - zero_point);
  }
  return values;
}

// How a window moves along one axis of a map.
struct Sweep {
  std::int64_t size = 1;  // of the input
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;  // padding
  std::int64_t after = 0;
  bool transposed = false;

  std::int64_t result_size() const {
    require(taps > 0 && stride > 0 && dilation > 0, "a kernel, stride or dilation is not positive");
    require(taps <= 8192, "a kernel is larger than 8192");
    if (transposed) return (size - 1) * stride + before + after + taps;
    const std::int64_t travel = size - 1 + before + after - (taps - 1) * dilation;
    require(travel >= 0 && before >= 0 && after >= 0, "its window does not fit its input");
    return travel / stride + 1;
  }

  // The input's index under a tap, or -1 where there is none.
  std::int64_t source(std::int64_t position, std::int64_t tap) const {
    std::int64_t index = position * stride - before + tap * dilation;
    if (transposed) {
      const std::int64_t spread = position - before - tap;
      index = spread % stride == 0 ? spread / stride : -1;
    }
    return index >= 0 && index < size ? index : -1;
  }
};

// A window over all axes of the first input but the batch and the channels.
class Window {
 public:
  enum class Kind { Pool, Convolution, Transposed };

  Window(const Evaluation& call, const Shape& taps, Kind kind, std::int64_t result_channels) {
    const Shape& input = call.input(0, static_cast<int>(taps.size()) + 2).shape();
    const bool transposed = kind == Kind::Transposed;
    const Shape pad = call.list_attribute(transposed ? "out_pad" : "pad", 2 * taps.size());
    const Shape stride = call.list_attribute("stride", taps.size());
    const Shape dilation = kind == Kind::Convolution ? call.list_attribute("dilation", taps.size())
                                                     : Shape(taps.size(), 1);
    pixels_ = {input[0]};
    for (std::size_t i = 0; i < taps.size(); ++i) {
      sweeps_.push_back(
          {input[i + 1], taps[i], stride[i], dilation[i], pad[2 * i], pad[2 * i + 1], transposed});
      pixels_.push_back(sweeps_.back().result_size());
    }
    Shape shape = pixels_;
    shape.push_back(result_channels);
    call.expect_shape(shape);
    require(result_channels > 0, "it has no channels");
    limit_work(call, count_of(taps));
  }

  struct Tap {
    std::int64_t number = 0;  // in the kernel, row by row
    std::int64_t pixel = 0;   // of the input
  };

  // Calls visit(pixel of the result, the taps that fall on the input).
  template <typename Visit>
  void for_each_pixel(const Visit& visit) const {
    std::vector<Tap> inside;
    std::vector<Tap> grown;
    for_each_coordinate(pixels_, [&](std::int64_t pixel, const Shape& at) {
      inside = {{0, at[0]}};
      for (std::size_t i = 0; i < sweeps_.size(); ++i) {
        const Sweep& sweep = sweeps_[i];
        grown.clear();
        for (std::int64_t tap = 0; tap < sweep.taps; ++tap) {
          const std::int64_t index = sweep.source(at[i + 1], tap);
          if (index < 0) continue;
          for (const Tap& outer : inside) {
            grown.push_back({outer.number * sweep.taps + tap, outer.pixel * sweep.size + index});
          }
        }
        inside.swap(grown);
      }
      visit(pixel, inside);
    });
  }

 private:
  Shape pixels_;
  std::vector<Sweep> sweeps_;
};

// One for each channel, from one for each or one for all.
std::vector<std::int64_t> biases_of(const Evaluation& call, std::int64_t channels) {
  std::vector<std::int64_t> biases = call.input(2, 1).integers();
  if (biases.size() == 1) biases = std::vector<std::int64_t>(channels, biases[0]);
  require(std::ssize(biases) == channels, "it needs one bias, or one for each channel");
  for (const std::int64_t bias : biases) {
    require(bias >> 47 == 0 || bias >> 47 == -1, "a bias has more than 48 bits");
  }
  return biases;
}

std::int64_t dot_product(const std::int32_t* a, const std::int32_t* b, std::int64_t count) {
  std::int64_t sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += std::int64_t{a[i]} * b[i];
  return sum;
}

// The weights are [result channels, taps..., input channels].
void convolve(Evaluation& call, int rank, Window::Kind kind) {
  const Shape& filter = call.input(1, rank).shape();
  const std::int64_t channels = filter.front();
  const std::int64_t depth = filter.back();
  require(call.input(0, rank).shape().back() == depth && depth > 0,
          "its weights do not fit its input");
  const Shape taps(filter.begin() + 1, filter.end() - 1);
  const Window window(call, taps, kind, channels);
  const std::int64_t tap_count = count_of(taps);
  limit_work(call, tap_count * depth);
  const std::vector<std::int32_t> input = centred(call.input(0), call.scalar_input(3));
  const std::vector<std::int32_t> weights = centred(call.input(1), call.scalar_input(4));
  const std::vector<std::int64_t> biases = biases_of(call, channels);
  window.for_each_pixel([&](std::int64_t pixel, const std::vector<Window::Tap>& inside) {
    for (std::int64_t c = 0; c < channels; ++c) {
      std::int64_t sum = biases[c];
      for (const Window::Tap& tap : inside) {
        sum += dot_product(&input[tap.pixel * depth],
                           &weights[(c * tap_count + tap.number) * depth], depth);
      }
      call.put(pixel * channels + c, sum);
    }
  });
}

// The weights are [height, width, input channels, results for each].
void convolve_depthwise(Evaluation& call) {
  const Shape& filter = call.input(1, 4).shape();
  const std::int64_t depth = filter[2];
  const std::int64_t channels = depth * filter[3];
  require(call.input(0, 4).shape().back() == depth, "its weights do not fit its input");
  const Window window(call, {filter[0], filter[1]}, Window::Kind::Convolution, channels);
  const std::vector<std::int32_t> input = centred(call.input(0), call.scalar_input(3));
  const std::vector<std::int32_t> weights = centred(call.input(1), call.scalar_input(4));
  const std::vector<std::int64_t> biases = biases_of(call, channels);
  window.for_each_pixel([&](std::int64_t pixel, const std::vector<Window::Tap>& inside) {
    for (std::int64_t c = 0; c < channels; ++c) {
      const std::int64_t from = c / filter[3];
      std::int64_t sum = biases[c];
      for (const Window::Tap& tap : inside) {
        sum += std::int64_t{input[tap.pixel * depth + from]} * weights[tap.number * channels + c];
      }
      call.put(pixel * channels + c, sum);
    }
  });
}

// Calls pool(index in the result, the values under its window).
template <typename Pool>
void for_each_window(Evaluation& call, std::int64_t zero_point, const Pool& pool) {
  const std::int64_t depth = call.input(0, 4).shape().back();
  const Window window(call, call.list_attribute("kernel", 2), Window::Kind::Pool, depth);
  const std::vector<std::int32_t> input = centred(call.input(0), zero_point);
  std::vector<std::int64_t> values;
  window.for_each_pixel([&](std::int64_t pixel, const std::vector<Window::Tap>& inside) {
    require(!inside.empty(), "its padding is as large as its kernel");
    for (std::int64_t c = 0; c < depth; ++c) {
      values.clear();
      for (const Window::Tap& tap : inside) values.push_back(input[tap.pixel * depth + c]);
      pool(pixel * depth + c, values);
    }
  });
}

void max_pool(Evaluation& call) {
  for_each_window(call, 0, [&](std::int64_t index, const std::vector<std::int64_t>& values) {
    call.put(index, std::ranges::max(values));
  });
}

// It divides by multiplying with a reciprocal of 31 bits that is a little too large, so ties go
// away from zero.
void average_pool(Evaluation& call) {
  const std::int64_t output_zero = call.scalar_input(2);
  for_each_window(
      call, call.scalar_input(1), [&](std::int64_t index, const std::vector<std::int64_t>& values) {
        const auto extra_bits = static_cast<int>(std::bit_width(values.size() - 1));
        const std::int64_t reciprocal =
            (((std::int64_t{1} << 30) + 1) << extra_bits) / std::ssize(values);
        std::int64_t sum = 0;
        for (const std::int64_t value : values) sum += value;
        const int shift = 30 + extra_bits;
        call.put_saturated(
            index, scale(sum, reciprocal, std::int64_t{1} << (shift - 1), shift) + output_zero);
      });
}

void multiply_matrices(Evaluation& call) {
  const Shape& left = call.input(0, 3).shape();
  const Shape& right = call.input(1, 3).shape();
  require(left[0] == right[0] && left[2] == right[1], "its matrices do not fit each other");
  call.expect_shape({left[0], left[1], right[2]});
  const std::int64_t depth = left[2];
  limit_work(call, depth);
  const std::vector<std::int32_t> a = centred(call.input(0), call.scalar_input(2));
  const std::vector<std::int32_t> b = centred(call.input(1), call.scalar_input(3));
  for_each_coordinate(call.shape(), [&](std::int64_t index, const Shape& at) {
    std::int64_t sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      sum += std::int64_t{a[(at[0] * left[1] + at[1]) * depth + k]} *
             b[(at[0] * depth + k) * right[2] + at[2]];
    }
    call.put(index, sum);
  });
}

// The result's index i lies at (i * denominator + offset) / numerator in the input.
struct ResizeAxis {
  std::int64_t size = 1;
  std::int64_t numerator = 1;
  std::int64_t denominator = 1;
  std::int64_t offset = 0;

  struct Neighbours {
    std::int64_t low = 0;
    std::int64_t high = 0;
    std::int64_t past_low = 0;  // in units of 1 / numerator
  };

  Neighbours neighbours(std::int64_t index) const {
    const std::int64_t position = index * denominator + offset;
    const std::int64_t rest = (position % numerator + numerator) % numerator;
    const std::int64_t whole = (position - rest) / numerator;
    return {std::clamp<std::int64_t>(whole, 0, size - 1),
            std::clamp<std::int64_t>(whole + 1, 0, size - 1), rest};
  }
};

// Bilinear results keep the factor of the two numerators.
void resize(Evaluation& call) {
  constexpr std::int64_t kBilinear = 2;
  const Shape& shape = call.input(0, 4).shape();
  const Shape ratios = call.list_input(1, 4);
  const Shape offsets = call.list_input(2, 2);
  const Shape borders = call.list_input(3, 2);
  require(
      std::ranges::min(ratios) > 0 && ratios[0] <= 2048 && ratios[2] <= 2048 && count_of(shape) > 0,
      "its scale is out of range");
  const ResizeAxis rows = {shape[1], ratios[0], ratios[1], offsets[0]};
  const ResizeAxis columns = {shape[2], ratios[2], ratios[3], offsets[1]};
  const auto size_of = [](const ResizeAxis& axis, std::int64_t border) {
    return ((axis.size - 1) * axis.numerator - axis.offset + border) / axis.denominator + 1;
  };
  call.expect_shape({shape[0], size_of(rows, borders[0]), size_of(columns, borders[1]), shape[3]});
  const std::vector<std::int32_t> input = centred(call.input(0), 0);
  const bool bilinear = call.attribute("mode") == kBilinear;
  for_each_coordinate(call.shape(), [&](std::int64_t index, const Shape& at) {
    const auto y = rows.neighbours(at[1]);
    const auto x = columns.neighbours(at[2]);
    const auto along_row = [&](std::int64_t row) -> std::int64_t {
      const auto value = [&](std::int64_t column) {
        return input[((at[0] * shape[1] + row) * shape[2] + column) * shape[3] + at[3]];
      };
      if (bilinear)
        return value(x.low) * (columns.numerator - x.past_low) + value(x.high) * x.past_low;
      return value(2 * x.past_low >= columns.numerator ? x.high : x.low);
    };
    call.put(index, bilinear ? along_row(y.low) * (rows.numerator - y.past_low) +
                                   along_row(y.high) * y.past_low
                             : along_row(2 * y.past_low >= rows.numerator ? y.high : y.low));
  });
}

}  // namespace

Kernels window_kernels() {
  return {
      {"CONV2D", [](Evaluation& call) { convolve(call, 4, Window::Kind::Convolution); }},
      {"CONV3D", [](Evaluation& call) { convolve(call, 5, Window::Kind::Convolution); }},
      {"TRANSPOSE_CONV2D", [](Evaluation& call) { convolve(call, 4, Window::Kind::Transposed); }},
      {"DEPTHWISE_CONV2D", convolve_depthwise},
      {"MAX_POOL2D", max_pool},
      {"AVG_POOL2D", average_pool},
      {"MATMUL", multiply_matrices},
      {"RESIZE", resize}};
}

}  // namespace npusim::reference::tosa
