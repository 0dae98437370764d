// Operators on neighbourhoods of channels-first maps: resizing, pooling and convolution; and
// matrix products.
#include <algorithm>
#include <array>
#include <cmath>

#include "conformance/sources/executorch/call.h"

namespace npusim::conformance::executorch {
namespace {

using Pair = std::array<std::int64_t, 2>;  // height, width

// One value may stand for both axes.
Pair pair_of(const Call& call, std::size_t position, Pair otherwise, std::int64_t lowest) {
  const Shape given = call.integers(position);
  require(given.size() <= 2, "it works on two axes at most");
  const Pair pair = given.empty() ? otherwise : Pair{given.front(), given.back()};
  require(std::ranges::min(pair) >= lowest && std::ranges::max(pair) <= 1 << 16,
          "a size, stride or padding is out of range");
  return pair;
}

// An input and a result as stacks of as many planes.
struct Planes {
  explicit Planes(const Call& call) : input(call.tensor(0)), result(call.result()) {
    const int rank = rank_of(input);
    require(rank >= 3 && rank_of(result) == rank && input.size() > 0 &&
                std::equal(input.shape.begin(), input.shape.end() - 2, result.shape.begin()),
            "its result does not fit its input");
    from = {input.shape[rank - 2], input.shape[rank - 1]};
    to = {result.shape[rank - 2], result.shape[rank - 1]};
  }

  // Calls visit(index in the result, its row and column, index of the plane's start in the input).
  template <typename Visit>
  void for_each_pixel(const Visit& visit) const {
    for (std::int64_t i = 0; i < result.size(); ++i) {
      visit(i, Pair{i / to[1] % to[0], i % to[1]}, i / to[1] / to[0] * from[0] * from[1]);
    }
  }

  const Array& input;
  Array result;
  Pair from = {};
  Pair to = {};
};

// The input's distance for one step in the result. PyTorch computes it in float.
float resize_ratio(const Planes& planes, const std::vector<double>& factors, int axis) {
  if (factors.size() == 2 && factors[axis] > 0) return static_cast<float>(1 / factors[axis]);
  return static_cast<float>(planes.from[axis]) / static_cast<float>(planes.to[axis]);
}

std::int64_t index_below(float position, std::int64_t size) {
  return position < static_cast<float>(size)
             ? std::min(static_cast<std::int64_t>(position), size - 1)
             : size - 1;
}

Array resize_nearest(const Call& call) {
  Planes planes(call);
  const std::vector<double> factors = call.reals(2);
  planes.for_each_pixel([&](std::int64_t index, Pair at, std::int64_t plane) {
    for (const int axis : {0, 1}) {
      if (planes.to[axis] == planes.from[axis]) continue;
      at[axis] =
          planes.to[axis] == 2 * planes.from[axis]
              ? at[axis] / 2
              : index_below(static_cast<float>(at[axis]) * resize_ratio(planes, factors, axis),
                            planes.from[axis]);
    }
    copy_element(planes.result, index, planes.input, plane + at[0] * planes.from[1] + at[1]);
  });
  return std::move(planes.result);
}

Array resize_bilinear(const Call& call) {
  Planes planes(call);
  const bool align_corners = call.flag(2);
  const std::vector<double> factors = call.reals(3);
  const auto position = [&](std::int64_t index, int axis) {
    const auto at = static_cast<float>(index);
    if (planes.to[axis] == planes.from[axis]) return at;
    if (!align_corners)
      return std::max(resize_ratio(planes, factors, axis) * (at + 0.5F) - 0.5F, 0.0F);
    if (planes.to[axis] == 1) return 0.0F;
    return static_cast<float>(planes.from[axis] - 1) / static_cast<float>(planes.to[axis] - 1) * at;
  };
  planes.for_each_pixel([&](std::int64_t index, Pair at, std::int64_t plane) {
    Pair low = {};
    Pair high = {};
    std::array<double, 2> share = {};
    for (const int axis : {0, 1}) {
      const float exact = position(at[axis], axis);
      low[axis] = index_below(exact, planes.from[axis]);
      high[axis] = std::min(low[axis] + 1, planes.from[axis] - 1);
      share[axis] = std::min(exact - static_cast<float>(low[axis]), 1.0F);
    }
    const auto along_row = [&](std::int64_t y) {
      const std::int64_t row = plane + y * planes.from[1];
      return (1 - share[1]) * planes.input.real(row + low[1]) +
             share[1] * planes.input.real(row + high[1]);
    };
    store_real(planes.result, index,
               (1 - share[0]) * along_row(low[0]) + share[0] * along_row(high[0]));
  });
  return std::move(planes.result);
}

double sum_of_box(const Planes& planes, std::int64_t plane, Pair begin, Pair end) {
  double sum = 0;
  for (std::int64_t y = begin[0]; y < end[0]; ++y) {
    for (std::int64_t x = begin[1]; x < end[1]; ++x) {
      sum += planes.input.real(plane + y * planes.from[1] + x);
    }
  }
  return sum;
}

double area_of(Pair begin, Pair end) {
  return static_cast<double>(end[0] - begin[0]) * static_cast<double>(end[1] - begin[1]);
}

Array adaptive_average_pool(const Call& call) {
  Planes planes(call);
  planes.for_each_pixel([&](std::int64_t index, Pair at, std::int64_t plane) {
    Pair begin = {};
    Pair end = {};
    for (const int axis : {0, 1}) {
      begin[axis] = at[axis] * planes.from[axis] / planes.to[axis];
      end[axis] = ((at[axis] + 1) * planes.from[axis] + planes.to[axis] - 1) / planes.to[axis];
    }
    store_real(planes.result, index, sum_of_box(planes, plane, begin, end) / area_of(begin, end));
  });
  return std::move(planes.result);
}

struct PoolWindow {
  PoolWindow(const Call& call, const Planes& planes)
      : size(pair_of(call, 1, {0, 0}, 1)),
        stride(pair_of(call, 2, size, 1)),
        padding(pair_of(call, 3, {0, 0}, 0)) {
    require(size[0] <= 2 * planes.from[0] + 64 && size[1] <= 2 * planes.from[1] + 64,
            "its window is far larger than its input");
    limit_work(static_cast<double>(planes.result.size()) * area_of({0, 0}, size));
  }

