#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "model/device/test_bench.h"
#include "model/u55/scale_record.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::fast_device_test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::row_operation;
using testing::TestBench;

KernelOperation copy_of(int count) {
  return row_operation(OpKind::AveragePool, count, DataType::Int8, DataType::Int8);
}

TEST(FastDevice, StopRaisesTheIrqUntilItIsCleared) {
  TestBench bench;
  const auto words = bench.encode({copy_of(4)});
  bench.load(words);
  EXPECT_FALSE(bench.device().run_until_irq());
  EXPECT_EQ(bench.start(), "");
  EXPECT_EQ(bench.status(), 0xFFFF0000 | reg::status::kIrqRaised | reg::status::kCmdEndReached);
  EXPECT_EQ(bench.device().read32(reg::QREAD), 4 * words.size());
  EXPECT_TRUE(bench.device().irq());
  bench.device().write32(reg::CMD, reg::cmd::kClearIrq);
  EXPECT_FALSE(bench.device().irq());
}

TEST(FastDevice, ConfigRegisterNamesEachConfiguration) {
  std::vector<std::uint32_t> words;
  for (const NpuConfig& config : NpuConfig::all()) {
    words.push_back(make_fast_device(config)->read32(reg::CONFIG));
  }
  EXPECT_THAT(words, ElementsAre(0x1005, 0x1006, 0x1807, 0x3008, 0x10003008, 0x10006009, 0x20000117,
                                 0x20000118, 0x20001119, 0x2000251A, 0x2000261B));
}

TEST(FastDevice, IrqCommandLetsTheHostInAndTheStreamGoesOn) {
  TestBench bench;
  const KernelOperation copy = copy_of(1);
  bench.put(copy.ifm, {7});
  EXPECT_EQ(bench.run({Signal{.kind = Signal::Kind::Irq, .mask = 2}, copy}), "");
  EXPECT_EQ(bench.status(), 0x20000 | reg::status::kIrqRaised | reg::status::kRunning);
  EXPECT_THAT(bench.get(copy.ofm), ElementsAre(0));
  EXPECT_TRUE(bench.device().run_until_irq());
  EXPECT_THAT(bench.get(copy.ofm), ElementsAre(7));
}

TEST(FastDevice, RunBitResumesAfterAnEarlyStop) {
  TestBench bench;
  const KernelOperation copy = copy_of(1);
  bench.put(copy.ifm, {9});
  EXPECT_EQ(bench.run({Signal{}, copy}), "");
  EXPECT_THAT(bench.get(copy.ofm), ElementsAre(0));
  EXPECT_EQ(bench.start(), "");
  EXPECT_THAT(bench.get(copy.ofm), ElementsAre(9));
}

TEST(FastDevice, UnmappedStreamIsABusFaultThatOnlyResetClears) {
  TestBench bench;
  bench.load(bench.encode({}));
  bench.device().write32(reg::QBASE, 0x70000000);
  bench.device().write32(reg::QCONFIG, 2);
  EXPECT_THAT(bench.start(), AllOf(HasSubstr("AXI1"), HasSubstr("0x70000000"), HasSubstr("QBASE")));
  EXPECT_EQ(bench.status(), reg::status::kIrqRaised | reg::status::kBusStatus |
                                1U << reg::status::kFaultingInterfaceShift);
  bench.start();
  EXPECT_EQ(bench.status() & ~(1U << 11), reg::status::kBusStatus);
  EXPECT_EQ(bench.run({}), "");
}

