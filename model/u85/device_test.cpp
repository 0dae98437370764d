// The U85's rules on a fast device. Vela's streams, in the golden suite, check the weight orders.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/device/test_bench.h"
#include "model/u85/family.h"
#include "model/u85/fast_weights.h"

namespace npusim::u85 {
namespace {

using npusim::testing::row_operation;
using npusim::testing::TestBench;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Values = std::vector<std::int64_t>;

KernelOperation wrapping(OpKind kind, int count, DataType input = DataType::Int32,
                         DataType output = DataType::Int32) {
  KernelOperation op = row_operation(kind, count, input, output);
  op.activation.overflow = Activation::Overflow::Wrap;
  op.block = {2, 16, 16};
  return op;
}

Values results(const KernelOperation& op, const Values& a, const Values& b = {}) {
  TestBench bench("u85-256");
  bench.put(op.ifm, a);
  bench.put(op.ifm2, b);
  EXPECT_EQ(bench.run({op}), "");
  return bench.get(op.ofm);
}

FeatureMap chained(FeatureMap map, int buffer) {
  map.storage = MapStorage::Chain;
  map.region.index = buffer;
  return map;
}

TEST(U85Configs, HaveTheWordsOfVelasPayloads) {
  for (const auto& [name, word] : {std::pair{"u85-128", 0x20000117U},
                                   {"u85-256", 0x20000118U},
                                   {"u85-512", 0x20001119U},
                                   {"u85-1024", 0x2000251AU},
                                   {"u85-2048", 0x2000261BU}}) {
    EXPECT_EQ(NpuConfig::from_config_word(word), NpuConfig::from_name(name));
    EXPECT_EQ(TestBench(name).device().read32(reg::CONFIG), word);
  }
}

TEST(U85Registers, HaveEightCountersInTheSecondPage) {
  TestBench bench("u85-512");
  EXPECT_EQ(bench.device().read32(reg::kFarPmuOffset + reg::PMCR) >> 11, 8U);
  bench.device().write32(reg::kFarPmuOffset + reg::PMEVTYPER(7), 0xFFFFFFFF);
  EXPECT_EQ(bench.device().read32(reg::kFarPmuOffset + reg::PMEVTYPER(7)), 0xF3FFU);
  EXPECT_EQ(bench.device().read32(reg::PMCR), 0U);
}

TEST(U85Notes, NameAnInt16SumInWideAccumulators) {
  TestBench bench("u85-256");
  const NpuConfig& config = bench.device().config();
  KernelOperation sum = wrapping(OpKind::ReduceSum, 4, DataType::Int16);
  sum.ofm.shape.depth = 1;
  sum.block = {2, 2, 8};
  EXPECT_THAT(family().notes(config, bench.encode({sum})), ElementsAre());
  sum.accumulator_bits = 48;
  EXPECT_THAT(family().notes(config, bench.encode({sum})), ElementsAre(HasSubstr("Vela 5.1")));
}

TEST(U85Elementwise, NewOperators) {
  const Values a = {-7, 6, 6, INT32_MIN};
  const Values b = {2, 6, 3, 31};
  const auto of = [&](OpKind kind) { return results(wrapping(kind, 4), a, b); };
  EXPECT_THAT(of(OpKind::Div), ElementsAre(-3, 1, 2, -69273666));
  EXPECT_THAT(of(OpKind::Lsr), ElementsAre(0x3FFFFFFE, 0, 0, 1));
  EXPECT_THAT(of(OpKind::Equal), ElementsAre(0, -1, 0, 0));
  EXPECT_THAT(of(OpKind::GreaterEqual), ElementsAre(0, -1, -1, 0));
  EXPECT_THAT(of(OpKind::AndNot), ElementsAre(-7, 0, 4, INT32_MIN));
  EXPECT_THAT(of(OpKind::Sub), ElementsAre(-9, 0, 3, INT32_MAX - 30));
  EXPECT_THAT(results(wrapping(OpKind::Lsr, 1, DataType::Int8, DataType::Int8), {-2}, {1}),
              ElementsAre(127));
}

TEST(U85Elementwise, SixRoundings) {
  KernelOperation op = wrapping(OpKind::Add, 4);
  op.ofm_scale = {1, 2};
  op.double_rounding_offset = 30;
  const auto with = [&](Rounding rounding) {
    op.rounding = rounding;
    return results(op, {-6, -3, 1, 6});
  };
  EXPECT_THAT(with(Rounding::Double), ElementsAre(-2, -1, 1, 2));
  EXPECT_THAT(with(Rounding::DoubleUp), ElementsAre(-1, 0, 1, 2));
  EXPECT_THAT(with(Rounding::Natural), ElementsAre(-1, -1, 0, 2));
  EXPECT_THAT(with(Rounding::AwayFromZero), ElementsAre(-2, -1, 0, 2));
  EXPECT_THAT(with(Rounding::Truncate), ElementsAre(-1, 0, 0, 1));
  EXPECT_THAT(with(Rounding::Floor), ElementsAre(-2, -1, 0, 1));
}

TEST(U85Encoder, RestatesAU55sOperationOrRefusesIt) {
  KernelOperation op = row_operation(OpKind::Sub, 2, DataType::Int8, DataType::Int8);
  op.ifm2_scalar = 10;
  op.swap_operands = true;
  op.operand_scaling.a.multiplier = 3;
  EXPECT_THAT(results(op, {1, -128}), ElementsAre(29, 127));
  op.ofm.type = DataType::Int32;
  EXPECT_THAT([&] { StreamWriter(NpuConfig::from_name("u85-256")).add(op); },
              ThrowsMessage<Error>(HasSubstr("no saturation to int32")));
  EXPECT_THAT([&] { StreamWriter(NpuConfig()).add(wrapping(OpKind::Xor, 1)); },
              ThrowsMessage<Error>(HasSubstr("ethos-u55-128 has no xor")));
}

TEST(U85Output, IsTransposedOrMirroredAsAWhole) {
  KernelOperation op = wrapping(OpKind::SumPool, 1, DataType::Int8, DataType::Int8);
  op.ifm = FeatureMap::dense(1, 0, DataType::Int8, {1, 2, 3});
  op.ofm = FeatureMap::dense(1, 0x100, DataType::Int8, {1, 2, 3});
  op.block.width = 1;
  op.ofm.mirror = Mirror::X;
  EXPECT_THAT(results(op, {1, 2, 3, 4, 5, 6}), ElementsAre(4, 5, 6, 1, 2, 3));
  op.ofm = FeatureMap::dense(1, 0x100, DataType::Int8, {1, 3, 2});
  op.ofm.shape = op.ifm.shape;
  op.ofm.axis_order = AxisOrder::Ycx;
  EXPECT_THAT(results(op, {1, 2, 3, 4, 5, 6}), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(U85Accumulators, AreKeptForTheNextOperationOnly) {
  KernelOperation load = wrapping(OpKind::NoPool, 2);
  load.accumulator_start = AccumulatorStart::Ifm2;
  load.ofm.storage = MapStorage::None;
  KernelOperation product = wrapping(OpKind::MatMul, 2, DataType::Int8);
  product.ifm2 = FeatureMap::dense(1, 0x100, DataType::Int8, {});
  product.accumulator_start = AccumulatorStart::Kept;
  TestBench bench("u85-256");
  bench.put(load.ifm2, {1000, -1000});
  bench.put(product.ifm, {3, 4});
  bench.put(product.ifm2, {-5});
  EXPECT_EQ(bench.run({load, product}), "");
  EXPECT_THAT(bench.get(product.ofm), ElementsAre(985, -1020));
  EXPECT_THAT(bench.run({load, product, product}), HasSubstr("KEEP is modelled only right after"));
  product.ofm.shape.width = 1;
  EXPECT_THAT(bench.run({load, product}), HasSubstr("KEEP joins 1x2x1 accumulators"));
}

TEST(U85Chains, PassFinishedValuesAndHaveOneForm) {
  KernelOperation first = row_operation(OpKind::Add, 2, DataType::Int8, DataType::Int8);
  KernelOperation second = first;
  first.ofm = second.ifm2 = chained(first.ofm, 0);
  second.kind = OpKind::Sub;
  TestBench bench("u85-128");
  bench.put(first.ifm, {100, 1});
  bench.put(first.ifm2, {100, 2});
  EXPECT_EQ(bench.run({first, Wait{}, second}), "");
  EXPECT_THAT(bench.get(second.ofm), ElementsAre(-27, -2));
  EXPECT_THAT(bench.run({second}), HasSubstr("read by the very next operation"));
  EXPECT_THAT(bench.run({first}), HasSubstr("nothing but a DMA_WAIT"));
  second.ifm2.region.index = 1;
  EXPECT_THAT(bench.run({first, second}), HasSubstr("the buffer that the one before it wrote"));
}

TEST(U85Dma, GathersRowsAndRefusesAnIndexPastItsLimit) {
  const FeatureMap rows = FeatureMap::dense(1, 0, DataType::Int8, {1, 3, 2});
  const FeatureMap index = FeatureMap::dense(1, 0x100, DataType::Int32, {1, 3, 1});
  const DmaOperation gather = {
      .source = {.region = {1}, .dimensions = 2, .strides = DmaStrides{2}, .indexed = true},
      .destination = {.region = {1}, .offset = 0x200, .dimensions = 2},
      .bytes = 2,
      .rows = 3,
      .index = DmaIndex{{1}, 0x100, 2}};
  TestBench bench("u85-256");
  bench.put(rows, {1, 2, 3, 4, 5, 6});
  bench.put(index, {2, 0, 2});
  EXPECT_EQ(bench.run({gather}), "");
  EXPECT_THAT(bench.get(FeatureMap::dense(1, 0x200, DataType::Int8, rows.shape)),
              ElementsAre(5, 6, 1, 2, 5, 6));
  bench.put(index, {2, -1, 2});
  EXPECT_THAT(bench.run({gather}), HasSubstr("entry 1 of the DMA's index is -1"));
}

// Adds 1 to the word at 0 until it reaches `limit`.
std::vector<std::uint32_t> counting_loop(const NpuConfig& config, int limit) {
  KernelOperation count = wrapping(OpKind::Add, 1);
  count.ofm = count.ifm;
  count.ifm2_scalar = 1;
  KernelOperation test = wrapping(OpKind::NotEqual, 1);
  test.ifm2_scalar = limit;
  StreamWriter writer(config);
  const std::uint32_t top = writer.label();
  writer.add(count);
  writer.add(test);
  writer.add(Wait{.queue = Wait::Queue::Kernel});
  writer.set_target(writer.add(Signal{.kind = Signal::Kind::Branch, .conditional = true}), top);
  writer.add(Signal{});
  return writer.words();
}

TEST(U85Branches, LoopOnTheLastResult) {
  TestBench bench("u85-256");
  const std::vector<std::uint32_t> words = counting_loop(bench.device().config(), 7);
  bench.load(words);
  EXPECT_EQ(bench.start(), "");
  EXPECT_EQ(*bench.bytes(1), 7);
  EXPECT_EQ(decode_stream(bench.device().config(), words).size(), 5U);
  const NpuConfig& config = bench.device().config();
  EXPECT_EQ(assemble(config, disassemble(config, words)), words);
}

TEST(U85Branches, FaultByName) {
  TestBench bench("u85-256");
  const Signal conditional = {.kind = Signal::Kind::Branch, .conditional = true};
  EXPECT_THAT(bench.run({wrapping(OpKind::Add, 2), conditional}), HasSubstr("is undefined"));
  EXPECT_NE(bench.status() & reg::status::kBranchFault, 0U);
  EXPECT_THAT(bench.run({Signal{.kind = Signal::Kind::Branch, .target = 12}}),
              HasSubstr("goes to 0xc, which is no word"));
  std::vector<std::uint32_t> endless(200, 0x100);
  endless.insert(endless.end(), {0x4100, 0});
  bench.load(endless);
  EXPECT_THAT(bench.start(), HasSubstr("may never end"));
}

TEST(U85Frontend, NamesWhatIsUnknown) {
  for (const auto& [listing, cause] :
       {std::pair{"op_pool argmax_y", "ARGMAX_Y is not modelled"},
        {"set_ofm_precision storage=three_tiles\nop_pool max", "three tiles in a column"},
        {"set_ofm_precision transpose=4\nop_pool max", "reserved transpose 4"},
        {"op_pool max", "no micro-block of 1x1"},
        {"op_elementwise 12", "mode 12 is reserved"},
        {"set_ifm_broadcast scalar=1\nop_elementwise abs", "whether the IFM is a scalar"},
        {".word 0x10D", "is no command"}}) {
    TestBench bench("u85-256");
    bench.load(assemble(bench.device().config(), listing));
    EXPECT_THAT(bench.start(), HasSubstr(cause));
  }
}

TEST(U85FastWeights, ComeRawOrFromThePalette) {
  std::vector<std::uint8_t> stream(64);
  stream[0] = 1, stream[13] = 0xFE, stream[32] = 0x80, stream[33] = 5;
  EXPECT_THAT(decode_fast_weights(stream, 2), ElementsAre(-126, 7));
  stream[0] = 2, stream[14] = 7, stream[15] = 0xFC, stream[16] = 3, stream[32] = 0b0100;
  EXPECT_THAT(decode_fast_weights(stream, 2), ElementsAre(-3, 255));
  EXPECT_THROW(decode_fast_weights(stream, 129), DeviceFault);
}

}  // namespace
}  // namespace npusim::u85
