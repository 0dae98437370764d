#include <fmt/format.h>
#include <npusim/model/error.h>
#include <npusim/sim/rtl.h>

#include "sim/rtl/cosimulation.h"

namespace npusim::sim {

std::string RtlMismatch::message() const {
  std::string text = fmt::format(
      "the RTL {} unit departs from the model in the {} at stream offset {:#x}, at {}\n"
      "  inputs: {}\n"
      "  model:  {}\n"
      "  RTL:    {}\n"
      "  cycle {} of the unit, back-pressure seed {}",
      unit, operation, offset, coordinate, inputs, expected, actual, cycle, seed);
  if (!waveform.empty()) text += fmt::format("; see {} at {} ns", waveform, 10 * cycle);
  if (!waveform_problem.empty()) text += fmt::format("; no waveform: {}", waveform_problem);
  return text;
}

Rtl::Rtl(const RtlOptions& options)
    : cosimulation_(std::make_shared<Cosimulation>(options, cosim::load_units(options.units))) {}

Rtl::~Rtl() {
  try {
    close();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): only a caller of close() can be told
  }
}

bool Rtl::has_built_in_units() { return cosim::built_in_plugin("mac") != nullptr; }

std::shared_ptr<Stages> Rtl::stages(const NpuConfig& config) {
  return cosimulation_->stages(config);
}

RtlReport Rtl::report() const { return cosimulation_->report(); }

void Rtl::close() { cosimulation_->close(); }

}  // namespace npusim::sim
