// Tasks are stated with a U55's arithmetic. This gives the same values on a U85, or throws Error.
// The exception is a 32-bit result that overflows: a U55 saturates it, and a U85 wraps it.
#pragma once

#include <npusim/driver/program.h>

#include <cstdint>
#include <optional>
#include <span>

namespace npusim::driver::u85 {

// The width decides how a scale record divides its bits between the bias and the multiplier.
int accumulator_bits_for(const KernelOperation& op, const std::optional<Filter>& filter);
// The same factor, with as few of the multiplier's trailing zeros dropped as make it fit.
Scale scale_in_record(Scale scale, int accumulator_bits);

KernelOperation restated(const NpuConfig& config, KernelOperation op);
// For TableTanh or TableSigmoid.
std::span<const std::uint8_t> curve_table(Activation::Function function);

}  // namespace npusim::driver::u85
