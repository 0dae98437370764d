// The fixed-point functions whose exact bits TFLite's results depend on. Qi has i integer bits and
// 31 - i fractional bits.
#pragma once

#include <cstdint>

#include "conformance/reference/rounding.h"

namespace npusim::reference {

// From a Q5 number that is not positive, to Q0.
std::int32_t fixed_exp(std::int32_t x);
// From a Q12 number of at least 1, to Q5.
std::int32_t fixed_log(std::int32_t x);
// The inverse of a positive Q`integer_bits` number.
Multiplier fixed_reciprocal(std::int32_t x, int integer_bits);
// Of an integer. 0 counts as 1.
Multiplier fixed_inverse_sqrt(std::int32_t x);

// By interpolation in one table, from units of 1/12288 to units of 2^-15.
std::int32_t table_logistic(std::int64_t x);
std::int32_t table_tanh(std::int64_t x);

}  // namespace npusim::reference
