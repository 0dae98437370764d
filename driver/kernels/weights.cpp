#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <utility>

#include "driver/kernels/layer_frame.h"
#include "driver/lowering/filter_cache.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/state.h"

namespace npusim::driver {

namespace {

constexpr std::size_t kMaxKeptFilters = 8;

template <typename T>
T entry_for_channel(const std::vector<T>& entries, std::int64_t channel) {
  return entries[entries.size() == 1 ? 0 : channel];
}

Filter filter_of_part(const Weights& weights, const FilterUse& use, int part) {
  const Shape& shape = weights.values().shape;
  const std::int64_t channels = shape[0] / use.parts;
  const std::int64_t per_channel = weights.values().size() / shape[0];
  std::vector<std::int16_t> centred;
  std::vector<ChannelScale> scales;
  centred.reserve(channels * per_channel);
  for (std::int64_t c = part * channels; c < (part + 1) * channels; ++c) {
    const int zero_point = entry_for_channel(weights.quantizer().zero_points(), c);
    for (std::int64_t i = c * per_channel; i < (c + 1) * per_channel; ++i) {
      centred.push_back(static_cast<std::int16_t>(weights.values().integer(i) - zero_point));
    }
    scales.push_back({weights.bias()[c], lowering::scale_for_channel(use, weights.quantizer(), c)});
  }
  Shape3 taps = {1, 1, static_cast<int>(shape.back())};
  if (use.kind == CallKind::Conv) {
    taps.height = static_cast<int>(shape[1]);
    taps.width = static_cast<int>(shape[2]);
  }
  return {taps, std::move(centred), std::move(scales)};
}

Array download_as_weights(const Tensor& tensor) {
  if (CallRecorder* recorder = TensorAccess::state(tensor.context()).recorder) {
    recorder->record_download(tensor, true);
  }
  return tensor.download();
}

}  // namespace

void check_bias_unit(const Quantizer& bias, const Quantizer& weights, std::int64_t outputs,
                     float input_scale) {
  const std::size_t scales = weights.scales().size();
  if (scales > 1 && std::cmp_not_equal(scales, outputs)) {
    refuse_call("the bias has {} elements for {} outputs", outputs, scales);
  }
  for (std::int64_t c = 0; c < outputs; ++c) {
    const double unit = double{input_scale} * entry_for_channel(weights.scales(), c);
    const double scale = entry_for_channel(bias.scales(), c);
    if (std::abs(scale - unit) > 1e-4 * unit || entry_for_channel(bias.zero_points(), c) != 0) {
      refuse_call(
          "bias {} has scale {:g}, but must have zero point 0 and the input's scale times "
          "the weights', {:g}",
          c, scale, unit);
    }
  }
}

struct Weights::Data {
  Data(Array weight_values, Quantizer weight_quantizer)
      : values(std::move(weight_values)), quantizer(std::move(weight_quantizer)) {}

  Array values;
  Quantizer quantizer;
  std::vector<std::int64_t> bias;
  std::optional<Quantizer> bias_quantizer;
  std::mutex mutex;
  std::deque<std::pair<FilterUse, std::vector<Filter>>> filters;
};

Weights::Weights(Array values, Quantizer quantizer, const std::optional<Array>& bias) {
  check_array("weights", values);
  if (values.type != DataType::Int8 && values.type != DataType::UInt8) {
    refuse_call("weights must be int8 or uint8, not {}", to_string(values.type));
  }
  if (values.shape.size() < 2) {
    refuse_call("weights need rank 2 or more, but have shape {}", shape_string(values.shape));
  }
  quantizer = *fit_quantizer("weights", std::move(quantizer), values.type, values.shape);
  if (quantizer.is_per_channel() && quantizer.axis() != 0) {
    refuse_call("per-channel weights need their scales along the output channels");
  }
  const std::int64_t outputs = values.shape[0];
  if (outputs > 0 && values.bytes.empty()) {
    refuse_call("weights of shape {} give an output nothing to sum", shape_string(values.shape));
  }
  if (bias) {
    check_array("bias", *bias);
    if ((bias->type != DataType::Int32 && bias->type != DataType::Int64) ||
        bias->shape != Shape{outputs}) {
      refuse_call("the bias must be int32[{}] or int64, but is {}{}", outputs,
                  to_string(bias->type), shape_string(bias->shape));
    }
  }
  data_ = std::make_shared<Data>(std::move(values), std::move(quantizer));
  data_->bias = bias ? bias->integers() : std::vector<std::int64_t>(outputs);
}

Weights::Weights(const Tensor& values, const std::optional<Tensor>& bias)
    : Weights(download_as_weights(values), values.quantizer().value_or(Quantizer::per_tensor(1, 0)),
              bias ? std::optional(download_as_weights(*bias)) : std::nullopt) {
  if (bias) data_->bias_quantizer = bias->quantizer();
}

const Array& Weights::values() const { return data_->values; }
const Quantizer& Weights::quantizer() const { return data_->quantizer; }
const std::vector<std::int64_t>& Weights::bias() const { return data_->bias; }

void FilterCache::check_bias(const Weights& weights, float input_scale) {
  if (const std::optional<Quantizer>& bias = weights.data_->bias_quantizer) {
    check_bias_unit(*bias, weights.quantizer(), std::ssize(weights.bias()), input_scale);
  }
}

std::vector<Filter> FilterCache::filters(const Call& call, DataType input_type,
                                         DataType output_type, int parts) {
  const FilterUse use = {call.kind,         input_type, output_type, call.inputs[0].scale,
                         call.output.scale, parts};
  Weights::Data& data = *call.weights->data_;
  const std::lock_guard lock(data.mutex);
  for (const auto& [known, filters] : data.filters) {
    if (known == use) return filters;
  }
  check_bias(*call.weights, use.input_scale);
  std::vector<Filter> filters;
  filters.reserve(parts);
  for (int part = 0; part < parts; ++part) {
    filters.push_back(filter_of_part(*call.weights, use, part));
  }
  if (data.filters.size() == kMaxKeptFilters) data.filters.pop_front();
  data.filters.emplace_back(use, filters);
  return filters;
}

}  // namespace npusim::driver
