#include <fmt/format.h>
#include <npusim/sim/rtl.h>

#include "sim/stages.h"

namespace npusim::sim {

class Cosimulation {};

std::string RtlMismatch::message() const {
  return fmt::format("the RTL {} unit departs from the model at {}", unit, coordinate);
}

Rtl::Rtl(const RtlOptions& /*options*/) { throw Error("this build has no RTL units"); }
Rtl::~Rtl() = default;
bool Rtl::has_built_in_units() { return false; }
RtlReport Rtl::report() const { return {}; }
void Rtl::close() {}

std::shared_ptr<Stages> Rtl::stages(const NpuConfig& /*config*/) { return nullptr; }

}  // namespace npusim::sim
