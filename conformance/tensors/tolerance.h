// Comparing outputs within RunOptions::tolerance.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>

namespace npusim::conformance {

class Tolerance {
 public:
  // For one of the model's outputs. Throws Error for an amount that means nothing there.
  Tolerance(const driver::Model& model, int output, double amount);

  // Gives `expected` the actual value wherever that is near enough. Returns how many changed.
  std::int64_t apply(Array& expected, const Array& actual) const;

 private:
  double distance(const Array& expected, const Array& actual, std::int64_t index) const;

  double amount_;
  double step_;  // of a dequantized output, or 0
};

}  // namespace npusim::conformance
