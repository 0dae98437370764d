// Runs the operators that an ExecuTorch program leaves to the CPU, as PyTorch computes them.
#pragma once

#include <npusim/driver/session.h>

#include <memory>

namespace npusim::conformance {

std::shared_ptr<driver::HostExecutor> make_executorch_executor();

}  // namespace npusim::conformance
