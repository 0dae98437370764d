#include "conformance/reference/movement.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "conformance/reference/indexing.h"
#include "conformance/reference/rounding.h"
#include "conformance/reference/window.h"

namespace npusim::reference {
namespace {

constexpr std::int64_t kPadding = -1;

// Element `at` of the result is input element source(at), or the filler for kPadding.
Tensor rearrange(const Tensor& input, const Shape& shape, const OutputSpec& output,
                 const std::function<std::int64_t(const Shape&)>& source,
                 const Tensor* filler = nullptr) {
  Tensor result(output, shape);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    const std::int64_t from = source(at);
    if (from != kPadding) {
      result.copy_element(index, input, from);
    } else if (filler != nullptr) {
      result.copy_element(index, *filler, 0);
    } else if (result.type() != Type::Float32) {
      result.set_integer(index, result.zero_point());
    }
  });
  return result;
}

// The same, when each axis maps its own positions: source(axis, position).
template <typename Source>
Tensor rearrange_axes(const Tensor& input, const Shape& shape, const OutputSpec& output,
                      const Source& source, const Tensor* filler = nullptr) {
  const auto flat = [&](const Shape& at) {
    std::int64_t index = 0;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const std::int64_t position = source(axis, at[axis]);
      if (position < 0 || position >= input.shape()[axis]) return kPadding;
      index = index * input.shape()[axis] + position;
    }
    return index;
  };
  return rearrange(input, shape, output, flat, filler);
}

void require_counts(const Indices& counts, std::int64_t needed) {
  require(std::ssize(counts) == needed, "an operand does not have one entry for each axis");
  for (const std::int64_t count : counts) {
    require(count >= 0 && count <= kMaxElements, "a size or an amount is negative or too large");
  }
}

Shape padded_shape(const Tensor& input, const Indices& amounts) {
  require_counts(amounts, 2 * input.rank());
  Shape shape = input.shape();
  for (int axis = 0; axis < input.rank(); ++axis) {
    shape[axis] += amounts[2 * axis] + amounts[2 * axis + 1];
  }
  return shape;
}

struct AxisSlice {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

AxisSlice resolve_slice(std::int64_t length, std::int64_t begin, std::int64_t end,
                        std::int64_t step, const SliceMasks& masks, int bit) {
  constexpr Limits<std::int64_t> kBound = {-2 * kMaxElements, 2 * kMaxElements};
  step = kBound.clamp(step);
  require(step != 0, "a step is zero");
  const auto from_start = [&](std::int64_t index) {
    return kBound.clamp(index) + (index < 0 ? length : 0);
  };
  const Limits<std::int64_t> range = {step > 0 ? 0 : -1, step > 0 ? length : length - 1};
  const std::int64_t start = step > 0 ? range.low : range.high;
  const std::int64_t first = (masks.begin & bit) != 0 ? start : range.clamp(from_start(begin));
  if ((masks.shrink & bit) != 0) {
    require(first >= 0 && first < length, "an index lies outside the input");
    return {first, 1, 1};
  }
  std::int64_t stop = masks.end_is_offset ? first + kBound.clamp(end) : from_start(end);
  stop = (masks.end & bit) != 0 ? range.low + range.high - start : range.clamp(stop);
  const std::int64_t distance = step > 0 ? stop - first : first - stop;
  return {first, step, std::max<std::int64_t>(distance + std::abs(step) - 1, 0) / std::abs(step)};
}

Tensor take_slices(const Tensor& input, const std::vector<AxisSlice>& slices,
                   const OutputSpec& output) {
  Shape shape(slices.size());
  std::ranges::transform(slices, shape.begin(), &AxisSlice::count);
  return rearrange_axes(input, shape, output, [&](int axis, std::int64_t position) {
    return slices[axis].first + position * slices[axis].step;
  });
}

// Each input gives `count` equal runs, which take turns in the result.
void interleave(const std::vector<const Tensor*>& inputs, std::int64_t count, Tensor& result) {
  if (result.size() == 0) return;
  std::int64_t start = 0;
  for (const Tensor* input : inputs) {
    const bool rescaled = input->type() == Type::UInt8 && !result.quantization().empty() &&
                          input->quantization() != result.quantization();
    const float ratio = rescaled ? input->scale() * (1 / result.scale()) : 1;
    const std::int64_t run = input->size() / count;
    for (std::int64_t i = 0; i < input->size(); ++i) {
      const std::int64_t to = i / run * (result.size() / count) + start + i % run;
      result.copy_element(to, *input, i);
      if (!rescaled) continue;
      const float steps = static_cast<float>(input->integer(i)) * ratio -
                          static_cast<float>(input->zero_point()) * ratio;
      result.set_saturated(to, round_into(steps, INT32_MIN, INT32_MAX) + result.zero_point());
    }
    start += run;
  }
}

std::int64_t checked_index(const Tensor& indices, std::int64_t at, std::int64_t length) {
  const std::int64_t index = indices.integer(at);
  require(index >= 0 && index < length, "an index lies outside the input");
  return index;
}

// The operands of SPACE_TO_BATCH_ND and its inverse, with a missing width put in.
struct SpatialBlocks {
  SpatialBlocks(const Tensor& input, const Indices& block_sizes, const Indices& pad_amounts)
      : shape(input.shape()), blocks(block_sizes), amounts(pad_amounts) {
    require(input.rank() == 3 || input.rank() == 4, "the input must have 3 or 4 dimensions");
    require_counts(blocks, input.rank() - 2);
    require_counts(amounts, 2 * (input.rank() - 2));
    if (input.rank() == 3) shape.insert(shape.begin() + 2, 1);
    blocks.resize(2, 1);
    amounts.resize(4, 0);
    require(count_of(blocks) > 0, "a block is empty");
  }

