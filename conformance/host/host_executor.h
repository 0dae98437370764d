// Feeds operators of .tflite graphs to the reference kernels.
#pragma once

#include <npusim/driver/session.h>

#include <memory>
#include <string>

namespace npusim::conformance {

// For SessionOptions::host. It keeps no state, so sessions and threads may share one.
std::shared_ptr<driver::HostExecutor> make_host_executor();

// "operator 3 (CONV_2D)"
std::string operator_label(const driver::tflite::Graph& graph, int operator_index);

}  // namespace npusim::conformance
