// Real numbers as Wide integers with a scale: how calls with int32 read, sum and write them.
#pragma once

#include <cstdint>

#include "driver/lowering/wide.h"

namespace npusim::driver::lowering {

struct Real {
  Wide codes;
  double scale = 1;
};

bool uses_int32(Inputs inputs, const Operand& output);
Real load_input(Workspace& space, const Call& call, Inputs inputs, std::size_t index);
// Requantizes, and applies the call's clamp and table.
void store(const Real& value, const Call& call, const Operand& output);
void store(const Wide& codes, Scale scale, Rounding rounding, const Call& call,
           const Operand& output);
// The scale to which steps before the last may round: an int32 output's, or 1/256 of a narrow
// one's.
double working_unit(const Call& call, const Operand& output);

// high * 2^16 + low.
struct Limbs {
  Wide high;
  Wide low;
};
Limbs limbs_of(const Wide& value);  // both have the value's sign

// The smallest shift that brings a magnitude, rounded up, into int32.
int shift_to_fit(std::int64_t largest);
// With TFLite's multiplier and double rounding.
Wide rescaled(const Wide& value, double factor);
inline Wide in_units(const Real& value, double unit) {
  return rescaled(value.codes, value.scale / unit);
}

// These three are exact if their result fits int32. If it may not, they round low bits away, but
// only until the scale reaches `unit`. What does not fit then saturates.
Real times(const Real& a, const Real& b, double unit);
Real sum_of_rows(const Real& terms, double unit);  // over the last dimension, which it drops
Real dot(const Real& a, const Real& b, double unit);

}  // namespace npusim::driver::lowering
