#pragma once

#include <npusim/driver/session.h>

#include <memory>

namespace npusim::conformance {

// For SessionOptions::host: runs a model's CPU operators on the reference kernels. It keeps no
// state, so sessions and threads may share one.
std::shared_ptr<driver::HostExecutor> make_host_executor();

}  // namespace npusim::conformance
