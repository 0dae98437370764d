// Feeds the operators of TOSA graphs to the reference kernels.
#pragma once

#include <npusim/driver/session.h>

#include <memory>
#include <span>
#include <string>

namespace npusim::conformance {

std::shared_ptr<driver::HostExecutor> make_tosa_executor();

// The first of TOSA's rules on values that the operator breaks on these operands, or empty.
std::string broken_tosa_rule(const driver::tflite::Graph& graph, int operator_index,
                             std::span<Array* const> inputs);

}  // namespace npusim::conformance
