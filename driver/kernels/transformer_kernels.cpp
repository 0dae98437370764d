// Softmax, the norms and attention.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "driver/kernels/recipe.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

constexpr int kAttentionBits = 22;  // of a probability; its product with an 8-bit value fits int32

Tensor apply_norm(std::string_view name, CallKind kind, const Tensor& x, const NormOptions& options,
                  const Output& output) {
  if (options.dims < 1 || options.dims > x.dim()) {
    refuse_call("{}: it cannot normalize the last {} dims of shape {}", name, options.dims,
                shape_string(x.shape()));
  }
  std::vector<Tensor> inputs = {x};
  if (options.weight) inputs.push_back(*options.weight);
  if (options.bias) inputs.push_back(*options.bias);
  Recipe recipe(name, inputs);
  recipe.measure_inputs();
  if (options.bias && !options.weight) {
    inputs.insert(inputs.begin() + 1, recipe.constant({}, {1}).expand(options.bias->shape()));
  }
  Call call = {.kind = kind, .axes = std::vector<int>(options.dims), .parameters = {options.eps}};
  std::iota(call.axes.begin(), call.axes.end(), x.dim() - options.dims);
  Tensor result = recipe.final_step(std::move(call), inputs, output);
  recipe.run();
  return result;
}

Tensor causal_mask(Recipe& recipe, std::int64_t rows, std::int64_t columns) {
  std::vector<std::int64_t> flags(checked_product(rows, columns));
  for (std::int64_t i = 0; i < std::ssize(flags); ++i) flags[i] = i % columns <= i / columns;
  return recipe.constant({rows, columns}, flags);
}

}  // namespace

Tensor softmax(const Tensor& x, int dim, const Output& output) {
  if (x.dim() == 0) refuse_call("softmax: x must have a dim");
  Output wanted = output;
  if (!output.quantizer && !output.into) {
    const DataType type = output.type.value_or(x.dtype());
    const int bytes = element_bytes(type);
    wanted.quantizer = bytes == 1
                           ? Quantizer::per_tensor(0x1p-8F, static_cast<int>(min_value(type)))
                           : Quantizer::per_tensor(bytes == 2 ? 0x1p-15F : 0x1p-30F, 0);
  }
  Recipe recipe("softmax", {x});
  Tensor result = recipe.final_step(
      {.kind = CallKind::Softmax, .axes = {wrap_dim("softmax", dim, x.dim())}, .alpha = 1}, {x},
      wanted);
  recipe.run();
  return result;
}

Tensor layer_norm(const Tensor& x, const NormOptions& options, const Output& output) {
  return apply_norm("layer_norm", CallKind::LayerNorm, x, options, output);
}

Tensor rms_norm(const Tensor& x, const NormOptions& options, const Output& output) {
  return apply_norm("rms_norm", CallKind::RmsNorm, x, options, output);
}

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options, const Output& output) {
  if (query.dim() < 2 || key.dim() < 2 || value.dim() < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    refuse_call(
        "attention: query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]",
        shape_string(query.shape()), shape_string(key.shape()), shape_string(value.shape()));
  }
  if (options.is_causal && options.mask)
    refuse_call("attention: give a mask or is_causal, not both");
  std::vector<Tensor> inputs = {value, query, key};
  if (options.mask) inputs.push_back(*options.mask);
  Recipe recipe("attention", inputs);
  recipe.measure_inputs();

  std::vector<Tensor> scores = {recipe.matmul(query, key.transpose(-1, -2))};
  if (options.mask) scores.push_back(*options.mask);
  if (options.is_causal) scores.push_back(causal_mask(recipe, query.size(-2), key.size(-2)));
  const auto width = static_cast<float>(std::max<std::int64_t>(query.size(-1), 1));
  const Call softmax_call = {.kind = CallKind::Softmax,
                             .axes = {scores[0].dim() - 1},
                             .alpha = options.scale.value_or(1 / std::sqrt(width))};
  const Tensor shares = recipe.wide_step(softmax_call, scores, std::ldexp(1.0F, -kAttentionBits),
                                         1 << kAttentionBits);
  Tensor result = recipe.final_step({.kind = CallKind::Matmul}, {shares, value}, output);
  recipe.run();
  return result;
}

}  // namespace npusim::driver
