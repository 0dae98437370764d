// The two kernels of DLRM that are not layers. The NPU cannot gather, so the host reads the indices
// and writes a copy for each into the stream.
#include "driver/kernels/kernel_frame.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

// Where each bag starts, and where the last one ends.
std::vector<std::int64_t> bag_bounds(std::vector<std::int64_t> offsets, std::int64_t indices,
                                     bool include_last_offset) {
  if (offsets.empty() && (include_last_offset || indices > 0)) {
    refuse_call("embedding_bag: offsets is empty, but must start with 0");
  }
  if (!offsets.empty() && offsets.front() != 0) {
    refuse_call("embedding_bag: offsets[0] is {}, but must be 0", offsets.front());
  }
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i] < offsets[i - 1] || offsets[i] > indices) {
      refuse_call(
          "embedding_bag: offsets[{}] is {}, but must lie between the one before, {}, and "
          "the number of indices, {}",
          i, offsets[i], offsets[i - 1], indices);
    }
  }
  if (!include_last_offset) offsets.push_back(indices);
  return offsets;
}

void check_sample_weights(const Tensor& table, std::int64_t indices, const BagOptions& options) {
  const Tensor& weights = *options.per_sample_weights;
  if (options.mode != BagMode::Sum) refuse_call("embedding_bag: per_sample_weights need sum mode");
  if (element_bytes(table.dtype()) != 1 || weights.dtype() != table.dtype() ||
      weights.shape() != Shape{indices}) {
    refuse_call(
        "embedding_bag: per_sample_weights must be [{}] in the table's type, which must "
        "have 8 bits, but are {}{} for {}",
        indices, to_string(weights.dtype()), shape_string(weights.shape()),
        to_string(table.dtype()));
  }
}

Tensor gathered_rows(KernelFrame& frame, const Tensor& table,
                     const std::vector<std::int64_t>& indices) {
  Tensor rows =
      frame.temporary({std::ssize(indices), table.size(1)}, table.dtype(), table.quantizer());
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0 || indices[i] >= table.size(0)) {
      refuse_call("embedding_bag: indices[{}] is {}, but the table has {} rows", i, indices[i],
                  table.size(0));
    }
    frame.batch().copy(rows.select(0, i), table.select(0, indices[i]));
  }
  return rows;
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

void check_features(const std::vector<Tensor>& features) {
  if (features.empty()) refuse_call("interaction: there must be at least one feature");
  const Tensor& dense = features.front();
  if (dense.dim() != 2 || element_bytes(dense.dtype()) != 1) {
    refuse_call("interaction: features are 8-bit [batch, width], not {}", to_string(dense));
  }
  for (const Tensor& feature : features) {
    if (feature.shape() != dense.shape() || feature.dtype() != dense.dtype() ||
        feature.quantizer() != dense.quantizer()) {
      refuse_call("interaction: features need one shape, type and quantizer, but got {} and {}",
                  to_string(dense), to_string(feature));
    }
  }
}

}  // namespace

Tensor embedding_bag(const Tensor& table, const std::vector<std::int64_t>& indices,
                     const std::vector<std::int64_t>& offsets, const BagOptions& options,
                     const Output& output) {
  std::vector<Tensor> inputs = {table};
  if (options.per_sample_weights) {
    check_sample_weights(table, std::ssize(indices), options);
    inputs.push_back(*options.per_sample_weights);
  }
  KernelFrame frame("embedding_bag", inputs, output);
  frame.codes_of(table, "the table");
  if (table.dim() != 2) {
    refuse_call("embedding_bag: the table must be [rows, width], not {}",
                shape_string(table.shape()));
  }
  const std::vector<std::int64_t> bounds =
      bag_bounds(offsets, std::ssize(indices), options.include_last_offset);
  Tensor result = frame.result({std::ssize(bounds) - 1, table.size(1)});
  const Tensor rows = gathered_rows(frame, table, indices);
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
  check_features(features);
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
