#include <algorithm>
#include <cmath>
#include <functional>

#include "driver/kernels/kernel_frame.h"
#include "driver/kernels/tables.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

using TableMaker = std::function<Table(DataType, Affine, Affine)>;

// An 8-bit function is one table, into which the output's clamp and table are folded.
Tensor apply_as_table(std::string_view name, const Tensor& x, const Output& output,
                      const TableMaker& make_table) {
  KernelFrame frame(name, {x}, output);
  const Affine in = frame.codes_of(x, "x");
  const DataType type = x.dtype();
  if (frame.output_type() != type) {
    refuse_call("{}: the output must be {} like x, not {}", name, to_string(type),
                to_string(frame.output_type()));
  }
  frame.allow_in_place();
  Tensor result = frame.result(x.shape());
  Call call = frame.final_call({.kind = CallKind::Requantize}, {x});
  Array codes = {type, {256}, make_table(type, in, call.output)};
  for (std::int64_t i = 0; i < codes.size(); ++i) {
    const auto code = std::clamp<std::int64_t>(codes.integer(i), call.clamp_min, call.clamp_max);
    codes.set_integer(i, call.table.empty() ? code : call.table[code - min_value(type)]);
  }
  frame.batch().add(
      {.kind = CallKind::Requantize, .inputs = {in}, .output = in, .table = std::move(codes.bytes)},
      {x}, result);
  return frame.run(result);
}

Tensor apply_s_curve(CallKind kind, const Tensor& x, Output output) {
  const std::string_view name = to_string(kind);
  const auto lowest = static_cast<int>(min_value(x.dtype()));
  const Quantizer usual = element_bytes(x.dtype()) > 1 ? Quantizer::per_tensor(0x1p-15F, 0)
                          : kind == CallKind::Tanh ? Quantizer::per_tensor(0x1p-7F, lowest + 128)
                                                   : Quantizer::per_tensor(0x1p-8F, lowest);
  if (!output.quantizer && !output.into) output.quantizer = usual;
  if (element_bytes(x.dtype()) == 1) {
    return apply_as_table(name, x, output, kind == CallKind::Tanh ? tanh_table : sigmoid_table);
  }
  KernelFrame frame(name, {x}, output);
  const Call call = {.kind = kind, .inputs = {frame.codes_of(x, "x")}, .output = {usual.scale()}};
  frame.allow_in_place();
  Tensor result = frame.result(x.shape());
  if (frame.matches_output(x.with_quantizer(usual)) && !frame.has_clamp_or_table()) {
    frame.batch().add(call, {x}, result);
  } else {
    const Tensor staged = frame.temporary(x.shape(), x.dtype(), usual);
    frame.batch().add(call, {x}, staged);
    frame.move(staged, result);
  }
  return frame.run(result);
}

// The tensor with the output's type and quantization.
Tensor on_output_scale(KernelFrame& frame, const Tensor& x) {
  if (frame.matches_output(x)) return x;
  Tensor scaled = frame.temporary(x.shape(), frame.output_type(), frame.output_quantizer());
  frame.batch().add({.kind = CallKind::Requantize,
                     .inputs = {frame.codes_of(x, "the input")},
                     .output = frame.output_affine()},
                    {x}, scaled);
  return scaled;
}

Tensor apply_binary(std::string_view name, CallKind kind, const Tensor& a, const Tensor& b,
                    const Output& output) {
  KernelFrame frame(name, {a, b}, output);
  frame.codes_of(a, "a");
  frame.codes_of(b, "b");
  if (a.dtype() != b.dtype() && a.dtype() != DataType::Int32 && b.dtype() != DataType::Int32) {
    refuse_call("{}: a is {} and b is {}, but they need one type", name, to_string(a.dtype()),
                to_string(b.dtype()));
  }
  frame.allow_in_place();
  Tensor result = frame.result(frame.shape_of({.kind = kind}, {a, b}));
  frame.codes_of(result, "the output");
  if (kind == CallKind::Min || kind == CallKind::Max) {
    // Requantizing keeps the order, so it may come first.
    frame.add_final({.kind = kind}, {on_output_scale(frame, a), on_output_scale(frame, b)}, result);
  } else {
    frame.add_final({.kind = kind}, {a, b}, result);
  }
  return frame.run(result);
}

}  // namespace

Tensor identity(const Tensor& x, const Output& output, Rounding rounding) {
  KernelFrame frame("identity", {x}, output);
  frame.allow_in_place();
  Tensor result = frame.result(x.shape());
  frame.add_final({.kind = CallKind::Requantize, .rounding = rounding}, {x}, result);
  return frame.run(result);
}

