// A suite's work and results as bytes, to pass between processes of one build. This is no stored
// format.
#pragma once

#include <npusim/conformance/check.h>
#include <npusim/conformance/fuzz.h>

#include <string>
#include <string_view>

#include "conformance/check/cases.h"

namespace npusim::conformance {

std::string to_wire(const CheckItem& item);
std::string to_wire(const CaseResult& result);
std::string to_wire(const FuzzResult& result);
void from_wire(std::string_view bytes, CheckItem& item);
void from_wire(std::string_view bytes, CaseResult& result);
void from_wire(std::string_view bytes, FuzzResult& result);

}  // namespace npusim::conformance
