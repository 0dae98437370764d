#include "conformance/suites/random_kernel_case.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace npusim::conformance {
namespace random_cases {

using reference::Quantization;
using reference::Tensor;
using reference::Type;

// Real values lie within about -kReach to kReach.
constexpr float kReach = 4;

class Maker {
 public:
  Maker(const std::string& kernel, Choices& random)
      : random_(random), type_(random.pick({Type::Int8, Type::UInt8, Type::Int16})) {
    test_.kernel = kernel;
  }

  void identity() {
    input(shape(0, 5));
    output(any_type());
    test_.options["rounding"] = {random_.between(0, 2)};
  }

  void s_curve() {
    input(shape(0, 4));
    output(type_, 1);
    if (type_ == Type::Int16 && random_.one_in(2)) test_.output.quantization.scales = {0x1p-15F};
  }

  void hard_swish() {
    only_8_bit();
    input(shape(0, 4));
    output(type_);
  }

  void leaky_relu() {
    input(shape(0, 4));
    output(random_.one_in(4) ? any_type() : type_);
    test_.real = random_.one_in(8) ? 0 : random_.real(-0.7F, 1.6F);
  }

  void reshape() {
    Shape sizes = input(shape(0, 4)).shape();
    std::ranges::reverse(sizes);
    if (sizes.size() > 1 && random_.one_in(2)) {
      sizes.front() *= sizes.back();
      sizes.pop_back();
    }
    test_.options["shape"] = sizes;
    output(any_type());
  }

  void strided_slice() {
    for (const std::int64_t size : input(shape(1, 4)).shape()) {
      const std::int64_t step = random_.pick({1, 1, 2, 3, -1, -2});
      const std::int64_t low = random_.between(-size - 2, -size / 2);
      const std::int64_t high = random_.between(size / 2, size + 2);
      test_.options["start"].push_back(step > 0 ? low : high);
      test_.options["stop"].push_back(step > 0 ? high : low);
      test_.options["step"].push_back(step);
    }
    test_.options["open"] = {random_.between(0, 15), random_.between(0, 15)};
    output(any_type());
  }

  void concat() {
    Shape sizes = shape(1, 4);
    const std::int64_t dim = random_.between(0, std::ssize(sizes) - 1);
    for (std::int64_t parts = random_.between(1, 4); parts > 0; --parts) {
      sizes[dim] = random_.between(0, 9);
      input(sizes);
    }
    test_.options["dim"] = {dim};
    output(any_type());
  }

  void pad() {
    for (int i = 2 * input(shape(1, 4)).rank(); i > 0; --i) {
      test_.options["amounts"].push_back(random_.pick({0, 0, 1, 2}));
    }
    test_.real = random_.one_in(2) ? 0 : random_.real(-2, 2);
    output(any_type());
  }

  void convolution() {
    const bool depthwise = test_.kernel == "depthwise_conv2d";
    const std::int64_t groups = depthwise ? depth() : random_.pick({1, 1, 1, 2, 3});
    const std::int64_t inputs = depthwise ? 1 : (depth() + groups - 1) / groups;
    const std::int64_t outputs =
        groups * (depthwise ? random_.pick({1, 1, 2, 3}) : (depth() + groups - 1) / groups);
    const Shape taps = {random_.pick({1, 2, 3, 3}), random_.pick({1, 2, 3, 3, 9})};
    const Shape size = window(taps, true, false);
    test_.options["groups"] = {groups};
    if (test_.kernel == "conv2d_nchwc") {
      test_.options["block"] = {random_.pick({16, 16, 16, 3, 4, 8, 32})};
      input({batch(), groups * inputs, size[0], size[1]});
      layer({outputs, inputs, taps[0], taps[1]}, 0, test_.inputs[0].scale());
    } else {
      input({batch(), size[0], size[1], groups * inputs});
      layer(depthwise ? Shape{1, taps[0], taps[1], outputs}
                      : Shape{outputs, taps[0], taps[1], inputs},
            depthwise ? 3 : 0, test_.inputs[0].scale());
    }
    output(random_.one_in(4) && type_ != Type::Int16 ? any_type() : type_);
  }

  void linear() {
    Shape sizes = shape(0, 3);
    std::int64_t width = depth();
    sizes.push_back(width);
    float input_scale = input(sizes).scale();
    output(type_);
    for (std::int64_t layers = test_.kernel == "mlp" ? random_.between(1, 4) : 1; layers > 0;
         --layers) {
      const std::int64_t outputs = depth();
      layer({outputs, std::exchange(width, outputs)}, 0, input_scale);
      input_scale = test_.output.quantization.scale();
    }
  }

