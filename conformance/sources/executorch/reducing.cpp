// Operators that work on whole lanes of a tensor: sums, extremes, orders and normalizations.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/sources/executorch/call.h"

namespace npusim::conformance::executorch {
namespace {

using Lane = std::vector<std::int64_t>;  // indices of elements

// A tensor's elements, grouped so that those of a lane differ only along the chosen axes.
class Lanes {
 public:
  // No axes stand for all of them.
  Lanes(const Shape& shape, const Shape& axes) {
    const int rank = static_cast<int>(shape.size());
    std::vector<bool> chosen(std::max(rank, 1), axes.empty());
    for (const std::int64_t axis : axes) chosen[checked_axis(axis, std::max(rank, 1))] = true;
    const Shape strides = strides_of(shape);
    for (int axis = 0; axis < rank; ++axis) {
      Lane& offsets = chosen[axis] ? members_ : starts_;
      Lane extended;
      for (const std::int64_t offset : offsets) {
        for (std::int64_t i = 0; i < shape[axis]; ++i)
          extended.push_back(offset + i * strides[axis]);
      }
      offsets = std::move(extended);
    }
  }

  std::int64_t count() const { return std::ssize(starts_); }
  std::int64_t length() const { return std::ssize(members_); }
  Lane operator[](std::int64_t lane) const {
    Lane indices = members_;
    for (std::int64_t& index : indices) index += starts_[lane];
    return indices;
  }

 private:
  Lane starts_ = {0};
  Lane members_ = {0};
};

// Calls reduce(input, lane, result, index in the result).
template <typename Reduce>
Array reduce_lanes(const Call& call, const Shape& axes, const Reduce& reduce) {
  const Array& input = call.tensor(0);
  const Lanes lanes(input.shape, axes);
  Array result = call.result_like({lanes.count()});
  for (std::int64_t i = 0; i < lanes.count(); ++i) reduce(input, lanes[i], result, i);
  return result;
}

double sum_of(const Array& input, const Lane& lane) {
  double sum = 0;
  for (const std::int64_t index : lane) sum += input.real(index);
  return sum;
}

double mean_of(const Array& input, const Lane& lane) {
  return sum_of(input, lane) / static_cast<double>(lane.size());
}

double variance_of(const Array& input, const Lane& lane, double correction) {
  const double mean = mean_of(input, lane);
  double squares = 0;
  for (const std::int64_t i : lane) squares += (input.real(i) - mean) * (input.real(i) - mean);
  return squares / std::max(static_cast<double>(lane.size()) - correction, 0.0);
}

// A sum or a product so far. Integers wrap.
class Accumulator {
 public:
  explicit Accumulator(bool multiplies)
      : multiplies_(multiplies), real_(multiplies ? 1 : 0), whole_(multiplies ? 1 : 0) {}

  void take(const Array& input, std::int64_t index) {
    real_ = multiplies_ ? real_ * input.real(index) : real_ + input.real(index);
    is_real_ = is_float(input.type);
    if (is_real_) return;
    const auto value = static_cast<std::uint64_t>(input.integer(index));
    whole_ = multiplies_ ? whole_ * value : whole_ + value;
  }

  void store(Array& result, std::int64_t index) const {
    is_real_ ? store_real(result, index, real_)
             : store_integer(result, index, static_cast<std::int64_t>(whole_));
  }

