// The calls that only training needs: a max pool's gradient, split weights, and LAMB.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "driver/lowering/fixed_point.h"
#include "driver/lowering/functions.h"
#include "driver/lowering/window_axis.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "model/base/integers.h"

namespace npusim::driver::lowering {
namespace {

constexpr std::int64_t kHalfWord = 65536;
constexpr int kUpdateBits = 24;  // the fraction bits of LAMB's update

// The outputs for which one tap is no padding, and the inputs that it then reads.
struct TapRun {
  Indices outputs;
  Indices inputs;
};

std::vector<TapRun> tap_runs(const WindowAxis& axis) {
  std::vector<TapRun> runs;
  for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
    const std::int64_t offset = tap * axis.dilation - axis.pad_before;
    const std::int64_t first = offset < 0 ? ceil_div(-offset, axis.stride) : 0;
    const std::int64_t end = std::min(axis.outputs, ceil_div(axis.inputs - offset, axis.stride));
    if (first >= end) continue;
    runs.push_back(
        {{first, end - first}, {first * axis.stride + offset, end - first, axis.stride}});
  }
  return runs;
}

// The most windows that hold one input.
std::int64_t overlap_of(const WindowAxis& axis) {
  return std::min(axis.taps, ceil_div((axis.taps - 1) * axis.dilation + 1, axis.stride));
}

Wide pixels_of(const Wide& images, const Indices& rows, const Indices& columns) {
  return images.slice(1, rows.start, rows.count, rows.step)
      .slice(2, columns.start, columns.count, columns.step);
}

// value * factor * 2^exponent, for a factor of any size.
Wide times_real(const Wide& value, double factor, const Wide& exponent) {
  int power = 0;
  const auto mantissa = static_cast<std::int64_t>(std::ldexp(std::frexp(factor, &power), 31));
  return times_power_of_two(product(value, mantissa, 31), exponent + power);
}

// mean / (sqrt(square) + epsilon), with kUpdateBits. A square below one code counts as one, so that
// one that has underflowed shortens the step.
Wide adam_direction(const Real& mean, const Real& square, double epsilon) {
  const SquareRoot root = square_root(greater(square.codes, 1));
  const double root_unit = std::sqrt(square.scale / 0x1p27);
  int dropped = 0;
  while (dropped < 62 && epsilon / std::ldexp(root_unit, dropped) > 0x1p30) ++dropped;
  const double unit = std::ldexp(root_unit, dropped);
  const Wide divisor = product(shifted_right(root.root, root.shift), 1, dropped) +
                       std::llround(std::min(epsilon / unit, 0x1p30));
  const Reciprocal inverse = reciprocal(greater(divisor, 1));

  const Wide dividend = greater(mean.codes, -INT32_MAX);
  const Wide shift = spare_bits(greater(magnitude(dividend), 1));
  const Wide quotient = product(shifted_left(dividend, shift), inverse.mantissa, 31);
  return times_real(quotient, std::ldexp(mean.scale / unit, kUpdateBits + 31 - 60),
                    inverse.shift - shift);
}

// rate * update * |weights| / |update| in the weights' codes. The ratio is 1 for weights of 0.
Wide trusted_step(const Real& weights, const Wide& update, double rate) {
  const Shape flat = {element_count(update.shape())};
  const NormalizedRows size = normalized_rows(weights.codes.reshape(flat), 0);
  const NormalizedRows direction = normalized_rows(update.reshape(flat), 0);
  const Wide has_size = lesser(size.peak, 1);
  const Wide scaled = times_real(product(direction.codes, size.root * has_size, 30), rate,
                                 size.exponent + (30 - direction.fraction_bits));
  const Wide plain = update * (1 - has_size);
  return scaled.reshape(update.shape()) +
         in_units({plain, std::ldexp(rate, -kUpdateBits)}, weights.scale);
}

}  // namespace

