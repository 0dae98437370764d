#pragma once

#include <npusim/conformance/check.h>

#include <span>
#include <string>

namespace npusim::conformance {

std::string junit_suite(const std::string& name, std::span<const CaseResult> results);

}  // namespace npusim::conformance