  Shape shape;
  Indices blocks;
  Indices amounts;
};

// The place that one row of coordinates names, in the leading axes of the shape.
std::int64_t row_at(const Tensor& indices, std::int64_t entry, const Shape& shape) {
  const std::int64_t length = indices.shape().back();
  std::int64_t row = 0;
  for (int axis = 0; axis < length; ++axis) {
    row = row * shape[axis] + checked_index(indices, entry * length + axis, shape[axis]);
  }
  return row;
}

}  // namespace

Tensor reshape(const Tensor& input, const Shape& shape, const OutputSpec& output) {
  require_same_type(input.type(), output.type);
  if (count_of(shape) != input.size()) {
    throw Refusal(describe(input.shape()) + " cannot be reshaped to " + describe(shape));
  }
  return Tensor::from_bytes(input.type(), shape, input.bytes(), output.quantization);
}

Tensor transpose(const Tensor& input, const Indices& order, const OutputSpec& output) {
  require(std::ssize(order) == input.rank(), "the order must name every axis once");
  const Shape input_strides = broadcast_strides(input.shape(), input.rank());
  Shape shape;
  Shape strides;
  unsigned seen = 0;
  for (const std::int64_t entry : order) {
    const int axis = checked_axis(entry, input.rank());
    seen |= 1U << axis;
    shape.push_back(input.shape()[axis]);
    strides.push_back(input_strides[axis]);
  }
  require(seen + 1 == 1U << input.rank(), "the order must name every axis once");
  return rearrange(input, shape, output, [&](const Shape& at) { return offset_at(at, strides); });
}

Tensor reverse(const Tensor& input, const Indices& axes, const OutputSpec& output) {
  std::vector<AxisSlice> slices;
  slices.reserve(input.rank());
  for (const std::int64_t length : input.shape()) slices.push_back({0, 1, length});
  for (const std::int64_t axis : axes) {
    AxisSlice& reversed = slices[checked_axis(axis, input.rank())];
    reversed = {reversed.count - 1, -1, reversed.count};
  }
  return take_slices(input, slices, output);
}

Tensor tile(const Tensor& input, const Indices& repeats, const OutputSpec& output) {
  require_counts(repeats, input.rank());
  Shape shape = input.shape();
  for (int axis = 0; axis < input.rank(); ++axis) shape[axis] *= repeats[axis];
  return rearrange_axes(input, shape, output, [&](int axis, std::int64_t position) {
    return position % input.shape()[axis];
  });
}

Tensor broadcast_to(const Tensor& input, const Shape& shape, const OutputSpec& output) {
  require(broadcast_shape(input.shape(), shape) == shape, "the input is larger than the shape");
  const Shape strides = broadcast_strides(input.shape(), static_cast<int>(shape.size()));
  return rearrange(input, shape, output, [&](const Shape& at) { return offset_at(at, strides); });
}

