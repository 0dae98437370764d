#include "model/u55/limits.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/model/sanitizer.h>

#include <functional>

#include "model/device/test_bench.h"
#include "model/u55/command_table.h"
#include "model/u55/shram.h"

namespace npusim::u55::limits_test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::row_operation;
using testing::TestBench;
using enum DataType;

// The messages of the undefined-operation findings, after a trip through the encoder.
std::vector<std::string> findings_of(const std::vector<Command>& commands,
                                     std::string_view npu = "u55-128") {
  TestBench bench(npu);
  Sanitizer sanitizer(bench.device());
  EXPECT_EQ(bench.run(commands), "");
  std::vector<std::string> messages;
  for (const Finding& finding : sanitizer.findings()) {
    if (finding.kind == FindingKind::UndefinedOperation) messages.push_back(finding.message());
  }
  return messages;
}

struct Limit {
  const char* words;
  KernelOperation legal;
  std::function<void(KernelOperation&)> exceed;
};

KernelOperation pool(Window window, Scale scale = {}) {
  KernelOperation op = row_operation(OpKind::MaxPool, 2, Int8, Int8);
  op.window = window;
  op.ofm_scale = scale;
  return op;
}

TEST(U55Limits, EachIsAFindingAndItsLastLegalValueIsNone) {
  using Op = KernelOperation;
  const Op add8 = row_operation(OpKind::Add, 2, Int8, Int8);
  const Op add32 = row_operation(OpKind::Add, 2, Int32, Int32);
  const Op widen = row_operation(OpKind::Add, 2, Int16, Int32);
  const Op shl = row_operation(OpKind::Shl, 2, Int32, Int32);
  const std::vector<Limit> limits = {
      {"128 above", pool({.height = 200, .pad_top = 127}), [](Op& op) { ++op.window.pad_top; }},
      {"128 left", pool({.width = 200, .pad_left = 127}), [](Op& op) { ++op.window.pad_left; }},
      {"129 below", pool({.height = 200, .pad_bottom = 128}),
       [](Op& op) { ++op.window.pad_bottom; }},
      {"129 right", pool({.width = 200, .pad_right = 128}), [](Op& op) { ++op.window.pad_right; }},
      {"strides of 4x1", pool({.stride_y = 3}), [](Op& op) { ++op.window.stride_y; }},
      {"strides of 1x4", pool({.stride_x = 3}), [](Op& op) { ++op.window.stride_x; }},
      {"cannot scale", pool({3, 3}, {3817748709, 35}), [](Op& op) { op.ofm_scale->shift = 34; }},
      {"must match", add8, [](Op& op) { op.ifm2.type = UInt8; }},
      {"takes only 32", shl, [](Op& op) { op.ifm.type = op.ifm2.type = Int16; }},
      {"gives only 32", shl, [](Op& op) { op.ofm.type = Int16; }},
      {"takes only 32", row_operation(OpKind::Shr, 2, Int32, Int8),
       [](Op& op) { op.ifm.type = op.ifm2.type = Int8; }},
      {"takes only 32", row_operation(OpKind::Clz, 2, Int32, Int32),
       [](Op& op) { op.ifm.type = Int8; }},
      {"32-bit IFM,", add32, [](Op& op) { op.ifm.zero_point = 1; }},
      {"32-bit IFM2", add32, [](Op& op) { op.ifm2.zero_point = 1; }},
      {"cannot scale", shl,
       [](Op& op) {
         op.ofm_scale = {1, 1};
       }},
      {"cannot scale", row_operation(OpKind::Min, 2, Int8, Int8),
       [](Op& op) {
         op.ofm_scale = {3, 0};
       }},
      {"can only shift", add32,
       [](Op& op) {
         op.ofm_scale = {2, 1};
       }},
      {"can only shift", row_operation(OpKind::Mul, 2, Int8, Int32),
       [](Op& op) {
         op.ofm_scale = {3, 0};
       }},
      {"scales its operands", add32, [](Op& op) { op.operand_scaling.b = 2; }},
      {"scales its operands", widen,
       [](Op& op) { op.operand_scaling.mode = OperandScaling::Mode::RescaleA; }},
      {"odd IFM_IB_END", add8, [](Op& op) { op.shram.ifm_end = 21; }},
      {"odd IFM2_IB_START", add8, [](Op& op) { op.shram.ifm2_start = 7; }},
      {"odd AB_START", pool({}), [](Op& op) { op.shram.accumulator_start = 13; }},
      {"12 channels deep", add8, [](Op& op) { op.block.depth = 12; }},
      {"custom DMA for its OFM", add8, [](Op& op) { op.ofm.region.custom_dma = true; }},
  };
  for (const Limit& limit : limits) {
    KernelOperation op = limit.legal;
    EXPECT_THAT(findings_of({op}), ElementsAre()) << limit.words;
    limit.exceed(op);
    EXPECT_THAT(findings_of({op}), ElementsAre(HasSubstr(limit.words)));
  }
}

