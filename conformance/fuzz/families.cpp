#include <npusim/sim/timed_device.h>

#include <array>

#include "conformance/fuzz/family.h"
#include "conformance/fuzz/fuzzer.h"

namespace npusim::conformance {

std::span<const ProgramFamily> program_families() {
  static const std::array families = {command_family(), tensor_family(), graph_family()};
  return families;
}

std::vector<FuzzDevice> default_fuzz_devices() {
  return {{"fast", [](const NpuConfig& config) { return make_fast_device(config); }},
          {"timed", [](const NpuConfig& config) { return sim::make_timed_device(config); }}};
}

}  // namespace npusim::conformance
