// A kernel of several calls in one stream, with int32 values between them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "driver/kernels/kernel_frame.h"

namespace npusim::driver {

// It knows a bound on each int32 tensor, from which it chooses scales at which no sum overflows.
class Recipe {
 public:
  // The first input gives the context, and the default type of a result that has a quantizer.
  Recipe(std::string_view name, std::vector<Tensor> inputs);

  std::string_view name() const { return name_; }
  CallBatch& batch() { return batch_; }
  KernelFrame frame(const Output& output) { return {name_, inputs_, output, &batch_}; }

  // Has the host read the int32 inputs for their bounds, which their type would overstate by far.
  void measure_inputs();
  // The largest magnitude of a code without its zero point.
  std::int64_t bound(const Tensor& tensor) const;
  void promise(const Tensor& tensor, std::int64_t most) { bounds_[tensor.storage_id()] = most; }
  Affine affine(const Tensor& tensor) const;

  // These fill in the call's Affines and bounds. `shape` is as in ShapeQuery::stated.
  void add(Call call, std::vector<Tensor> inputs, const Tensor& result);
  Tensor step(const Call& call, const std::vector<Tensor>& inputs, DataType type,
              std::optional<Quantizer> quantizer, std::optional<Shape> shape = {});
  // An int32 result, whose codes the caller knows to stay within `most`.
  Tensor wide_step(const Call& call, const std::vector<Tensor>& inputs, float scale,
                   std::int64_t most, std::optional<Shape> shape = {});
  // The same with the scale doubled until `most` fits with room for `spare` times as much.
  Tensor fitted_step(const Call& call, const std::vector<Tensor>& inputs, float scale, double most,
                     std::int64_t spare = 1);
  // A result with the type, quantizer and bound of the first input.
  Tensor moving_step(const Call& call, const std::vector<Tensor>& inputs,
                     std::optional<Shape> shape = {});
  // The last call of a kernel, through the output's quantizer, clamp and table.
  Tensor final_step(Call call, const std::vector<Tensor>& inputs, const Output& output);

  Tensor constant(const Shape& shape, const std::vector<std::int64_t>& values, float scale = 1);
  // A view if it can be, else a copy.
  Tensor reshaped(const Tensor& tensor, const Shape& shape);
  Tensor gathered(const Tensor& tensor, int axis, Shape indices);
  // Sums slice sources[i] into slice destinations[i] of `length` along the axis.
  Tensor scattered(const Tensor& tensor, int axis, Shape sources, Shape destinations,
                   std::int64_t length);
  Tensor matmul(const Tensor& a, const Tensor& b);
  // The tensor times factors of 0 to 1, with the fraction bits that a sum of `terms` leaves.
  Tensor weighted(const Tensor& tensor, const Shape& shape, const std::vector<double>& factors,
                  std::int64_t terms);
  // Per-channel weights as int32 with one scale and about 20 bits. Others stay as they are.
  Tensor with_one_scale(const Tensor& weights);

  // `value` itself if the output asks for nothing, else requantized as it asks.
  Tensor deliver(const Tensor& value, Output output);
  void run() { batch_.run(); }

 private:
  std::vector<std::int64_t> bounds_of(const std::vector<Tensor>& inputs) const;

  std::string_view name_;
  std::vector<Tensor> inputs_;
  CallBatch batch_;
  std::map<std::uint64_t, std::int64_t> bounds_;  // by storage
};

// How often the most frequent number occurs.
std::int64_t largest_count(const Shape& numbers);

}  // namespace npusim::driver