Tensor cast(const Tensor& x, DataType type) {
  check_truth_values("cast", type, x.dtype());
  Tensor result = make_tensor(x.context(), row_major(x.shape()), {"cast", type, x.quantizer()});
  CallBatch batch(x.context());
  batch.add({.kind = CallKind::Cast}, {x}, result);
  batch.run();
  return result;
}

Tensor tanh(const Tensor& x, const Output& output) {
  return apply_s_curve(CallKind::Tanh, x, output);
}

Tensor sigmoid(const Tensor& x, const Output& output) {
  return apply_s_curve(CallKind::Sigmoid, x, output);
}

Tensor hard_swish(const Tensor& x, const Output& output) {
  if (element_bytes(x.dtype()) != 1) {
    refuse_call("hard_swish: x must be int8 or uint8, not {}", to_string(x.dtype()));
  }
  return apply_as_table("hard_swish", x, output, hard_swish_table);
}

Tensor gelu(const Tensor& x, GeluForm form, const Output& output) {
  const bool by_tanh = form == GeluForm::Tanh;
  if (element_bytes(x.dtype()) == 1) {
    return apply_as_table("gelu", x, output, [by_tanh](DataType type, Affine in, Affine out) {
      return gelu_codes(type, in, out, by_tanh).bytes;
    });
  }
  KernelFrame frame("gelu", {x}, output);
  if (x.dtype() != DataType::Int16 || frame.output_type() != DataType::Int16) {
    refuse_call("gelu: x and the output must have one type of 8 or 16 bits, not {} and {}",
                to_string(x.dtype()), to_string(frame.output_type()));
  }
  const Array points =
      gelu_codes(x.dtype(), frame.codes_of(x, "x"), frame.output_affine(), by_tanh);
  const Call look_up = KernelFrame("gelu", {x}, {.table = points}, &frame.batch())
                           .final_call({.kind = CallKind::Requantize}, {x});
  frame.allow_in_place();
  Tensor result = frame.result(x.shape());
  frame.codes_of(result, "the output");
  const Tensor exact = frame.has_clamp_or_table()
                           ? frame.temporary(x.shape(), x.dtype(), result.quantizer())
                           : result;
  frame.batch().add(look_up, {x}, exact);
  if (frame.has_clamp_or_table()) frame.move(exact, result);
  return frame.run(result);
}

Tensor leaky_relu(const Tensor& x, float alpha, const Output& output) {
  if (!std::isfinite(alpha)) refuse_call("leaky_relu: alpha {} is not finite", alpha);
  KernelFrame frame("leaky_relu", {x}, output);
  if (element_bytes(x.dtype()) == 1 && frame.output_type() == x.dtype()) {
    return apply_as_table(frame.name(), x, output, [alpha](DataType type, Affine in, Affine out) {
      return leaky_relu_table(type, in, out, alpha);
    });
  }
  frame.allow_in_place();
  Tensor result = frame.result(x.shape());
  frame.add_final({.kind = CallKind::LeakyRelu, .alpha = alpha}, {x}, result);
  return frame.run(result);
}

Tensor add(const Tensor& a, const Tensor& b, const Output& output) {
  return apply_binary("add", CallKind::Add, a, b, output);
}

Tensor sub(const Tensor& a, const Tensor& b, const Output& output) {
  return apply_binary("sub", CallKind::Sub, a, b, output);
}

Tensor mul(const Tensor& a, const Tensor& b, const Output& output) {
  return apply_binary("mul", CallKind::Mul, a, b, with_product_scale(output, a, b.quantizer()));
}

Tensor minimum(const Tensor& a, const Tensor& b, const Output& output) {
  return apply_binary("minimum", CallKind::Min, a, b, output);
}

Tensor maximum(const Tensor& a, const Tensor& b, const Output& output) {
  return apply_binary("maximum", CallKind::Max, a, b, output);
}

Tensor compare(const Tensor& a, const Tensor& b, Comparison comparison) {
  KernelFrame frame("compare", {a, b}, {});
  const Call call = {
      .kind = CallKind::Compare,
      .inputs = {frame.affine_of(a.quantizer(), "a"), frame.affine_of(b.quantizer(), "b")},
      .comparison = comparison};
  Tensor result = frame.temporary(frame.shape_of(call, {a, b}), DataType::UInt8, std::nullopt);
  frame.batch().add(call, {a, b}, result);
  return frame.run(result);
}

}  // namespace npusim::driver