TEST(FastDevice, FaultsNameTheRegion) {
  TestBench bench("u65-256");
  KernelOperation op = copy_of(4);
  op.ofm.region.index = 2;
  EXPECT_THAT(bench.run({op}),
              AllOf(HasSubstr("average-pool"), HasSubstr("region 2 is not bound")));
  EXPECT_EQ(bench.status() >> reg::status::kFaultingChannelShift & 15, 8U);

  op = copy_of(4);
  op.ifm.tile_offsets[0] = TestBench::kRegionBytes - 1;
  EXPECT_THAT(bench.run({op}), AllOf(HasSubstr("reading the IFM"), HasSubstr("3 bytes past"),
                                     HasSubstr("region 1 ('arena')")));
  op.ifm.tile_offsets[0] = 0;
  op.ifm.stride_x = -1;
  EXPECT_THAT(bench.run({op}), HasSubstr("3 bytes before region 1"));

  bench.load(bench.encode({}));
  bench.device().write32(reg::BASEP(1), bench.device().read32(reg::BASEP(1)) + 4);
  EXPECT_THAT(bench.start(), AllOf(HasSubstr("region 1"), HasSubstr("not aligned to 16")));
}

TEST(FastDevice, ARegionBasedOutsideAnyBufferReachesEachOfThem) {
  TestBench bench;
  bench.load({});
  KernelOperation op = copy_of(1);
  op.ifm.region.index = op.ofm.region.index = 5;
  op.ifm.tile_offsets[0] = bench.device().read32(reg::BASEP(0)) - 16;
  op.ofm.tile_offsets[0] = bench.device().read32(reg::BASEP(1)) - 16;
  *bench.bytes(0) = 42;
  bench.load(bench.encode({op}));
  bench.device().write32(reg::BASEP(5), 16);
  EXPECT_EQ(bench.start(), "");
  EXPECT_EQ(*bench.bytes(1), 42);
}

TEST(FastDevice, U55CannotWriteThroughAxi1) {
  TestBench bench;
  bench.load(bench.encode({copy_of(4)}));
  bench.device().write32(reg::REGIONCFG, reg::regioncfg(MemoryMode::DedicatedSram));
  EXPECT_THAT(bench.start(), HasSubstr("only reads"));
}

TEST(FastDevice, BadStreamsAreParseErrorsAtTheirOffset) {
  TestBench bench;
  const auto fault_of = [&](std::string_view listing) {
    bench.load(assemble(listing));
    std::string message = bench.start();
    EXPECT_TRUE(bench.status() & reg::status::kCmdParseError) << listing;
    return message;
  };
  EXPECT_THAT(fault_of("SET_BLOCKDEP 1\n.word 0x77"),
              HasSubstr("offset 4 (0x4): 0x00000077 is no"));
  EXPECT_THAT(fault_of("SET_BLOCKDEP 1"), HasSubstr("without NPU_OP_STOP"));
  EXPECT_THAT(fault_of(".word 0x4000"), HasSubstr("before the payload"));
  EXPECT_THAT(fault_of("SET_PARALLEL_MODE 1"), HasSubstr("ethos-u55-128 has no command"));
  EXPECT_THAT(fault_of("OP_POOL 5"), HasSubstr("NPU_OP_POOL: mode 5 is reserved"));
  EXPECT_THAT(fault_of("SET_ACC_FORMAT fp16\nOP_CONV"), HasSubstr("fp16"));
  EXPECT_THAT(fault_of("SET_ACTIVATION function=tanh\nOP_POOL max"), HasSubstr("for int16"));
  EXPECT_THAT(fault_of("SET_OFM_BLK_DEPTH_M1 999\nOP_POOL max"), HasSubstr("OFM block"));
  EXPECT_THAT(fault_of("SET_KERNEL_WIDTH_M1 65535\nSET_KERNEL_HEIGHT_M1 65535\nOP_POOL max"),
              HasSubstr("too large"));
  EXPECT_THAT(fault_of("SET_DMA0_DST_REGION shram=1\nSET_DMA0_LEN 0x8000\nOP_DMA_START"),
              HasSubstr("outside the 24 KiB"));
}

TEST(FastDevice, WeightsOfAnotherShapeAreADecoderFault) {
  TestBench bench;
  KernelOperation op = row_operation(OpKind::Conv, 1, DataType::Int8, DataType::Int8);
  op.weights[0].bytes = op.scales[0].bytes = 16;
  std::fill_n(bench.bytes(0), 16, 0xFF);
  EXPECT_THAT(bench.run({op}), HasSubstr("holds 0 weights"));
  EXPECT_TRUE(bench.status() & reg::status::kWdFault);
}

