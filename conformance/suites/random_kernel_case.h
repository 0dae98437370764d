// Seeded kernel cases, and seeded ways to lay their operands out in memory.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "conformance/suites/kernel_case.h"

namespace npusim::conformance {

// The same numbers with every standard library.
class CaseRandom {
 public:
  explicit CaseRandom(std::uint64_t seed) : engine_(seed) {}
  // Takes its numbers from a fuzzer, which can then shrink them.
  using Source = std::function<std::int64_t(std::int64_t low, std::int64_t high)>;
  explicit CaseRandom(Source source) : source_(std::move(source)) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    if (source_) return source_(low, high);
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  float real(float low, float high) {
    return low + (high - low) * static_cast<float>(between(0, 1 << 20)) * 0x1p-20F;
  }
  bool one_in(int count) { return between(1, count) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  std::vector<int> permutation(int count);
  Array codes(DataType type, const Shape& shape);

 private:
  std::mt19937_64 engine_;
  Source source_;
};

std::vector<std::string> random_kernel_names();
// Sizes are small and odd, and sometimes 0. Scales let the results spread over the output's codes.
KernelCase random_kernel_case(const std::string& kernel, CaseRandom& random);
// The case up to where it first rounds to an output, which is what floats can be compared with.
KernelCase first_stage(KernelCase test);

// A view that holds `codes`: plain, or permuted with gaps and an offset, or in a blocked format.
driver::Tensor upload_in_random_layout(const driver::Context& context, const Array& codes,
                                       const std::optional<driver::Quantizer>& quantizer,
                                       CaseRandom& random);

}  // namespace npusim::conformance
