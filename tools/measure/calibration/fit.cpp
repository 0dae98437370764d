#include "tools/measure/calibration/fit.h"

#include <algorithm>
#include <limits>

namespace npusim::timing {
namespace {

// A move must gain this much, so that a constant which the data hardly tests stays where it is.
constexpr double kLeastGain = 0.99;

// Each network counts the same, however many rows it has. Gives up once the sum is above `bound`.
double squared_error(std::span<Experiment* const> experiments, const sim::Constants& constants,
                     double bound) {
  double sum = 0;
  for (Experiment* experiment : experiments) {
    const double error =
        percent_error(experiment->run(constants).cycles, experiment->measurement().cycles);
    const auto rows = std::ranges::count_if(experiments, [&](const Experiment* other) {
      return other->measurement().network == experiment->measurement().network;
    });
    sum += error * error / static_cast<double>(rows);
    if (sum > bound) break;
  }
  return sum;
}

}  // namespace

// A compass search: each constant in turn moves while that helps, and then the strides are halved.
sim::Constants fit(std::span<Experiment* const> experiments) {
  const std::span<const sim::FittedConstant> constants = experiments[0]->family().constants();
  sim::Constants best = {};
  for (std::size_t i = 0; i < constants.size(); ++i) {
    const int steps = (constants[i].max - constants[i].min) / constants[i].step;
    best[i] = constants[i].min + steps / 2 * constants[i].step;
  }
  double least = squared_error(experiments, best, std::numeric_limits<double>::infinity());

  const auto try_move = [&](std::size_t index, int steps) {
    const sim::FittedConstant& constant = constants[index];
    sim::Constants trial = best;
    int& value = trial[index];
    value = std::clamp(value + steps * constant.step, constant.min, constant.max);
    if (value == best[index]) return false;
    const double error = squared_error(experiments, trial, kLeastGain * least);
    if (error >= kLeastGain * least) return false;
    best = trial;
    least = error;
    return true;
  };
  for (const int stride : {4, 2, 1}) {
    for (bool moved = true; moved;) {
      moved = false;
      for (std::size_t i = 0; i < constants.size(); ++i) {
        moved |= try_move(i, -stride) || try_move(i, stride);
      }
    }
  }
  return best;
}

}  // namespace npusim::timing