Tensor pad(const Tensor& input, const Indices& amounts, const Tensor* filler,
           const OutputSpec& output) {
  require(filler == nullptr || filler->size() == 1, "the padding value must be one element");
  const auto source = [&](int axis, std::int64_t position) { return position - amounts[2 * axis]; };
  return rearrange_axes(input, padded_shape(input, amounts), output, source, filler);
}

Tensor mirror_pad(const Tensor& input, const Indices& amounts, Mirror mirror,
                  const OutputSpec& output) {
  const Shape shape = padded_shape(input, amounts);
  const int skipped = mirror == Mirror::Reflect ? 1 : 0;
  for (int i = 0; i < std::ssize(amounts); ++i) {
    require(amounts[i] <= input.shape()[i / 2] - skipped, "the padding is wider than the input");
  }
  return rearrange_axes(input, shape, output, [&](int axis, std::int64_t position) {
    const std::int64_t inner = position - amounts[2 * axis];
    const std::int64_t length = input.shape()[axis];
    if (inner < 0) return skipped - 1 - inner;
    return inner < length ? inner : 2 * length - 1 - skipped - inner;
  });
}

Tensor slice(const Tensor& input, const Indices& begin, const Indices& sizes,
             const OutputSpec& output) {
  require_counts(begin, input.rank());
  require(sizes.size() == begin.size(), "an operand does not have one entry for each axis");
  std::vector<AxisSlice> slices;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const std::int64_t rest = input.shape()[axis] - begin[axis];
    const std::int64_t count = sizes[axis] == -1 ? rest : sizes[axis];
    require(count >= 0 && count <= rest, "the slice lies outside the input");
    slices.push_back({begin[axis], 1, count});
  }
  return take_slices(input, slices, output);
}

Tensor update_slice(const Tensor& input, const Tensor& update, const Indices& begin,
                    const OutputSpec& output) {
  require(update.rank() == input.rank() && std::ssize(begin) == input.rank(),
          "an operand does not have one entry for each axis");
  const Shape strides = broadcast_strides(input.shape(), input.rank());
  std::int64_t corner = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const std::int64_t room = input.shape()[axis] - update.shape()[axis];
    require(room >= 0, "the update is larger than the input");
    corner += std::clamp<std::int64_t>(begin[axis], 0, room) * strides[axis];
  }
  Tensor result = reshape(input, output.shape.value_or(input.shape()), output);
  for_each_coordinate(update.shape(), [&](std::int64_t index, const Shape& at) {
    result.copy_element(corner + offset_at(at, strides), update, index);
  });
  return result;
}

Tensor strided_slice(const Tensor& input, const Indices& begin, const Indices& end,
                     const Indices& steps, const SliceMasks& masks, const OutputSpec& output) {
  const auto entries = static_cast<int>(begin.size());
  require(
      entries <= 2 * kMaxDimensions && end.size() == begin.size() && steps.size() == begin.size(),
      "the bounds and the steps must have one length");
  std::vector<AxisSlice> slices;
  const auto take_whole_until = [&](int axis) {
    while (std::ssize(slices) < axis) slices.push_back({0, 1, input.shape()[slices.size()]});
  };
  for (int entry = 0; entry < entries; ++entry) {
    const int bit = 1 << entry;
    if ((masks.ellipsis & bit) != 0) {
      int later_axes = 0;
      for (int later = entry + 1; later < entries; ++later) {
        later_axes += (masks.new_axis >> later & 1) == 0;
      }
      take_whole_until(input.rank() - later_axes);
    } else if ((masks.new_axis & bit) == 0) {
      require(std::ssize(slices) < input.rank(), "there are more bounds than axes");
      slices.push_back(resolve_slice(input.shape()[slices.size()], begin[entry], end[entry],
                                     steps[entry], masks, bit));
    }
  }
  take_whole_until(input.rank());
  return take_slices(input, slices, output);
}

