#include "driver/kernels/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "driver/lowering/steps.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

constexpr std::int64_t kAnyInt32 = std::int64_t{1} << 31;

int bits_of(std::int64_t magnitude) {
  return static_cast<int>(std::bit_width<std::uint64_t>(magnitude));
}

}  // namespace

Recipe::Recipe(std::string_view name, std::vector<Tensor> inputs)
    : name_(name), inputs_(std::move(inputs)), batch_(inputs_.at(0).context()) {
  for (const Tensor& input : inputs_) check_same_context(name_, batch_.context(), input);
}

void Recipe::measure_inputs() {
  for (const Tensor& input : inputs_) {
    if (input.dtype() != DataType::Int32) continue;
    std::int64_t& most = bounds_.try_emplace(input.storage_id(), 1).first->second;
    if (varies_in_graph(input)) {
      most = kAnyInt32;
      continue;
    }
    const int zero_point = affine(input).zero_point;
    for (const std::int64_t code : input.download().integers()) {
      most = std::clamp(std::abs(code - zero_point), most, kAnyInt32);
    }
  }
}

std::int64_t Recipe::bound(const Tensor& tensor) const {
  if (const auto found = bounds_.find(tensor.storage_id()); found != bounds_.end())
    return found->second;
  return std::min(lowering::largest_step(tensor.dtype(), affine(tensor)), kAnyInt32);
}

Affine Recipe::affine(const Tensor& tensor) const {
  return one_affine(name_, tensor.quantizer(), "'" + tensor.descriptor().name + "'");
}

std::vector<std::int64_t> Recipe::bounds_of(const std::vector<Tensor>& inputs) const {
  std::vector<std::int64_t> bounds;
  bounds.reserve(inputs.size());
  for (const Tensor& input : inputs) bounds.push_back(bound(input));
  return bounds;
}

void Recipe::add(Call call, std::vector<Tensor> inputs, const Tensor& result) {
  for (const Tensor& input : inputs) call.inputs.push_back(affine(input));
  call.output = affine(result);
  call.bounds = bounds_of(inputs);
  batch_.add(std::move(call), std::move(inputs), result);
}

Tensor Recipe::step(const Call& call, const std::vector<Tensor>& inputs, DataType type,
                    std::optional<Quantizer> quantizer, std::optional<Shape> shape) {
  const Shape sizes = result_shape(name_, call, inputs, std::move(shape));
  check_shape(name_, sizes);
  Tensor result =
      make_tensor(batch_.context(), row_major(sizes), {name_, type, std::move(quantizer)});
  add(call, inputs, result);
  return result;
}

Tensor Recipe::wide_step(const Call& call, const std::vector<Tensor>& inputs, float scale,
                         std::int64_t most, std::optional<Shape> shape) {
  Tensor result =
      step(call, inputs, DataType::Int32, Quantizer::per_tensor(scale, 0), std::move(shape));
  bounds_[result.storage_id()] = std::clamp<std::int64_t>(most, 1, kAnyInt32);
  return result;
}

Tensor Recipe::fitted_step(const Call& call, const std::vector<Tensor>& inputs, float scale,
                           double most, std::int64_t spare) {
  int shift = 0;
  while (std::ldexp(most, -shift) * static_cast<double>(spare) > INT32_MAX) ++shift;
  return wide_step(call, inputs, std::ldexp(scale, shift),
                   std::llround(std::ceil(std::ldexp(most, -shift))));
}

Tensor Recipe::moving_step(const Call& call, const std::vector<Tensor>& inputs,
                           std::optional<Shape> shape) {
  Tensor result = step(call, inputs, inputs[0].dtype(), inputs[0].quantizer(), std::move(shape));
  bounds_[result.storage_id()] = std::ranges::max(bounds_of(inputs));
  return result;
}

Tensor Recipe::final_step(Call call, const std::vector<Tensor>& inputs, const Output& output) {
  KernelFrame last = frame(output);
  Tensor result = last.result(last.shape_of(call, inputs));
  call.bounds = bounds_of(inputs);
  last.add_final(std::move(call), inputs, result);
  return result;
}

Tensor Recipe::constant(const Shape& shape, const std::vector<std::int64_t>& values, float scale) {
  Tensor tensor = batch_.context().upload(Array::from_integers(DataType::Int32, shape, values),
                                          Quantizer::per_tensor(scale, 0));
  std::int64_t& most = bounds_[tensor.storage_id()] = 1;
  for (const std::int64_t value : values) most = std::max(most, std::abs(value));
  return tensor;
}

