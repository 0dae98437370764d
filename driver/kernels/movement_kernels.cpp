#include <algorithm>
#include <cmath>

#include "driver/kernels/kernel_frame.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/reshaping.h"

namespace npusim::driver {
namespace {

std::optional<Tensor> viewed_in_shape(const Tensor& tensor, const Shape& shape) {
  if (tensor.geometry().blocking || !strides_for_view(tensor.geometry(), shape)) return {};
  return tensor.view(shape);
}

Tensor view_of_range(const Tensor& x, int dim, const Range& range) {
  if (range.step == 0 || range.step == INT64_MIN) {
    refuse_call("strided_slice: dim {} cannot have step {}", dim, range.step);
  }
  if (range.step > 0) return x.slice(dim, range.start, range.stop, range.step);
  // Going backward, -1 is the place before the first element.
  const std::int64_t size = x.size(dim);
  const auto bound = [size](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + size : index, -1, size - 1);
  };
  const std::int64_t first = range.start ? bound(*range.start) : size - 1;
  const std::int64_t end = range.stop ? bound(*range.stop) : -1;
  if (first <= end) return x.narrow(dim, 0, 0);
  return stepped_view(x, dim, first, (first - end - 1) / -range.step + 1, range.step);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape, const Output& output) {
  KernelFrame frame("reshape", {x}, output);
  Tensor result = frame.result(resolve_shape(frame.name(), x.shape(), shape));
  if (const auto source = viewed_in_shape(x, result.shape())) {
    frame.move(*source, result);
  } else if (const auto destination = viewed_in_shape(result, x.shape())) {
    frame.move(x, *destination);
  } else {
    const Tensor staged = frame.temporary(x.shape(), x.dtype(), x.quantizer());
    frame.batch().copy(staged, x);
    frame.move(staged.view(result.shape()), result);
  }
  return frame.run(result);
}

Tensor strided_slice(const Tensor& x, const std::vector<Range>& ranges, const Output& output) {
  KernelFrame frame("strided_slice", {x}, output);
  if (std::ssize(ranges) > x.dim()) {
    refuse_call("strided_slice: {} ranges were given for rank {}", ranges.size(), x.dim());
  }
  Tensor view = frame.unblocked(x);
  for (int dim = 0; dim < std::ssize(ranges); ++dim) view = view_of_range(view, dim, ranges[dim]);
  Tensor result = frame.result(view.shape());
  frame.move(view, result);
  return frame.run(result);
}

Tensor concat(const std::vector<Tensor>& inputs, int dim, const Output& output) {
  if (inputs.empty() || inputs.front().dim() == 0) {
    refuse_call("concat: it takes one or more tensors of rank 1 or more");
  }
  KernelFrame frame("concat", inputs, output);
  Call call = {.kind = CallKind::Concat, .axes = {wrap_dim("concat", dim, inputs.front().dim())}};
  Tensor result = frame.result(frame.shape_of(call, inputs));
  if (frame.has_clamp_or_table() ||
      !std::ranges::all_of(inputs, [&](const Tensor& x) { return frame.matches_output(x); })) {
    frame.add_final(std::move(call), inputs, result);
  } else {
    call.output = frame.output_affine();
    call.inputs.assign(inputs.size(), call.output);
    frame.batch().add(std::move(call), inputs, result);
  }
  return frame.run(result);
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, float value,
           const Output& output) {
  KernelFrame frame("pad", {x}, output);
  const Affine affine = frame.affine_of(x.quantizer(), "x");
  Call call = {.kind = CallKind::Pad,
               .inputs = {affine},
               .output = affine,
               .pad_before = before,
               .pad_after = after};
  const Shape shape = frame.shape_of(call, {x});
  if (std::isnan(value)) refuse_call("pad: the value is NaN");
  const Array code = quantize(Array::from_floats({}, {&value, 1}),
                              x.quantizer().value_or(Quantizer::per_tensor(1, 0)), x.dtype());
  call.fill = code.integer(0);

  Tensor result = frame.result(shape);
  const bool in_one_step = frame.matches_output(x) && !frame.has_clamp_or_table();
  const Tensor padded = in_one_step ? result : frame.temporary(shape, x.dtype(), x.quantizer());
  frame.batch().add(std::move(call), {x}, padded);
  if (!in_one_step) frame.move(padded, result);
  return frame.run(result);
}

}  // namespace npusim::driver
