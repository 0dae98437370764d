#include <fmt/format.h>
#include <npusim/sim/rtl.h>

#include "sim/rtl/stages.h"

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

void rtl_accumulate(Rtl& /*rtl*/, const NpuConfig& /*config*/, const Kernel& kernel, Block& block) {
  kernel.accumulate(block);
}

void rtl_finish(Rtl& /*rtl*/, const NpuConfig& /*config*/, const Kernel& kernel, Block& block) {
  kernel.finish(block);
}

void rtl_transfer(Rtl& /*rtl*/, const NpuConfig& /*config*/, Datapath& datapath,
                  const DmaOperation& dma, AddressSpace& memory, std::uint64_t first,
                  std::uint64_t count) {
  datapath.transfer(dma, memory, first, count);
}

}  // namespace npusim::sim
