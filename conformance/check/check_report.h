#pragma once

#include <span>
#include <string>

#include "conformance/check/check.h"

namespace npusim::conformance {

std::string check_report_json(std::span<const CheckResult> results);
std::string junit_xml(std::span<const CheckResult> results);

}  // namespace npusim::conformance
