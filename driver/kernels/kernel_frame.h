// What every kernel does with its arguments and its Output.
#pragma once

#include <npusim/driver/kernels.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "driver/tensor/batch.h"

namespace npusim::driver {

class KernelFrame {
 public:
  // The first input gives the context, and the output's default type and quantizer. Without a
  // batch, the kernel has a stream of its own.
  KernelFrame(std::string_view name, std::vector<Tensor> inputs, Output output,
              CallBatch* batch = nullptr);

  std::string_view name() const { return name_; }
  CallBatch& batch() { return batch_; }
  DataType output_type() const { return *output_.type; }
  const std::optional<Quantizer>& output_quantizer() const { return output_.quantizer; }
  Affine output_affine() const { return affine_of(output_.quantizer, "the output"); }

  // Refuses per-channel scales.
  Affine affine_of(const std::optional<Quantizer>& quantizer, std::string_view argument) const;
  // Also refuses what the NPU cannot compute on.
  Affine codes_of(const Tensor& tensor, std::string_view argument) const;
  // Whether the output has the tensor's type and quantization.
  bool matches_output(const Tensor& tensor) const;
  bool has_clamp_or_table() const;

  // What the table of call kinds says that the call gives.
  Shape shape_of(const Call& call, const std::vector<Tensor>& inputs,
                 std::optional<Shape> stated = {}) const;
  // For elementwise kernels: `into` may be one of the inputs.
  void allow_in_place() { in_place_ = true; }
  // For kernels on NHWC images: a new result follows the context's automatic layout.
  void allow_bricks() { gives_images_ = true; }
  // The `into` tensor, once checked, or a new one.
  Tensor result(const Shape& shape, StorageFormat format = StorageFormat::Linear, int block = 0);
  Tensor temporary(const Shape& shape, DataType type, std::optional<Quantizer> quantizer) const;
  // The tensor itself, or a row-major copy of a blocked one.
  Tensor unblocked(const Tensor& tensor);
  // Lets `write` slice a destination anywhere: a blocked one is written through a row-major copy.
  void write_in_slices(const Tensor& destination, const std::function<void(const Tensor&)>& write);

  // The call with its inputs' quantization, and the output's quantization, clamp and table.
  Call final_call(Call call, const std::vector<Tensor>& inputs) const;
  void add_final(Call call, std::vector<Tensor> inputs, const Tensor& destination);
  // For a call whose results are like `native`. A second call requantizes, if need be.
  void add_unscaled(Call call, std::vector<Tensor> inputs, const Tensor& native,
                    const Tensor& destination);
  // Adds a copy, or a requantization if the output asks for more.
  void move(const Tensor& source, const Tensor& destination);

  // Runs the kernel's own stream, and returns `result`.
  Tensor run(Tensor result);

 private:
  void check_codes(DataType type, Affine affine, std::string_view argument) const;
  std::vector<std::uint8_t> table_bytes() const;

  std::string_view name_;
  std::vector<Tensor> inputs_;
  Output output_;
  std::unique_ptr<CallBatch> own_batch_;
  CallBatch& batch_;
  bool in_place_ = false;
  bool gives_images_ = false;
};

// KernelFrame::affine_of() and shape_of(), for those who have no frame.
Affine one_affine(std::string_view name, const std::optional<Quantizer>& quantizer,
                  std::string_view argument);
Shape result_shape(std::string_view name, const Call& call, const std::vector<Tensor>& inputs,
                   std::optional<Shape> stated = {});
// Whether a graph is being captured in which the tensor depends on an input.
bool varies_in_graph(const Tensor& tensor);

// Refuses options that do not fit the images.
Call pool_call(std::string_view name, CallKind kind, const Tensor& images, Size2 kernel,
               const PoolOptions& options);
// Copies the slices that the indices name. Those of a graph's inputs must have rank 1.
void add_gather(KernelFrame& frame, const Tensor& x, int axis, const Tensor& indices,
                const Tensor& destination);

// A feature map as NHWC. Refuses a rank other than 3 or 4.
Tensor as_images(std::string_view call, const Tensor& x);
// Gives an int32 result that has no quantizer the product of the two scales.
Output with_product_scale(Output output, const Tensor& first,
                          const std::optional<Quantizer>& second);

}  // namespace npusim::driver
