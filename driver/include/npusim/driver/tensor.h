// Tensors in device memory, with PyTorch's names and aliasing rules (docs/tensors.md).
#pragma once

#include <npusim/driver/quantizer.h>
#include <npusim/model/array.h>
#include <npusim/model/error.h>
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

// The memory that holds a storage. Default is where the context's memory mode puts feature maps.
enum class TensorPlace { Default, Sram, External };

// An entry for each leading dimension: positions, or nothing to keep the whole dimension. A bool or
// uint8 array is a mask, and stands for as many dimensions as it has.
using Indices = std::vector<std::optional<Array>>;

// Indices that do not fit the tensor or each other.
class IndexError : public Error {
 public:
  using Error::Error;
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
  Tensor view_as(const Tensor& other) const { return view(other.shape()); }
  Tensor expand_as(const Tensor& other) const { return expand(other.shape()); }
  Tensor broadcast_to(const Shape& shape) const { return expand(shape); }
  Tensor swapdims(int dim0, int dim1) const { return transpose(dim0, dim1); }
  Tensor mT() const;
  Tensor movedim(const std::vector<int>& source, const std::vector<int>& destination) const;
  Tensor diagonal(std::int64_t offset = 0, int dim1 = 0, int dim2 = 1) const;
  // Windows of `size` along `dim`, `step` apart, in a new last dimension.
  Tensor unfold(int dim, std::int64_t size, std::int64_t step) const;
  Tensor unflatten(int dim, const Shape& sizes) const;
  // The same bytes as plain integers of another type. The last dimension takes up the difference.
  Tensor view_dtype(DataType type) const;
  std::vector<Tensor> split(std::int64_t size, int dim = 0) const;
  std::vector<Tensor> split_with_sizes(const Shape& sizes, int dim = 0) const;
  std::vector<Tensor> chunk(std::int64_t chunks, int dim = 0) const;
  std::vector<Tensor> tensor_split(std::int64_t sections, int dim = 0) const;
  std::vector<Tensor> tensor_split_at(const Shape& indices, int dim = 0) const;
  std::vector<Tensor> unbind(int dim = 0) const;
  // The same integers under another quantizer, or under none. Writes reach this tensor.
  Tensor with_quantizer(std::optional<Quantizer> quantizer) const;
  // The whole storage as plain integers in its physical dimensions, padding included.
  Tensor physical() const;

  // These make this tensor, with every copy of its handle, the view of the same name.
  void as_strided_(const Shape& shape, const Shape& strides,
                   std::optional<std::int64_t> storage_offset = {}) const;
  void transpose_(int dim0, int dim1) const;
  void t_() const;
  void squeeze_(std::optional<int> dim = {}) const;
  void unsqueeze_(int dim) const;
  // Makes it dense from its offset on. The storage grows if it must, and its other views follow.
  void resize_(const Shape& shape, MemoryFormat format = MemoryFormat::Contiguous) const;

  // Moves the storage, with all its views, as a host would: the NPU spends no cycle on it.
  void place_(TensorPlace placement) const;
  TensorPlace placement() const;

  // Views where the strides allow it, else copies.
  Tensor reshape_as(const Tensor& other) const { return reshape(other.shape()); }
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
  Tensor repeat(const Shape& counts) const;
  // This tensor if it has the type. Plain integers wrap; a quantized tensor can only widen.
  Tensor to(DataType type) const;
  // PyTorch's advanced indexing. The host reads the indices, and the device moves the elements.
  Tensor index(const Indices& indices) const;
  Tensor take_along_dim(const Array& indices, int dim) const;

  // Broadcasts the source into this view, on the device, as if it were read first.
  void copy_(const Tensor& source) const;
  // Uploads first. Reals are quantized; integers are taken as codes.
  void copy_(const Array& source) const;
  void fill_(std::int64_t code) const;
  // Broadcasts the values into what index() would read. Of repeated positions the last one wins.
  void index_put_(const Indices& indices, const Tensor& values) const;
  void index_put_(const Indices& indices, const Array& values) const;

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
