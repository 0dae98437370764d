// The faults by which the simulator, and not the hardware, ends a stream.
#pragma once

#include <npusim/model/error.h>

#include <cstdint>
#include <string>

#include "model/base/errors.h"

namespace npusim {

inline DeviceFault cycle_limit_fault(std::uint64_t limit) {
  return DeviceFault(
      {.kind = FaultKind::CycleLimit,
       .cause = fmt::format("the stream needs more than the limit of {} cycles; raise it with {}",
                            limit, option("cycle_limit"))});
}

inline DeviceFault interrupted_fault() {
  return DeviceFault({.kind = FaultKind::Interrupted, .cause = "the host interrupted the stream"});
}

}  // namespace npusim
