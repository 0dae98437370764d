#include "tools/measure/calibration/fit.h"

#include <algorithm>
#include <limits>

namespace npusim::timing {
namespace {

// A move must gain this much, so that a constant which the data hardly tests stays where it is.
constexpr double kLeastGain = 0.99;

// Gives up once the sum is above `bound`.
double squared_error(std::span<Experiment* const> experiments,
                     const sim::u55::FittedConstants& constants, double bound) {
  double sum = 0;
  for (Experiment* experiment : experiments) {
    const double error =
        percent_error(experiment->run(constants).cycles, experiment->measurement().cycles);
    sum += error * error;
    if (sum > bound) break;
  }
  return sum;
}

}  // namespace

// A compass search: each constant in turn moves while that helps, and then the strides are halved.
sim::u55::FittedConstants fit(std::span<Experiment* const> experiments) {
  sim::u55::FittedConstants best;
  for (const sim::u55::FittedConstant& constant : sim::u55::kFittedConstants) {
    const int steps = (constant.max - constant.min) / constant.step;
    best.*constant.value = constant.min + steps / 2 * constant.step;
  }
  double least = squared_error(experiments, best, std::numeric_limits<double>::infinity());

  const auto try_move = [&](const sim::u55::FittedConstant& constant, int steps) {
    sim::u55::FittedConstants trial = best;
    int& value = trial.*constant.value;
    value = std::clamp(value + steps * constant.step, constant.min, constant.max);
    if (value == best.*constant.value) return false;
    const double error = squared_error(experiments, trial, kLeastGain * least);
    if (error >= kLeastGain * least) return false;
    best = trial;
    least = error;
    return true;
  };
  for (const int stride : {4, 2, 1}) {
    for (bool moved = true; moved;) {
      moved = false;
      for (const sim::u55::FittedConstant& constant : sim::u55::kFittedConstants) {
        moved |= try_move(constant, -stride) || try_move(constant, stride);
      }
    }
  }
  return best;
}

}  // namespace npusim::timing