// Tap by tap, a window gives its gradient to the first input that equals its maximum.
void lower_max_pool_backward(const Target& target, const Call& call, Inputs inputs,
                             const Operand& output) {
  if (std::int64_t{call.kernel.height} * call.kernel.width > kMaxPoolCells) {
    refuse_call("a kernel of {}x{} exceeds the limit of {} cells", call.kernel.height,
                call.kernel.width, kMaxPoolCells);
  }
  Workspace space(target);
  const Wide x = widened(load_input(space, call, inputs, 0).codes);
  const Wide grad = load_input(space, call, inputs, 1).codes;
  const auto [y_axis, x_axis] = window_axes(call, inputs[0], inputs[1]);
  const std::vector<TapRun> rows = tap_runs(y_axis);
  const std::vector<TapRun> columns = tap_runs(x_axis);

  Wide maxima = space.filled(grad.shape(), x.low);
  maxima.high = x.high;
  for (const TapRun& row : rows) {
    for (const TapRun& column : columns) {
      max_into(pixels_of(maxima, row.outputs, column.outputs),
               pixels_of(x, row.inputs, column.inputs));
    }
  }
  const Wide unclaimed = space.temporary(grad.shape(), std::min<std::int64_t>(grad.low, 0),
                                         std::max<std::int64_t>(grad.high, 0));
  assign(unclaimed, grad);
  Wide total = space.filled(x.shape(), 0);
  const std::int64_t before = (overlap_of(y_axis) * overlap_of(x_axis) - 1) * grad.bound();
  total.low = std::max<std::int64_t>(-before, INT32_MIN);
  total.high = std::min<std::int64_t>(before, INT32_MAX);
  for (const TapRun& row : rows) {
    for (const TapRun& column : columns) {
      const Wide below =
          pixels_of(x, row.inputs, column.inputs) - pixels_of(maxima, row.outputs, column.outputs);
      const Wide open = pixels_of(unclaimed, row.outputs, column.outputs);
      const Wide share = open * (greater(below.within(INT32_MIN, 0), -1) + 1);
      add_into(pixels_of(total, row.inputs, column.inputs), share);
      assign(open, difference_within(open, share, open.low, open.high));
    }
  }
  copy(target, output, total.operand);
}

void lower_join_halves(const Target& target, const Call& /*call*/, Inputs inputs,
                       const Operand& output) {
  if (inputs[0].type != DataType::Int16 || inputs[1].type != DataType::Int16) {
    refuse_call("both halves must be int16");
  }
  Workspace space(target);
  const Wide low = widened(space.load(inputs[1]));
  const Wide unsigned_low = (low - limited(low, -1, 0) * kHalfWord).within(0, kHalfWord - 1);
  copy(target, output, (space.load(inputs[0]) * kHalfWord + unsigned_low).operand);
}

void lower_high_half(const Target& target, const Call& /*call*/, Inputs inputs,
                     const Operand& output) {
  Workspace space(target);
  const Limbs limbs = limbs_of(widened(space.load(inputs[0])));
  store(limbs.high + limited(limbs.low, -1, 0), {}, Rounding::Natural, {.inputs = {{}}}, output);
}

void lower_lamb(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (call.parameters.size() != 6) refuse_call("it takes 6 parameters");
  const auto [step, rate, beta1, beta2, epsilon, decay] =
      std::tuple(call.parameters[0], call.parameters[1], call.parameters[2], call.parameters[3],
                 call.parameters[4], call.parameters[5]);
  if (!(step >= 1)) refuse_call("step is {}, but counts from 1", step);
  if (!(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1)) {
    refuse_call("the betas are {} and {}, but must be at least 0 and below 1", beta1, beta2);
  }
  for (const double value : {rate, epsilon, decay}) {
    if (value >= 0 && std::isfinite(value)) continue;
    refuse_call("lr {}, eps {} and weight_decay {} must be finite, and 0 or more", rate, epsilon,
                decay);
  }
  Workspace space(target);
  Real weights = load_input(space, call, inputs, 0);
  weights.codes = widened(weights.codes);
  const Real grad = load_input(space, call, inputs, 1);
  const auto moment = [&](std::size_t index, double beta, const Real& news) {
    const Real old = load_input(space, call, inputs, index);
    const Wide kept = rescaled(old.codes, beta);
    return Real{kept + in_units(news, old.scale), old.scale};
  };
  const Real mean = moment(2, beta1, {grad.codes, grad.scale * (1 - beta1)});
  const Real square =
      moment(3, beta2, times({grad.codes, grad.scale * (1 - beta2)}, grad, call.inputs[3].scale));

  Wide update = adam_direction({mean.codes, mean.scale / (1 - std::pow(beta1, step))},
                               {square.codes, square.scale / (1 - std::pow(beta2, step))}, epsilon);
  if (decay > 0)
    update = update + rescaled(weights.codes, std::ldexp(decay * weights.scale, kUpdateBits));
  const Wide moved = weights.codes - trusted_step(weights, update, rate);
  const Wide results[] = {limited(moved + call.inputs[0].zero_point, min_value(inputs[0].type),
                                  max_value(inputs[0].type)),
                          mean.codes, square.codes};
  for (int i = 0; i < 3; ++i) {
    copy(target, viewed(output, selected(output.geometry, 0, i)),
         results[i].reshape({output.shape()[1]}).operand);
  }
}

}  // namespace npusim::driver::lowering
