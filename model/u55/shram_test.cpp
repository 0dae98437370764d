#include "model/u55/shram.h"

#include <gmock/gmock.h>

namespace npusim::u55::shram_test {

using ::testing::HasSubstr;

KernelOperation conv3x3(Shape3 block) {
  KernelOperation op;
  op.ifm.shape = {34, 34, 64};
  op.ofm.shape = {32, 32, 64};
  op.window = {3, 3};
  op.block = block;
  return op;
}

TEST(Shram, CountsBothBuffersOfEachPair) {
  const NpuConfig npu = NpuConfig::from_name("u55-128");
  KernelOperation op = conv3x3({8, 8, 16});
  EXPECT_EQ(ifm_block(npu, op), (Shape3{10, 10, 32}));
  EXPECT_EQ(shram_demand(npu, op).ifm, 8);
  EXPECT_EQ(shram_demand(npu, op).accumulators, 8);
  EXPECT_EQ(allocate_shram(npu, op), (ShramLayout{10, 10, 14}));
  op.weight_order = WeightOrder::PartKernel;
  op.accumulator_bits = 40;
  EXPECT_EQ(allocate_shram(npu, op), (ShramLayout{6, 6, 10}));
  EXPECT_EQ(allocate_shram(npu, conv3x3({16, 16, 16})), std::nullopt);
}

TEST(Shram, SmallPartsLendTheTableBanks) {
  const NpuConfig npu = NpuConfig::from_name("u55-64");
  KernelOperation op = conv3x3({6, 6, 16});
  EXPECT_TRUE(destroys_tables(npu, op));
  EXPECT_EQ(allocate_shram(npu, op), (ShramLayout{6, 6, 8}));
  op.activation.function = Activation::Function::Table;
  EXPECT_EQ(allocate_shram(npu, op), (ShramLayout{6, 6, 6}));
  EXPECT_FALSE(destroys_tables(NpuConfig::from_name("u55-128"), conv3x3({6, 6, 16})));
}

TEST(Shram, NamesTheBuffersThatDoNotFit) {
  const NpuConfig npu = NpuConfig::from_name("u55-128");
  KernelOperation op = conv3x3({8, 8, 16});
  const auto problem = [&](ShramLayout layout) {
    op.shram = layout;
    return shram_problem(npu, op).value_or("none");
  };
  EXPECT_EQ(problem({10, 10, 14}), "none");
  EXPECT_THAT(problem({9, 9, 14}), HasSubstr("8 SHRAM banks for its IFM buffers"));
  EXPECT_THAT(problem({10, 10, 15}), HasSubstr("accumulators"));
  EXPECT_THAT(problem({12, 12, 11}), HasSubstr("before the IFM buffers end"));
  op.kind = OpKind::Add;
  op.ifm2 = op.ofm;
  EXPECT_EQ(problem({6, 4, 0}), "none");
  EXPECT_THAT(problem({5, 4, 0}), HasSubstr("IFM2 buffers"));
  EXPECT_THAT(problem({23, 4, 0}), HasSubstr("IFM_IB_END"));
}

}  // namespace npusim::u55::shram_test
