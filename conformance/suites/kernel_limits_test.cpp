// Chosen cases: sizes beyond the hardware's registers, extreme values, and copies of any strides.
#include <gtest/gtest.h>
#include <npusim/conformance/mismatch.h>

#include <algorithm>

#include "conformance/reference/indexing.h"
#include "conformance/suites/random_kernel_case.h"
#include "conformance/suites/watched_device.h"

namespace npusim::conformance::kernel_limits_test {

using reference::Type;
using Mode = WatchedDevice::Mode;
using Options = std::map<std::string, Shape>;

reference::OutputSpec codes(float scale, int zero_point = 0, Type type = Type::Int8) {
  return {type, reference::Quantization::per_tensor(scale, zero_point)};
}

reference::Tensor noise(const Shape& shape, const reference::OutputSpec& spec = codes(0.5F, 3)) {
  Choices random(element_count(shape));
  const Array array = random.codes(data_type_from_name(name_of(spec.type)), shape);
  return reference::Tensor::from_bytes(spec.type, shape, array.bytes, spec.quantization);
}

reference::Tensor filled(const Shape& shape, std::int64_t code, const reference::OutputSpec& spec) {
  return reference::Tensor::from_integers(
      spec.type, shape, std::vector<std::int64_t>(element_count(shape), code), spec.quantization);
}

reference::Tensor bias(std::int64_t outputs) { return filled({outputs}, 700, {Type::Int32}); }

Options window(Shape kernel, Shape stride, Shape padding = {0, 0, 0, 0}, Shape dilation = {1, 1}) {
  return {{"kernel", std::move(kernel)},
          {"stride", std::move(stride)},
          {"padding", std::move(padding)},
          {"dilation", std::move(dilation)},
          {"groups", {1}}};
}

void expect_exact(const KernelCase& test, const NpuConfig& config, Mode mode) {
  SCOPED_TRACE(config.name() + ": " + to_string(test));
  WatchedDevice device(config, mode);
  const Array actual = driver_result(test, [&](const Array& array, const auto& quantizer) {
    return device.context().upload(array, quantizer);
  });
  if (const auto mismatch = compare(reference_result(test), actual)) FAIL() << mismatch->summary();
  EXPECT_EQ(device.findings(), "");
}

void expect_exact(const KernelCase& test) {
  expect_exact(test, NpuConfig::from_name("u55-32"), Mode::Fast);
  expect_exact(test, NpuConfig::from_name("u65-512"), Mode::Fast);
}

TEST(KernelLimits, IdentityKeepsOrRequantizesEveryShape) {
  const std::vector<std::pair<reference::OutputSpec, reference::OutputSpec>> changes = {
      {codes(1), codes(1)}, {codes(0.015F, 3), codes(0.2F, 5)}};
  for (const Shape& shape : {Shape{3, 2}, Shape{1, 15, 11, 7}, Shape{3, 1, 12}, Shape{400}}) {
    for (const auto& [from, to] : changes) {
      const KernelCase test = {"identity", {noise(shape, from)}, {{"rounding", {0}}}, 0, to};
      for (const NpuConfig& config : NpuConfig::all()) {
        expect_exact(test, config, Mode::Fast);
        expect_exact(test, config, Mode::Timed);
      }
      const auto from_floats = compare(float_reference_result(test), reference_result(test));
      EXPECT_LE(from_floats ? from_floats->largest_difference : 0,
                from.quantization != to.quantization);
    }
  }
}

TEST(KernelLimits, ExtentsAbove65536AreSplit) {
  constexpr std::int64_t kLong = 65539;
  expect_exact({"identity", {noise({kLong})}, {{"rounding", {0}}}, 0, codes(0.7F, 1)});
  expect_exact({"sub", {noise({2, 1}), noise({kLong})}, {}, 0, codes(1)});
  expect_exact({"linear", {noise({kLong, 1}), noise({2, 1}), bias(2)}, {}, 0, codes(40)});
  expect_exact({"conv2d",
                {noise({1, 1, kLong, 1}), noise({1, 1, 3, 1}), bias(1)},
                window({}, {1, 1}, {0, 1, 0, 1}),
                0,
                codes(80)});
  expect_exact({"avg_pool2d",
                {noise({1, kLong, 1, 1})},
                window({3, 1}, {1, 1}, {1, 0, 1, 0}),
                0,
                codes(0.5F, 3)});
  expect_exact({"mean", {noise({kLong, 2})}, {{"dims", {0}}}, 0, codes(0.02F)});
}

TEST(KernelLimits, LargeWindowsAndPadsAreExact) {
  expect_exact({"conv2d",
                {noise({1, 2, 3, 2}), noise({3, 1, 2, 2}), bias(3)},
                window({}, {1, 1}, {0, 200, 1, 130}),
                0,
                codes(80)});
  expect_exact({"conv2d",
                {noise({1, 32, 48, 3}), noise({4, 16, 16, 3}), bias(4)},
                window({}, {16, 16}),
                0,
                codes(900)});
  expect_exact({"conv2d",
                {noise({1, 20, 20, 2}), noise({2, 3, 3, 2}), bias(2)},
                window({}, {1, 1}, {12, 12, 12, 12}, {12, 12}),
                0,
                codes(200)});
  expect_exact({"max_pool2d",
                {noise({1, 1, 310, 2})},
                window({1, 300}, {1, 50}, {0, 150, 0, 150}),
                0,
                codes(0.5F, 3)});
  expect_exact(
      {"avg_pool2d", {noise({1, 256, 256, 1})}, window({256, 256}, {1, 1}), 0, codes(0.5F, 3)});
  expect_exact({"mean", {noise({300, 2, 7, 3})}, {{"dims", {0, 2}}}, 0, codes(0.1F)});
}

TEST(KernelLimits, ExtremeValuesDoNotOverflow) {
  const reference::OutputSpec wide = codes(0.001F, 0, Type::Int16);
  expect_exact({"linear",
                {filled({1, 2400}, 32767, wide), filled({2, 2400}, 127, codes(0.01F)), bias(2)},
                {},
                0,
                codes(4, 0, Type::Int16)});
  expect_exact({"avg_pool2d",
                {filled({1, 181, 181, 1}, -32768, wide)},
                window({181, 181}, {1, 1}),
                0,
                wide});
  expect_exact({"mean", {filled({65536}, -32768, wide)}, {{"dims", {0}}}, 0, wide});

  // TFLite's 32-bit sum would wrap here, so the floats are the reference.
  const reference::OutputSpec low = codes(1, -128);
  const KernelCase product = {"matmul",
                              {filled({1, 65536}, 127, low), filled({65536, 1}, 127, low)},
                              {},
                              0,
                              codes(0x1p26F)};
  WatchedDevice device(NpuConfig(), Mode::Fast);
  const Array actual = driver_result(product, [&](const Array& array, const auto& quantizer) {
    return device.context().upload(array, quantizer);
  });
  EXPECT_NEAR(actual.integer(0), 255.0 * 255 * 65536 / 0x1p26, 1);
  EXPECT_EQ(device.findings(), "");
}

Shape random_strides(const Shape& shape, Choices& random, bool may_overlap) {
  Shape strides(shape.size());
  std::int64_t stride = random.pick({1, 1, 1, 2});
  for (const int dim : random.permutation(static_cast<int>(shape.size()))) {
    strides[dim] = may_overlap && random.one_in(4) ? random.between(0, 3) : stride;
    stride *= shape[dim] + random.pick({0, 0, 1});
  }
  return strides;
}

// Both views often share a storage, and every element outside the destination must stay.
TEST(StrideCopy, MovesAnyViewIntoAnyOtherAndTouchesNothingElse) {
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Choices random(seed);
    const auto configs = static_cast<int>(NpuConfig::all().size());
    WatchedDevice device(NpuConfig::all()[seed % configs],
                         seed / configs % 2 ? Mode::Timed : Mode::Fast);
    Shape shape(random.between(0, 6));
    for (std::int64_t& size : shape) size = random.between(1, shape.size() > 2 ? 3 : 40);
    const Shape from = random_strides(shape, random, true);
    const Shape to = random.one_in(4) ? random_strides(shape, random, false)
                                      : device.context().empty(shape, DataType::Int8).strides();
    const std::int64_t from_offset = random.pick({0, 1, 16});
    const std::int64_t to_offset = random.pick({0, 5, 16});
    const std::int64_t size =
        17 + std::max(reference::offset_at(shape, from), reference::offset_at(shape, to));
    const auto any_type = [&] {
      return random.pick({DataType::Int8, DataType::UInt8, DataType::Int16, DataType::Int32});
    };
    const bool in_place = random.one_in(3);
    const Array source = random.codes(any_type(), {size});
    Array expected =
        in_place ? source : random.codes(random.one_in(2) ? source.type : any_type(), {size});

    const driver::Tensor source_base = device.context().upload(source);
    const driver::Tensor base = in_place ? source_base : device.context().upload(expected);
    base.as_strided(shape, to, to_offset).copy_(source_base.as_strided(shape, from, from_offset));
    reference::for_each_coordinate(shape, [&](std::int64_t, const Shape& at) {
      expected.set_integer(to_offset + reference::offset_at(at, to),
                           source.integer(from_offset + reference::offset_at(at, from)));
    });
    ASSERT_EQ(base.download(), expected);
    ASSERT_EQ(device.findings(), "");
  }
}

TEST(TensorSanitizing, AReadOfAnEmptyTensorIsReportedWithItsName) {
  WatchedDevice device(NpuConfig(), Mode::Fast);
  device.context().upload(Array::zeros(DataType::Int8, {64}));
  device.context().empty({64}, DataType::Int8, std::nullopt, "forgotten").flip({0});
  EXPECT_NE(device.findings().find("forgotten"), std::string::npos);
}

}  // namespace npusim::conformance::kernel_limits_test
