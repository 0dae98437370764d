#include <npusim/driver/launch.h>
#include <npusim/driver/program.h>
#include <npusim/model/sanitizer.h>
#include <npusim/model/stream.h>

#include <numeric>
#include <random>

#include "driver/codegen/pieces.h"
#include "driver/codegen/target.h"
#include "driver/formats/test_support.h"

namespace npusim::driver::program_test {

using Bytes = std::vector<std::uint8_t>;
using test::mentions;
using test::refusal_of;
using ::testing::ElementsAre;

constexpr std::uint64_t kOutput = 1 << 19;
constexpr std::uint64_t kArenaBytes = 1 << 20;
const ProgramOptions kWithWeightBuffer = {.weight_buffer = {{2}, 0, 1 << 16}};

const Bytes& noise() {
  static const Bytes kNoise = [] {
    Bytes bytes(kOutput);
    std::ranges::generate(bytes, [random = std::mt19937(1)]() mutable { return random(); });
    return bytes;
  }();
  return kNoise;
}

int input_at(std::int64_t offset) { return static_cast<std::int8_t>(noise()[offset]); }

// Runs on noise, under the sanitizer, and returns `count` bytes from kOutput on.
Bytes output_of(ProgramBuilder& builder, std::int64_t count) {
  const std::unique_ptr<Device> device = make_fast_device(builder.config());
  const Sanitizer sanitizer(*device);
  const Program program = builder.finish();
  Memory& memory = device->memory();
  const Launch launch = {{memory.map("constants", program.constants.size() + 16),
                          memory.map("arena", kArenaBytes), memory.map("weights", 1 << 16)}};
  memory.write(launch.region_bases[0], program.constants);
  memory.write(launch.region_bases[1], noise());
  run_stream(*device, program.words, launch);
  for (const Finding& finding : sanitizer.findings()) ADD_FAILURE() << finding.message();
  Bytes output(count);
  memory.read(launch.region_bases[1] + kOutput, output);
  return output;
}

Task task_of(OpKind kind, Shape3 in, Shape3 out, std::uint64_t from = 0,
             std::uint64_t to = kOutput) {
  Task task;
  task.operation.kind = kind;
  task.operation.ifm = FeatureMap::dense(1, from, DataType::Int8, in);
  task.operation.ofm = FeatureMap::dense(1, to, DataType::Int8, out);
  return task;
}

Task lookup(int add, std::uint64_t from, std::uint64_t to) {
  Task task = task_of(OpKind::MaxPool, {1, 1, 64}, {1, 1, 64}, from, to);
  task.operation.activation.function = Activation::Function::Table;
  task.table.resize(256);
  std::iota(task.table.begin(), task.table.end(), static_cast<std::uint8_t>(add - 128));
  return task;
}

// 3x3 with stride 2 and a pad of 1, from 13x9x20 to 7x5x41.
Task strided_conv() {
  Task task = task_of(OpKind::Conv, {13, 9, 20}, {7, 5, 41});
  task.operation.window = {3, 3, 2, 2, 1, 1, 1, 1, 1, 1};
  task.operation.rounding = Rounding::Natural;
  std::vector<std::int16_t> weights(std::size_t{41} * 180);
  std::vector<ChannelScale> channels(41);
  for (int i = 0; i < 41 * 180; ++i) weights[i] = static_cast<std::int16_t>(input_at(5000 + i));
  for (int c = 0; c < 41; ++c) channels[c] = {1000 * c, {3, 12 + c % 2}};
  task.filter = Filter({3, 3, 20}, weights, channels);
  return task;
}

Bytes strided_conv_by_loops(const Filter& filter) {
  Bytes expected;
  for (int pixel = 0; pixel < 35; ++pixel) {
    for (int c = 0; c < 41; ++c) {
      const auto& [bias, scale] = filter.channels()[c];
      std::int64_t sum = bias;
      for (int i = 0; i < 180; ++i) {
        const int y = pixel / 5 * 2 + i / 60 - 1;
        const int x = pixel % 5 * 2 + i / 20 % 3 - 1;
        if (y < 0 || y >= 13 || x < 0 || x >= 9) continue;
        sum += input_at((y * 9 + x) * 20 + i % 20) * filter.weights()[c * 180 + i];
      }
      const std::int64_t value = (sum * 3 + (1 << (scale.shift - 1))) >> scale.shift;
      expected.push_back(std::clamp<std::int64_t>(value, -128, 127));
    }
  }
  return expected;
}

std::vector<std::string> command_names(ProgramBuilder& builder) {
  std::vector<std::string> names;
  const Program program = builder.finish();
  for (const Command& command : decode_stream(builder.config(), program.words)) {
    names.emplace_back(kind_name(command));
    if (const auto* wait = std::get_if<Wait>(&command)) {
      names.back() += " " + std::to_string(wait->outstanding);
    }
  }
  return names;
}

TEST(ProgramBuilder, NoScheduleChangesAConvolution) {
  Task task = strided_conv();
  const Bytes expected = strided_conv_by_loops(*task.filter);
  std::mt19937 random(7);
  for (const NpuConfig& npu : NpuConfig::all()) {
    const std::vector<BlockChoice> blocks =
        codegen_target(npu).ranked_blocks(npu, complete_operation(npu, task), {});
    for (int trial = 0; trial < 12; ++trial) {
      const BlockChoice& choice = blocks[random() % blocks.size()];
      task.schedule = {choice.block, choice.order, trial % 4, trial % 3 * 16, trial >= 6};
      ProgramBuilder builder(npu, kWithWeightBuffer);
      builder.add(task);
      ASSERT_TRUE(output_of(builder, std::ssize(expected)) == expected)
          << npu.name() << ": " << to_string(task.schedule);
    }
  }
}

TEST(ProgramBuilder, FillsOneWeightBufferWhileTheOtherIsRead) {
  ProgramBuilder builder(NpuConfig{}, kWithWeightBuffer);
  Task task = strided_conv();
  task.schedule = {.slice_depth = 16, .prefetch = true};
  builder.add(task);
  EXPECT_THAT(command_names(builder),
              ElementsAre("dma", "dma-wait 0", "conv", "dma", "dma-wait 0", "conv", "kernel-wait 1",
                          "dma", "dma-wait 0", "conv", "stop"));
}

TEST(ProgramBuilder, WaitsOnlyForSharedBytes) {
  ProgramBuilder builder(NpuConfig{});
  const auto dma = [](std::uint64_t from, std::uint64_t to) {
    return DmaOperation{.source = {{1}, false, from}, .destination = {{1}, false, to}, .bytes = 64};
  };
  builder.add(task_of(OpKind::MaxPool, {1, 1, 64}, {1, 1, 64}, 0, 64));
  builder.add(dma(0, 128));
  builder.add(dma(64, 192));
  builder.add(task_of(OpKind::MaxPool, {1, 1, 64}, {1, 1, 64}, 64, 256));
  builder.add(task_of(OpKind::MaxPool, {1, 1, 64}, {1, 1, 64}, 192, 320));
  EXPECT_THAT(command_names(builder), ElementsAre("max-pool", "dma", "kernel-wait 0", "dma",
                                                  "max-pool", "dma-wait 0", "max-pool", "stop"));
}

TEST(ProgramBuilder, OverlapsOperationsAsFarAsIsSafe) {
  const auto dependency = [](int rows, std::uint64_t second_input) {
    ProgramBuilder builder(NpuConfig{});
    for (Task task : {task_of(OpKind::MaxPool, {rows, 4, 16}, {rows, 4, 16}, 0, 4096),
                      task_of(OpKind::MaxPool, {rows, 4, 16}, {rows, 4, 16}, second_input)}) {
      task.schedule.block = {1, 4, 16};
      builder.add(task);
    }
    return std::get<KernelOperation>(decode_stream({}, builder.finish().words)[1]).block_dependency;
  };
  for (const int rows : {1, 2, 3, 4}) EXPECT_EQ(dependency(rows, 4096), rows - 1);
  EXPECT_EQ(dependency(1, 0), 3);
}

TEST(ProgramBuilder, KeepsTablesUntilTheyAreEvictedOrDestroyed) {
  const auto loads = [](const char* npu) {
    ProgramBuilder builder(NpuConfig::from_name(npu));
    builder.add(lookup(1, 0, kOutput));
    builder.add(task_of(OpKind::MaxPool, {1, 1, 64}, {1, 1, 64}));
    builder.add(lookup(1, 0, kOutput));
    return std::ranges::count(command_names(builder), "dma");
  };
  EXPECT_EQ(loads("u55-128"), 1);
  EXPECT_EQ(loads("u55-64"), 2);

  for (const NpuConfig& npu : NpuConfig::all()) {
    ProgramBuilder builder(npu);
    for (int i = 0; i < 20; ++i) builder.add(lookup(i % 10, i == 0 ? 0 : kOutput, kOutput));
    EXPECT_EQ(output_of(builder, 1)[0], static_cast<std::uint8_t>(input_at(0) + 90)) << npu.name();
  }
}

TEST(ProgramBuilder, SplitsAPaddedAverageThatIsTooWideForTheRegisters) {
  constexpr int kWidth = 140'000;
  Task task = task_of(OpKind::AveragePool, {1, kWidth, 1}, {1, kWidth, 1});
  task.operation.window = {.width = 4, .pad_left = 1, .pad_right = 2};
  ProgramBuilder builder(NpuConfig{});
  builder.add(task);
  const Bytes output = output_of(builder, kWidth);
  for (int x = 0; x < kWidth; ++x) {
    const int first = std::max(x - 1, 0);
    const int end = std::min(x + 3, kWidth);
    double sum = 0;
    for (int i = first; i < end; ++i) sum += input_at(i);
    ASSERT_EQ(static_cast<std::int8_t>(output[x]), std::lround(sum / (end - first))) << x;
  }
}

TEST(ProgramBuilder, SplitsADepthThatIsTooLargeAndKeepsItsBroadcast) {
  constexpr int kDepth = 70'000;
  Task task = task_of(OpKind::Max, {1, 2, kDepth}, {1, 2, kDepth});
  task.operation.ifm2 = FeatureMap::dense(1, 200'000, DataType::Int8, {1, 1, kDepth});
  ProgramBuilder builder(NpuConfig{});
  builder.add(task);
  const Bytes output = output_of(builder, 2 * kDepth);
  for (int i = 0; i < 2 * kDepth; ++i) {
    ASSERT_EQ(static_cast<std::int8_t>(output[i]),
              std::max(input_at(i), input_at(200'000 + i % kDepth)));
  }
}

TEST(ProgramBuilder, ARefusedTaskAddsNothing) {
  ProgramBuilder builder(NpuConfig{});
  const auto refusal = [&](const std::function<void(Task&)>& spoil) {
    Task task = strided_conv();
    spoil(task);
    return refusal_of([&] { builder.add(task); });
  };
  EXPECT_THAT(refusal([](Task& t) { t.schedule.block = {1, 3, 16}; }), mentions("1x3x16", "1x2x8"));
  EXPECT_THAT(refusal([](Task& t) { t.schedule.block = {8, 6, 48}; }), mentions("SHRAM"));
  EXPECT_THAT(refusal([](Task& t) { t.schedule.slice_depth = 8; }), mentions("slices of 16"));
  EXPECT_THAT(refusal([](Task& t) { t.filter.reset(); }), mentions("needs a filter"));
  EXPECT_THAT(refusal([](Task& t) { t.operation.ofm.shape.depth = 4; }), mentions("[4, 3, 3, 20]"));
  EXPECT_THAT(refusal([](Task& t) { t.table = {1}; }), mentions("table of 0 bytes"));
  EXPECT_THAT(refusal([](Task& t) { t.operation.window.stride_x = 0; }), mentions("positive"));
  EXPECT_THAT(refusal([](Task& t) { t.operation.ofm_scale = Scale(); }), mentions("global"));
  EXPECT_THAT(refusal_of([&] { builder.add(DmaOperation{.bytes = 8}); }), mentions("aligned"));
  EXPECT_TRUE(builder.empty());
  EXPECT_TRUE(builder.finish().constants.empty());

  EXPECT_THAT(refusal_of([] { Filter({}, {256}, {{}}); }), mentions("256", "255"));
  EXPECT_THAT(refusal_of([] { Filter({}, {1}, {{1LL << 39}}); }), mentions("40 bits"));
  EXPECT_THAT(refusal_of([] { Filter({}, {1, 2}, {{}}); }), mentions("needs 1 weights"));
}

}  // namespace npusim::driver::program_test
