// The units have a U55's arithmetic. On a U85 they take what that can give, and name the rest.
#include <gtest/gtest.h>

#include <string>

#include "sim/rtl/test_support.h"

namespace npusim::sim::rtl_test {
namespace {

class RtlOnU85 : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!Rtl::has_built_in_units()) GTEST_SKIP() << "built without Verilator";
  }

  // Runs it on the model and with one unit. Returns why the unit was bypassed, or "ran".
  template <typename Operation>
  std::string fate(const char* unit, const Operation& op) {
    Rtl rtl({.units = unit, .mismatch_waves = ""});
    Stages model;
    EXPECT_TRUE(bench_.result_of(*rtl.stages(config_), op) == bench_.result_of(model, op));
    const RtlUnitReport report = rtl.report().units.at(0);
    EXPECT_EQ(report.bypassed.size(), report.transactions == 0 ? 1 : 0);
    return report.bypassed.empty() ? "ran" : report.bypassed.begin()->first;
  }

  KernelOperation sum_pool(DataType in, DataType out) const {
    KernelOperation op = bench_.operation(OpKind::SumPool, in, out, {2, 3, 5}, 5, {2, 2});
    op.scaling = Scaling::Global;
    op.ofm_scale = Scale{};
    op.activation.overflow = Activation::Overflow::Wrap;
    return op;
  }

  NpuConfig config_ = NpuConfig::from_name("u85-512");
  Workbench bench_{config_, 1};
};

TEST_F(RtlOnU85, TheArraySumsPoolsAndMatrixProducts) {
  KernelOperation op = sum_pool(DataType::Int16, DataType::Int32);
  op.accumulator_bits = 48;
  EXPECT_EQ(fate("mac", op), "ran");
  op.kind = OpKind::MinPool;
  EXPECT_EQ(fate("mac", op), "min pool or argmax");

  for (const DataType type : {DataType::Int8, DataType::Int16}) {
    op = bench_.operation(OpKind::MatMul, type, DataType::Int32, {1, 3, 21}, 19);
    op.ifm2 = FeatureMap::dense(0, Workbench::kIfm2, type, {1, 21, 19});
    op.ifm2.region.base = Workbench::kBase;
    op.ifm2.zero_point = -128;
    op.scaling = Scaling::Global;
    op.accumulator_bits = 48;
    EXPECT_EQ(fate("mac", op), type == DataType::Int8 ? "ran" : "16-bit matrix product");
  }
}

TEST_F(RtlOnU85, TheOutputUnitTakesWhatItsRoundingsAndItsClampCanGive) {
  KernelOperation op = sum_pool(DataType::Int16, DataType::Int8);
  op.rounding = Rounding::Floor;
  EXPECT_EQ(fate("output", op), "ran");
  op.ofm_scale = {3, 1};
  EXPECT_EQ(fate("output", op), "other rounding");
  op.rounding = Rounding::Natural;
  EXPECT_EQ(fate("output", op), "ran");
  op.ofm_scale = {INT32_MAX, 0};
  EXPECT_EQ(fate("output", op), "result that wraps at 32 bits");
  EXPECT_EQ(fate("output", sum_pool(DataType::Int16, DataType::Int64)), "64-bit output");
}

TEST_F(RtlOnU85, TheDmaTakesStridesThatOnePairOfSkipsCanState) {
  DmaOperation dma = bench_.copy(3, Workbench::kOfm, 10);
  dma.rows = 3;
  dma.planes = 2;
  dma.source.dimensions = dma.destination.dimensions = 3;
  dma.source.strides = {17, 100};
  dma.destination.strides = {10, 30};
  EXPECT_EQ(fate("dma", dma), "ran");
  dma.destination.strides = {11, 40};
  EXPECT_EQ(fate("dma", dma), "different strides on both sides");
}

}  // namespace
}  // namespace npusim::sim::rtl_test