TEST(FastDevice, EndlessWorkIsRefusedBeforeItStarts) {
  TestBench bench;
  KernelOperation op = copy_of(1);
  op.ofm.shape = {kMaxExtent, kMaxExtent, 4096};
  op.ifm.stride_x = op.ifm.stride_y = op.ofm.stride_x = op.ofm.stride_y = 0;
  EXPECT_THAT(bench.run({op}), HasSubstr("cycle_limit"));
  EXPECT_FALSE(bench.status() & reg::status::kCmdEndReached);
}

TEST(FastDevice, AnObserverCanInterruptTheStream) {
  struct Interrupter : DeviceObserver {
    explicit Interrupter(Device& of) : device(of) {}
    void on_complete(const Command&) override {
      ++completed;
      device.interrupt();
    }
    Device& device;
    int completed = 0;
  };
  TestBench bench;
  Interrupter interrupter(bench.device());
  bench.device().add_observer(interrupter);
  EXPECT_THAT(bench.run({copy_of(1), copy_of(2)}), HasSubstr("interrupted"));
  EXPECT_EQ(interrupter.completed, 1);
  bench.device().remove_observer(interrupter);
  EXPECT_EQ(bench.run({copy_of(1), copy_of(2)}), "");
}

TEST(FastDevice, DmaSpreadsRowsAndPlanesOnEitherSide) {
  TestBench bench("u65-256");
  std::iota(bench.bytes(0), bench.bytes(0) + 32, 1);
  const auto arena = [&](int count) {
    return bench.get(FeatureMap::dense(1, 0, DataType::UInt8, {1, count, 1}));
  };
  DmaOperation dma{.destination = {.region = {1}, .dimensions = 3},
                   .bytes = 2,
                   .rows = 2,
                   .planes = 2,
                   .row_skip = 1,
                   .plane_skip = 3};
  EXPECT_EQ(bench.run({dma}), "");
  EXPECT_THAT(arena(12), ElementsAre(1, 2, 0, 3, 4, 0, 0, 5, 6, 0, 7, 8));

  dma = {.source = {.dimensions = 2}, .destination = {{1}}, .bytes = 2, .rows = 3, .row_skip = 4};
  EXPECT_EQ(bench.run({dma}), "");
  EXPECT_THAT(arena(6), ElementsAre(1, 2, 7, 8, 13, 14));
}

TEST(FastDevice, U55DmaMustBeAlignedButForItsLengthBetweenRegions) {
  TestBench bench;
  EXPECT_THAT(bench.run({DmaOperation{.destination = {{1}, false, 4}, .bytes = 16}}),
              HasSubstr("address 0x4 is not aligned"));
  EXPECT_THAT(bench.run({DmaOperation{.destination = {.shram = true}, .bytes = 20}}),
              HasSubstr("DMA length 0x14 is not aligned"));
  bench.put(FeatureMap::dense(0, 0, DataType::Int8, {1, 1, 4}), {1, 2, 3, 4});
  EXPECT_EQ(bench.run({DmaOperation{.destination = {{1}}, .bytes = 3}}), "");
  EXPECT_THAT(bench.get(FeatureMap::dense(1, 0, DataType::Int8, {1, 1, 4})),
              ElementsAre(1, 2, 3, 0));
}

TEST(FastDevice, ThreadsGiveTheBytesOfOne) {
  KernelOperation op;
  op.kind = OpKind::MaxPool;
  op.window = {.height = 3, .width = 3, .pad_top = 1, .pad_left = 1};
  op.block = {4, 4, 16};
  for (const Shape3& shape : {Shape3{40, 37, 50}, Shape3{1, 1500, 20}, Shape3{5, 5, 1500}}) {
    op.ifm =
        FeatureMap::dense(0, 0, DataType::Int8, {shape.height + 1, shape.width + 1, shape.depth});
    op.ofm = FeatureMap::dense(1, 0, DataType::Int8, shape);
    std::vector<std::vector<std::int64_t>> results;
    for (const int threads : {1, 3}) {
      TestBench bench("u55-128", threads);
      std::uint32_t state = 1;
      std::generate_n(bench.bytes(0), 1 << 17, [&] { return (state = state * 69069 + 1) >> 24; });
      ASSERT_EQ(bench.run({op}), "");
      results.push_back(bench.get(op.ofm));
    }
    EXPECT_TRUE(results[0] == results[1]) << shape.width;
  }
}

