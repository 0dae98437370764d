#include <npusim/driver/kernels.h>

#include "conformance/suites/kernel_case.h"

namespace npusim::conformance {
namespace on_driver {

using driver::Tensor;

// A case whose operands are on the device.
struct Placed {
  const KernelCase& test;
  std::vector<Tensor> in;
  driver::Output out;

  int number(const std::string& name, std::size_t index = 0) const {
    return static_cast<int>(test.option(name, index));
  }
  driver::Size2 size(const std::string& name) const { return {number(name, 0), number(name, 1)}; }
  driver::Padding padding() const {
    return {number("padding", 0), number("padding", 1), number("padding", 2), number("padding", 3)};
  }
  driver::ConvOptions conv() const {
    return {size("stride"), padding(), size("dilation"), number("groups")};
  }
  driver::PoolOptions pool() const {
    return {size("stride"), padding(), size("dilation"), test.flag("ceil_mode"),
            test.flag("count_include_pad")};
  }
};
using P = const Placed&;

Tensor strided_slice(P p) {
  std::vector<driver::Range> ranges(p.test.options.at("step").size());
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if ((p.number("open", 0) >> i & 1) == 0) ranges[i].start = p.number("start", i);
    if ((p.number("open", 1) >> i & 1) == 0) ranges[i].stop = p.number("stop", i);
    ranges[i].step = p.number("step", i);
  }
  return driver::strided_slice(p.in[0], ranges, p.out);
}

Tensor pad(P p) {
  Shape before;
  Shape after;
  for (int dim = 0; dim < p.in[0].dim(); ++dim) {
    before.push_back(p.number("amounts", 2 * dim));
    after.push_back(p.number("amounts", 2 * dim + 1));
  }
  return driver::pad(p.in[0], before, after, p.test.real, p.out);
}

Tensor mlp(P p) {
  const driver::Output hidden = {p.out.quantizer, p.out.type, driver::Clamp::relu()};
  std::vector<driver::Mlp::Layer> layers;
  for (std::size_t i = 1; i < p.in.size(); i += 2) {
    layers.push_back({driver::Weights(p.in[i], p.in[i + 1]), i + 2 < p.in.size() ? hidden : p.out});
  }
  return driver::Mlp(std::move(layers))(p.in[0]);
}

Tensor mean(P p) {
  const Shape& dims = p.test.options.at("dims");
  return driver::mean(p.in[0], {dims.begin(), dims.end()}, p.test.flag("keepdim"), p.out);
}

Tensor embedding_bag(P p) {
  driver::BagOptions options = {driver::BagMode(p.number("mode"))};
  if (p.in.size() > 1) options.per_sample_weights = p.in[1];
  return driver::embedding_bag(p.in[0], p.test.options.at("indices"), p.test.options.at("offsets"),
                               options, p.out);
}

const std::map<std::string, Tensor (*)(P)>& kernels() {
  static const std::map<std::string, Tensor (*)(P)> kKernels = {
      {"quantize", [](P p) { return p.in[0]; }},
      {"identity", [](P p) { return identity(p.in[0], p.out, Rounding(p.number("rounding"))); }},
      {"tanh", [](P p) { return tanh(p.in[0], p.out); }},
      {"sigmoid", [](P p) { return sigmoid(p.in[0], p.out); }},
      {"hard_swish", [](P p) { return hard_swish(p.in[0], p.out); }},
      {"leaky_relu", [](P p) { return leaky_relu(p.in[0], p.test.real, p.out); }},
      {"reshape", [](P p) { return reshape(p.in[0], p.test.options.at("shape"), p.out); }},
      {"strided_slice", strided_slice},
      {"concat", [](P p) { return concat(p.in, p.number("dim"), p.out); }},
      {"pad", pad},
      {"conv2d", [](P p) { return conv2d(p.in[0], p.in[1], p.in[2], p.conv(), p.out); }},
      {"conv2d_nchwc",
       [](P p) {
         return conv2d_nchwc(p.in[0].to_format(StorageFormat::Nchwc, p.number("block")), p.in[1],
                             p.in[2], p.conv(), p.out);
       }},
      {"depthwise_conv2d",
       [](P p) { return depthwise_conv2d(p.in[0], p.in[1], p.in[2], p.conv(), p.out); }},
      {"linear", [](P p) { return linear(p.in[0], p.in[1], p.in[2], p.out); }},
      {"linear_relu", [](P p) { return linear_relu(p.in[0], p.in[1], p.in[2], p.out); }},
      {"mlp", mlp},
      {"matmul", [](P p) { return matmul(p.in[0], p.in[1], p.out); }},
      {"max_pool2d", [](P p) { return max_pool2d(p.in[0], p.size("kernel"), p.pool(), p.out); }},
      {"avg_pool2d", [](P p) { return avg_pool2d(p.in[0], p.size("kernel"), p.pool(), p.out); }},
      {"adaptive_avg_pool2d",
       [](P p) { return adaptive_avg_pool2d(p.in[0], p.size("size"), p.out); }},
      {"mean", mean},
      {"add", [](P p) { return add(p.in[0], p.in[1], p.out); }},
      {"sub", [](P p) { return sub(p.in[0], p.in[1], p.out); }},
      {"mul", [](P p) { return mul(p.in[0], p.in[1], p.out); }},
      {"minimum", [](P p) { return minimum(p.in[0], p.in[1], p.out); }},
      {"maximum", [](P p) { return maximum(p.in[0], p.in[1], p.out); }},
      {"embedding_bag", embedding_bag},
      {"interaction", [](P p) { return interaction(p.in, p.out); }},
      {"nhcwb16", [](P p) { return p.in[0].to_format(StorageFormat::Nhcwb16).physical(); }},
      {"nchwc",
       [](P p) { return p.in[0].to_format(StorageFormat::Nchwc, p.number("block")).physical(); }},
      {"fractal_z", [](P p) { return p.in[0].to_format(StorageFormat::FractalZ).physical(); }},
      {"fractal_nz", [](P p) { return p.in[0].to_format(StorageFormat::FractalNz).physical(); }}};
  return kKernels;
}

}  // namespace on_driver

std::optional<driver::Quantizer> to_quantizer(const reference::Quantization& quantization) {
  if (quantization.empty()) return std::nullopt;
  if (quantization.scales.size() == 1) {
    return driver::Quantizer::per_tensor(quantization.scale(), quantization.zero_point());
  }
  return driver::Quantizer::per_channel(
      quantization.scales, {quantization.zero_points.begin(), quantization.zero_points.end()},
      quantization.axis);
}

Array driver_result(const KernelCase& test, const Uploader& upload,
                    const std::optional<driver::Tensor>& into) {
  on_driver::Placed placed = {.test = test,
                              .out = {.quantizer = to_quantizer(test.output.quantization),
                                      .type = data_type_from_name(name_of(test.output.type)),
                                      .clamp = {test.clamp.low, test.clamp.high},
                                      .into = into}};
  const driver::Output& out = placed.out;
  if (test.table) placed.out.table = to_array(*test.table);
  for (const reference::Tensor& input : test.inputs) {
    placed.in.push_back(
        input.type() == reference::Type::Float32
            ? upload(quantize(to_array(input), *out.quantizer, *out.type), out.quantizer)
            : upload(to_array(input), to_quantizer(input.quantization())));
  }
  return on_driver::kernels().at(test.kernel)(placed).download();
}

}  // namespace npusim::conformance
