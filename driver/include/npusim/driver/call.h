// The few calls that every copy and kernel comes down to. A call is plain data: it holds all of
// its arithmetic, and its operands add only types and addresses.
#pragma once

#include <npusim/driver/tensor.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace npusim::driver {

// Weights and bias on the host. Copies share their data and every encoding made of it, so keep
// one to encode once.
class Weights {
 public:
  // `values` is int8 or uint8, and its first dimension is the output channel, which is also the
  // axis of a per-channel quantizer. The bias is int32 or int64, one per output channel, in units
  // of input scale * weight scale. Throws Error.
  Weights(Array values, Quantizer quantizer, const std::optional<Array>& bias = {});
  // Downloads the tensors.
  explicit Weights(const Tensor& values, const std::optional<Tensor>& bias = {});

  const Array& values() const;
  const Quantizer& quantizer() const;
  const std::vector<std::int64_t>& bias() const;

 private:
  friend class FilterCache;
  struct Data;
  std::shared_ptr<Data> data_;
};

struct Size2 {
  int height = 1;
  int width = 1;

  bool operator==(const Size2&) const = default;
};

struct Padding {
  int top = 0;
  int left = 0;
  int bottom = 0;
  int right = 0;

  bool operator==(const Padding&) const = default;
};

// The meaning of an activation tensor's codes. Plain integers have the default.
struct Affine {
  float scale = 1;
  int zero_point = 0;

  bool operator==(const Affine&) const = default;
};

enum class Comparison { Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual };

struct Task;

enum class CallKind {
  // These move integers of any type and rank.
  Copy,    // broadcasts; narrowing wraps
  Fill,    // no input
  Pad,     // with `fill`
  Concat,  // along axes[0]; requantizes the inputs whose Affine is not the output's
  // These compute on codes, and end in the clamp and the table.
  Requantize,
  Tanh,  // 16-bit, to scale 2^-15; the 8-bit forms are tables
  Sigmoid,
  LeakyRelu,
  Conv,  // NHWC and OHWI; depthwise if each group has one input channel
  Linear,
  Matmul,   // leading dimensions broadcast
  MaxPool,  // both pools: NHWC, codes as they are, and padding takes no part
  AveragePool,
  Mean,  // over `axes`, which the output may keep with size 1 or drop
  Sum,
  Add,  // all five broadcast
  Sub,
  Mul,
  Min,  // both on codes as they are
  Max,
  Cast,     // a Copy into another type, which does not broadcast
  Compare,  // 1 where the comparison of the real values holds, else 0
  // Their weights and an optional int32 bias are operands.
  DynamicConv,
  DynamicLinear,
  Softmax,    // of alpha * x along axes[0]; a second operand is 0 where an element takes no part
  LayerNorm,  // both over `axes`, which are the last ones, with an optional weight and bias
  RmsNorm,
  // Moves slices along axes[0]: those of `sources`, or those that a second operand names. One that
  // it names beyond the axis is `fill`.
  Gather,
  // Both to int32 codes: slice sources[i] along axes[0] goes into slice destinations[i].
  ScatterAdd,
  ScatterMax,
  MaxPoolBackward,  // from the pool's input and the gradient, to int32 codes
  JoinHalves,       // int32 from its high and low int16 halves
  HighHalf,
  Lamb,       // from weights, gradient and two moments to int32 [3, elements]: the new codes
  Operation,  // one task of a CommandBuilder
};
std::string_view to_string(CallKind kind);  // "average-pool"

struct Call {
  CallKind kind = CallKind::Copy;
  std::vector<Affine> inputs;  // one per input; Copy, Fill and Pad need none
  Affine output;               // before the table

  // Conv and the pools. The output's shape says how many windows there are.
  Size2 kernel;  // of a pool
  Size2 stride;
  Size2 dilation;
  Padding padding;
  int groups = 1;
  std::optional<Weights> weights;  // Conv and Linear

  std::vector<int> axes;  // ascending, from 0
  Shape pad_before;       // one per dimension
  Shape pad_after;
  std::int64_t fill = 0;
  float alpha = 0;                       // LeakyRelu
  Rounding rounding = Rounding::Double;  // Requantize

  int clamp_min = -32768;  // codes; the output's type narrows them
  int clamp_max = 32767;
  // Empty, or one byte for each 8-bit code from the lowest up, or 512 pairs of int16 (base and
  // slope). A 16-bit table allows no clamp.
  std::vector<std::uint8_t> table;

  std::int32_t wide_min = INT32_MIN;  // the clamp of an int32 output, which has no table
  std::int32_t wide_max = INT32_MAX;
  // For each input, 0 or a magnitude that no code exceeds without its zero point. A bound on an
  // int32 input saves the steps that guard against overflow.
  std::vector<std::int64_t> bounds;
  bool ceil_mode = false;  // a pool's last window may reach past the padding
  Comparison comparison = Comparison::Equal;
  std::optional<Quantizer> weight_quantizer;  // of a dynamic layer, in place of inputs[1]
  Shape sources;
  Shape destinations;
  // A norm's eps. For Lamb: step, lr, both betas, eps and the weight decay.
  std::vector<double> parameters;
  std::shared_ptr<const Task> task;  // the operands take the place of its addresses
};

class CallRecorder {
 public:
  virtual ~CallRecorder() = default;

  // Sees a call that was accepted, just before it runs. It may download tensors. Inputs are views
  // of any strides: flip() passes negative ones.
  virtual void record(const Call& call, std::span<const Tensor> inputs, const Tensor& output) = 0;
  // Whether the tensor's values may differ when the recorded calls run again. Kernels then read it
  // on the device, and not on the host.
  virtual bool varies(const Tensor& /*tensor*/) { return false; }
  // Sees an upload into a tensor that exists, or a CommandBuilder's stream, before it writes.
  virtual void record_other_write(const Tensor& /*output*/) {}
  // Sees a download before it reads. One that becomes a call's weights or bias is seen both ways.
  virtual void record_download(const Tensor& /*tensor*/, bool /*as_weights*/) {}
};

}  // namespace npusim::driver