TEST(FastDevice, DmasSeeABackgroundOperationInProgramOrder) {
  KernelOperation dense;
  dense.ifm = FeatureMap::dense(1, 0, DataType::Int8, {2, 2, 512});
  dense.ofm = FeatureMap::dense(1, 0x1000, DataType::Int32, {2, 2, 32});
  dense.block = {2, 2, 32};
  std::vector<std::int16_t> weights(std::size_t{512} * 32);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<int>(i * i % 251) - 125;
  const std::vector<std::uint8_t> encoded = encode_mlw(weights);
  dense.weights[0] = {{}, 0x1000, encoded.size()};
  dense.scales[0].bytes = 320;

  // Each round overwrites the input and saves the output, with no wait.
  std::vector<Command> commands;
  for (std::uint64_t round = 0; round < 200; ++round) {
    commands.emplace_back(DmaOperation{0, {{}, false, 0x1000 + 16 * round}, {{1}}, 2048});
    commands.emplace_back(dense);
    if (round % 2 == 0) continue;
    commands.emplace_back(
        DmaOperation{0, {{1}, false, 0x1000}, {{1}, false, 0x2000 + 256 * round}, 512});
  }
  std::vector<std::vector<std::uint8_t>> arenas;
  for (const int threads : {1, 2}) {
    TestBench bench("u55-128", threads);
    std::ranges::copy(encoded, bench.bytes(0, 0x1000));
    for (std::uint64_t c = 0; c < 32; ++c)
      npusim::u55::ScaleRecord{}.write(bench.bytes(0, c * kScaleRecordBytes));
    ASSERT_EQ(bench.run(commands), "");
    arenas.emplace_back(bench.bytes(1), bench.bytes(1, 0x10000));
  }
  EXPECT_TRUE(arenas[0] == arenas[1]);
  EXPECT_NE(arenas[0][0x2100], arenas[0][0x2300]);
}

TEST(FastDevice, RefusesBadArguments) {
  EXPECT_THROW(make_fast_device(NpuConfig{}, 0), Error);
  EXPECT_THROW(make_fast_device(NpuConfig{.macs = 100}), Error);
  EXPECT_THROW(make_fast_device(NpuConfig{})->read32(2), Error);
  EXPECT_THROW(NpuConfig::from_name("u85-64"), Error);
  EXPECT_EQ(NpuConfig::from_name("Ethos-U65-512").cores, 2);
}

TEST(DeviceMemory, KeepsBuffersApartAndReusesAddresses) {
  const auto device = make_fast_device(NpuConfig{});
  Memory& memory = device->memory();
  const std::uint64_t first = memory.map("first", 4096);
  const std::uint64_t second = memory.map("second", 10);
  EXPECT_GT(second, first + 4096);
  EXPECT_EQ(memory.buffer_at(first + 4096), nullptr);
  std::array<std::uint8_t, 11> bytes = {1};
  EXPECT_THROW(memory.write(second, bytes), Error);
  EXPECT_EQ(*memory.find({second, second + 1}), 0);
  EXPECT_THROW(memory.map_at("third", second - 1, 2), Error);
  memory.unmap(first);
  EXPECT_EQ(memory.map("again", 100), first);
  memory.set_limit(200);
  EXPECT_THROW(memory.map("large", 100), Error);
  EXPECT_THROW(memory.map("huge", UINT64_MAX), Error);
  EXPECT_EQ(memory.mapped_bytes(), 110U);
}

}  // namespace npusim::fast_device_test
