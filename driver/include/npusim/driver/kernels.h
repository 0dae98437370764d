// Quantized kernels that run on the device (docs/kernels.md). Operands are views of any strides and
// format, with one scale each; plain integers have scale 1. Where TFLite has the operator, the
// arithmetic is that of its reference kernel. Results saturate.
#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/tensor.h>

#include <limits>
#include <optional>
#include <vector>

namespace npusim::driver {

// Limits on the real value of a result.
struct Clamp {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  static Clamp relu() { return {.min = 0}; }
  static Clamp relu6() { return {.min = 0, .max = 6}; }
};

// What a kernel makes of its result: requantize, clamp, then look up.
struct Output {
  std::optional<Quantizer> quantizer;  // if absent, that of `into`, else of the first input
  std::optional<DataType> type;        // likewise
  Clamp clamp;
  // In the output's type. 8-bit: 256 entries, from the lowest code up. 16-bit: 513 points to
  // interpolate between, 128 codes apart, or 512 pairs of base and slope.
  std::optional<Array> table;
  // The view to write. It must not overlap an input, unless the kernel is elementwise and it is
  // that very input. If absent, a new tensor.
  std::optional<Tensor> into;
};

Tensor identity(const Tensor& x, const Output& output = {}, Rounding rounding = Rounding::Double);
// The codes in another type, as C converts them: narrowing wraps. The quantizer stays.
Tensor cast(const Tensor& x, DataType type);
// Without a quantizer, these two give TFLite's: 1/128 and 1/256, or 2^-15 for int16.
Tensor tanh(const Tensor& x, const Output& output = {});
Tensor sigmoid(const Tensor& x, const Output& output = {});
Tensor hard_swish(const Tensor& x, const Output& output = {});  // 8-bit
enum class GeluForm { Exact, Tanh };
// A table, so the result has x's type. For int16 it interpolates between 513 points.
Tensor gelu(const Tensor& x, GeluForm form = GeluForm::Exact, const Output& output = {});
Tensor leaky_relu(const Tensor& x, float alpha, const Output& output = {});

// These four always write a new tensor.
Tensor reshape(const Tensor& x, const Shape& shape, const Output& output = {});
// As NumPy's x[start:stop:step] on each leading dimension, negative steps included.
struct Range {
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};
Tensor strided_slice(const Tensor& x, const std::vector<Range>& ranges, const Output& output = {});
Tensor concat(const std::vector<Tensor>& inputs, int dim, const Output& output = {});
// One count per dimension on each side. `value` is real.
Tensor pad(const Tensor& x, const Shape& before, const Shape& after, float value = 0,
           const Output& output = {});
// The slices that `indices` name along a dim, as in NumPy's take(). Indices count from 0.
Tensor gather(const Tensor& x, const Tensor& indices, int dim = 0, const Output& output = {});

enum class ResizeMode { Nearest, NearestExact, Bilinear };  // as in PyTorch's interpolate()
struct ResizeOptions {
  ResizeMode mode = ResizeMode::Nearest;
  bool align_corners = false;  // Bilinear only
};
// x is NHWC or HWC.
Tensor resize(const Tensor& x, Size2 size, const ResizeOptions& options = {},
              const Output& output = {});

struct ConvOptions {
  Size2 stride;
  Padding padding;
  Size2 dilation;
  int groups = 1;
};

// x is NHWC, and the weights are [outputs, height, width, inputs of a group].
Tensor conv2d(const Tensor& x, const Weights& weights, const ConvOptions& options = {},
              const Output& output = {});
Tensor conv2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const ConvOptions& options = {}, const Output& output = {});
// x is NCHW in the Nchwc format, and so is the result. The weights are OIHW in any format, or
// packed as [O / o, I / i, H, W, i, o], and then the result has blocks of o.
Tensor conv2d_nchwc(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                    const ConvOptions& options = {}, const Output& output = {});
// The weights are [1, height, width, channels * depth multiplier].
Tensor depthwise_conv2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                        const ConvOptions& options = {}, const Output& output = {});
// The weights are as for conv2d. As in PyTorch, the padding is cut off the result.
Tensor conv_transpose2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                        const ConvOptions& options = {}, Size2 output_padding = {0, 0},
                        const Output& output = {});

struct Conv1dOptions {
  int stride = 1;
  int pad_before = 0;
  int pad_after = 0;
  int dilation = 1;
  int groups = 1;
};

// x is [batch, length, channels] or [length, channels]. The weights are [outputs, taps, inputs of a
// group].
Tensor conv1d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const Conv1dOptions& options = {}, const Output& output = {});

