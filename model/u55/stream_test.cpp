#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/model/error.h>
#include <npusim/model/stream.h>

#include <random>

#include "model/u55/command_table.h"

namespace npusim::u55::stream_test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Listing, ShowsFieldsByName) {
  const std::vector<std::uint32_t> words = {0x81430114, 0x00204024, 0x40000000, 0x00FF4000,
                                            0x10,       0x00010006, 0xFFFF0000};
  EXPECT_EQ(disassemble(words),
            "0x000000: NPU_SET_OFM_PRECISION signed=1 size=b16 layout=nhcwb16 global_scale=1 "
            "rounding=natural\n"
            "0x000004: NPU_SET_OFM_SCALE multiplier=0x40000000 shift=32\n"
            "0x00000c: NPU_SET_IFM_BASE0 0xff00000010\n"
            "0x000014: NPU_OP_ELEMENTWISE add\n"
            "0x000018: NPU_OP_STOP 0xffff\n");
}

TEST(Listing, AnyWordsComeBack) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::uint32_t> words(random() % 40);
    for (std::uint32_t& word : words) {
      word = random();
      if (word % 4 != 0) word = word << 16 | isa::kCommands[random() % isa::kCommands.size()].code;
    }
    EXPECT_EQ(assemble(disassemble(words)), words);
  }
}

TEST(Listing, TakesTextAsPeopleWriteIt) {
  EXPECT_THAT(assemble("\xEF\xBB\xBF# comment\r\n\r\n  set_ifm_zero_point\t-128 ; why\r\n"
                       "NPU_SET_OFM_SCALE shift=1, multiplier=0X10\nOP_POOL MAX"),
              ElementsAre(0xFF800109, 0x00014024, 0x10, 0x5));
}

TEST(Listing, ErrorsNameTheLine) {
  for (const auto& [listing, cause] : std::vector<std::pair<std::string, std::string>>{
           {"OP_CONV\nOP_JUMP", "line 2: unknown command 'OP_JUMP'"},
           {"SET_BLOCKDEP 4", "does not fit the 2 bits"},
           {"SET_BLOCKDEP", "needs a value"},
           {"SET_BLOCKDEP 1 2", "twice"},
           {"SET_OFM_SCALE scale=1", "no field 'scale'"},
           {"OP_POOL mean", "'mean' is no value"},
           {".word 99999999999999999999999", "does not fit"}}) {
    const std::string& text = listing;
    EXPECT_THAT([&] { assemble(text); }, ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

KernelOperation two_core_convolution() {
  KernelOperation op;
  op.ifm = FeatureMap::dense(2, 0x12'0000'0000, DataType::Int16, {9, 14, 20}, Layout::Nhcwb16);
  op.ifm.zero_point = -3;
  op.ofm = FeatureMap::dense(1, 0x800, DataType::UInt8, {4, 5, 7});
  op.ofm.stride_y = -35;
  op.ofm.zero_point = 200;
  op.window = {5, 3, 2, 3, 2, 1, 1, 0, 1, 1};
  op.cores = 2;
  op.weights = {{{{}, 0x100, 0x40}, {{}, 0x140, 0x30}}};
  op.scales = {{{{3}, 0x0, 0x30}, {{3}, 0x30, 0x20}}};
  op.weight_order = WeightOrder::PartKernel;
  op.accumulator_bits = 40;
  op.rounding = Rounding::Truncate;
  op.activation = {.function = Activation::Function::Table, .table = 5, .min = 3, .max = 250};
  op.block = {2, 4, 16};
  op.shram = {10, 0, 30};
  op.block_dependency = 2;
  return op;
}

TEST(StreamWriting, DecodesToWhatWasWritten) {
  const NpuConfig config = NpuConfig::from_name("u65-512");
  std::vector<Command> commands = {
      two_core_convolution(), Wait{.queue = Wait::Queue::Kernel, .outstanding = 1},
      DmaOperation{0, {{4}, false, 7, 2}, {{1}, false, 9, 3}, 5, 6, 7, -8, 900}, Signal{}};
  StreamWriter writer(config);
  for (Command& command : commands) {
    const std::uint32_t offset = writer.add(command);
    std::visit([&](auto& action) { action.offset = offset; }, command);
  }
  EXPECT_TRUE(decode_stream(config, writer.words()) == commands);
}

TEST(StreamWriting, OmitsWritesThatChangeNothing) {
  StreamWriter writer(NpuConfig::from_name("u65-512"));
  const std::uint32_t first = writer.add(two_core_convolution());
  EXPECT_EQ(writer.add(two_core_convolution()), first + 4);
}

TEST(StreamWriting, RefusesWhatARegisterCannotHoldAndWritesNothing) {
  StreamWriter writer(NpuConfig::from_name("u65-512"));
  KernelOperation op = two_core_convolution();
  op.ofm.shape.width = 65537;
  EXPECT_THAT([&] { writer.add(op); }, ThrowsMessage<Error>(HasSubstr("OFM_WIDTH is 65537")));
  EXPECT_TRUE(writer.words().empty());
  EXPECT_THROW(StreamWriter(NpuConfig{}).add(two_core_convolution()), Error);
}

}  // namespace npusim::u55::stream_test