  void matmul() {
    only_8_bit();
    const Shape batches = shape(0, 2);
    Shape a = broadcastable(batches);
    Shape b = broadcastable(batches);
    const std::int64_t inner = random_.one_in(20) ? 0 : depth();
    a.insert(a.end(), {random_.between(1, 5), inner});
    b.insert(b.end(), {inner, random_.between(1, 5)});
    input(a);
    input(b);
    output(type_, kReach * kReach * std::sqrt(static_cast<float>(inner + 1)));
  }

  void pool() {
    const bool max = test_.kernel == "max_pool2d";
    const Shape taps = {random_.pick({1, 2, 3, 4, 10}), random_.pick({1, 2, 3, 5, 9})};
    const Shape size = window(taps, max, true);
    test_.options["kernel"] = taps;
    test_.options["ceil_mode"] = {random_.between(0, 1)};
    if (!max) test_.options["count_include_pad"] = {random_.one_in(3)};
    input({batch(), size[0], size[1], depth()});
    output(any_type());
  }

  void adaptive_pool() {
    input({batch(), random_.between(1, 12), random_.between(1, 12), depth()});
    test_.options["size"] = {random_.between(1, 4), random_.between(1, 4)};
    output(any_type());
  }

  void mean() {
    Shape sizes = shape(1, 5);
    const std::vector<int> dims = random_.permutation(static_cast<int>(sizes.size()));
    test_.options["dims"] = {dims.begin(), dims.begin() + random_.between(1, std::ssize(dims))};
    for (const std::int64_t dim : test_.options["dims"]) sizes[dim] += sizes[dim] == 0;
    test_.options["keepdim"] = {random_.between(0, 1)};
    input(sizes);
    output(type_, kReach / 2);
  }

  void binary() {
    const Shape sizes = shape(0, 5);
    input(broadcastable(sizes));
    input(broadcastable(sizes));
    output(
        random_.one_in(4) && type_ != Type::Int16 ? random_.pick({Type::Int8, Type::UInt8}) : type_,
        2 * kReach);
  }

  void embedding_bag() {
    const std::int64_t mode = random_.between(0, 2);
    const bool weighted = mode == 0 && random_.one_in(2);
    if (weighted) only_8_bit();
    const std::int64_t rows = input({random_.between(1, 30), depth()}).shape()[0];
    Shape& indices = test_.options["indices"];
    Shape& offsets = test_.options["offsets"];
    for (std::int64_t bags = random_.between(0, 4); bags > 0; --bags) {
      offsets.push_back(std::ssize(indices));
      for (std::int64_t i = random_.between(0, 5); i > 0; --i) {
        indices.push_back(random_.between(0, rows - 1));
      }
    }
    test_.options["mode"] = {mode};
    if (weighted) input({std::ssize(indices)});
    output(type_, weighted ? kReach * kReach : 2 * kReach);
  }

  void interaction() {
    only_8_bit();
    const Shape sizes = {random_.between(0, 5), depth()};
    const Quantization shared = quantization(type_, kReach / 4);
    for (std::int64_t count = random_.between(1, 5); count > 0; --count) {
      test_.inputs.push_back(tensor(type_, sizes, shared));
    }
    output(type_);
  }

  void format() {
    Shape sizes =
        test_.kernel == "fractal_nz" ? shape(0, 2) : Shape{random_.between(1, 3), batch()};
    sizes.insert(sizes.end(), {random_.between(1, 3), random_.between(1, 3)});
    const std::size_t last = sizes.size() - 1;
    const bool channels_last = test_.kernel == "nhcwb16" || test_.kernel == "fractal_nz";
    sizes[channels_last ? last : 1] = random_.one_in(15) ? 0 : random_.between(1, 70);
    if (test_.kernel.starts_with("fractal")) sizes[channels_last ? last - 1 : 0] = depth();
    test_.options["block"] = {random_.pick({1, 3, 4, 16, 32})};
    if (random_.one_in(4)) type_ = Type::Int32;
    test_.output = input(sizes).like();
  }

  KernelCase take() { return std::move(test_); }

 private:
  void only_8_bit() { type_ = random_.pick({Type::Int8, Type::UInt8}); }
  Type any_type() {
    return random_.pick({type_, type_, type_, Type::Int8, Type::UInt8, Type::Int16});
  }
  std::int64_t batch() { return random_.one_in(15) ? 0 : random_.pick({1, 1, 2}); }
  std::int64_t depth() { return random_.pick({1, 2, 3, 5, 7, 8, 15, 16, 17, 33}); }

