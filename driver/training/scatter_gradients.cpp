// The gradients of pools, embedding bags and the interaction, which send each value to its sources.
#include <npusim/driver/training.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "driver/kernels/recipe.h"
#include "driver/kernels/recommender.h"
#include "driver/shapes/refusal.h"
#include "driver/training/checks.h"
#include "model/base/integers.h"

namespace npusim::driver::training {
namespace {

// Each pair of an adaptive pool's window and an input in it, along one axis.
struct WindowMembers {
  Shape windows;
  Shape inputs;
  Shape lengths;  // of each window
};

WindowMembers window_members(std::int64_t inputs, std::int64_t outputs) {
  WindowMembers members;
  for (std::int64_t window = 0; window < outputs; ++window) {
    const std::int64_t start = window * inputs / outputs;
    const std::int64_t end = ceil_div((window + 1) * inputs, outputs);
    members.lengths.push_back(end - start);
    for (std::int64_t input = start; input < end; ++input) {
      members.windows.push_back(window);
      members.inputs.push_back(input);
    }
  }
  return members;
}

// The indices that lie in a bag.
struct BagMembers {
  Shape rows;
  Shape bags;
  Shape places;   // 0, 1, 2, ...
  Shape lengths;  // of each one's bag
};

BagMembers bag_members(const Shape& indices, const Shape& bounds, std::int64_t num_weights) {
  BagMembers members;
  for (std::int64_t bag = 0; bag + 1 < std::ssize(bounds); ++bag) {
    for (std::int64_t i = bounds[bag]; i < bounds[bag + 1]; ++i) {
      if (indices[i] < 0 || indices[i] >= num_weights) {
        refuse_call("embedding_bag_backward: indices[{}] is {}, but the table has {} rows", i,
                    indices[i], num_weights);
      }
      members.rows.push_back(indices[i]);
      members.bags.push_back(bag);
      members.places.push_back(i);
      members.lengths.push_back(bounds[bag + 1] - bounds[bag]);
    }
  }
  return members;
}

// 1 where a member holds the first maximum of its bag's column. Each key has the code in its high
// part, and in its low part a rank that falls along the bag, so no two keys of a bag are equal.
Tensor first_maxima(Recipe& recipe, const Tensor& table, const BagMembers& members,
                    const Shape& bounds, DataType type) {
  const std::int64_t longest = members.lengths.empty() ? 1 : std::ranges::max(members.lengths);
  const std::int64_t most_rows = element_bytes(table.dtype()) == 1 ? 1 << 22 : 1 << 15;
  if (table.dtype() == DataType::Int32 || longest > most_rows) {
    refuse_call(
        "embedding_bag_backward: max takes bags of up to 2^22 8-bit or 2^15 int16 rows, not {} of "
        "{}",
        longest, to_string(table.dtype()));
  }
  Shape ranks;
  ranks.reserve(members.places.size());
  for (const std::int64_t i : members.places) ranks.push_back(bounds[members.bags[i] + 1] - 1 - i);
  const Tensor codes = table.with_quantizer(Quantizer::per_tensor(static_cast<float>(longest), 0));
  const std::int64_t most = (recipe.bound(codes) + 1) * longest;
  const Tensor keys = recipe.wide_step(
      {.kind = CallKind::Add},
      {recipe.gathered(codes, 0, members.rows), recipe.constant({std::ssize(ranks), 1}, ranks)}, 1,
      most);
  const Tensor best =
      recipe.wide_step({.kind = CallKind::ScatterMax,
                        .axes = {0},
                        .sources = members.places,
                        .destinations = members.bags},
                       {keys}, 1, INT64_MAX, Shape{std::ssize(bounds) - 1, table.size(1)});
  return recipe.step({.kind = CallKind::Compare, .comparison = Comparison::Equal},
                     {keys, recipe.gathered(best, 0, members.bags)}, type, std::nullopt);
}

void check_bag_gradient(const Tensor& grad, std::int64_t bags, std::int64_t indices,
                        std::int64_t num_weights, const BagGradientOptions& options) {
  constexpr std::string_view kName = "embedding_bag_backward";
  const BagOptions& bag = options.bag;
  if (grad.dim() != 2 || grad.size(0) != bags) {
    refuse_call("{}: grad must be [{} bags, width], not {}", kName, bags,
                shape_string(grad.shape()));
  }
  if (num_weights < 0) refuse_call("{}: num_weights is {}", kName, num_weights);
  if (bag.indices) refuse_call("{}: it takes its indices on the host", kName);
  if (bag.per_sample_weights &&
      (bag.mode != BagMode::Sum || bag.per_sample_weights->shape() != Shape{indices})) {
    refuse_call("{}: per_sample_weights need sum mode and shape [{}]", kName, indices);
  }
  if (options.weight && options.weight->shape() != Shape{num_weights, grad.size(1)}) {
    refuse_call("{}: weight must be [{}, {}], not {}", kName, num_weights, grad.size(1),
                shape_string(options.weight->shape()));
  }
  if (bag.mode != BagMode::Max) return;
  if (!options.weight)
    refuse_call("{}: max mode needs the table as `weight`, to find each maximum", kName);
  if (options.scale_grad_by_freq) refuse_call("{}: max mode has no scale_grad_by_freq", kName);
}

// One over what each member's gradient is divided by.
std::vector<double> bag_factors(const BagMembers& members, const BagGradientOptions& options) {
  std::map<std::int64_t, std::int64_t> counts;
  for (const std::int64_t row : members.rows) ++counts[row];
  std::vector<double> factors;
  factors.reserve(members.places.size());
  for (const std::int64_t i : members.places) {
    const std::int64_t length = options.bag.mode == BagMode::Mean ? members.lengths[i] : 1;
    factors.push_back(1 / static_cast<double>(
                              length * (options.scale_grad_by_freq ? counts[members.rows[i]] : 1)));
  }
  return factors;
}

}  // namespace

Tensor max_pool2d_backward(const Tensor& grad, const Tensor& x, Size2 kernel,
                           const PoolOptions& options, const Output& output) {
  Recipe recipe("max_pool2d_backward", {grad, x});
  if (options.count_include_pad)
    refuse_call("{}: count_include_pad is for avg_pool2d", recipe.name());
  const Tensor images = as_images(recipe.name(), x);
  Call call = pool_call(recipe.name(), CallKind::MaxPool, images, kernel, options);
  const Shape pooled = result_shape(recipe.name(), call, {images});
  check_gradient_shape(recipe.name(), grad, Shape(pooled.end() - x.dim(), pooled.end()));
  call.kind = CallKind::MaxPoolBackward;
  const Tensor sums = recipe.wide_step(call, {images, as_images(recipe.name(), grad)},
                                       recipe.affine(grad).scale, INT64_MAX);
  Tensor result = recipe.deliver(sums.view(x.shape()), output);
  recipe.run();
  return result;
}

Tensor adaptive_avg_pool2d_backward(const Tensor& grad, const Tensor& x, const Output& output) {
  Recipe recipe("adaptive_avg_pool2d_backward", {grad});
  const Shape input = as_images(recipe.name(), x).shape();
  const Shape pooled = as_images(recipe.name(), grad).shape();
  const auto [least, most] = std::minmax({input[1], input[2], pooled[1], pooled[2]});
  if (grad.dim() != x.dim() || input[0] != pooled[0] || input[3] != pooled[3] || least < 1 ||
      most > kMaxExtent) {
    refuse_call("{}: grad {} and x {} may differ only in height and width, which are 1 to {}",
                recipe.name(), shape_string(grad.shape()), shape_string(x.shape()), kMaxExtent);
  }
  recipe.measure_inputs();
  const WindowMembers rows = window_members(input[1], pooled[1]);
  const WindowMembers columns = window_members(input[2], pooled[2]);
  std::vector<double> factors;
  for (const std::int64_t height : rows.lengths) {
    for (const std::int64_t width : columns.lengths)
      factors.push_back(1 / static_cast<double>(height * width));
  }
  Tensor sums = recipe.weighted(grad, {pooled[1], pooled[2], 1}, factors,
                                largest_count(rows.inputs) * largest_count(columns.inputs));
  sums = recipe.scattered(sums, x.dim() - 2, columns.windows, columns.inputs, input[2]);
  sums = recipe.scattered(sums, x.dim() - 3, rows.windows, rows.inputs, input[1]);
  Tensor result = recipe.deliver(sums, output);
  recipe.run();
  return result;
}

Tensor embedding_bag_backward(const Tensor& grad, const std::vector<std::int64_t>& indices,
                              const std::vector<std::int64_t>& offsets, std::int64_t num_weights,
                              const BagGradientOptions& options, const Output& output) {
  const BagOptions& bag = options.bag;
  std::vector<Tensor> inputs = {grad};
  if (bag.per_sample_weights) inputs.push_back(*bag.per_sample_weights);
  if (options.weight && bag.mode == BagMode::Max) inputs.push_back(*options.weight);
  Recipe recipe("embedding_bag_backward", inputs);
  const Shape bounds =
      bag_bounds(recipe.name(), offsets, std::ssize(indices), bag.include_last_offset);
  check_bag_gradient(grad, std::ssize(bounds) - 1, std::ssize(indices), num_weights, options);
  const BagMembers members = bag_members(indices, bounds, num_weights);
  const std::int64_t count = std::ssize(members.rows);
  const std::int64_t most_terms = std::max<std::int64_t>(largest_count(members.rows), 1);
  recipe.measure_inputs();

  // Plain sums come straight from the bags' rows. Otherwise each member gets a row of its own.
  const bool divides = bag.mode == BagMode::Mean || options.scale_grad_by_freq;
  const bool plain = bag.mode == BagMode::Sum && !divides && !bag.per_sample_weights;
  Tensor terms = plain ? grad : recipe.gathered(grad, 0, members.bags);
  const auto multiply = [&](const Tensor& factors, std::int64_t largest_factor) {
    terms =
        recipe.fitted_step({.kind = CallKind::Mul}, {terms, factors},
                           recipe.affine(terms).scale * recipe.affine(factors).scale,
                           static_cast<double>(recipe.bound(terms) * largest_factor), most_terms);
  };
  if (bag.mode == BagMode::Max) {
    const Tensor mask = first_maxima(recipe, *options.weight, members, bounds, grad.dtype());
    recipe.promise(mask, 1);
    multiply(mask, 1);
  } else if (const std::optional<Tensor>& weights = bag.per_sample_weights) {
    multiply(weights->narrow(0, 0, count).unsqueeze(1), recipe.bound(*weights));
  }
  if (divides)
    terms = recipe.weighted(terms, {count, 1}, bag_factors(members, options), most_terms);
  if (recipe.bound(terms) * most_terms > INT32_MAX) multiply(recipe.constant({}, {1}), 1);
  Tensor result = recipe.deliver(
      recipe.scattered(terms, 0, plain ? members.bags : members.places, members.rows, num_weights),
      output);
  recipe.run();
  return result;
}

// The gradients of the dot products make a symmetric matrix, which multiplies the features.
std::vector<Tensor> interaction_backward(const Tensor& grad, const std::vector<Tensor>& features,
                                         const Output& output) {
  check_features("interaction_backward", features);
  std::vector<Tensor> inputs = features;
  inputs.insert(inputs.begin(), grad);
  Recipe recipe("interaction_backward", inputs);
  const std::int64_t count = std::ssize(features);
  const std::int64_t batch = features[0].size(0);
  const std::int64_t width = features[0].size(1);
  check_gradient_shape(recipe.name(), grad, {batch, width + count * (count - 1) / 2});
  if (output.into)
    refuse_call("{}: there is a result for each feature, so none can go `into` a view",
                recipe.name());
  recipe.measure_inputs();

  Shape sources;
  Shape destinations;
  std::vector<Tensor> planes;
  for (std::int64_t i = 0; i < count; ++i) {
    planes.push_back(features[i].unsqueeze(1));
    for (std::int64_t j = 0; j < count; ++j) {
      if (i == j) continue;
      const std::int64_t row = std::max(i, j);
      sources.push_back(width + row * (row - 1) / 2 + std::min(i, j));
      destinations.push_back(i * count + j);
    }
  }
  const Tensor rows = recipe.reshaped(grad, grad.shape());
  const Tensor matrix =
      recipe.scattered(rows, 1, sources, destinations, count * count).view({batch, count, count});
  const Tensor stack = recipe.moving_step({.kind = CallKind::Concat, .axes = {1}}, planes);
  // The dense feature's own gradient is added at the same scale, so it needs room there.
  const float feature_scale = recipe.affine(stack).scale;
  const double most = static_cast<double>(recipe.bound(grad)) *
                      (static_cast<double>(recipe.bound(stack) * count) + 1.0 / feature_scale);
  const Tensor sums = recipe.fitted_step({.kind = CallKind::Matmul}, {matrix, stack},
                                         recipe.affine(grad).scale * feature_scale, most);
  std::vector<Tensor> gradients = {recipe.deliver(
      recipe.wide_step({.kind = CallKind::Add}, {sums.select(1, 0), rows.narrow(1, 0, width)},
                       recipe.affine(sums).scale, INT64_MAX),
      output)};
  for (std::int64_t i = 1; i < count; ++i)
    gradients.push_back(recipe.deliver(sums.select(1, i), output));
  recipe.run();
  return gradients;
}

}  // namespace npusim::driver::training
