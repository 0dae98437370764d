#pragma once

#include <functional>
#include <optional>

#include "conformance/suites/choices.h"

namespace npusim::conformance {

// Runs the program of a record. If it fails, returns the draws that it really made.
using FailureCheck = std::function<std::optional<ChoiceRecord>(const ChoiceRecord&)>;

// The simplest failing record that `runs` tries find.
ChoiceRecord shrink(ChoiceRecord failing, const FailureCheck& fails, int runs);

}  // namespace npusim::conformance