  Shape shape(int least_rank, int most_rank) {
    Shape sizes(random_.between(least_rank, most_rank));
    for (std::int64_t& size : sizes) size = random_.between(1, sizes.size() > 3 ? 3 : 7);
    const auto any_size = [&]() -> std::int64_t& {
      return sizes[random_.between(0, std::ssize(sizes) - 1)];
    };
    if (!sizes.empty() && random_.one_in(2)) any_size() = depth();
    if (!sizes.empty() && random_.one_in(15)) any_size() = 0;
    return sizes;
  }

  Shape broadcastable(Shape sizes) {
    if (random_.one_in(2)) return sizes;
    for (std::int64_t& size : sizes) size = random_.one_in(3) ? 1 : size;
    sizes.erase(sizes.begin(), sizes.begin() + random_.between(0, std::ssize(sizes)) / 2);
    return sizes;
  }

  // Sets stride, dilation and padding, and returns an input's height and width that fit them.
  Shape window(const Shape& taps, bool dilates, bool pads_half_at_most) {
    Shape size(2);
    Shape& padding = test_.options["padding"] = Shape(4);
    for (int i = 0; i < 2; ++i) {
      const std::int64_t dilation = dilates ? random_.pick({1, 1, 1, 2, 3, 4}) : 1;
      const std::int64_t most = pads_half_at_most ? taps[i] / 2 : taps[i];
      padding[i] = random_.between(0, most);
      padding[i + 2] = random_.between(0, most);
      const std::int64_t least = (taps[i] - 1) * dilation + 1 - padding[i] - padding[i + 2];
      size[i] = std::max<std::int64_t>(least, 1) + random_.between(0, 6);
      test_.options["dilation"].push_back(dilation);
      test_.options["stride"].push_back(random_.pick({1, 1, 2, 3, 4, 6}));
    }
    return size;
  }

  Quantization quantization(Type type, float reach) {
    const auto codes = static_cast<float>(highest_of(type) - lowest_of(type));
    const std::int64_t zero_point =
        is_8_bit(type) ? lowest_of(type) + 128 + random_.between(-40, 40) : 0;
    return Quantization::per_tensor(2 * reach * random_.real(0.7F, 1.4F) / codes, zero_point);
  }

  Tensor tensor(Type type, const Shape& sizes, const Quantization& codes) {
    return Tensor::from_bytes(
        type, sizes, random_.codes(data_type_from_name(name_of(type)), sizes).bytes, codes);
  }

  const Tensor& input(const Shape& sizes) {
    const bool like_first = !test_.inputs.empty() && random_.one_in(3);
    return test_.inputs.emplace_back(tensor(
        type_, sizes, like_first ? test_.inputs[0].quantization() : quantization(type_, kReach)));
  }

  // Adds weights that keep the spread of their input, and a bias.
  void layer(const Shape& sizes, int axis, float input_scale) {
    const Type type = type_ == Type::UInt8 ? Type::UInt8 : Type::Int8;
    const std::int64_t outputs = sizes[axis];
    const std::int64_t terms = reference::count_of(sizes) / outputs;
    const float reach = 1 / std::sqrt(static_cast<float>(terms));
    Quantization codes = quantization(type, reach);
    codes.axis = axis;
    for (std::int64_t more = random_.one_in(2) ? outputs - 1 : 0; more > 0; --more) {
      const Quantization channel = quantization(type, reach);
      codes.scales.push_back(channel.scale());
      codes.zero_points.push_back(channel.zero_point());
    }
    test_.inputs.push_back(tensor(type, sizes, codes));
    std::vector<std::int64_t> bias(outputs);
    for (std::int64_t& value : bias) {
      value = std::llround(random_.real(-1, 1) / (input_scale * codes.scale()));
    }
    test_.inputs.push_back(Tensor::from_integers(Type::Int32, {outputs}, bias));
  }

  void output(Type type, float reach = kReach) {
    test_.output = {type, quantization(type, reach)};
    if (type == type_ && reach == kReach && random_.one_in(3))
      test_.output = test_.inputs[0].like();
    const bool with_table = random_.one_in(6);
    if (random_.one_in(4) && (is_8_bit(type) || !with_table) &&
        (is_8_bit(type) || test_.kernel != "linear_relu")) {
      test_.clamp = {random_.real(-reach, 0), random_.real(0, reach)};
    }
    if (!with_table || (type == Type::Int16 && test_.kernel == "linear_relu")) return;
    test_.table = tensor(type, {is_8_bit(type) ? 256 : 513}, {});
    // Half the range keeps every slope within 16 bits.
    for (int i = 0; i < test_.table->size() && type == Type::Int16; ++i) {
      test_.table->set_integer(i, test_.table->integer(i) / 2);
    }
  }

