#include "driver/kernels/kernel_frame.h"

#include <algorithm>
#include <cmath>

#include "driver/kernels/tables.h"
#include "driver/lowering/call_kinds.h"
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
  return one_affine(name_, quantizer, argument);
}

void KernelFrame::check_codes(DataType type, Affine affine, std::string_view argument) const {
  if (type != DataType::Int8 && type != DataType::UInt8 && type != DataType::Int16 &&
      type != DataType::Int32) {
    refuse_call("{}: {} must be int8, uint8, int16 or int32, not {}", name_, argument,
                to_string(type));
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

Shape KernelFrame::shape_of(const Call& call, const std::vector<Tensor>& inputs,
                            std::optional<Shape> stated) const {
  return result_shape(name_, call, inputs, std::move(stated));
}

Tensor KernelFrame::result(const Shape& shape, StorageFormat format, int block) {
  if (!output_.into) {
    const bool follows_bricks =
        in_place_ && inputs_.front().descriptor().format == StorageFormat::Nhcwb16;
    if (TensorAccess::state(batch_.context()).auto_layout && (gives_images_ || follows_bricks) &&
        shape.size() == 4 && format == StorageFormat::Linear) {
      format = StorageFormat::Nhcwb16;
    }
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
    const bool is_input = into.dtype() == input.dtype() &&
                          same_steps(into.geometry(), input.geometry()) &&
                          into.storage_offset() == input.storage_offset();
    if (into.overlaps(input) && !(in_place_ && is_input)) {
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
  if (output_type() == DataType::Int32) refuse_call("{}: an int32 result has no table", name_);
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
  const bool wide = output_type() == DataType::Int32;
  (wide ? call.wide_min : call.clamp_min) =
      clamp_code(output_.clamp.min, output_type(), call.output);
  (wide ? call.wide_max : call.clamp_max) =
      clamp_code(output_.clamp.max, output_type(), call.output);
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

Affine one_affine(std::string_view name, const std::optional<Quantizer>& quantizer,
                  std::string_view argument) {
  if (!quantizer) return {};
  if (quantizer->is_per_channel()) {
    refuse_call("{}: {} has per-channel scales, which only weights may have", name, argument);
  }
  return {quantizer->scale(), quantizer->zero_point()};
}

Shape result_shape(std::string_view name, const Call& call, const std::vector<Tensor>& inputs,
                   std::optional<Shape> stated) {
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  return row_of(call.kind).shape({name, call, shapes, std::move(stated)});
}

bool varies_in_graph(const Tensor& tensor) {
  CallRecorder* recorder = TensorAccess::state(tensor.context()).recorder;
  return recorder != nullptr && recorder->varies(tensor);
}

Tensor as_images(std::string_view call, const Tensor& x) {
  if (x.dim() != 3 && x.dim() != 4) {
    refuse_call("{}: x must be NHWC or HWC, of rank 4 or 3, but has shape {}", call,
                shape_string(x.shape()));
  }
  return x.dim() == 3 ? x.unsqueeze(0) : x;
}

Output with_product_scale(Output output, const Tensor& first,
                          const std::optional<Quantizer>& second) {
  const bool wide = output.type.value_or(first.dtype()) == DataType::Int32;
  if (!wide || output.quantizer || output.into || (!first.quantizer() && !second)) return output;
  float scale = 1;
  for (const std::optional<Quantizer>& side : {first.quantizer(), second}) {
    if (side && !side->scales().empty()) scale *= std::ranges::min(side->scales());
  }
  output.quantizer = Quantizer::per_tensor(scale, 0);
  return output;
}

}  // namespace npusim::driver
