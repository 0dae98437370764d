// TOSA's operators that only move elements.
#include <algorithm>

#include "conformance/reference/tosa/evaluation.h"

namespace npusim::reference::tosa {
namespace {

// source(axis, coordinate in the result) gives the input's index along that axis. Elements whose
// source lies outside the input are `filler`.
template <typename Source>
void rearrange(Evaluation& call, const Shape& shape, const Source& source,
               std::int64_t filler = 0) {
  const Tensor& input = call.input(0);
  call.expect_shape(shape);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    std::int64_t offset = 0;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const std::int64_t from = source(axis, at);
      if (from < 0 || from >= input.shape()[axis]) return call.put(index, filler);
      offset = offset * input.shape()[axis] + from;
    }
    call.put(index, input.integer(offset));
  });
}

void copy(Evaluation& call) {
  const Tensor& input = call.input(0);
  require(input.size() == count_of(call.shape()), "its result has another number of elements");
  for (std::int64_t i = 0; i < input.size(); ++i) call.put(i, input.integer(i));
}

void reshape(Evaluation& call) {
  Shape wanted = call.list_input(1, call.shape().size());
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (wanted[axis] == -1) wanted[axis] = call.shape()[axis];
  }
  call.expect_shape(wanted);
  copy(call);
}

void pad(Evaluation& call) {
  Shape shape = call.input(0).shape();
  const Shape amounts = call.list_input(1, 2 * shape.size());
  for (std::size_t i = 0; i < amounts.size(); ++i) shape[i / 2] += amounts[i];
  rearrange(
      call, shape, [&](std::size_t axis, const Shape& at) { return at[axis] - amounts[2 * axis]; },
      call.scalar_input(2));
}

void slice(Evaluation& call) {
  const Shape& whole = call.input(0).shape();
  const Shape start = call.list_input(1, whole.size());
  const Shape size = call.list_input(2, whole.size());
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    require(start[axis] >= 0 && start[axis] + size[axis] <= whole[axis],
            "it reaches outside its input");
  }
  rearrange(call, size, [&](int axis, const Shape& at) { return at[axis] + start[axis]; });
}

void tile(Evaluation& call) {
  const Shape& whole = call.input(0).shape();
  Shape shape = call.list_input(1, whole.size());
  for (std::size_t axis = 0; axis < whole.size(); ++axis) shape[axis] *= whole[axis];
  rearrange(call, shape, [&](int axis, const Shape& at) { return at[axis] % whole[axis]; });
}

void reverse(Evaluation& call) {
  const Shape& shape = call.input(0).shape();
  const int reversed = call.axis();
  rearrange(call, shape, [&](int axis, const Shape& at) {
    return axis == reversed ? shape[axis] - 1 - at[axis] : at[axis];
  });
}

void transpose(Evaluation& call) {
  const Shape& whole = call.input(0).shape();
  const Shape order = call.list_attribute("perms", whole.size());
  Shape shape(whole.size());
  Shape places(whole.size());
  for (std::int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    places[axis] = std::ranges::find(order, axis) - order.begin();
    require(places[axis] < std::ssize(order), "its permutation does not name each axis once");
    shape[places[axis]] = whole[axis];
  }
  rearrange(call, shape, [&](int axis, const Shape& at) { return at[places[axis]]; });
}

void concatenate(Evaluation& call) {
  const int axis = call.axis();
  Shape shape = call.input(0).shape();
  shape[axis] = 0;
  for (const Tensor& part : call.inputs()) {
    require(part.rank() == std::ssize(shape), "its inputs differ in rank");
    Shape grown = part.shape();
    grown[axis] = shape[axis];
    require(grown == shape, "its inputs do not fit each other");
    shape[axis] += part.shape()[axis];
  }
  call.expect_shape(shape);
  const auto rank = static_cast<int>(shape.size());
  const std::int64_t row = product_of(shape, axis, rank);
  std::int64_t start = 0;
  for (const Tensor& part : call.inputs()) {
    const std::int64_t run = product_of(part.shape(), axis, rank);
    for (std::int64_t i = 0; i < part.size(); ++i) {
      call.put(i / run * row + start + i % run, part.integer(i));
    }
    start += run;
  }
}

// Calls visit(element of the picked rows, element of the first input). The first input is
// [batches, rows, depth], and the indices are [batches, picked rows].
template <typename Visit>
void for_each_picked(Evaluation& call, const Visit& visit) {
  const Shape& shape = call.input(0, 3).shape();
  const Tensor& indices = call.input(1, 2);
  require(indices.shape()[0] == shape[0] && shape[1] > 0, "its indices do not fit its input");
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const std::int64_t row = std::clamp<std::int64_t>(indices.integer(i), 0, shape[1] - 1);
    call.assume(row == indices.integer(i), "an index is out of range");
    const std::int64_t start = (i / indices.shape()[1] * shape[1] + row) * shape[2];
    for (std::int64_t c = 0; c < shape[2]; ++c) visit(i * shape[2] + c, start + c);
  }
}

Shape picked_shape(const Evaluation& call) {
  const Shape& indices = call.input(1, 2).shape();
  return {indices[0], indices[1], call.input(0, 3).shape()[2]};
}

void gather(Evaluation& call) {
  call.expect_shape(picked_shape(call));
  const Tensor& input = call.input(0);
  for_each_picked(call, [&](std::int64_t picked, std::int64_t whole) {
    call.put(picked, input.integer(whole));
  });
}

void scatter(Evaluation& call) {
  call.expect_shape(call.input(0).shape());
  const Tensor& rows = call.input(2);
  require(rows.shape() == picked_shape(call), "its rows do not fit its indices");
  copy(call);
  std::vector<bool> written(call.input(0).size());
  for_each_picked(call, [&](std::int64_t picked, std::int64_t whole) {
    call.assume(!written[whole], "an index is repeated");
    written[whole] = true;
    call.put(whole, rows.integer(picked));
  });
}

}  // namespace

Kernels movement_kernels() {
  return {{"IDENTITY", copy},       {"RESHAPE", reshape},    {"PAD", pad},
          {"SLICE", slice},         {"TILE", tile},          {"REVERSE", reverse},
          {"TRANSPOSE", transpose}, {"CONCAT", concatenate}, {"GATHER", gather},
          {"SCATTER", scatter}};
}

}  // namespace npusim::reference::tosa
