#include "driver/graph/import_slices.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cstdlib>

#include "driver/graph/views.h"

namespace npusim::driver::graph {
namespace {

class SliceViewBuilder {
 public:
  explicit SliceViewBuilder(const Shape& input) : whole_(row_major(input)) {}

  std::int64_t dimensions_left() const { return std::ssize(whole_.shape) - dim_; }

  void add_new_dimension() {
    view_.shape.push_back(1);
    view_.strides.push_back(1);
  }

  // An absent bound is open. A negative one counts from the end, and both are then clamped.
  void take(std::optional<std::int64_t> begin, std::optional<std::int64_t> end, std::int64_t step,
            bool end_is_length = false) {
    const std::int64_t size = next_size();
    const auto place = [&](std::int64_t bound) {
      return std::clamp<std::int64_t>(bound < 0 ? bound + size : bound, step > 0 ? 0 : -1,
                                      step > 0 ? size : size - 1);
    };
    const std::int64_t first = begin ? place(*begin) : (step > 0 ? 0 : size - 1);
    const std::int64_t last =
        end ? place(*end + (end_is_length ? first : 0)) : (step > 0 ? size : -1);
    const std::int64_t distance = std::max<std::int64_t>(step > 0 ? last - first : first - last, 0);
    const std::int64_t count = (distance + std::abs(step) - 1) / std::abs(step);
    view_.shape.push_back(count);
    view_.strides.push_back(whole_.strides[dim_] * (count > 1 ? step : 1));
    if (count > 0) view_.offset += first * whole_.strides[dim_];
    ++dim_;
  }

  void select(std::int64_t index) {
    const std::int64_t size = next_size();
    if (index < -size || index >= size) {
      throw Error(fmt::format("index {} is outside a dimension of {}", index, size));
    }
    view_.offset += (index < 0 ? index + size : index) * whole_.strides[dim_++];
  }

  Geometry finish() {
    while (dimensions_left() > 0) take({}, {}, 1);
    return view_;
  }

 private:
  std::int64_t next_size() const {
    if (dimensions_left() == 0) throw Error("it has more indices than its input has dimensions");
    return whole_.shape[dim_];
  }

  Geometry whole_;
  Geometry view_;
  std::int64_t dim_ = 0;
};

}  // namespace

Geometry strided_slice_view(const Shape& input, const Shape& begins, const Shape& ends,
                            const Shape& steps, const tflite::Options& options) {
  const int entries = static_cast<int>(begins.size());
  if (ends.size() != begins.size() || steps.size() != begins.size() || entries > 2 * kMaxRank ||
      std::ranges::count(steps, 0) > 0) {
    throw Error("it needs as many begins, ends and strides, and no stride of 0");
  }
  const auto masked = [&](std::string_view mask, int entry) {
    return (options.integer(mask) >> entry & 1) != 0;
  };
  SliceViewBuilder builder(input);
  for (int i = 0; i < entries; ++i) {
    if (masked("ellipsis_mask", i)) {
      int later = 0;
      for (int j = i + 1; j < entries; ++j) later += !masked("new_axis_mask", j);
      while (builder.dimensions_left() > later) builder.take({}, {}, 1);
    } else if (masked("new_axis_mask", i)) {
      builder.add_new_dimension();
    } else if (masked("shrink_axis_mask", i)) {
      if (steps[i] < 0) throw Error("it drops a dimension with a negative stride");
      builder.select(masked("begin_mask", i) ? 0 : begins[i]);
    } else {
      builder.take(masked("begin_mask", i) ? std::nullopt : std::optional(begins[i]),
                   masked("end_mask", i) ? std::nullopt : std::optional(ends[i]), steps[i],
                   options.integer("offset") != 0);
    }
  }
  return builder.finish();
}

Geometry transpose_view(const Shape& input, const Shape& permutation) {
  const std::int64_t rank = std::ssize(input);
  const Geometry whole = row_major(input);
  Geometry view;
  std::vector<bool> taken(rank);
  for (const std::int64_t entry : permutation) {
    const std::int64_t dim = entry < 0 ? entry + rank : entry;
    if (dim < 0 || dim >= rank || taken[dim]) break;
    taken[dim] = true;
    view.shape.push_back(whole.shape[dim]);
    view.strides.push_back(whole.strides[dim]);
  }
  if (std::ssize(view.shape) != rank || std::ssize(permutation) != rank) {
    throw Error(
        fmt::format("{} is no permutation of {} dimensions", shape_string(permutation), rank));
  }
  return view;
}

}  // namespace npusim::driver::graph
