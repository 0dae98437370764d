#include "conformance/reference/tensor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace npusim::reference {
namespace {

Shape checked_output_shape(const OutputSpec& spec, const Shape& shape) {
  if (!spec.shape) return shape;
  if (count_of(*spec.shape) != count_of(shape)) {
    throw Refusal("the result has shape " + describe(shape) + ", but the output is declared as " +
                  describe(*spec.shape));
  }
  return *spec.shape;
}

template <typename T>
T channel_entry(const std::vector<T>& entries, std::int64_t channel) {
  if (entries.size() == 1) return entries[0];
  require(channel < std::ssize(entries), "a tensor has fewer scales or zero points than it needs");
  return entries[channel];
}

}  // namespace

int bytes_of(Type type) {
  switch (type) {
    case Type::Int16:
      return 2;
    case Type::Int32:
    case Type::Float32:
      return 4;
    case Type::Int64:
      return 8;
    default:
      return 1;
  }
}

std::string_view name_of(Type type) {
  constexpr std::string_view kNames[] = {"int8",  "uint8",   "int16", "int32",
                                         "int64", "float32", "bool"};
  return kNames[static_cast<int>(type)];
}

std::int64_t lowest_of(Type type) {
  return type == Type::UInt8 || type == Type::Bool ? 0 : -highest_of(type) - 1;
}

std::int64_t highest_of(Type type) {
  if (type == Type::Bool) return 1;
  if (type == Type::UInt8) return 255;
  return std::numeric_limits<std::int64_t>::max() >> (64 - 8 * bytes_of(type));
}

std::int64_t count_of(const Shape& shape) {
  require(shape.size() <= kMaxDimensions, "a tensor has more than 8 dimensions");
  // An empty tensor's other sizes are bounded too, so that no product of sizes overflows.
  std::int64_t bound = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw Refusal("the shape " + describe(shape) + " has a negative size");
    if (size > kMaxElements / bound) {
      throw Refusal("the shape " + describe(shape) + " has more than 2^28 elements");
    }
    bound *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) == 0 ? bound : 0;
}

std::string describe(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + "]";
}

float Quantization::scale(std::int64_t channel) const {
  require(!scales.empty(), "an integer tensor has no scale");
  const float value = channel_entry(scales, channel);
  require(std::isfinite(value) && value > 0, "a scale is not a positive number");
  return value;
}

std::int32_t Quantization::zero_point(std::int64_t channel) const {
  if (zero_points.empty()) return 0;
  const std::int64_t value = channel_entry(zero_points, channel);
  require(value >= -32768 && value <= 32767, "a zero point does not fit 16 bits");
  return static_cast<std::int32_t>(value);
}

Tensor::Tensor(Type type, Shape shape, Quantization quantization)
    : type_(type),
      shape_(std::move(shape)),
      size_(count_of(shape_)),
      quantization_(std::move(quantization)),
      bytes_(size_ * bytes_of(type)) {}

Tensor::Tensor(const OutputSpec& spec, const Shape& shape)
    : Tensor(spec.type, checked_output_shape(spec, shape), spec.quantization) {}

Tensor Tensor::from_bytes(Type type, Shape shape, std::span<const std::uint8_t> bytes,
                          Quantization quantization) {
  if (count_of(shape) * bytes_of(type) != std::ssize(bytes)) {
    throw Refusal(std::to_string(bytes.size()) + " bytes are no " + std::string(name_of(type)) +
                  " tensor of shape " + describe(shape));
  }
  Tensor tensor(type, std::move(shape), std::move(quantization));
  std::ranges::copy(bytes, tensor.bytes_.begin());
  return tensor;
}

Tensor Tensor::from_integers(Type type, Shape shape, const std::vector<std::int64_t>& values,
                             Quantization quantization) {
  require(count_of(shape) == std::ssize(values), "the values do not fill the shape");
  Tensor tensor(type, std::move(shape), std::move(quantization));
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, values[i]);
  return tensor;
}

Tensor Tensor::from_reals(Shape shape, const std::vector<float>& values) {
  require(count_of(shape) == std::ssize(values), "the values do not fill the shape");
  Tensor tensor(Type::Float32, std::move(shape));
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, values[i]);
  return tensor;
}

void Tensor::set_saturated(std::int64_t index, std::int64_t value) {
  set_integer(index, std::clamp(value, lowest_of(type_), highest_of(type_)));
}

void Tensor::set_real(std::int64_t index, float value) {
  if (type_ != Type::Float32) refuse_type(type_);
  store(index, value);
}

void Tensor::copy_element(std::int64_t index, const Tensor& source, std::int64_t source_index) {
  require_same_type(type_, source.type_);
  const int size = bytes_of(type_);
  std::copy_n(source.bytes_.data() + source_index * size, size, bytes_.data() + index * size);
}

std::vector<std::int64_t> Tensor::integers() const {
  std::vector<std::int64_t> values(size_);
  for (std::int64_t i = 0; i < size_; ++i) values[i] = integer(i);
  return values;
}

std::vector<float> Tensor::reals() const {
  std::vector<float> values(size_);
  for (std::int64_t i = 0; i < size_; ++i) values[i] = real(i);
  return values;
}

void refuse_type(Type type) {
  throw Refusal("an operand of type " + std::string(name_of(type)) + " is not supported here");
}

void require_same_type(Type a, Type b) {
  if (a == b) return;
  throw Refusal("operands that must have one type are " + std::string(name_of(a)) + " and " +
                std::string(name_of(b)));
}

}  // namespace npusim::reference
