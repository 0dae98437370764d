#include "driver/kernels/kernel_frame.h"

#include <cmath>

#include "driver/kernels/tables.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

constexpr std::int64_t kTableSegments = 512;

Array segments_between_points(std::string_view call, const Array& points) {
  Array pairs = Array::zeros(DataType::Int16, {kTableSegments, 2});
  for (std::int64_t i = 0; i < kTableSegments; ++i) {
    const std::int64_t slope = points.integer(i + 1) - points.integer(i);
    if (slope < INT16_MIN || slope > INT16_MAX) {
      refuse_call("{}: the table moves by {} after point {}, and the limit is 32767", call, slope,
                  i);
    }
    pairs.set_integer(2 * i, points.integer(i));
    pairs.set_integer(2 * i + 1, slope);
  }
  return pairs;
}

}  // namespace

KernelFrame::KernelFrame(std::string_view name, std::vector<Tensor> inputs, Output output,
                         CallBatch* batch)
    : name_(name),
      inputs_(std::move(inputs)),
      output_(std::move(output)),
      own_batch_(batch == nullptr ? std::make_unique<CallBatch>(inputs_.at(0).context()) : nullptr),
      batch_(batch == nullptr ? *own_batch_ : *batch) {
  for (const Tensor& input : inputs_) check_same_context(name_, batch_.context(), input);
  const Tensor& model = output_.into ? *output_.into : inputs_.front();
  check_same_context(name_, batch_.context(), model);
  if (!output_.type) output_.type = model.dtype();
  if (!output_.quantizer) output_.quantizer = model.quantizer();
  if (output_.into && (output_.type != model.dtype() || output_.quantizer != model.quantizer())) {
    refuse_call("{}: the output's type or quantizer is not that of `into`, {}", name_,
                to_string(model));
  }
  affine_of(inputs_.front().quantizer(), "the input");
  output_affine();
  if (!(output_.clamp.min <= output_.clamp.max)) {
    refuse_call("{}: the clamp's min {} is not at or below its max {}", name_, output_.clamp.min,
                output_.clamp.max);
  }
}

Affine KernelFrame::affine_of(const std::optional<Quantizer>& quantizer,
                              std::string_view argument) const {
  if (!quantizer) return {};
  if (quantizer->is_per_channel()) {
    refuse_call("{}: {} has per-channel scales, which only weights may have", name_, argument);
  }
  return {quantizer->scale(), quantizer->zero_point()};
}

void KernelFrame::check_codes(DataType type, Affine affine, std::string_view argument) const {
  if (type != DataType::Int8 && type != DataType::UInt8 && type != DataType::Int16) {
    refuse_call("{}: {} must be int8, uint8 or int16, not {}", name_, argument, to_string(type));
  }
  if (type == DataType::Int16 && affine.zero_point != 0) {
    refuse_call("{}: {} is int16, and must have zero point 0, not {}", name_, argument,
                affine.zero_point);
  }
}

Affine KernelFrame::codes_of(const Tensor& tensor, std::string_view argument) const {
  const Affine affine = affine_of(tensor.quantizer(), argument);
  check_codes(tensor.dtype(), affine, argument);
  return affine;
}

bool KernelFrame::matches_output(const Tensor& tensor) const {
  return tensor.dtype() == output_type() &&
         affine_of(tensor.quantizer(), "an input") == output_affine();
}

bool KernelFrame::has_clamp_or_table() const {
  return output_.clamp.min != Clamp().min || output_.clamp.max != Clamp().max || output_.table;
}

Tensor KernelFrame::result(const Shape& shape, StorageFormat format, int block) {
  if (!output_.into) {
    return make_tensor_in_format(batch_, shape, format, block,
                                 {name_, output_type(), output_.quantizer});
  }
  const Tensor& into = *output_.into;
  if (into.shape() != shape) {
    refuse_call("{}: the result has shape {}, but `into` has {}", name_, shape_string(shape),
                shape_string(into.shape()));
  }
  check_writable(name_, into);
  for (const Tensor& input : inputs_) {
    if (into.overlaps(input)) {
      refuse_call("{}: `into` overlaps an input in '{}'", name_, into.descriptor().name);
    }
  }
  return into;
}

Tensor KernelFrame::temporary(const Shape& shape, DataType type,
                              std::optional<Quantizer> quantizer) const {
  check_shape(name_, shape);
  return make_tensor(batch_.context(), row_major(shape), {name_, type, std::move(quantizer)});
}

