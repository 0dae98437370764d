// The reference's own tensors. This folder uses the standard library only, so that it cannot share
// a mistake with the model that it checks.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::reference {

// Operands that a kernel refuses: malformed, too large or of a type that it does not cover.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* complaint) {
  if (!condition) throw Refusal(complaint);
}

enum class Type { Int8, UInt8, Int16, Int32, Int64, Float32, Bool };

int bytes_of(Type type);
std::string_view name_of(Type type);  // "int8"
// The range of an integer type.
std::int64_t lowest_of(Type type);
std::int64_t highest_of(Type type);
constexpr bool is_8_bit(Type type) { return type == Type::Int8 || type == Type::UInt8; }

using Shape = std::vector<std::int64_t>;
inline constexpr int kMaxDimensions = 8;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 28;

// Refuses a negative size, and shapes past the limits above.
std::int64_t count_of(const Shape& shape);
std::string describe(const Shape& shape);  // "[1, 4, 4, 3]"

// real = scale * (code - zero point), with one entry, or one per index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<std::int64_t> zero_points;
  int axis = 0;

  static Quantization per_tensor(float scale, std::int64_t zero_point) {
    return {{scale}, {zero_point}};
  }
  bool empty() const { return scales.empty(); }
  // These refuse a missing or impossible value. A single entry serves every channel.
  float scale(std::int64_t channel = 0) const;
  std::int32_t zero_point(std::int64_t channel = 0) const;  // 0 if there is none

  bool operator==(const Quantization&) const = default;
};

// What a kernel is to produce.
struct OutputSpec {
  Type type = Type::Int8;
  Quantization quantization;
  // If given, the result takes this shape, and one of another size is refused before it is made.
  std::optional<Shape> shape;
};

// Dense and row-major. Feature maps are NHWC.
class Tensor {
 public:
  Tensor() = default;
  // Filled with zero bytes.
  Tensor(Type type, Shape shape, Quantization quantization = {});
  Tensor(const OutputSpec& spec, const Shape& shape);

  // These refuse data of another size than the shape's. Integers wrap to the type.
  static Tensor from_bytes(Type type, Shape shape, std::span<const std::uint8_t> bytes,
                           Quantization quantization = {});
  static Tensor from_integers(Type type, Shape shape, const std::vector<std::int64_t>& values,
                              Quantization quantization = {});
  static Tensor from_reals(Shape shape, const std::vector<float>& values);

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t size() const { return size_; }
  const Quantization& quantization() const { return quantization_; }
  float scale() const { return quantization_.scale(); }
  std::int32_t zero_point() const { return quantization_.zero_point(); }
  // The same type and quantization, in any shape.
  OutputSpec like() const { return {type_, quantization_, std::nullopt}; }
  const std::vector<std::uint8_t>& bytes() const { return bytes_; }

  // Elements by flat index. The integer forms refuse Float32, and the real forms all else.
  std::int64_t integer(std::int64_t index) const;
  float real(std::int64_t index) const;
  void set_integer(std::int64_t index, std::int64_t value);  // wraps
  void set_saturated(std::int64_t index, std::int64_t value);
  void set_real(std::int64_t index, float value);
  void copy_element(std::int64_t index, const Tensor& source, std::int64_t source_index);
  std::vector<std::int64_t> integers() const;
  std::vector<float> reals() const;

  bool operator==(const Tensor&) const = default;

 private:
  template <typename T>
  T load(std::int64_t index) const {
    T value;
    std::memcpy(&value, bytes_.data() + index * sizeof(T), sizeof(T));
    return value;
  }
  template <typename T>
  void store(std::int64_t index, T value) {
    std::memcpy(bytes_.data() + index * sizeof(T), &value, sizeof(T));
  }

  Type type_ = Type::Int8;
  Shape shape_ = {0};
  std::int64_t size_ = 0;
  Quantization quantization_;
  std::vector<std::uint8_t> bytes_;
};

[[noreturn]] void refuse_type(Type type);
void require_same_type(Type a, Type b);

inline std::int64_t Tensor::integer(std::int64_t index) const {
  switch (type_) {
    case Type::Int8:
      return load<std::int8_t>(index);
    case Type::UInt8:
      return bytes_[index];
    case Type::Bool:
      return bytes_[index] != 0;
    case Type::Int16:
      return load<std::int16_t>(index);
    case Type::Int32:
      return load<std::int32_t>(index);
    case Type::Int64:
      return load<std::int64_t>(index);
    default:
      refuse_type(type_);
  }
}

inline float Tensor::real(std::int64_t index) const {
  if (type_ != Type::Float32) refuse_type(type_);
  return load<float>(index);
}

inline void Tensor::set_integer(std::int64_t index, std::int64_t value) {
  switch (type_) {
    case Type::Int8:
    case Type::UInt8:
      return store(index, static_cast<std::uint8_t>(value));
    case Type::Bool:
      return store<std::uint8_t>(index, value != 0);
    case Type::Int16:
      return store(index, static_cast<std::int16_t>(value));
    case Type::Int32:
      return store(index, static_cast<std::int32_t>(value));
    case Type::Int64:
      return store(index, value);
    default:
      refuse_type(type_);
  }
}

}  // namespace npusim::reference
