// Every kernel against the logical reference, on seeded cases in seeded layouts.
#include <gtest/gtest.h>
#include <npusim/conformance/mismatch.h>

#include <cstdlib>
#include <deque>

#include "conformance/suites/random_kernel_case.h"
#include "conformance/suites/watched_device.h"

namespace npusim::conformance::kernel_property_test {

// NPUSIM_KERNEL_CASES asks for more.
int case_count() {
  const char* asked = std::getenv("NPUSIM_KERNEL_CASES");
  return asked != nullptr ? std::stoi(asked) : 204;
}

std::string difference(const Array& expected, const Array& actual, double tolerance) {
  if (expected.shape != actual.shape) {
    return "shape " + shape_string(actual.shape) + " is not " + shape_string(expected.shape);
  }
  const std::optional<Mismatch> mismatch = compare(expected, actual);
  return mismatch && mismatch->largest_difference > tolerance ? mismatch->summary() : "";
}

// TFLite's int16 tanh and sigmoid interpolate in a table of 256 entries, which is this far from the
// functions themselves.
double float_tolerance(const KernelCase& test) {
  if (test.output.type != reference::Type::Int16) return 1;
  return test.kernel == "tanh" ? 3 : test.kernel == "sigmoid" ? 2 : 1;
}

Array run_in_random_layouts(const KernelCase& test, const Array& expected, WatchedDevice& device,
                            Choices random) {
  const Uploader upload = [&](const Array& codes,
                              const std::optional<driver::Quantizer>& quantizer) {
    return upload_in_random_layout(device.context(), codes, quantizer, random);
  };
  std::optional<driver::Tensor> into;
  if (random.one_in(2)) {
    into =
        upload(random.codes(expected.type, expected.shape), to_quantizer(test.output.quantization));
  }
  return driver_result(test, upload, into);
}

class KernelProperty : public testing::TestWithParam<std::string> {};

TEST_P(KernelProperty, EqualsTheIntegerReferenceAndIsCloseToTheFloatOne) {
  std::deque<WatchedDevice> fast;
  std::deque<WatchedDevice> timed;
  for (const NpuConfig& config : NpuConfig::all()) {
    fast.emplace_back(config, WatchedDevice::Mode::Fast);
    timed.emplace_back(config, WatchedDevice::Mode::Timed);
  }
  int empty_results = 0;
  for (int seed = 0; seed < case_count(); ++seed) {
    Choices random(seed);
    const KernelCase test = random_kernel_case(GetParam(), random);
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + to_string(test));
    const Array expected = reference_result(test);
    empty_results += expected.size() == 0;
    for (WatchedDevice* device : {&fast[seed % fast.size()], &timed[seed % timed.size()]}) {
      Array actual;
      ASSERT_NO_THROW(actual = run_in_random_layouts(test, expected, *device, random));
      ASSERT_EQ(difference(expected, actual, 0), "");
      ASSERT_EQ(device->findings(), "");
    }
    // Floats cannot hold int32 codes, and have no FRACTAL_NZ tile of their own.
    if (expected.type == DataType::Int32 || test.kernel == "fractal_nz") continue;

    const KernelCase stage = first_stage(test);
    const Array floats = float_reference_result(stage);
    const Array codes = run_in_random_layouts(stage, floats, fast[seed % fast.size()], random);
    ASSERT_EQ(difference(floats, codes, float_tolerance(stage)), "");
  }
  EXPECT_GT(empty_results, 0);
  EXPECT_LT(empty_results, case_count() / 3);
}

INSTANTIATE_TEST_SUITE_P(Kernels, KernelProperty, testing::ValuesIn(random_kernel_names()),
                         [](const auto& test) { return test.param; });

}  // namespace npusim::conformance::kernel_property_test
