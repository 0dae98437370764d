#pragma once

#include <npusim/conformance/mismatch.h>

#include <cmath>
#include <cstdint>

#include "model/base/json.h"

namespace npusim::conformance {

// One of a mismatch's values for a report: an integer if its tensor holds integers and it fits.
inline Json value_json(const Mismatch& mismatch, double value) {
  // JSON has no numbers for these.
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  if (is_float(mismatch.type) || std::abs(value) > 0x1p62) return value;
  return static_cast<std::int64_t>(value);
}

}  // namespace npusim::conformance