// x is [..., inputs], and the weights are [outputs, inputs].
Tensor linear(const Tensor& x, const Weights& weights, const Output& output = {});
Tensor linear(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias = {},
              const Output& output = {});
Tensor linear_relu(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias = {},
                   const Output& output = {});
// [..., rows, k] times [..., k, columns]; the leading dimensions broadcast. In this kernel, in mul
// and in the layers, an int32 result without a quantizer has the product of the operands' scales.
Tensor matmul(const Tensor& a, const Tensor& b, const Output& output = {});

// Linear layers that run as one stream and encode their weights once.
class Mlp {
 public:
  struct Layer {
    Weights weights;
    Output output;
  };

  explicit Mlp(std::vector<Layer> layers);
  Tensor operator()(const Tensor& x) const;
  std::vector<Tensor> activations(const Tensor& x) const;  // the result of each layer
  const std::vector<Layer>& layers() const { return layers_; }

 private:
  std::vector<Layer> layers_;
};

// The pools take NHWC or HWC.
struct PoolOptions {
  std::optional<Size2> stride;  // the kernel's size if absent
  Padding padding;              // at most half the kernel
  Size2 dilation;               // max pool only
  bool ceil_mode = false;
  bool count_include_pad = false;  // average pool only
};

Tensor max_pool2d(const Tensor& x, Size2 kernel, const PoolOptions& options = {},
                  const Output& output = {});
Tensor avg_pool2d(const Tensor& x, Size2 kernel, const PoolOptions& options = {},
                  const Output& output = {});
Tensor adaptive_avg_pool2d(const Tensor& x, Size2 size, const Output& output = {});
Tensor mean(const Tensor& x, const std::vector<int>& dims, bool keepdim = false,
            const Output& output = {});
// No dims are all dims. The default output is int32 with x's scale.
Tensor sum(const Tensor& x, const std::vector<int>& dims = {}, bool keepdim = false,
           const Output& output = {});

// The operands broadcast as in NumPy. They have one type, unless one of them is int32.
Tensor add(const Tensor& a, const Tensor& b, const Output& output = {});
Tensor sub(const Tensor& a, const Tensor& b, const Output& output = {});
Tensor mul(const Tensor& a, const Tensor& b, const Output& output = {});
Tensor minimum(const Tensor& a, const Tensor& b, const Output& output = {});
Tensor maximum(const Tensor& a, const Tensor& b, const Output& output = {});
// Plain uint8: 1 where the comparison of the real values holds, else 0. The types may differ.
Tensor compare(const Tensor& a, const Tensor& b, Comparison comparison);

// Without a quantizer it gives 1/256 from the lowest code up, 2^-15 for int16 or 2^-30 for int32.
Tensor softmax(const Tensor& x, int dim = -1, const Output& output = {});

struct NormOptions {
  int dims = 1;                  // how many of the last dimensions are normalized together
  std::optional<Tensor> weight;  // both of those dimensions' shape, with scales of their own
  std::optional<Tensor> bias;
  double eps = 1e-5;
};

Tensor layer_norm(const Tensor& x, const NormOptions& options = {}, const Output& output = {});
Tensor rms_norm(const Tensor& x, const NormOptions& options = {}, const Output& output = {});

struct AttentionOptions {
  std::optional<Tensor> mask;  // broadcasts to the scores; a key takes part where it is not zero
  bool is_causal = false;
  std::optional<float> scale;  // of the scores; one over the root of the query's width if absent
};

// Takes [..., L, E], [..., S, E] and [..., S, V]. The default output is like `value`. A query
// without any key gives zero.
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options = {}, const Output& output = {});

enum class BagMode { Sum, Mean, Max };

struct BagOptions {
  BagMode mode = BagMode::Sum;
  bool include_last_offset = false;          // the last offset ends a bag and starts none
  std::optional<Tensor> per_sample_weights;  // one per index, for Sum
  // In place of the indices on the host, which are then empty. A graph can take these as an input.
  std::optional<Tensor> indices;
};

// Reduces rows of `table`: bag b takes the indices from offsets[b] up to the next offset. An empty
// bag is real zero.
Tensor embedding_bag(const Tensor& table, const std::vector<std::int64_t>& indices,
                     const std::vector<std::int64_t>& offsets, const BagOptions& options = {},
                     const Output& output = {});
// DLRM's interaction. The features are [batch, width] with one quantizer, the dense one first.
// Each output row is the dense vector, then the dot products (i, j) for j < i, by rows.
Tensor interaction(const std::vector<Tensor>& features, const Output& output = {});

}  // namespace npusim::driver
