// What a kernel of an ExecuTorch operator works with. Misfits throw reference::Refusal.
#pragma once

#include <npusim/driver/tflite.h>

#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/reference/indexing.h"

namespace npusim::conformance::executorch {

using reference::checked_axis;
using reference::for_each_coordinate;
using reference::offset_at;
using reference::product_of;
using reference::require;

// One call's arguments, by their positions in PyTorch's schema. One that is missing counts as None.
class Call {
 public:
  Call(const driver::tflite::Graph& graph, const driver::tflite::Operator& op,
       std::span<Array* const> inputs)
      : graph_(graph), op_(op), inputs_(inputs) {}

  bool is_none(std::size_t position) const;
  const Array& tensor(std::size_t position) const;
  std::vector<const Array*> tensors(std::size_t position) const;  // null for None
  // A tensor, or a number as one without axes.
  Array operand(std::size_t position) const;
  std::int64_t integer(std::size_t position) const;
  double real(std::size_t position) const;
  bool flag(std::size_t position) const { return !is_none(position) && real(position) != 0; }
  std::string text(std::size_t position) const;  // empty for None
  // Empty for None.
  Shape integers(std::size_t position) const;
  std::vector<double> reals(std::size_t position) const;
  // An axis of the first argument.
  int axis(std::size_t position) const;

  std::size_t result_count() const { return op_.outputs.size(); }
  // Zeros, of the type and shape that the program declares.
  Array result(std::size_t index = 0) const;
  // The same, refused unless it has as many elements as the shape.
  Array result_like(const Shape& shape, std::size_t index = 0) const;

 private:
  std::span<const driver::tflite::Argument::Value> values(std::size_t position) const;
  Array as_array(const driver::tflite::Argument::Value& value) const;

  const driver::tflite::Graph& graph_;
  const driver::tflite::Operator& op_;
  std::span<Array* const> inputs_;
};

using Results = std::vector<Array>;
using Kernel = std::function<Results(const Call&)>;

// The operators by their whole names, such as "aten::add.out".
class KernelTable {
 public:
  // A name without a namespace is ATen's.
  using Names = std::initializer_list<std::string_view>;
  void add_many(Names names, const Kernel& kernel);
  // For a kernel with one result.
  void add(Names names, const std::function<Array(const Call&)>& kernel);

  const Kernel* find(std::string_view name) const;

 private:
  std::map<std::string, Kernel, std::less<>> kernels_;
};

void add_quantizing_kernels(KernelTable& table);
void add_pointwise_kernels(KernelTable& table);
void add_reducing_kernels(KernelTable& table);
void add_movement_kernels(KernelTable& table);
void add_indexing_kernels(KernelTable& table);
void add_window_kernels(KernelTable& table);

// These convert as PyTorch does: toward zero for integers, and nonzero is true.
void store_real(Array& array, std::int64_t index, double value);
void store_integer(Array& array, std::int64_t index, std::int64_t value);
// Refuses an index outside either array.
void copy_element(Array& to, std::int64_t to_index, const Array& from, std::int64_t from_index);

inline int rank_of(const Array& array) { return static_cast<int>(array.shape.size()); }
Shape strides_of(const Shape& shape);  // row-major

// Refuses a kernel of so many steps that it would seem to hang.
void limit_work(double steps);

}  // namespace npusim::conformance::executorch
