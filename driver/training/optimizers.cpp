// The updates of weights, and the two switches.
#include <npusim/driver/training.h>

#include <cmath>
#include <utility>

#include "driver/kernels/recipe.h"
#include "driver/shapes/refusal.h"
#include "driver/training/checks.h"

namespace npusim::driver::training {
namespace {

constexpr float kHalfWordScale = 0x1p-16F;

// The tensors that an update writes must not share an element with each other.
void check_updated(std::string_view name, const Tensor& grad, const std::vector<Tensor>& updated) {
  check_gradient_shape(name, grad, updated[0].shape());
  for (auto tensor = updated.begin(); tensor != updated.end(); ++tensor) {
    if (tensor->shape() != grad.shape()) {
      refuse_call("{}: {} must have the weights' shape {}", name, to_string(*tensor),
                  shape_string(grad.shape()));
    }
    check_writable(name, *tensor);
    for (auto other = updated.begin(); other != tensor; ++other) {
      if (other->overlaps(*tensor)) {
        refuse_call("{}: two of the tensors that it updates overlap in '{}'", name,
                    tensor->descriptor().name);
      }
    }
  }
}

Tensor joined_halves(Recipe& recipe, const Tensor& top, const Tensor& bottom) {
  if (top.dtype() != DataType::Int16 || bottom.dtype() != DataType::Int16 ||
      recipe.affine(top).zero_point != 0) {
    refuse_call("{}: both halves must be int16 with zero point 0, but are {} and {}", recipe.name(),
                to_string(top), to_string(bottom));
  }
  return recipe.wide_step({.kind = CallKind::JoinHalves}, {top, bottom},
                          recipe.affine(top).scale * kHalfWordScale, INT64_MAX);
}

void split_into(Recipe& recipe, const Tensor& master, const Tensor& top, const Tensor& bottom) {
  recipe.add({.kind = CallKind::HighHalf}, {master}, top);
  recipe.batch().copy(bottom, master);
}

// The factor becomes part of the gradient's scale.
void add_scaled(Recipe& recipe, const Tensor& weights, const Tensor& grad, double alpha) {
  if (!std::isfinite(alpha)) refuse_call("{}: alpha {} is not finite", recipe.name(), alpha);
  const Affine affine = recipe.affine(grad);
  const auto scale = static_cast<float>(affine.scale * std::abs(alpha));
  if (scale == 0) return;
  recipe.add({.kind = alpha < 0 ? CallKind::Sub : CallKind::Add},
             {weights, grad.with_quantizer(Quantizer::per_tensor(scale, affine.zero_point))},
             weights);
}

Tensor as_moment(const Tensor& moment, std::string_view argument, float usual_scale) {
  const std::optional<Quantizer>& quantizer = moment.quantizer();
  if (moment.dtype() != DataType::Int32 ||
      (quantizer && (quantizer->is_per_channel() || quantizer->zero_point() != 0))) {
    refuse_call("lamb_step_: {} must be int32 with one scale and zero point 0, not {}", argument,
                to_string(moment));
  }
  return quantizer ? moment : moment.with_quantizer(Quantizer::per_tensor(usual_scale, 0));
}

// Spreads the type's codes over -reach to reach.
Quantizer spanning(std::string_view argument, double reach, DataType type) {
  const auto scale = static_cast<float>(-reach / static_cast<double>(min_value(type)));
  if (!std::isnormal(scale) || scale < 0) {
    refuse_call("Parameter: {} gives a scale of {}, which must be positive and finite", argument,
                scale);
  }
  return Quantizer::per_tensor(scale, 0);
}

Tensor master_of(const Context& context, const Array& reals, float reach, Precision precision) {
  const DataType type = precision == Precision::Int8    ? DataType::Int8
                        : precision == Precision::Int16 ? DataType::Int16
                                                        : DataType::Int32;
  Tensor master = context.quantize(reals, spanning("reach", reach, type), type);
  for (std::int64_t i = 0; i < reals.size(); ++i) {
    if (std::abs(reals.real(i)) > reach) {
      refuse_call("Parameter: element {} is {:g}, beyond the reach of {}", i, reals.real(i), reach);
    }
  }
  return master;
}

Tensor zero_moment(const Tensor& master, double reach) {
  return master.context().upload(Array::zeros(DataType::Int32, master.shape()),
                                 spanning("largest_gradient", reach, DataType::Int32));
}

}  // namespace

void packed_add_(const Tensor& top, const Tensor& bottom, const Tensor& grad, double alpha) {
  Recipe recipe("packed_add_", {top, bottom, grad});
  check_updated(recipe.name(), grad, {top, bottom});
  const Tensor master = joined_halves(recipe, top, bottom);
  add_scaled(recipe, master, grad, alpha);
  split_into(recipe, master, top, bottom);
  recipe.run();
}

void lamb_step_(const Tensor& param, const Tensor& grad, const Tensor& exp_avg,
                const Tensor& exp_avg_sq, std::int64_t step, double lr,
                const LambOptions& options) {
  std::vector<Tensor> updated = {param, as_moment(exp_avg, "exp_avg", 0x1p-24F),
                                 as_moment(exp_avg_sq, "exp_avg_sq", 0x1p-30F)};
  if (options.bottom) updated.push_back(*options.bottom);
  Recipe recipe("lamb_step_", updated);
  check_updated(recipe.name(), grad, updated);
  const Tensor weights = options.bottom ? joined_halves(recipe, param, *options.bottom) : param;
  const Call call = {.kind = CallKind::Lamb,
                     .parameters = {static_cast<double>(step), lr, options.beta1, options.beta2,
                                    options.eps, options.weight_decay}};
  const Tensor results =
      recipe.step(call, {weights, grad, updated[1], updated[2]}, DataType::Int32, std::nullopt);
  for (int i = 0; i < 3; ++i) {
    const Tensor result = results.select(0, i).view(param.shape());
    if (i == 0 && options.bottom) {
      split_into(recipe, result, param, *options.bottom);
    } else {
      recipe.batch().copy(updated[i], result);
    }
  }
  recipe.run();
}

Parameter::Parameter(const Context& context, const Array& reals, float reach, Precision precision,
                     float largest_gradient)
    : master_(master_of(context, reals, reach, precision)),
      value_(master_),
      exp_avg_(zero_moment(master_, largest_gradient)),
      exp_avg_sq_(zero_moment(master_, double{largest_gradient} * largest_gradient)) {
  if (precision == Precision::Mixed) {
    value_ = identity(master_, {spanning("reach", reach, DataType::Int8), DataType::Int8});
  }
}

void Parameter::add_(const Tensor& grad, double alpha) {
  Recipe recipe("add_", {master_, grad});
  check_updated(recipe.name(), grad, {master_});
  add_scaled(recipe, master_, master_.overlaps(grad) ? grad.clone() : grad, alpha);
  if (!value_.aliases(master_)) recipe.add({.kind = CallKind::Requantize}, {master_}, value_);
  recipe.run();
}

void Parameter::lamb_step_(const Tensor& grad, double lr, const LambOptions& options) {
  training::lamb_step_(master_, grad, exp_avg_, exp_avg_sq_, steps_ + 1, lr, options);
  ++steps_;
  if (!value_.aliases(master_)) identity(master_, {.into = value_});
}

bool set_auto_layout(const Context& context, bool enabled) {
  return std::exchange(TensorAccess::state(context).auto_layout, enabled);
}

}  // namespace npusim::driver::training
