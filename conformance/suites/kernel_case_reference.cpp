#include <fmt/format.h>
#include <fmt/ranges.h>

#include "conformance/reference/activation.h"
#include "conformance/reference/convert.h"
#include "conformance/reference/elementwise.h"
#include "conformance/reference/logical/kernels.h"
#include "conformance/suites/kernel_case.h"
#include "model/base/errors.h"

namespace npusim::conformance {
namespace on_reference {

namespace logical = reference::logical;
using reference::Tensor;
using Case = const KernelCase&;

constexpr auto kNoActivation = reference::FusedActivation::None;
constexpr reference::Limits<float> kRelu = {0, HUGE_VALF};

reference::Sliding sliding_of(Case c) {
  const auto axis = [&](int i) {
    return reference::WindowAxis{
        static_cast<int>(c.option("stride", i)), static_cast<int>(c.option("dilation", i)),
        static_cast<int>(c.option("padding", i)), static_cast<int>(c.option("padding", i + 2))};
  };
  return {reference::Padding::Valid, axis(0), axis(1)};
}

reference::PoolWindow window_of(Case c) {
  return {static_cast<int>(c.option("kernel", 0)), static_cast<int>(c.option("kernel", 1)),
          sliding_of(c)};
}

Tensor reordered(const Tensor& tensor, const reference::Indices& order) {
  reference::OutputSpec spec = tensor.like();
  spec.quantization.axis = 0;
  return transpose(tensor, order, spec);
}

Tensor mlp(Case c) {
  Tensor x = c.inputs[0];
  for (std::size_t i = 1; i < c.inputs.size(); i += 2) {
    if (i > 1) x = logical::clamp(x, kRelu);
    x = logical::linear(x, c.inputs[i], c.inputs[i + 1], c.output);
  }
  return x;
}

Tensor s_curve(Case c, Tensor (*function)(const Tensor&, const reference::OutputSpec&)) {
  if (c.inputs[0].type() != reference::Type::Int16) return function(c.inputs[0], c.output);
  return function(c.inputs[0], {reference::Type::Int16, {{0x1p-15F}, {0}}});
}

Tensor strided_slice(Case c) {
  const reference::SliceMasks open = {static_cast<int>(c.option("open", 0)),
                                      static_cast<int>(c.option("open", 1))};
  return reference::strided_slice(c.inputs[0], c.options.at("start"), c.options.at("stop"),
                                  c.options.at("step"), open, c.inputs[0].like());
}

Tensor mean(Case c) {
  Tensor kept = logical::mean(c.inputs[0], c.options.at("dims"), c.output);
  if (c.flag("keepdim")) return kept;
  Shape shape = kept.shape();
  for (const std::int64_t dim : c.options.at("dims")) shape[dim] = -1;
  std::erase(shape, -1);
  return reshape(kept, shape, kept.like());
}

// Results that are not in the output's quantization yet are requantized afterwards.
const std::map<std::string, Tensor (*)(Case)>& kernels() {
  static const std::map<std::string, Tensor (*)(Case)> kKernels = {
      {"quantize", [](Case c) { return logical::quantize_to_even(c.inputs[0], c.output); }},
      {"identity",
       [](Case c) {
         return logical::requantize(c.inputs[0], c.output, logical::Ties(c.option("rounding")));
       }},
      {"tanh", [](Case c) { return s_curve(c, reference::hyperbolic_tangent); }},
      {"sigmoid", [](Case c) { return s_curve(c, reference::logistic); }},
      {"hard_swish", [](Case c) { return hard_swish(c.inputs[0], c.output); }},
      {"leaky_relu", [](Case c) { return leaky_relu(c.inputs[0], c.real, c.output); }},
      {"reshape",
       [](Case c) { return reshape(c.inputs[0], c.options.at("shape"), c.inputs[0].like()); }},
      {"strided_slice", strided_slice},
      {"concat", [](Case c) { return logical::concat(c.inputs, c.option("dim"), c.output); }},
      {"pad",
       [](Case c) { return logical::pad_with(c.inputs[0], c.options.at("amounts"), c.real); }},
      {"conv2d",
       [](Case c) {
         return logical::conv2d(c.inputs[0], c.inputs[1], c.inputs[2], sliding_of(c), c.output);
       }},
      {"conv2d_nchwc",
       [](Case c) {
         return reordered(logical::conv2d(reordered(c.inputs[0], {0, 2, 3, 1}),
                                          reordered(c.inputs[1], {0, 2, 3, 1}), c.inputs[2],
                                          sliding_of(c), c.output),
                          {0, 3, 1, 2});
       }},
      {"depthwise_conv2d",
       [](Case c) {
         return logical::conv2d(c.inputs[0], reordered(c.inputs[1], {3, 1, 2, 0}), c.inputs[2],
                                sliding_of(c), c.output);
       }},
      {"linear", mlp},
      {"linear_relu", [](Case c) { return logical::clamp(mlp(c), kRelu); }},
      {"mlp", mlp},
      {"matmul", [](Case c) { return logical::matmul(c.inputs[0], c.inputs[1], c.output); }},
      {"max_pool2d",
       [](Case c) { return logical::max_pool2d(c.inputs[0], window_of(c), c.flag("ceil_mode")); }},
      {"avg_pool2d",
       [](Case c) {
         return logical::avg_pool2d(c.inputs[0], window_of(c), c.flag("ceil_mode"),
                                    c.flag("count_include_pad"));
       }},
      {"adaptive_avg_pool2d",
       [](Case c) {
         return logical::adaptive_avg_pool2d(c.inputs[0], c.option("size", 0), c.option("size", 1));
       }},
      {"mean", mean},
      {"add", [](Case c) { return add(c.inputs[0], c.inputs[1], kNoActivation, c.output); }},
      {"sub", [](Case c) { return subtract(c.inputs[0], c.inputs[1], kNoActivation, c.output); }},
      {"mul", [](Case c) { return multiply(c.inputs[0], c.inputs[1], kNoActivation, c.output); }},
      {"minimum", [](Case c) { return logical::minimum(c.inputs[0], c.inputs[1], c.output); }},
      {"maximum", [](Case c) { return logical::maximum(c.inputs[0], c.inputs[1], c.output); }},
      {"embedding_bag",
       [](Case c) {
         return logical::embedding_bag(c.inputs[0], c.options.at("indices"),
                                       c.options.at("offsets"), logical::Bag(c.option("mode")),
                                       c.inputs.size() > 1 ? &c.inputs[1] : nullptr, c.output);
       }},
      {"interaction", [](Case c) { return logical::interaction(c.inputs, c.output); }},
      {"nhcwb16", [](Case c) { return logical::nhwc_to_nhcwb16(c.inputs[0]); }},
      {"nchwc", [](Case c) { return logical::nchw_to_nchwc(c.inputs[0], c.option("block")); }},
      {"fractal_z", [](Case c) { return logical::nchw_to_fractal_z(c.inputs[0]); }},
      {"fractal_nz", [](Case c) { return logical::matrices_to_fractal_nz(c.inputs[0]); }}};
  return kKernels;
}

Tensor clamped_result(Case c) {
  return logical::clamp(logical::requantize(kernels().at(c.kernel)(c), c.output), c.clamp);
}

// A bias has no scale of its own: its unit is the input's scale times the weights'.
Tensor real_bias(const Tensor& bias, float input_scale, const Tensor& weights) {
  std::vector<float> reals(bias.size());
  for (std::int64_t i = 0; i < bias.size(); ++i) {
    reals[i] = static_cast<float>(bias.integer(i)) * input_scale * weights.quantization().scale(i);
  }
  return Tensor::from_reals(bias.shape(), reals);
}

}  // namespace on_reference

std::string to_string(const KernelCase& test) {
  const auto codes = [](reference::Type type, const reference::Quantization& quantization) {
    return fmt::format("{} ({}; {})", name_of(type), fmt::join(quantization.scales, " "),
                       fmt::join(quantization.zero_points, " "));
  };
  std::string text = test.kernel;
  for (const reference::Tensor& input : test.inputs) {
    text += fmt::format(" {} {},", shape_string(input.shape()),
                        codes(input.type(), input.quantization()));
  }
  for (const auto& [name, values] : test.options) {
    text += fmt::format(" {} {},", name, shape_string(values));
  }
  return fmt::format("{} real {}, to {} within {} and {}{}", text, test.real,
                     codes(test.output.type, test.output.quantization), test.clamp.low,
                     test.clamp.high, test.table ? ", with a table" : "");
}

Array to_array(const reference::Tensor& tensor) {
  return {data_type_from_name(name_of(tensor.type())), tensor.shape(), tensor.bytes()};
}

Array reference_result(const KernelCase& test) {
  const reference::Tensor result = on_reference::clamped_result(test);
  return to_array(test.table ? reference::logical::look_up(result, *test.table) : result);
}

Array float_reference_result(const KernelCase& test) {
  KernelCase reals = test;
  reals.output = {reference::Type::Float32};
  for (std::size_t i = 0; i < test.inputs.size(); ++i) {
    const reference::Tensor& input = test.inputs[i];
    reals.inputs[i] =
        input.quantization().empty()
            ? on_reference::real_bias(input, test.inputs[0].scale(), test.inputs[i - 1])
            : dequantize(input);
  }
  return to_array(
      reference::logical::quantize_to_even(on_reference::clamped_result(reals), test.output));
}

}  // namespace npusim::conformance