  Pair size;
  Pair stride;
  Pair padding;
};

Array average_pool(const Call& call) {
  Planes planes(call);
  const PoolWindow window(call, planes);
  const bool counts_padding = call.flag(5);
  const double divisor = call.is_none(6) ? 0 : call.real(6);
  planes.for_each_pixel([&](std::int64_t index, Pair at, std::int64_t plane) {
    Pair begin = {};
    Pair end = {};
    for (const int axis : {0, 1}) {
      begin[axis] = at[axis] * window.stride[axis] - window.padding[axis];
      end[axis] =
          std::min(begin[axis] + window.size[axis], planes.from[axis] + window.padding[axis]);
    }
    const double padded_area = area_of(begin, end);
    for (const int axis : {0, 1}) {
      begin[axis] = std::max<std::int64_t>(begin[axis], 0);
      end[axis] = std::min(end[axis], planes.from[axis]);
    }
    const double count = divisor != 0     ? divisor
                         : counts_padding ? padded_area
                                          : area_of(begin, end);
    store_real(planes.result, index, sum_of_box(planes, plane, begin, end) / count);
  });
  return std::move(planes.result);
}

Results max_pool(const Call& call) {
  Planes planes(call);
  const PoolWindow window(call, planes);
  const Pair dilation = pair_of(call, 4, {1, 1}, 1);
  Array positions = call.result_like(planes.result.shape, 1);
  planes.for_each_pixel([&](std::int64_t index, Pair at, std::int64_t plane) {
    std::int64_t best = -1;
    for (std::int64_t tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
      const std::int64_t y =
          at[0] * window.stride[0] - window.padding[0] + tap / window.size[1] * dilation[0];
      const std::int64_t x =
          at[1] * window.stride[1] - window.padding[1] + tap % window.size[1] * dilation[1];
      if (y < 0 || y >= planes.from[0] || x < 0 || x >= planes.from[1]) continue;
      const double value = planes.input.real(plane + y * planes.from[1] + x);
      if (best < 0 || value > planes.input.real(plane + best) || std::isnan(value)) {
        best = y * planes.from[1] + x;
      }
    }
    require(best >= 0, "a window lies outside its input");
    copy_element(planes.result, index, planes.input, plane + best);
    store_integer(positions, index, best);
  });
  return {std::move(planes.result), std::move(positions)};
}

// Gives a one-dimensional convolution's tensor a width of 1.
Shape as_four_axes(Shape shape) {
  if (shape.size() == 3) shape.push_back(1);
  require(shape.size() == 4, "only convolutions in one or two dimensions are supported");
  return shape;
}

// A transposed convolution has the same taps, and moves values through them the other way.
Array convolution(const Call& call) {
  const Array& input = call.tensor(0);
  const Array& weights = call.tensor(1);
  const Array* bias = call.is_none(2) ? nullptr : &call.tensor(2);
  Array result = call.result();
  const bool transposed = call.flag(6);
  const Shape dense = as_four_axes(transposed ? result.shape : input.shape);
  const Shape strided = as_four_axes(transposed ? input.shape : result.shape);
  const Shape filter = as_four_axes(weights.shape);
  const Pair stride = pair_of(call, 3, {1, 1}, 1);
  Pair padding = pair_of(call, 4, {0, 0}, 0);
  if (rank_of(input) == 3) padding[1] = 0;
  const Pair dilation = pair_of(call, 5, {1, 1}, 1);
  const std::int64_t groups = call.integer(8);
  require(groups > 0 && dense[0] == strided[0] && filter[0] == strided[1] &&
              filter[0] % groups == 0 && filter[1] * groups == dense[1] &&
              (bias == nullptr || bias->size() == result.shape[1]),
          "its weights do not fit its input and result");
  const std::int64_t taps = product_of(filter, 1, 4);
  limit_work(static_cast<double>(reference::count_of(strided)) * static_cast<double>(taps));

  std::vector<double> sums(result.size());
  for_each_coordinate(strided, [&](std::int64_t sparse_index, const Shape& at) {
    const std::int64_t first_channel = at[1] / (filter[0] / groups) * filter[1];
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t y =
          at[2] * stride[0] - padding[0] + tap / filter[3] % filter[2] * dilation[0];
      const std::int64_t x = at[3] * stride[1] - padding[1] + tap % filter[3] * dilation[1];
      if (y < 0 || y >= dense[2] || x < 0 || x >= dense[3]) continue;
      const std::int64_t plane = at[0] * dense[1] + first_channel + tap / filter[3] / filter[2];
      const std::int64_t dense_index = (plane * dense[2] + y) * dense[3] + x;
      sums[transposed ? dense_index : sparse_index] +=
          input.real(transposed ? sparse_index : dense_index) * weights.real(at[1] * taps + tap);
    }
  });
  const std::int64_t pixels = product_of(result.shape, 2, rank_of(result));
  for (std::int64_t i = 0; i < result.size(); ++i) {
    store_real(result, i, sums[i] + (bias == nullptr ? 0 : bias->real(i / pixels % bias->size())));
  }
  return result;
}

// With `adds`, it is beta * self + alpha * (a x b).
Array matrix_product(const Call& call, bool adds) {
  const Array& a = call.tensor(adds ? 1 : 0);
  const Array& b = call.tensor(adds ? 2 : 1);
  const int rank = rank_of(a);
  require(rank == rank_of(b) && (rank == 2 || (rank == 3 && a.shape[0] == b.shape[0])) &&
              a.shape[rank - 1] == b.shape[rank - 2],
          "its matrices do not fit each other");
  const std::int64_t depth = a.shape[rank - 1];
  const Shape shape = {rank == 3 ? a.shape[0] : 1, a.shape[rank - 2], b.shape[rank - 1]};
  Array result = call.result_like(shape);
  limit_work(static_cast<double>(result.size()) * static_cast<double>(depth));
  const Array& self = call.tensor(0);
  require(!adds || reference::broadcast_shape(shape, self.shape) == shape,
          "its bias does not broadcast");
  const Shape self_strides = reference::broadcast_strides(self.shape, 3);
  const double beta = adds ? call.real(3) : 0;
  const double alpha = adds ? call.real(4) : 1;
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      sum += a.real((at[0] * shape[1] + at[1]) * depth + k) *
             b.real((at[0] * depth + k) * shape[2] + at[2]);
    }
    store_real(result, index,
               alpha * sum + (beta == 0 ? 0 : beta * self.real(offset_at(at, self_strides))));
  });
  return result;
}

}  // namespace

void add_window_kernels(KernelTable& table) {
  table.add({"upsample_nearest2d.vec_out"}, resize_nearest);
  table.add({"upsample_bilinear2d.vec_out"}, resize_bilinear);
  table.add({"_adaptive_avg_pool2d.out"}, adaptive_average_pool);
  table.add({"avg_pool2d.out"}, average_pool);
  table.add_many({"max_pool2d_with_indices.out"}, max_pool);
  table.add({"convolution.out"}, convolution);
  table.add({"mm.out", "bmm.out"}, [](const Call& call) { return matrix_product(call, false); });
  table.add({"addmm.out"}, [](const Call& call) { return matrix_product(call, true); });
}

}  // namespace npusim::conformance::executorch
