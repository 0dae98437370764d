// What the tests of tensors and kernels share.
#pragma once

#include <gmock/gmock.h>
#include <npusim/driver/context.h>
#include <npusim/model/sanitizer.h>

#include <functional>
#include <numeric>

// The statement throws an Error with these words, and runs nothing on the device.
#define EXPECT_REFUSED(statement, words) EXPECT_TRUE(refuses([&] { statement; }, words))

namespace npusim::driver {

class TensorFixture : public testing::Test {
 protected:
  using Codes = std::vector<std::int64_t>;

  static Quantizer affine(float scale, int zero_point = 0) {
    return Quantizer::per_tensor(scale, zero_point);
  }
  static Array ramp(const Shape& shape, DataType type = DataType::Int8) {
    Codes values(element_count(shape));
    std::iota(values.begin(), values.end(), 0);
    return Array::from_integers(type, shape, values);
  }
  static Codes codes(const Tensor& tensor) { return tensor.download().integers(); }

  // Holds 0, 1, 2, ...
  Tensor counting(const Shape& shape, std::optional<Quantizer> quantizer = {},
                  DataType type = DataType::Int8) const {
    return context_.upload(ramp(shape, type), std::move(quantizer));
  }
  std::uint64_t commands() const {
    const ContextStatistics statistics = context_.statistics();
    return statistics.kernel_operations + statistics.dma_operations;
  }

  testing::AssertionResult refuses(const std::function<void()>& call,
                                   std::string_view words) const {
    const std::uint64_t commands_before = commands();
    const std::uint64_t bytes_before = context_.statistics().live_bytes;
    std::string message = "no error";
    try {
      call();
    } catch (const Error& error) {
      message = error.what();
    }
    if (commands() != commands_before || context_.statistics().live_bytes != bytes_before) {
      return testing::AssertionFailure() << "it changed the device, with " << message;
    }
    if (message.find(words) == std::string::npos) return testing::AssertionFailure() << message;
    return testing::AssertionSuccess();
  }

  void TearDown() override {
    for (const Finding& finding : sanitizer_.findings()) ADD_FAILURE() << finding.message();
  }

  std::shared_ptr<Device> device_ = make_fast_device(NpuConfig());
  Sanitizer sanitizer_{*device_};
  Context context_{device_};
};

}  // namespace npusim::driver