  Choices& random_;
  Type type_;
  KernelCase test_;
};

const std::map<std::string, void (Maker::*)()>& makers() {
  static const std::map<std::string, void (Maker::*)()> kMakers = {
      {"identity", &Maker::identity},
      {"tanh", &Maker::s_curve},
      {"sigmoid", &Maker::s_curve},
      {"hard_swish", &Maker::hard_swish},
      {"leaky_relu", &Maker::leaky_relu},
      {"reshape", &Maker::reshape},
      {"strided_slice", &Maker::strided_slice},
      {"concat", &Maker::concat},
      {"pad", &Maker::pad},
      {"conv2d", &Maker::convolution},
      {"conv2d_nchwc", &Maker::convolution},
      {"depthwise_conv2d", &Maker::convolution},
      {"linear", &Maker::linear},
      {"linear_relu", &Maker::linear},
      {"mlp", &Maker::linear},
      {"matmul", &Maker::matmul},
      {"max_pool2d", &Maker::pool},
      {"avg_pool2d", &Maker::pool},
      {"adaptive_avg_pool2d", &Maker::adaptive_pool},
      {"mean", &Maker::mean},
      {"add", &Maker::binary},
      {"sub", &Maker::binary},
      {"mul", &Maker::binary},
      {"minimum", &Maker::binary},
      {"maximum", &Maker::binary},
      {"embedding_bag", &Maker::embedding_bag},
      {"interaction", &Maker::interaction},
      {"nhcwb16", &Maker::format},
      {"nchwc", &Maker::format},
      {"fractal_z", &Maker::format},
      {"fractal_nz", &Maker::format}};
  return kMakers;
}

driver::Tensor scattered(const driver::Context& context, const Array& codes, Choices& random) {
  Shape strides(codes.shape.size());
  std::int64_t stride = random.pick({1, 1, 2});
  std::vector<int> order = random.permutation(static_cast<int>(strides.size()));
  if (random.one_in(2)) std::ranges::sort(order, std::greater());
  for (const int dim : order) {
    strides[dim] = stride;
    stride *= codes.shape[dim] + random.between(0, 1);
  }
  // The gaps stay unwritten, so that a sanitizer sees a read of one.
  const std::int64_t offset = random.pick({0, 1, 3, 16});
  driver::Tensor view =
      context.empty({offset + stride}, codes.type).as_strided(codes.shape, strides, offset);
  view.copy_(codes);
  return view;
}

}  // namespace random_cases

std::vector<std::string> random_kernel_names() {
  std::vector<std::string> names;
  for (const auto& [name, make] : random_cases::makers()) names.push_back(name);
  return names;
}

KernelCase random_kernel_case(const std::string& kernel, Choices& random) {
  random_cases::Maker maker(kernel, random);
  (maker.*random_cases::makers().at(kernel))();
  return maker.take();
}

KernelCase first_stage(KernelCase test) {
  static const std::set<std::string> kRoundsOnItsInputsScale = {"pad", "max_pool2d", "avg_pool2d",
                                                                "adaptive_avg_pool2d"};
  test.table.reset();
  if (kRoundsOnItsInputsScale.contains(test.kernel)) test.output = test.inputs[0].like();
  if (test.kernel == "mlp") test.inputs.resize(3);
  if ((test.kernel == "tanh" || test.kernel == "sigmoid") && !is_8_bit(test.output.type)) {
    test.output.quantization.scales = {0x1p-15F};
  }
  return test;
}

driver::Tensor upload_in_random_layout(const driver::Context& context, const Array& codes,
                                       const std::optional<driver::Quantizer>& quantizer,
                                       Choices& random) {
  if (random.one_in(2))
    return random_cases::scattered(context, codes, random).with_quantizer(quantizer);
  driver::Tensor tensor = context.upload(codes, quantizer);
  if (tensor.dim() < 2 || random.one_in(2)) return tensor;
  if (tensor.dim() != 4) return tensor.to_format(StorageFormat::FractalNz);
  const auto format = random.pick({StorageFormat::Nhcwb16, StorageFormat::Nhcwb16,
                                   StorageFormat::Nchwc, StorageFormat::FractalZ});
  return tensor.to_format(format, random.pick({2, 3, 16}));
}

}  // namespace npusim::conformance
