// Feeds operators of .tflite graphs to the reference kernels.
#pragma once

#include <npusim/conformance/host.h>

#include <string>

namespace npusim::conformance {

std::shared_ptr<driver::HostExecutor> make_tflite_executor();

// "operator 3 (CONV_2D)"
std::string operator_label(const driver::tflite::Graph& graph, int operator_index);

}  // namespace npusim::conformance