std::vector<Tensor> split(const Tensor& input, std::int64_t signed_axis, Indices sizes,
                          const std::vector<OutputSpec>& outputs) {
  const int axis = checked_axis(signed_axis, input.rank());
  const auto open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) *open = 0;
  require_counts(sizes, std::ssize(outputs));
  const std::int64_t rest = input.shape()[axis] - std::reduce(sizes.begin(), sizes.end());
  require(open != sizes.end() ? rest >= 0 : rest == 0, "the parts do not add up to the input");
  if (open != sizes.end()) *open = rest;

  std::vector<Tensor> parts;
  Indices begin(input.rank(), 0);
  Indices extent(input.rank(), -1);
  for (std::size_t part = 0; part < sizes.size(); ++part) {
    extent[axis] = sizes[part];
    parts.push_back(slice(input, begin, extent, outputs[part]));
    begin[axis] += sizes[part];
  }
  return parts;
}

Tensor concatenate(const std::vector<const Tensor*>& inputs, std::int64_t signed_axis,
                   const OutputSpec& output) {
  require(!inputs.empty(), "there is nothing to join");
  const int axis = checked_axis(signed_axis, inputs[0]->rank());
  Shape shape = inputs[0]->shape();
  std::int64_t total = 0;
  for (const Tensor* input : inputs) {
    require(input->rank() == inputs[0]->rank(), "the inputs' shapes do not fit together");
    shape[axis] = input->shape()[axis];
    require(input->shape() == shape, "the inputs' shapes do not fit together");
    total += shape[axis];
  }
  shape[axis] = total;
  Tensor result(output, shape);
  interleave(inputs, product_of(shape, 0, axis), result);
  return result;
}

Tensor stack(const std::vector<const Tensor*>& inputs, std::int64_t signed_axis,
             const OutputSpec& output) {
  require(!inputs.empty(), "there is nothing to join");
  const int axis = checked_axis(signed_axis, inputs[0]->rank() + 1);
  Shape shape = inputs[0]->shape();
  for (const Tensor* input : inputs) {
    require(input->shape() == shape, "the inputs' shapes do not fit together");
  }
  shape.insert(shape.begin() + axis, std::ssize(inputs));
  Tensor result(output, shape);
  interleave(inputs, product_of(shape, 0, axis), result);
  return result;
}

Tensor gather(const Tensor& input, const Tensor& indices, std::int64_t signed_axis, int batch_axes,
              const OutputSpec& output) {
  const Shape& from = input.shape();
  const int axis = checked_axis(signed_axis, input.rank());
  if (batch_axes < 0) batch_axes += indices.rank();
  require(batch_axes >= 0 && batch_axes <= std::min(axis, indices.rank()) &&
              std::equal(from.begin(), from.begin() + batch_axes, indices.shape().begin()),
          "the batch axes do not fit the operands");
  Shape shape(from.begin(), from.begin() + axis);
  shape.insert(shape.end(), indices.shape().begin() + batch_axes, indices.shape().end());
  shape.insert(shape.end(), from.begin() + axis + 1, from.end());
  const Shape walk = {product_of(from, 0, batch_axes), product_of(from, batch_axes, axis),
                      product_of(indices.shape(), batch_axes, indices.rank()),
                      product_of(from, axis + 1, input.rank())};
  const OutputSpec shaped = {output.type, output.quantization, output.shape.value_or(shape)};
  return rearrange(input, walk, shaped, [&](const Shape& at) {
    const std::int64_t index = checked_index(indices, at[0] * walk[2] + at[2], from[axis]);
    return ((at[0] * walk[1] + at[1]) * from[axis] + index) * walk[3] + at[3];
  });
}

Tensor gather_nd(const Tensor& input, const Tensor& indices, const OutputSpec& output) {
  require(indices.rank() > 0 && indices.shape().back() <= input.rank(),
          "the coordinates are longer than the input has axes");
  const auto length = static_cast<int>(indices.shape().back());
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  const Shape walk = {count_of(shape), product_of(input.shape(), length, input.rank())};
  shape.insert(shape.end(), input.shape().begin() + length, input.shape().end());
  const OutputSpec shaped = {output.type, output.quantization, output.shape.value_or(shape)};
  return rearrange(input, walk, shaped, [&](const Shape& at) {
    return row_at(indices, at[0], input.shape()) * walk[1] + at[1];
  });
}