TEST(U55Limits, A32BitMulMayCarryAMultiplierAndScaleLengthHas20Bits) {
  KernelOperation op = row_operation(OpKind::Mul, 2, Int32, Int32);
  op.ofm_scale = {1U << 30, 31};
  EXPECT_THAT(findings_of({op}), ElementsAre());
  op = row_operation(OpKind::Conv, 2, Int8, Int8);
  op.scales[0].bytes = (1 << 20) - 16;
  EXPECT_TRUE(broken_limits({}, op).empty());
  op.scales[0].bytes += 16;
  EXPECT_THAT(broken_limits({}, op).at(0).problem, HasSubstr("20 bits"));
}

TEST(U55Limits, ATableMustReachEveryCoreThatTakesPart) {
  const auto table = static_cast<std::uint64_t>(NpuConfig::from_name("u65-512").table_address(0));
  KernelOperation op = row_operation(OpKind::Abs, 2, Int8, Int8);
  op.activation.function = Activation::Function::Table;
  const auto with = [&](int mask, int cores) {
    op.cores = cores;
    const DmaSide shram = {.shram = true, .offset = table, .core_mask = mask};
    return findings_of({DmaOperation{.destination = shram, .bytes = 256}, Wait{}, op}, "u65-512");
  };
  EXPECT_THAT(with(3, 2), ElementsAre());
  EXPECT_THAT(with(1, 1), ElementsAre());
  EXPECT_THAT(with(1, 2), ElementsAre(HasSubstr("left out core 1")));
  EXPECT_THAT(with(2, 2), ElementsAre(HasSubstr("leaves out core 0")));
  EXPECT_THAT(
      findings_of({DmaOperation{.source = {.shram = true}, .destination = {{1}}, .bytes = 16}}),
      ElementsAre(HasSubstr("reads SHRAM")));
}

TEST(U55Limits, AnIfm2OfOneElementNeedsNoBanks) {
  KernelOperation op = row_operation(OpKind::Add, 2, Int8, Int8);
  op.shram = {.ifm_end = 22, .ifm2_start = 22, .accumulator_start = 22};
  EXPECT_TRUE(shram_problem({}, op));
  op.ifm2.shape = {1, 1, 1};
  EXPECT_FALSE(shram_problem({}, op));
}

TEST(U55Limits, WhatOldVelasEmitRunsWithANote) {
  TestBench bench;
  KernelOperation op = row_operation(OpKind::Mul, 2, Int16, Int16);
  bench.put(op.ifm, {3, -4});
  bench.put(op.ifm2, {300, -2});
  op.ifm2.type = UInt8;
  const DmaOperation dma = {.destination = {{1}, false, 0x100}, .bytes = 3};
  const std::vector<std::uint32_t> words = bench.encode({op, dma, dma});
  bench.load(words);
  EXPECT_EQ(bench.start(), "");
  EXPECT_THAT(bench.get(op.ofm), ElementsAre(900, 8));
  EXPECT_THAT(stream_notes({}, words),
              ElementsAre(::testing::AllOf(HasSubstr("copies 3 bytes"), HasSubstr("first of 2")),
                          HasSubstr("reads both as int16")));
  op.kind = OpKind::Add;
  EXPECT_THAT(bench.run({op}), HasSubstr("sizes must be equal"));

  op = row_operation(OpKind::Shl, 2, Int8, Int8);
  EXPECT_THAT(stream_notes({}, bench.encode({op})), ElementsAre(HasSubstr("result is undefined")));
}

TEST(U55Limits, AU65WithTheU55sProductNumberIsNamed) {
  const std::vector<std::uint32_t> u65_start = {isa::SET_PARALLEL_MODE};
  for (const std::uint32_t word : {0x3008, 0x6009}) {
    EXPECT_THAT([&] { refuse_unmarked_u65(word, u65_start); },
                ::testing::ThrowsMessage<Error>(HasSubstr("newer Vela")));
    EXPECT_NO_THROW(refuse_unmarked_u65(word | 1U << 28, u65_start));
  }
  EXPECT_NO_THROW(refuse_unmarked_u65(0x3008, std::vector<std::uint32_t>{isa::OP_STOP}));
}

TEST(U55Registers, IdentifyThePartAsArmsHeadersDo) {
  const auto identity = [](std::string_view npu) {
    TestBench bench(npu);
    std::vector<std::uint32_t> words;
    for (const std::uint32_t offset : {0, 0xFD0, 0xFE0, 0xFE4, 0xFE8, 0xFF0, 0xFF4, 0xFF8, 0xFFC}) {
      words.push_back(bench.device().read32(offset));
    }
    return words;
  };
  EXPECT_THAT(identity("u55-64"), ElementsAre(0x10104201, 4, 128, 181, 11, 13, 240, 5, 177));
  EXPECT_THAT(identity("u65-256"), ElementsAre(0x10066001, 4, 129, 181, 11, 13, 240, 5, 177));
  EXPECT_NO_THROW(config_of_payload(0x1807, 0x10104201));
  EXPECT_THROW(config_of_payload(0x1807, 0x10204201), Error);
  EXPECT_THROW(config_of_payload(0x10003008, 0x10104201), Error);
}

}  // namespace npusim::u55::limits_test
