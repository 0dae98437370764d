// Gradients and optimizers in fixed point, on the device (docs/training.md).
//
// A gradient that is a sum comes as int32 at the product of its operands' scales, unless its Output
// has a quantizer. Where a sum could overflow at that scale, the scale is doubled until none can.
#pragma once

#include <npusim/driver/context.h>
#include <npusim/driver/kernels.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace npusim::driver::training {

// Those that the output mask leaves out are absent.
struct LayerGradients {
  std::optional<Tensor> input;
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
};

// Both in the order input, weight, bias.
using OutputMask = std::array<bool, 3>;
using LayerOutputs = std::array<Output, 3>;

// The operands are those of the forward kernel, and `grad` has the shape of its result.
LayerGradients linear_backward(const Tensor& x, const Tensor& grad, const Tensor& weight,
                               OutputMask output_mask = {true, true, true},
                               const LayerOutputs& outputs = {});
LayerGradients conv2d_backward(const Tensor& x, const Tensor& grad, const Tensor& weight,
                               const ConvOptions& options = {},
                               OutputMask output_mask = {true, true, true},
                               const LayerOutputs& outputs = {});
// One entry for each layer. `activations` come from Mlp::activations(). No gradient passes an
// activation that lies on a limit of its layer's clamp, such as a ReLU's zero.
std::vector<LayerGradients> mlp_backward(const Mlp& mlp, const Tensor& x,
                                         const std::vector<Tensor>& activations,
                                         const Tensor& grad);

// `grad` where `output` is above zero. By default it keeps its type and quantizer.
Tensor relu_backward(const Tensor& grad, const Tensor& output, const Output& result = {});
// Of equal maxima, the first takes the gradient.
Tensor max_pool2d_backward(const Tensor& grad, const Tensor& x, Size2 kernel,
                           const PoolOptions& options = {}, const Output& output = {});
// This and the bags that divide give their int32 results up to 16 more fraction bits.
Tensor adaptive_avg_pool2d_backward(const Tensor& grad, const Tensor& x, const Output& output = {});

struct BagGradientOptions {
  BagOptions bag;
  bool scale_grad_by_freq = false;  // divide a row's gradient by how often the indices name it
  std::optional<Tensor> weight;     // the table, which Max needs
};

// The dense gradient of a table of `num_weights` rows.
Tensor embedding_bag_backward(const Tensor& grad, const std::vector<std::int64_t>& indices,
                              const std::vector<std::int64_t>& offsets, std::int64_t num_weights,
                              const BagGradientOptions& options = {}, const Output& output = {});
// One gradient for each feature.
std::vector<Tensor> interaction_backward(const Tensor& grad, const std::vector<Tensor>& features,
                                         const Output& output = {});

// Adds alpha * grad to 32-bit weights that lie in two int16 tensors. `top` has their high halves,
// their scale, and is the weight of the forward pass. `bottom` has the bits of the low halves.
void packed_add_(const Tensor& top, const Tensor& bottom, const Tensor& grad, double alpha);

struct LambOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-6;
  double weight_decay = 0;
  std::optional<Tensor> bottom;  // makes `param` the top of split weights, as in packed_add_()
};

// Updates the parameter and both int32 moments in one stream. `step` counts from 1. Moments without
// a quantizer have 24 and 30 fraction bits.
void lamb_step_(const Tensor& param, const Tensor& grad, const Tensor& exp_avg,
                const Tensor& exp_avg_sq, std::int64_t step, double lr,
                const LambOptions& options = {});

// How weights are kept. Mixed computes with int8, and updates an int32 master copy.
enum class Precision { Int8, Int16, Mixed };

// Weights under a precision policy, with the state of their optimizer.
class Parameter {
 public:
  // The weights saturate at -reach and reach, and LAMB's moments at those of `largest_gradient`.
  Parameter(const Context& context, const Array& reals, float reach,
            Precision precision = Precision::Mixed, float largest_gradient = 1);

  const Tensor& value() const { return value_; }    // for the forward and backward kernels
  const Tensor& master() const { return master_; }  // the same tensor, unless the policy is Mixed

  void add_(const Tensor& grad, double alpha);  // plain gradient descent, with alpha = -lr
  void lamb_step_(const Tensor& grad, double lr, const LambOptions& options = {});

 private:
  Tensor master_;
  Tensor value_;
  Tensor exp_avg_;
  Tensor exp_avg_sq_;
  std::int64_t steps_ = 0;
};

// With this on, new NHWC results of layers and pools are stored as NHCWB16, and so are elementwise
// results of such tensors. No value changes. Returns the setting before.
bool set_auto_layout(const Context& context, bool enabled);

}  // namespace npusim::driver::training
