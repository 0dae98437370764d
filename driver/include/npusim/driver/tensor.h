// Tensors in device memory, with PyTorch's names and aliasing rules (docs/tensors.md).
#pragma once

#include <npusim/driver/quantizer.h>
#include <npusim/model/array.h>
#include <npusim/model/memory.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace npusim::driver {

class Context;

// The order of a dense tensor's dimensions in memory.
enum class MemoryFormat { Contiguous, ChannelsLast, Preserve };

// In a blocked format, index i of one dimension lies at (i / size) * stride + i % size.
struct Blocking {
  int dim = 0;
  std::int64_t size = 16;

  bool operator==(const Blocking&) const = default;
};

// Where a view's elements lie in its storage, in elements.
struct Geometry {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
  std::optional<Blocking> blocking;

  bool operator==(const Geometry&) const = default;
};

// A handle: copies of it are the same tensor, and const does not protect the elements. It keeps
// its storage and its context alive. Dimensions may be negative. A refused call throws Error and
// changes nothing.
class Tensor {
 public:
  Context context() const;
  DataType dtype() const;
  const std::optional<Quantizer>& quantizer() const;
  const Geometry& geometry() const;
  const Shape& shape() const { return geometry().shape; }
  const Shape& strides() const { return geometry().strides; }
  std::int64_t storage_offset() const { return geometry().offset; }
  int dim() const { return static_cast<int>(shape().size()); }
  std::int64_t size(int dim) const;
  std::int64_t numel() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;

  // The storage's name, bytes, format, and physical sizes and strides. No view changes it.
  const StorageDescriptor& descriptor() const;
  // Whether this is the whole storage, laid out as the descriptor says.
  bool matches_descriptor() const;
  // Never the same for two storages of one context.
  std::uint64_t storage_id() const;
  // Whether the two have one storage; overlaps() also asks for a common element.
  bool aliases(const Tensor& other) const;
  bool overlaps(const Tensor& other) const;

  // Views. They alias this tensor and emit no command.
  Tensor view(const Shape& shape) const;
  Tensor as_strided(const Shape& shape, const Shape& strides,
                    std::optional<std::int64_t> storage_offset = {}) const;
  Tensor transpose(int dim0, int dim1) const;
  Tensor t() const;
  Tensor permute(const std::vector<int>& dims) const;
  Tensor slice(int dim, std::optional<std::int64_t> start = {},
               std::optional<std::int64_t> stop = {}, std::int64_t step = 1) const;
  Tensor narrow(int dim, std::int64_t start, std::int64_t length) const;
  Tensor select(int dim, std::int64_t index) const;
  Tensor expand(const Shape& shape) const;
  Tensor squeeze() const;
  Tensor squeeze(int dim) const;
  Tensor unsqueeze(int dim) const;
  // The same integers under another quantizer, or under none. Writes reach this tensor.
  Tensor with_quantizer(std::optional<Quantizer> quantizer) const;
  // The whole storage as plain integers in its physical dimensions, padding included.
  Tensor physical() const;

  // Views where the strides allow it, else copies.
  Tensor reshape(const Shape& shape) const;
  // 0 keeps a size, -1 infers one, -2 keeps the rest, -3 merges two, -4 splits one into the next
  // two codes.
  Tensor reshape_tvm(const Shape& codes) const;
  Tensor flatten(int start_dim = 0, int end_dim = -1) const;
  Tensor ravel() const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  // Nhcwb16 reads the shape as NHWC, Nchwc (with `block` channels) and FractalZ as NCHW, and
  // FractalNz as matrices. Padding holds the zero point.
  Tensor to_format(StorageFormat format, int block = 16) const;

  // New storages.
  Tensor clone(MemoryFormat format = MemoryFormat::Preserve) const;
  Tensor empty_like(MemoryFormat format = MemoryFormat::Preserve) const;
  Tensor flip(const std::vector<int>& dims) const;
  Tensor int_repr() const;

  // Broadcasts the source into this view, on the device, as if it were read first.
  void copy_(const Tensor& source) const;
  // Uploads first. Reals are quantized; integers are taken as codes.
  void copy_(const Array& source) const;
  void fill_(std::int64_t code) const;

  // The integers in row-major order, and the float32 values that they stand for.
  Array download() const;
  Array dequantize() const;

 private:
  friend struct TensorAccess;
  struct State;
  explicit Tensor(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

// "int8[2, 3] of 'x', strides [1, 2], offset 0, scale 0.5, zero point 3"
std::string to_string(const Tensor& tensor);

}  // namespace npusim::driver
