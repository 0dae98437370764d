// The two kernels of DLRM that are not layers.
#include "driver/kernels/kernel_frame.h"
#include "driver/kernels/recommender.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

void check_sample_weights(std::int64_t indices, const BagOptions& options) {
  const Tensor& weights = *options.per_sample_weights;
  if (options.mode != BagMode::Sum) refuse_call("embedding_bag: per_sample_weights need sum mode");
  if (weights.shape() != Shape{indices}) {
    refuse_call("embedding_bag: per_sample_weights must be [{}], but are {}", indices,
                shape_string(weights.shape()));
  }
}

// `bag` is [rows, width] and `destination` is [1, width].
void reduce_bag(KernelFrame& frame, BagMode mode, const Tensor& bag, const Tensor& destination) {
  if (mode == BagMode::Sum || bag.size(0) == 0) {
    frame.add_final({.kind = CallKind::Sum, .axes = {0}}, {bag}, destination);
  } else if (mode == BagMode::Mean) {
    frame.add_final({.kind = CallKind::Mean, .axes = {0}}, {bag}, destination);
  } else {
    frame.add_unscaled({.kind = CallKind::MaxPool, .kernel = {1, static_cast<int>(bag.size(0))}},
                       {bag.unsqueeze(0).unsqueeze(0)}, bag, destination.unsqueeze(0).unsqueeze(0));
  }
}

}  // namespace

Shape bag_bounds(std::string_view name, Shape offsets, std::int64_t indices,
                 bool include_last_offset) {
  if (offsets.empty() && (include_last_offset || indices > 0)) {
    refuse_call("{}: offsets is empty, but must start with 0", name);
  }
  if (!offsets.empty() && offsets.front() != 0) {
    refuse_call("{}: offsets[0] is {}, but must be 0", name, offsets.front());
  }
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i] < offsets[i - 1] || offsets[i] > indices) {
      refuse_call(
          "{}: offsets[{}] is {}, but must lie between the one before, {}, and "
          "the number of indices, {}",
          name, i, offsets[i], offsets[i - 1], indices);
    }
  }
  if (!include_last_offset) offsets.push_back(indices);
  return offsets;
}

void check_features(std::string_view name, const std::vector<Tensor>& features) {
  if (features.empty()) refuse_call("{}: there must be at least one feature", name);
  const Tensor& dense = features.front();
  if (dense.dim() != 2 || dense.dtype() == DataType::Int32) {
    refuse_call("{}: features are [batch, width] of 8 or 16 bits, not {}", name, to_string(dense));
  }
  for (const Tensor& feature : features) {
    if (feature.shape() != dense.shape() || feature.dtype() != dense.dtype() ||
        feature.quantizer() != dense.quantizer()) {
      refuse_call("{}: features need one shape, type and quantizer, but got {} and {}", name,
                  to_string(dense), to_string(feature));
    }
  }
}

Tensor embedding_bag(const Tensor& table, const std::vector<std::int64_t>& indices,
                     const std::vector<std::int64_t>& offsets, const BagOptions& options,
                     const Output& output) {
  if (options.indices && (options.indices->dim() != 1 || !indices.empty())) {
    refuse_call("embedding_bag: indices on the device must have rank 1, and be the only ones");
  }
  const std::int64_t count = options.indices ? options.indices->numel() : std::ssize(indices);
  std::vector<Tensor> inputs = {table};
  if (options.indices) inputs.push_back(*options.indices);
  if (options.per_sample_weights) {
    check_sample_weights(count, options);
    inputs.push_back(*options.per_sample_weights);
  }
  KernelFrame frame("embedding_bag", inputs, output);
  frame.codes_of(table, "the table");
  if (table.dim() != 2) {
    refuse_call("embedding_bag: the table must be [rows, width], not {}",
                shape_string(table.shape()));
  }
  const std::vector<std::int64_t> bounds =
      bag_bounds(frame.name(), offsets, count, options.include_last_offset);
  Tensor result = frame.result({std::ssize(bounds) - 1, table.size(1)});
  const Tensor rows = frame.temporary({count, table.size(1)}, table.dtype(), table.quantizer());
  if (options.indices) {
    add_gather(frame, table, 0, *options.indices, rows);
  } else {
    const Call gather_rows = {.kind = CallKind::Gather, .axes = {0}, .sources = indices};
    frame.shape_of(gather_rows, {table});
    frame.batch().add(gather_rows, {table}, rows);
  }
  std::optional<Tensor> factors = options.per_sample_weights;
  if (factors) factors = frame.unblocked(*factors);
  for (std::int64_t i = 0; i < result.size(0); ++i) {
    const Tensor bag = rows.slice(0, bounds[i], bounds[i + 1]);
    const Tensor destination = result.select(0, i).unsqueeze(0);
    if (factors) {
      const Tensor weights = factors->slice(0, bounds[i], bounds[i + 1]);
      frame.add_final({.kind = CallKind::Matmul}, {weights.unsqueeze(0), bag}, destination);
    } else {
      reduce_bag(frame, options.mode, bag, destination);
    }
  }
  return frame.run(result);
}

Tensor interaction(const std::vector<Tensor>& features, const Output& output) {
  check_features("interaction", features);
  KernelFrame frame("interaction", features, output);
  const Tensor& dense = features.front();
  const std::int64_t count = std::ssize(features);
  const std::int64_t width = dense.size(1);
  Tensor result = frame.result({dense.size(0), width + count * (count - 1) / 2});
  const Tensor stack =
      frame.temporary({dense.size(0), count - 1, width}, dense.dtype(), dense.quantizer());
  frame.write_in_slices(result, [&](const Tensor& rows) {
    frame.move(dense, rows.narrow(1, 0, width));
    for (std::int64_t i = 1; i < count; ++i) {
      frame.batch().copy(stack.select(1, i - 1), features[i - 1]);
      frame.add_final({.kind = CallKind::Matmul}, {stack.narrow(1, 0, i), features[i].unsqueeze(2)},
                      rows.narrow(1, width + i * (i - 1) / 2, i).unsqueeze(2));
    }
  });
  return frame.run(result);
}

}  // namespace npusim::driver
