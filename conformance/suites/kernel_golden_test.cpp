// Results from TFLite, PyTorch and NumPy pin both the logical reference and the driver.
#include <gtest/gtest.h>
#include <npusim/conformance/mismatch.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "conformance/suites/random_kernel_case.h"
#include "conformance/suites/watched_device.h"

namespace npusim::conformance::kernel_golden_test {

struct Golden {
  KernelCase test;
  Array expected;
  double tolerance = 0;
};

reference::Tensor tensor_from(const nlohmann::json& json) {
  using reference::Type;
  if (json["dtype"] == "float32")
    return reference::Tensor::from_reals(json["shape"], json["values"]);
  const std::map<std::string, Type> types = {
      {"int8", Type::Int8}, {"uint8", Type::UInt8}, {"int16", Type::Int16}, {"int32", Type::Int32}};
  return reference::Tensor::from_integers(types.at(json["dtype"]), json["shape"], json["values"],
                                          {json["scales"], json["zero_points"], json["axis"]});
}

std::vector<Golden> read_goldens() {
  std::ifstream file("conformance/golden/tensors/kernels.ndjson");
  std::string line;
  std::getline(file, line);
  EXPECT_EQ(nlohmann::json::parse(line)["format_version"], 1);
  std::vector<Golden> goldens;
  while (std::getline(file, line)) {
    const auto json = nlohmann::json::parse(line);
    const reference::Tensor expected = tensor_from(json["expected"]);
    KernelCase test = {json["kernel"], {}, json["options"], json["real"], expected.like()};
    for (const nlohmann::json& input : json["inputs"]) test.inputs.push_back(tensor_from(input));
    goldens.push_back({std::move(test), to_array(expected), json["tolerance"]});
  }
  return goldens;
}

void expect_matches(const Golden& golden, const Array& actual) {
  ASSERT_EQ(actual.shape, golden.expected.shape) << to_string(golden.test);
  if (const std::optional<Mismatch> mismatch = compare(golden.expected, actual)) {
    EXPECT_LE(mismatch->largest_difference, golden.tolerance)
        << to_string(golden.test) << ": " << mismatch->summary();
  }
}

TEST(KernelGoldens, PinTheReferenceOfEveryKernel) {
  std::set<std::string> pinned = {"mlp"};  // a chain of linear and linear_relu
  for (const Golden& golden : read_goldens()) {
    expect_matches(golden, reference_result(golden.test));
    pinned.insert(golden.test.kernel);
  }
  for (const std::string& kernel : random_kernel_names()) {
    EXPECT_TRUE(pinned.contains(kernel)) << kernel;
  }
}

TEST(KernelGoldens, HoldOnEveryConfiguration) {
  const std::vector<Golden> goldens = read_goldens();
  for (const NpuConfig& config : NpuConfig::all()) {
    SCOPED_TRACE(config.name());
    WatchedDevice device(config, WatchedDevice::Mode::Fast);
    const Uploader upload = [&](const Array& codes, const std::optional<driver::Quantizer>& scale) {
      return device.context().upload(codes, scale);
    };
    for (const Golden& golden : goldens) expect_matches(golden, driver_result(golden.test, upload));
    EXPECT_EQ(device.findings(), "");
  }
}

}  // namespace npusim::conformance::kernel_golden_test