Tensor Recipe::reshaped(const Tensor& tensor, const Shape& shape) {
  const bool views = !tensor.geometry().blocking && strides_for_view(tensor.geometry(), shape);
  return (views ? tensor : moving_step({.kind = CallKind::Copy}, {tensor})).view(shape);
}

Tensor Recipe::gathered(const Tensor& tensor, int axis, Shape indices) {
  return moving_step({.kind = CallKind::Gather, .axes = {axis}, .sources = std::move(indices)},
                     {tensor});
}

Tensor Recipe::scattered(const Tensor& tensor, int axis, Shape sources, Shape destinations,
                         std::int64_t length) {
  Shape shape = tensor.shape();
  shape[axis] = length;
  const std::int64_t most = bound(tensor) * largest_count(destinations);
  return wide_step({.kind = CallKind::ScatterAdd,
                    .axes = {axis},
                    .sources = std::move(sources),
                    .destinations = std::move(destinations)},
                   {tensor}, affine(tensor).scale, most, shape);
}

Tensor Recipe::matmul(const Tensor& a, const Tensor& b) {
  const double most = static_cast<double>(bound(a) * bound(b)) * static_cast<double>(a.size(-1));
  return fitted_step({.kind = CallKind::Matmul}, {a, b}, affine(a).scale * affine(b).scale, most);
}

Tensor Recipe::weighted(const Tensor& tensor, const Shape& shape,
                        const std::vector<double>& factors, std::int64_t terms) {
  std::vector<std::int64_t> codes;
  codes.reserve(factors.size());
  for (const double factor : factors) codes.push_back(std::llround(factor * 0x1p30));
  const int bits = std::min(30 - bits_of(bound(tensor) * terms), 16);
  const auto most = std::llround(std::ceil(std::ldexp(static_cast<double>(bound(tensor)), bits)));
  return wide_step({.kind = CallKind::Mul}, {tensor, constant(shape, codes, 0x1p-30F)},
                   std::ldexp(affine(tensor).scale, -bits), most);
}

Tensor Recipe::with_one_scale(const Tensor& weights) {
  const std::optional<Quantizer>& quantizer = weights.quantizer();
  if (!quantizer || !quantizer->is_per_channel()) return weights;
  if (quantizer->scales().empty()) return weights.with_quantizer(std::nullopt);
  Shape shape(weights.dim(), 1);
  shape[quantizer->axis()] = std::ssize(quantizer->scales());
  const float largest = std::ranges::max(quantizer->scales());
  std::vector<std::int64_t> ratios;
  ratios.reserve(quantizer->scales().size());
  for (const float scale : quantizer->scales())
    ratios.push_back(std::llround(double{scale} / largest * 0x1p30));

  const std::int64_t span = max_value(weights.dtype()) - min_value(weights.dtype());
  const Tensor zero_points =
      constant(shape, {quantizer->zero_points().begin(), quantizer->zero_points().end()});
  const Tensor centred = wide_step({.kind = CallKind::Sub},
                                   {weights.with_quantizer(std::nullopt), zero_points}, 1, span);
  const int bits = 20 - bits_of(span);
  return wide_step({.kind = CallKind::Mul}, {centred, constant(shape, ratios, largest * 0x1p-30F)},
                   std::ldexp(largest, -bits), std::int64_t{1} << 20);
}

Tensor Recipe::deliver(const Tensor& value, Output output) {
  if (!output.quantizer && !output.into &&
      output.type.value_or(DataType::Int32) == DataType::Int32) {
    const Clamp& clamp = output.clamp;
    const bool is_whole =
        value.is_contiguous() && std::cmp_equal(4 * value.numel(), value.descriptor().range.size());
    if (clamp.min == Clamp().min && clamp.max == Clamp().max && !output.table && is_whole) {
      return value;
    }
    output.type = DataType::Int32;
    output.quantizer = value.quantizer();
  }
  return final_step({.kind = CallKind::Requantize}, {value}, output);
}

std::int64_t largest_count(const Shape& numbers) {
  std::map<std::int64_t, std::int64_t> counts;
  std::int64_t most = 0;
  for (const std::int64_t number : numbers) most = std::max(most, ++counts[number]);
  return most;
}

}  // namespace npusim::driver
