// Arithmetic on int32 tensors, written as expressions. Each operator adds tasks to the stream.
//
// Every result saturates. NPU families differ in what a 32-bit overflow gives, so nothing here
// leaves that to them: each value carries the range that it can lie in, and an operator is one task
// if its result's range fits. Otherwise it limits its operands first, which takes more tasks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "driver/lowering/steps.h"

namespace npusim::driver::lowering {

class Workspace;

// A tensor of integers, or a number. Operators broadcast. The tensor may be stored in fewer bits.
struct Wide {
  Wide(std::int64_t number) : low(number), high(number) {}

  bool is_number() const { return space == nullptr; }
  const Shape& shape() const { return operand.shape(); }
  std::int64_t bound() const;  // the largest magnitude

  // The same integers, which the caller knows to lie in a smaller range.
  Wide within(std::int64_t least, std::int64_t most) const;
  Wide viewed(Geometry geometry) const;
  Wide slice(int dim, std::int64_t start, std::int64_t count, std::int64_t step = 1) const;
  Wide unsqueeze(int dim) const;  // -1 adds a last dimension
  Wide permute(const std::vector<int>& dims) const;
  // A view if it can be, else a copy. Either way the last dimension's elements are adjacent.
  Wide reshape(const Shape& sizes) const;

  Workspace* space = nullptr;
  Operand operand;
  int zero_point = 0;  // of the stored codes; the values are without it
  std::int64_t low;
  std::int64_t high;
  std::shared_ptr<const BufferStart> lease;
};

// Lends scratch memory to values, and takes it back when the last copy of one is gone.
class Workspace {
 public:
  explicit Workspace(const Target& call_target) : target(call_target) {}

  // `bound`, unless it is 0, is the caller's promise about the magnitudes.
  Wide load(const Operand& operand, int zero_point = 0, std::int64_t bound = 0);
  Wide constant(DataType type, const Shape& shape, std::span<const std::int64_t> values);
  // Row-major, and not yet written.
  Wide temporary(const Shape& shape, std::int64_t low, std::int64_t high,
                 DataType type = DataType::Int32);
  Wide filled(const Shape& shape, std::int64_t value);

  const Target& target;

 private:
  struct Buffer {
    std::shared_ptr<const BufferStart> start;
    std::uint64_t bytes;
  };

  std::vector<Buffer> buffers_;
};

Wide widened(const Wide& value);  // stored as int32
Wide packed(const Wide& value);   // a row-major copy

Wide operator+(const Wide& a, const Wide& b);
Wide operator-(const Wide& a, const Wide& b);
// For a caller who knows the range of a - b better than the operands' ranges tell.
Wide difference_within(const Wide& a, const Wide& b, std::int64_t least, std::int64_t most);
Wide operator*(const Wide& a, const Wide& b);
// a * b / 2^shift, from the whole product. The shift is 0 to 62.
Wide product(const Wide& a, const Wide& b, int shift, Rounding rounding = Rounding::Natural);
bool product_fits(const Wide& a, const Wide& b, int shift);
Wide lesser(const Wide& a, const Wide& b);
Wide greater(const Wide& a, const Wide& b);
Wide limited(const Wide& value, std::int64_t least, std::int64_t most);
Wide magnitude(const Wide& value);

// How far a positive value can move left, which is 0 to 30.
Wide spare_bits(const Wide& value);
// The counts are 0 to 31, and no bit may be lost on the left.
Wide shifted_left(const Wide& value, const Wide& count);
Wide shifted_right(const Wide& value, const Wide& count, Rounding rounding = Rounding::Natural);

// These write into an int32 view. It may be one of the operands, but not overlap one otherwise.
void assign(const Wide& view, const Wide& value);
// The view's range is that of its values before the call.
void add_into(const Wide& view, const Wide& term);
void max_into(const Wide& view, const Wide& value);

}  // namespace npusim::driver::lowering