Tensor scatter_nd(const Tensor& indices, const Tensor& updates, const Shape& shape,
                  const OutputSpec& output) {
  require_same_type(updates.type(), output.type);
  Tensor result(output, shape);
  require(result.shape() == shape && indices.rank() > 0 && indices.shape().back() <= result.rank(),
          "the coordinates do not fit the shape");
  const auto length = static_cast<int>(indices.shape().back());
  Shape wanted(indices.shape().begin(), indices.shape().end() - 1);
  wanted.insert(wanted.end(), shape.begin() + length, shape.end());
  require(updates.shape() == wanted, "the updates do not fit the coordinates");
  const std::int64_t width = product_of(shape, length, result.rank());
  for (std::int64_t i = 0; i < updates.size(); ++i) {
    const std::int64_t at = row_at(indices, i / width, shape) * width + i % width;
    if (result.type() == Type::Float32) {
      result.set_real(at, result.real(at) + updates.real(i));
    } else if (result.type() == Type::Bool) {
      result.set_integer(at, result.integer(at) | updates.integer(i));
    } else {
      const std::uint64_t sum = static_cast<std::uint64_t>(result.integer(at)) + updates.integer(i);
      result.set_integer(at, static_cast<std::int64_t>(sum));
    }
  }
  return result;
}

Tensor space_to_depth(const Tensor& input, std::int64_t block, const OutputSpec& output) {
  const Nhwc in(input.shape());
  require(block > 0 && in.height % block == 0 && in.width % block == 0,
          "the block does not divide the input");
  const Shape shape = {in.batches, in.height / block, in.width / block, in.depth * block * block};
  return rearrange(input, shape, output, [&](const Shape& at) {
    const std::int64_t cell = at[3] / in.depth;
    return in.pixel(at[0], at[1] * block + cell / block, at[2] * block + cell % block) +
           at[3] % in.depth;
  });
}

Tensor depth_to_space(const Tensor& input, std::int64_t block, const OutputSpec& output) {
  const Nhwc in(input.shape());
  require(block > 0 && block <= in.depth && in.depth % (block * block) == 0,
          "the block does not divide the input");
  const Shape shape = {in.batches, in.height * block, in.width * block, in.depth / block / block};
  return rearrange(input, shape, output, [&](const Shape& at) {
    const std::int64_t cell = at[1] % block * block + at[2] % block;
    return in.pixel(at[0], at[1] / block, at[2] / block) + cell * shape[3] + at[3];
  });
}

Tensor space_to_batch(const Tensor& input, const Indices& blocks, const Indices& amounts,
                      const OutputSpec& output) {
  const SpatialBlocks s(input, blocks, amounts);
  const Nhwc in(s.shape);
  const std::int64_t height = in.height + s.amounts[0] + s.amounts[1];
  const std::int64_t width = in.width + s.amounts[2] + s.amounts[3];
  require(height % s.blocks[0] == 0 && width % s.blocks[1] == 0,
          "the block does not divide the input");
  const Shape shape = {in.batches * count_of(s.blocks), height / s.blocks[0], width / s.blocks[1],
                       in.depth};
  return rearrange(input, shape, output, [&](const Shape& at) {
    const std::int64_t cell = at[0] / in.batches;
    const std::int64_t y = at[1] * s.blocks[0] + cell / s.blocks[1] - s.amounts[0];
    const std::int64_t x = at[2] * s.blocks[1] + cell % s.blocks[1] - s.amounts[2];
    if (y < 0 || y >= in.height || x < 0 || x >= in.width) return kPadding;
    return in.pixel(at[0] % in.batches, y, x) + at[3];
  });
}

Tensor batch_to_space(const Tensor& input, const Indices& blocks, const Indices& amounts,
                      const OutputSpec& output) {
  const SpatialBlocks s(input, blocks, amounts);
  const Nhwc in(s.shape);
  require(in.batches % count_of(s.blocks) == 0, "the block does not divide the input");
  const Shape shape = {in.batches / count_of(s.blocks),
                       in.height * s.blocks[0] - s.amounts[0] - s.amounts[1],
                       in.width * s.blocks[1] - s.amounts[2] - s.amounts[3], in.depth};
  return rearrange(input, shape, output, [&](const Shape& at) {
    const std::int64_t y = at[1] + s.amounts[0];
    const std::int64_t x = at[2] + s.amounts[2];
    const std::int64_t cell = y % s.blocks[0] * s.blocks[1] + x % s.blocks[1];
    return in.pixel(cell * shape[0] + at[0], y / s.blocks[0], x / s.blocks[1]) + at[3];
  });
}

}  // namespace npusim::reference