Tensor KernelFrame::unblocked(const Tensor& tensor) {
  if (!tensor.geometry().blocking) return tensor;
  Tensor copy = temporary(tensor.shape(), tensor.dtype(), tensor.quantizer());
  batch_.copy(copy, tensor);
  return copy;
}

void KernelFrame::write_in_slices(const Tensor& destination,
                                  const std::function<void(const Tensor&)>& write) {
  if (!destination.geometry().blocking) return write(destination);
  const Tensor staged =
      temporary(destination.shape(), destination.dtype(), destination.quantizer());
  write(staged);
  batch_.copy(destination, staged);
}

std::vector<std::uint8_t> KernelFrame::table_bytes() const {
  if (!output_.table) return {};
  const Array& table = *output_.table;
  check_array(name_, table);
  if (table.type != output_type()) {
    refuse_call("{}: the table is {}, but the output is {}", name_, to_string(table.type),
                to_string(output_type()));
  }
  const bool wide = table.type == DataType::Int16;
  if (wide && table.size() == kTableSegments + 1)
    return segments_between_points(name_, table).bytes;
  if (table.size() != (wide ? 2 * kTableSegments : 256)) {
    refuse_call("{}: the table has {} entries, but {} needs {}", name_, table.size(),
                to_string(table.type), wide ? "513 points or 512 pairs" : "256");
  }
  return table.bytes;
}

Call KernelFrame::final_call(Call call, const std::vector<Tensor>& inputs) const {
  for (const Tensor& input : inputs) call.inputs.push_back(codes_of(input, "the input"));
  call.output = output_affine();
  check_codes(output_type(), call.output, "the output");
  call.clamp_min = clamp_code(output_.clamp.min, output_type(), call.output);
  call.clamp_max = clamp_code(output_.clamp.max, output_type(), call.output);
  call.table = table_bytes();
  return call;
}

void KernelFrame::add_final(Call call, std::vector<Tensor> inputs, const Tensor& destination) {
  call = final_call(std::move(call), inputs);
  batch_.add(std::move(call), std::move(inputs), destination);
}

void KernelFrame::add_unscaled(Call call, std::vector<Tensor> inputs, const Tensor& native,
                               const Tensor& destination) {
  if (matches_output(native)) return add_final(std::move(call), std::move(inputs), destination);
  for (const Tensor& input : inputs) call.inputs.push_back(codes_of(input, "the input"));
  call.output = affine_of(native.quantizer(), "the input");
  const Tensor staged = temporary(destination.shape(), native.dtype(), native.quantizer());
  batch_.add(std::move(call), std::move(inputs), staged);
  move(staged, destination);
}

void KernelFrame::move(const Tensor& source, const Tensor& destination) {
  if (matches_output(source) && !has_clamp_or_table()) return batch_.copy(destination, source);
  add_final({.kind = CallKind::Requantize}, {source}, destination);
}

Tensor KernelFrame::run(Tensor result) {
  if (own_batch_) own_batch_->run();
  return result;
}

Tensor as_images(std::string_view call, const Tensor& x) {
  if (x.dim() != 3 && x.dim() != 4) {
    refuse_call("{}: x must be NHWC or HWC, of rank 4 or 3, but has shape {}", call,
                shape_string(x.shape()));
  }
  return x.dim() == 3 ? x.unsqueeze(0) : x;
}

std::int64_t count_windows(std::string_view call, std::int64_t inputs, const WindowSteps& steps) {
  if (steps.taps < 1 || steps.stride < 1 || steps.dilation < 1) {
    refuse_call("{}: kernel size {}, stride {} and dilation {} must each be at least 1", call,
                steps.taps, steps.stride, steps.dilation);
  }
  if (steps.pad_before < 0 || steps.pad_after < 0) {
    refuse_call("{}: padding {} and {} must not be negative", call, steps.pad_before,
                steps.pad_after);
  }
  const std::int64_t extent = checked_product(steps.taps - 1, steps.dilation) + 1;
  const std::int64_t padded = inputs + steps.pad_before + steps.pad_after;
  const std::int64_t room = padded - extent + (steps.ceil_mode ? steps.stride - 1 : 0);
  if (room < 0) {
    refuse_call("{}: the kernel spans {}, but the padded input only {}", call, extent, padded);
  }
  const std::int64_t last = room / steps.stride;
  const bool starts_past_input = last * steps.stride >= inputs + steps.pad_before;
  return steps.ceil_mode && starts_past_input ? last : last + 1;
}

}  // namespace npusim::driver