 private:
  bool multiplies_;
  bool is_real_ = false;
  double real_;
  std::uint64_t whole_;
};

Array accumulate(const Call& call, const Shape& axes, bool multiplies) {
  return reduce_lanes(call, axes,
                      [=](const Array& input, const Lane& lane, Array& result, std::int64_t at) {
                        Accumulator total(multiplies);
                        for (const std::int64_t index : lane) total.take(input, index);
                        total.store(result, at);
                      });
}

Array cumulative_sum(const Call& call) {
  const Array& input = call.tensor(0);
  const Lanes lanes(input.shape, {call.integer(1)});
  Array result = call.result_like(input.shape);
  for (std::int64_t i = 0; i < lanes.count(); ++i) {
    Accumulator total(false);
    for (const std::int64_t index : lanes[i]) {
      total.take(input, index);
      total.store(result, index);
    }
  }
  return result;
}

// As PyTorch sorts: NaN is the largest.
bool is_less(const Array& input, std::int64_t a, std::int64_t b) {
  if (!is_float(input.type)) return input.integer(a) < input.integer(b);
  return !std::isnan(input.real(a)) && (std::isnan(input.real(b)) || input.real(a) < input.real(b));
}

// The position in the lane of the first extreme value, or of the first NaN.
std::int64_t extreme_of(const Array& input, const Lane& lane, bool largest) {
  require(!lane.empty(), "it has no elements to choose from");
  std::int64_t best = 0;
  for (std::int64_t i = 0; i < std::ssize(lane); ++i) {
    if (std::isnan(input.real(lane[i]))) return i;
    if (largest ? is_less(input, lane[best], lane[i]) : is_less(input, lane[i], lane[best]))
      best = i;
  }
  return best;
}

Array extreme_values(const Call& call, const Shape& axes, bool largest) {
  return reduce_lanes(call, axes,
                      [=](const Array& input, const Lane& lane, Array& result, std::int64_t at) {
                        copy_element(result, at, input, lane[extreme_of(input, lane, largest)]);
                      });
}

Array extreme_positions(const Call& call, bool largest, std::size_t which_result) {
  const Array& input = call.tensor(0);
  const Lanes lanes(input.shape, call.integers(1));
  Array result = call.result_like({lanes.count()}, which_result);
  for (std::int64_t i = 0; i < lanes.count(); ++i) {
    store_integer(result, i, extreme_of(input, lanes[i], largest));
  }
  return result;
}

// The first `count` values of each sorted lane, and their positions. Equal values keep their order.
Results first_in_order(const Call& call, std::int64_t count, int axis, bool descending) {
  const Array& input = call.tensor(0);
  const Lanes lanes(input.shape, {axis});
  require(count >= 0 && count <= lanes.length(), "it asks for more values than there are");
  Shape shape = input.shape;
  if (!shape.empty()) shape[axis] = count;
  Results results = {call.result_like(shape, 0), call.result_like(shape, 1)};
  const Lanes targets(shape, {axis});
  for (std::int64_t i = 0; i < lanes.count(); ++i) {
    const Lane lane = lanes[i];
    const Lane target = targets[i];
    Lane order(lane.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
      return descending ? is_less(input, lane[b], lane[a]) : is_less(input, lane[a], lane[b]);
    });
    for (std::int64_t k = 0; k < count; ++k) {
      copy_element(results[0], target[k], input, lane[order[k]]);
      store_integer(results[1], target[k], order[k]);
    }
  }
  return results;
}

Array softmax(const Call& call, bool logarithm) {
  const Array& input = call.tensor(0);
  const Lanes lanes(input.shape, {call.integer(1)});
  Array result = call.result_like(input.shape);
  for (std::int64_t i = 0; i < lanes.count() && lanes.length() > 0; ++i) {
    const Lane lane = lanes[i];
    const double largest = input.real(lane[extreme_of(input, lane, true)]);
    double sum = 0;
    for (const std::int64_t index : lane) sum += std::exp(input.real(index) - largest);
    for (const std::int64_t index : lane) {
      const double shifted = input.real(index) - largest;
      store_real(result, index, logarithm ? shifted - std::log(sum) : std::exp(shifted) / sum);
    }
  }
  return result;
}

// An optional weight or bias, which has a value for each of `count` channels.
std::vector<double> channel_values(const Call& call, std::size_t position, std::int64_t count,
                                   double otherwise) {
  std::vector<double> values(count, otherwise);
  if (call.is_none(position)) return values;
  const Array& given = call.tensor(position);
  require(given.size() == count, "it needs one weight and one bias for each channel");
  for (std::int64_t i = 0; i < count; ++i) values[i] = given.real(i);
  return values;
}

// How the elements of a tensor fall into channels: so many in a row belong to each in turn.
struct ChannelLayout {
  std::int64_t channels = 1;
  std::int64_t run = 1;
};

// Brings each of `rows` equal parts to mean 0 and variance 1, and applies the channels' weights
// and biases. The other results are the means and the inverse deviations.
Results normalize_rows(const Call& call, std::int64_t rows, ChannelLayout layout,
                       std::size_t weight_position, double epsilon) {
  const Array& input = call.tensor(0);
  require(rows > 0 && input.size() > 0 && input.size() % rows == 0,
          "its groups do not fit its input");
  const std::vector<double> weights = channel_values(call, weight_position, layout.channels, 1);
  const std::vector<double> biases = channel_values(call, weight_position + 1, layout.channels, 0);
  Results results = {call.result_like(input.shape), call.result_like({rows}, 1),
                     call.result_like({rows}, 2)};
  const Lanes lanes({rows, input.size() / rows}, {1});
  for (std::int64_t row = 0; row < rows; ++row) {
    const Lane lane = lanes[row];
    const double mean = mean_of(input, lane);
    const double inverse = 1 / std::sqrt(variance_of(input, lane, 0) + epsilon);
    for (const std::int64_t i : lane) {
      const std::int64_t channel = i / layout.run % layout.channels;
      store_real(results[0], i,
                 (input.real(i) - mean) * inverse * weights[channel] + biases[channel]);
    }
    store_real(results[1], row, mean);
    store_real(results[2], row, inverse);
  }
  return results;
}

ChannelLayout second_axis(const Array& input) {
  require(rank_of(input) >= 2, "its input has no channels");
  return {input.shape[1], product_of(input.shape, 2, rank_of(input))};
}

Results layer_norm(const Call& call) {
  const std::int64_t width = reference::count_of(call.integers(1));
  require(width > 0, "its shape is empty");
  return normalize_rows(call, call.tensor(0).size() / width, {width, 1}, 2, call.real(4));
}

Results group_norm(const Call& call) {
  const ChannelLayout layout = second_axis(call.tensor(0));
  return normalize_rows(call, call.tensor(0).shape[0] * call.integer(6), layout, 1, call.real(7));
}

Results batch_norm(const Call& call) {
  const Array& input = call.tensor(0);
  const auto [channels, run] = second_axis(input);
  const std::vector<double> weights = channel_values(call, 1, channels, 1);
  const std::vector<double> biases = channel_values(call, 2, channels, 0);
  const std::vector<double> means = channel_values(call, 3, channels, 0);
  const std::vector<double> variances = channel_values(call, 4, channels, 1);
  const double epsilon = call.real(6);
  Results results = {call.result_like(input.shape), call.result(1), call.result(2)};
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const std::int64_t c = i / run % channels;
    const double normal = (input.real(i) - means[c]) / std::sqrt(variances[c] + epsilon);
    store_real(results[0], i, normal * weights[c] + biases[c]);
  }
  return results;
}

