#include "conformance/reference/fixed_point.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace npusim::reference {
namespace {

std::int32_t fixed_constant(double real, int integer_bits = 0) {
  return static_cast<std::int32_t>(std::lround(std::ldexp(real, 31 - integer_bits)));
}

std::int32_t times_sqrt_half(std::int32_t x) {
  return high_product(x, fixed_constant(std::numbers::sqrt2 / 2));
}

std::int32_t saturating_shift_left(std::int64_t value, int bits) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(value << bits, INT32_MIN, INT32_MAX));
}

int leading_zeros(std::int32_t value) {
  return std::countl_zero(static_cast<std::uint32_t>(value));
}

std::int32_t midpoint_of(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>(divide_rounded(std::int64_t{a} + b, 2));
}

// For Q0 in [-1/4, 0): four terms of Taylor's series around -1/8.
std::int32_t exp_of_small(std::int32_t small) {
  static const std::int32_t centre = fixed_constant(std::exp(-0.125));
  const std::int32_t x = small + fixed_constant(0.125);
  const std::int32_t square = high_product(x, x);
  const std::int32_t higher =
      shift_right_rounded(high_product(square, square), 2) + high_product(square, x);
  const std::int32_t tail =
      shift_right_rounded(high_product(higher, fixed_constant(1.0 / 3)) + square, 1);
  return centre + high_product(centre, x + tail);
}

// 1 / (1 + x) for Q0 in [0, 1): three Newton steps in Q2.
std::int32_t inverse_of_one_plus(std::int32_t x) {
  const std::int32_t half = midpoint_of(x, INT32_MAX);
  std::int32_t guess =
      fixed_constant(48.0 / 17, 2) + high_product(half, fixed_constant(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    const std::int32_t error = fixed_constant(1, 2) - high_product(half, guess);
    guess += saturating_shift_left(high_product(guess, error), 2);
  }
  return saturating_shift_left(guess, 1);
}

// 65536 * logistic(i / 24). TFLite raised some entries by one, to centre the interpolation's error.
std::array<std::int32_t, 256> make_logistic_table() {
  std::array<std::int32_t, 256> table = {};
  for (int i = 0; i < 256; ++i) table[i] = std::lround(65536 / (1 + std::exp(-i / 24.0)));
  for (const int i : {4,  8,  12, 14, 15, 16, 17, 19, 20,  21,  22,  25,  27,  28, 29,
                      30, 31, 33, 34, 35, 37, 39, 40, 41,  43,  44,  45,  46,  49, 50,
                      54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255}) {
    ++table[i];
  }
  return table;
}

// The table at |x| / 2^bits, with `bits` more fractional bits.
std::int64_t interpolate_logistic(std::int64_t x, int bits, std::int64_t past_the_end) {
  static const std::array<std::int32_t, 256> table = make_logistic_table();
  const std::int64_t index = std::abs(x) >> bits;
  if (index >= 255) return past_the_end;
  const std::int64_t fraction = std::abs(x) - (index << bits);
  return (std::int64_t{table[index]} << bits) + fraction * (table[index + 1] - table[index]);
}

}  // namespace

std::int32_t fixed_exp(std::int32_t x) {
  if (x == 0) return INT32_MAX;
  // exp(-1/4), exp(-1/2), ... exp(-16), one for each bit of the quarters in -x.
  static const std::array<std::int32_t, 7> factors = [] {
    std::array<std::int32_t, 7> values = {};
    for (int bit = 0; bit < 7; ++bit) values[bit] = fixed_constant(std::exp(-0.25 * (1 << bit)));
    return values;
  }();
  constexpr std::int32_t kQuarter = 1 << 24;
  const std::int32_t small = (x & (kQuarter - 1)) - kQuarter;
  const std::int64_t quarters = (std::int64_t{small} - x) / kQuarter;
  std::int32_t result = exp_of_small(small * 32);
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters >> bit & 1) != 0) result = high_product(result, factors[bit]);
  }
  return result;
}

std::int32_t fixed_log(std::int32_t x) {
  // Split x into 2^power * r, with r near the fourth root of 1/2 and the power in Q6.
  const int room = leading_zeros(x) - 1;
  const int more_room = leading_zeros(times_sqrt_half(x)) - 1;
  const std::int32_t r =
      std::min(saturating_shift_left(times_sqrt_half(saturating_shift_left(x, room)), 1),
               saturating_shift_left(x, more_room));
  const std::int32_t power = fixed_constant(std::max(11.25 - room, 11.75 - more_room), 6);

  // A rational function gives log(r / root).
  const double root = std::sqrt(std::sqrt(0.5));
  const std::int32_t p = midpoint_of(r, fixed_constant(root));
  const std::int32_t q = 2 * (r - fixed_constant(root));
  const std::int32_t square = high_product(q, q);
  const std::int32_t numerator =
      high_product(q, r) + high_product(high_product(q, square), fixed_constant(11 / (240 * root)));
  const std::int32_t inner = fixed_constant(2 * root - 1 / root) + q +
                             high_product(fixed_constant(1 / (20 * root)), square);
  const std::int32_t denominator =
      high_product(p, inner) + high_product(fixed_constant(1 / (4 * root)), q);
  const std::int32_t fraction =
      high_product(shift_right_rounded(numerator, 6), inverse_of_one_plus(denominator));
  return saturating_shift_left(high_product(power, fixed_constant(std::numbers::ln2)) + fraction,
                               1);
}

Multiplier fixed_reciprocal(std::int32_t x, int integer_bits) {
  const int zeros = leading_zeros(x);
  const auto fraction = static_cast<std::int32_t>((std::int64_t{x} << zeros) & INT32_MAX);
  return {inverse_of_one_plus(fraction), zeros - integer_bits};
}

Multiplier fixed_inverse_sqrt(std::int32_t x) {
  if (x <= 1) return {INT32_MAX, 0};
  // Bring x into [2^27, 2^29) by powers of four, then take five Newton steps in Q3.
  int exponent = -11;
  for (; x >= 1 << 29; x /= 4) --exponent;
  for (; x < 1 << 27; x *= 4) ++exponent;
  const std::int32_t half = shift_right_rounded(x >> 1, 1);
  std::int32_t guess = fixed_constant(1, 3);
  for (int step = 0; step < 5; ++step) {
    const std::int32_t cube =
        saturating_shift_left(high_product(high_product(guess, guess), guess), 6);
    guess = saturating_shift_left(
        high_product(fixed_constant(1.5, 3), guess) - high_product(half, cube), 3);
  }
  return {times_sqrt_half(guess) << std::max(exponent, 0), std::min(exponent, 0)};
}

std::int32_t table_logistic(std::int64_t x) {
  const std::int64_t t = interpolate_logistic(x, 9, 0x1FFFC00);
  return static_cast<std::int32_t>((x >= 0 ? t + 512 : (1 << 25) - t + 511) >> 10);
}

std::int32_t table_tanh(std::int64_t x) {
  const std::int64_t t = interpolate_logistic(x, 8, 0xFFFF00);
  return static_cast<std::int32_t>((x >= 0 ? t - (1 << 23) + 128 : (1 << 23) - t + 127) >> 8);
}

}  // namespace npusim::reference