Array mean(const Call& call, const Shape& axes) {
  return reduce_lanes(call, axes,
                      [](const Array& input, const Lane& lane, Array& result, std::int64_t at) {
                        store_real(result, at, mean_of(input, lane));
                      });
}

Array variance(const Call& call) {
  const double correction = call.is_none(2) ? 1 : call.real(2);
  return reduce_lanes(call, call.integers(1),
                      [=](const Array& input, const Lane& lane, Array& result, std::int64_t at) {
                        store_real(result, at, variance_of(input, lane, correction));
                      });
}

Array any(const Call& call) {
  return reduce_lanes(call, call.integers(1),
                      [](const Array& input, const Lane& lane, Array& result, std::int64_t at) {
                        const auto is_true = [&](std::int64_t index) {
                          return input.real(index) != 0;
                        };
                        store_integer(result, at, std::ranges::any_of(lane, is_true) ? 1 : 0);
                      });
}

void add_extremes(KernelTable& table, const std::string& name, bool largest) {
  table.add({"a" + name + ".out", name + ".unary_out"},
            [=](const Call& call) { return extreme_values(call, call.integers(1), largest); });
  table.add({"arg" + name + ".out"},
            [=](const Call& call) { return extreme_positions(call, largest, 0); });
  table.add_many({name + ".dim_" + name}, [=](const Call& call) {
    return Results{extreme_values(call, call.integers(1), largest),
                   extreme_positions(call, largest, 1)};
  });
}

}  // namespace

void add_reducing_kernels(KernelTable& table) {
  table.add({"sum.IntList_out"},
            [](const Call& call) { return accumulate(call, call.integers(1), false); });
  table.add({"prod.int_out"},
            [](const Call& call) { return accumulate(call, call.integers(1), true); });
  table.add({"prod.out"}, [](const Call& call) { return accumulate(call, {}, true); });
  table.add({"mean.out"}, [](const Call& call) { return mean(call, call.integers(1)); });
  table.add({"mean.dtype_out"}, [](const Call& call) { return mean(call, {}); });
  table.add({"var.out", "var.correction_out"}, variance);
  table.add({"any.out", "any.dims_out", "any.all_out"}, any);
  table.add({"cumsum.out"}, cumulative_sum);
  add_extremes(table, "max", true);
  add_extremes(table, "min", false);
  table.add_many({"topk.values"}, [](const Call& call) {
    return first_in_order(call, call.integer(1), call.axis(2), call.flag(3));
  });
  table.add_many({"sort.values"}, [](const Call& call) {
    const Shape& shape = call.tensor(0).shape;
    return first_in_order(call, shape.empty() ? 1 : shape[call.axis(1)], call.axis(1),
                          call.flag(2));
  });
  table.add({"_softmax.out"}, [](const Call& call) { return softmax(call, false); });
  table.add({"_log_softmax.out"}, [](const Call& call) { return softmax(call, true); });
  table.add_many({"native_layer_norm.out"}, layer_norm);
  table.add_many({"native_group_norm.out"}, group_norm);
  table.add_many({"_native_batch_norm_legit_no_training.out"}, batch_norm);
}

}  // namespace npusim::conformance::executorch
