// Each scene runs on both devices, which must give the same findings.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/driver/launch.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>
#include <npusim/model/stream.h>
#include <npusim/sim/timed_device.h>

#include <functional>

#include "conformance/tensors/tensor_fit.h"
#include "model/u55/scale_record.h"
#include "model/u55/shram.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::sanitizer_test {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Role = StorageDescriptor::Role;

constexpr std::uint64_t kRegionBytes = 0x10000;
constexpr std::uint64_t kUnwritten = 0x4000;  // region 1 from here on
constexpr Wait kDmaWait = {0, Wait::Queue::Dma, 0};
constexpr Wait kKernelWait = {0, Wait::Queue::Kernel, 0};

struct Scene {
  std::string npu = "u55-128";
  std::vector<Command> commands;
  std::vector<StorageDescriptor> storages;  // with ranges in region 1
  std::vector<StorageDescriptor> freed;
  std::vector<std::uint8_t> constants = std::vector<std::uint8_t>(kRegionBytes, 1);
  std::uint8_t fill = 1;
  std::optional<ByteRange> read_back;
  bool alias_region_2 = false;

  std::vector<std::uint32_t> offsets;  // of the commands
  std::uint64_t base = 0;              // of region 1
  std::vector<Finding> findings;

  std::vector<Finding> run_on(Device& device) {
    Sanitizer sanitizer(device);
    Memory& memory = device.memory();
    const std::uint64_t first = memory.map("constants", kRegionBytes);
    base = memory.map("arena", kRegionBytes);
    memory.write(first, constants);
    memory.write(base, std::vector<std::uint8_t>(kUnwritten, fill));
    const auto describe = [&](StorageDescriptor storage) {
      storage.range = {base + storage.range.begin, base + storage.range.end};
      return memory.describe(storage);
    };
    for (const StorageDescriptor& storage : freed) memory.release(describe(storage));
    for (const StorageDescriptor& storage : storages) describe(storage);
    try {
      driver::run_stream(device, encode(device.config()),
                         {.region_bases = {first, base, alias_region_2 ? base : 0}});
    } catch (const DeviceFault&) {
      faulted = true;
    }
    std::vector<std::uint8_t> bytes(read_back ? read_back->size() : 0);
    if (read_back) memory.read(base + read_back->begin, bytes);
    return sanitizer.take_findings();
  }
  bool faulted = false;

  std::vector<std::uint32_t> encode(const NpuConfig& config) {
    StreamWriter writer(config);
    offsets.clear();
    for (Command command : commands) {
      auto* op = std::get_if<KernelOperation>(&command);
      if (op != nullptr && op->shram == ShramLayout{})
        op->shram = npusim::u55::allocate_shram(config, *op).value();
      offsets.push_back(writer.add(command));
    }
    writer.add(Signal{});
    return writer.words();
  }

  // The kinds of the findings.
  std::string run() {
    const NpuConfig config = NpuConfig::from_name(npu);
    findings = run_on(*make_fast_device(config));
    EXPECT_EQ(run_on(*sim::make_timed_device(config)), findings);
    std::string kinds;
    for (const Finding& finding : findings)
      kinds += (kinds.empty() ? "" : " ") + std::string(to_string(finding.kind));
    return kinds;
  }
  std::string message(std::size_t index = 0) const { return findings.at(index).message(); }
};

FeatureMap map_at(std::uint64_t offset, Shape3 shape = {4, 4, 8}, DataType type = DataType::Int8) {
  return FeatureMap::dense(1, offset, type, shape);
}

KernelOperation operation(OpKind kind, const FeatureMap& from, const FeatureMap& to) {
  return {.kind = kind, .ifm = from, .ifm2 = from, .ofm = to, .block = {1, 4, 8}};
}

KernelOperation copy(std::uint64_t from, std::uint64_t to) {
  return operation(OpKind::AveragePool, map_at(from), map_at(to));
}

KernelOperation look_up(std::uint64_t from, std::uint64_t to) {
  KernelOperation op = copy(from, to);
  op.activation.function = Activation::Function::Table;
  return op;
}

DmaOperation fetch(std::uint64_t to, std::uint64_t bytes = 128) {
  return {.destination = {{1}, false, to}, .bytes = bytes};
}

DmaOperation load_table(std::string_view npu, std::uint64_t bytes = 256) {
  const auto address = static_cast<std::uint64_t>(NpuConfig::from_name(npu).table_address(0));
  return {.destination = {.shram = true, .offset = address}, .bytes = bytes};
}

// A 1x1 convolution from 8 channels to 8, whose weights are 1 for the first `used` inputs.
KernelOperation convolution(Scene& scene, const FeatureMap& from, int used) {
  std::vector<std::int16_t> weights(8 * 32);
  for (int i = 0; i < 64; ++i) weights[i] = i % 8 < used ? 1 : 0;
  const std::vector<std::uint8_t> stream = encode_mlw(weights);
  std::ranges::copy(stream, scene.constants.begin() + 80);
  for (int c = 0; c < 8; ++c)
    npusim::u55::ScaleRecord{}.write(&scene.constants[c * kScaleRecordBytes]);
  KernelOperation op = operation(OpKind::Conv, from, map_at(0x8000));
  op.scales[0] = {{0}, 0, 80};
  op.weights[0] = {{0}, 80, stream.size()};
  return op;
}

StorageDescriptor storage(std::string name, std::uint64_t offset, std::uint64_t bytes,
                          Role role = Role::Tensor, DataType type = DataType::Int8) {
  return {std::move(name), {offset, offset + bytes}, role, type};
}

const StorageDescriptor kArena = storage("arena", 0, kRegionBytes, Role::Scratch);

TEST(Sanitizer, NamesBothCommandsTheBytesTheTensorAndTheMissingDmaWait) {
  Scene scene = {.commands = {fetch(0x140, 64), copy(0x100, 0x200)},
                 .storages = {kArena, storage("x", 0x100, 128)}};
  ASSERT_EQ(scene.run(), "missing-wait");
  const Finding& finding = scene.findings[0];
  EXPECT_EQ(finding.offset, scene.offsets[1]);
  EXPECT_EQ(finding.other_offset, scene.offsets[0]);
  EXPECT_EQ(finding.bytes, (ByteRange{scene.base + 0x140, scene.base + 0x180}));
  EXPECT_THAT(scene.message(), AllOf(HasSubstr("'x'"), HasSubstr("put DMA_WAIT 0 before")));
  scene.commands.insert(scene.commands.begin() + 1, kDmaWait);
  EXPECT_EQ(scene.run(), "");
}

TEST(Sanitizer, AsksForTheWeakestWaitAndKnowsTheQueueDepths) {
  Scene scene = {.commands = {copy(0x100, 0x200), fetch(0x100)}};
  ASSERT_EQ(scene.run(), "missing-wait");
  EXPECT_THAT(scene.message(), HasSubstr("KERNEL_WAIT 0"));
  scene.commands.insert(scene.commands.begin() + 1, copy(0x300, 0x400));
  ASSERT_EQ(scene.run(), "missing-wait");
  EXPECT_THAT(scene.message(), HasSubstr("KERNEL_WAIT 1"));
  scene.commands.insert(scene.commands.begin() + 1, copy(0x300, 0x400));
  EXPECT_EQ(scene.run(), "");

  scene.commands = {fetch(0x100), fetch(0x300), copy(0x100, 0x200)};
  EXPECT_EQ(scene.run(), "");
  scene.npu = "u65-256";
  ASSERT_EQ(scene.run(), "missing-wait");
  EXPECT_THAT(scene.message(), HasSubstr("DMA_WAIT 1"));
}

TEST(Sanitizer, ComparesResolvedAddressesByteForByte) {
  KernelOperation op = copy(0x100, 0x800);
  op.ifm.stride_y = 64;
  EXPECT_EQ((Scene{.commands = {fetch(0x120, 32), op}}.run()), "");
  EXPECT_EQ((Scene{.commands = {fetch(0x120, 48), op}}.run()), "missing-wait");
  op.ifm.region.index = 2;
  EXPECT_EQ((Scene{.commands = {fetch(0x100), op}, .alias_region_2 = true}.run()), "missing-wait");
}

TEST(Sanitizer, FindsTooLargeABlockDependency) {
  // Each block is a row. The second operation starts on the first one's third row.
  KernelOperation second =
      operation(OpKind::Abs, map_at(0x240, {2, 4, 8}), map_at(0x400, {2, 4, 8}));
  second.block_dependency = 1;
  EXPECT_EQ((Scene{.commands = {copy(0x100, 0x200), second}}.run()), "");
  second.block_dependency = 2;
  Scene scene = {.commands = {copy(0x100, 0x200), second}};
  ASSERT_EQ(scene.run(), "block-dependency");
  EXPECT_EQ(scene.findings[0].other_offset, scene.offsets[0]);
  EXPECT_THAT(scene.message(), HasSubstr("set BLOCKDEP to 1"));
  EXPECT_EQ((Scene{.commands = {copy(0x100, 0x200), kKernelWait, second}}.run()), "");

  KernelOperation overwrites_input = copy(0x400, 0x100);
  overwrites_input.block_dependency = 3;
  EXPECT_EQ((Scene{.commands = {copy(0x100, 0x200), overwrites_input}}.run()), "");
}

TEST(Sanitizer, LetsAWideKernelStartOnItsFirstSubKernels) {
  KernelOperation first = operation(OpKind::Abs, map_at(0, {1, 64, 8}), map_at(0x400, {1, 64, 8}));
  KernelOperation pool = operation(OpKind::MaxPool, first.ofm, map_at(0x800, {1, 1, 8}));
  pool.window.width = 64;
  pool.block_dependency = 3;
  EXPECT_EQ((Scene{.commands = {first, pool}}.run()), "");
  first.block.width = 32;
  EXPECT_EQ((Scene{.commands = {first, pool}}.run()), "block-dependency");
}

TEST(Sanitizer, FollowsTablesThroughShram) {
  EXPECT_EQ(Scene{.commands = {look_up(0, 0x200)}}.run(), "table-not-loaded");
  EXPECT_EQ((Scene{.commands = {load_table("u55-128"), look_up(0, 0x200)}}.run()), "missing-wait");
  Scene half = {.commands = {load_table("u55-128", 128), kDmaWait, look_up(0, 0x200)}};
  EXPECT_EQ(half.run(), "table-not-loaded");
  std::get<KernelOperation>(half.commands[2]).activation.max = -1;
  EXPECT_EQ(half.run(), "");

  for (const std::string npu : {"u55-128", "u55-32"}) {
    Scene scene = {npu, {load_table(npu), kDmaWait, copy(0, 0x200), look_up(0, 0x400)}};
    ASSERT_EQ(scene.run(), npu == "u55-32" ? "table-destroyed" : "");
    EXPECT_TRUE(scene.findings.empty() || scene.findings[0].other_offset == scene.offsets[2]);
  }
  KernelOperation hasty = copy(0, 0x400);
  hasty.block_dependency = 1;
  EXPECT_EQ((Scene{"u55-32", {load_table("u55-32"), kDmaWait, look_up(0, 0x200), hasty}}.run()),
            "block-dependency");
}

TEST(Sanitizer, FindsOverlappingShramBuffers) {
  KernelOperation op = copy(0, 0x200);
  op.shram = {.ifm_end = 10, .accumulator_start = 8};
  Scene scene = {.commands = {op}};
  ASSERT_EQ(scene.run(), "shram-overlap");
  EXPECT_THAT(scene.message(), HasSubstr("AB_START to"));
}

TEST(Sanitizer, ReportsAnUnwrittenReadOnceItReachesAResult) {
  Scene scene = {.commands = {copy(kUnwritten - 64, 0x200), copy(0x200, 0x400)}};
  ASSERT_EQ(scene.run(), "uninitialized-read");
  EXPECT_EQ(scene.findings[0].offset, scene.offsets[0]);
  EXPECT_EQ(scene.findings[0].bytes.begin, scene.base + kUnwritten);

  scene.storages = {kArena};
  EXPECT_EQ(scene.run(), "");
  scene.read_back = {0x400, 0x440};
  EXPECT_EQ(scene.run(), "");
  scene.read_back = {0x400, 0x441};
  EXPECT_EQ(scene.run(), "uninitialized-read");
  scene.read_back.reset();
  scene.storages.push_back(storage("y", 0x400, 128, Role::Output));
  EXPECT_EQ(scene.run(), "uninitialized-read");
  scene.commands.emplace_back(copy(0, 0x400));
  EXPECT_EQ(scene.run(), "");
}

TEST(Sanitizer, FollowsUnwrittenBytesThroughADma) {
  const DmaOperation move = {
      .source = {{1}, false, kUnwritten}, .destination = {{1}, false, 0}, .bytes = 16};
  EXPECT_EQ(Scene{.commands = {move}}.run(), "");
  Scene scene = {.commands = {move, kDmaWait, copy(0, 0x200)}};
  ASSERT_EQ(scene.run(), "uninitialized-read");
  EXPECT_EQ(scene.findings[0].offset, scene.offsets[2]);
  EXPECT_EQ(scene.findings[0].other_offset, scene.offsets[0]);
}

TEST(Sanitizer, IgnoresReadsThatCannotAffectAResult) {
  // Writes the first four channels of every second pixel.
  KernelOperation sparse =
      operation(OpKind::Abs, map_at(0, {4, 4, 4}), map_at(kUnwritten, {4, 4, 4}));
  sparse.ofm.stride_x = 16;
  sparse.ofm.stride_y = 64;
  KernelOperation pool = operation(OpKind::MaxPool, sparse.ofm, map_at(0x400, {4, 4, 4}));
  pool.ifm.stride_x = 8;
  pool.window.stride_x = 2;
  EXPECT_EQ((Scene{.commands = {sparse, pool}}.run()), "");
  pool.window.width = 2;
  EXPECT_EQ((Scene{.commands = {sparse, pool}}.run()), "uninitialized-read");

  FeatureMap all_channels = sparse.ofm;
  all_channels.shape.depth = 8;
  for (const int used : {4, 5}) {
    Scene scene;
    scene.commands = {sparse, convolution(scene, all_channels, used)};
    EXPECT_EQ(scene.run(), used == 4 ? "" : "uninitialized-read");
  }
  KernelOperation times = operation(OpKind::Mul, map_at(kUnwritten), map_at(0));
  for (const int factor : {0, 1}) {
    times.ifm2_scalar = factor;
    EXPECT_EQ(Scene{.commands = {times}}.run(), factor == 0 ? "" : "uninitialized-read");
  }
}

TEST(Sanitizer, FindsUnwrittenScaleRecords) {
  Scene scene = {.storages = {kArena}};
  KernelOperation op = convolution(scene, map_at(0), 8);
  op.scales[0] = {{1}, kUnwritten - 64, 80};
  scene.commands = {op};
  ASSERT_EQ(scene.run(), "uninitialized-read");
  EXPECT_THAT(scene.message(), HasSubstr("scale records"));
}

TEST(Sanitizer, FindsAnAddWhoseOfmBaseMissesTheOutput) {
  // The output has an address of its own, or the input's.
  for (const std::uint64_t output : {0x400, 0}) {
    Scene scene = {.commands = {operation(OpKind::Add, map_at(0), map_at(0x800))},
                   .storages = {kArena, storage("x", 0, 128, Role::Input),
                                storage("sum", output, 128, Role::Output)}};
    ASSERT_EQ(scene.run(), "unwritten-output");
    EXPECT_EQ(scene.findings[0].other_offset, scene.offsets[0]);
    EXPECT_THAT(scene.message(),
                AllOf(HasSubstr("'sum'"), HasSubstr("128 of the output's 128 bytes")));
    scene.commands = {operation(OpKind::Add, map_at(0), map_at(output))};
    EXPECT_EQ(scene.run(), "");
  }
}

TEST(Sanitizer, TellsAnOutputFromWhatElseLiesAtItsAddress) {
  const StorageDescriptor output = storage("y", 0x400, 64, Role::Output);
  EXPECT_EQ(
      (Scene{.commands = {copy(0, 0x400), copy(0x400, 0x800)}, .storages = {kArena, output}}.run()),
      "unwritten-output");
  const StorageDescriptor reshaped = storage("x", 0x400, 64, Role::Input);
  EXPECT_EQ((Scene{.commands = {copy(0, 0x800)},
                   .storages = {kArena, output, reshaped, storage("z", 0x800, 128, Role::Output)}}
                 .run()),
            "");
}

TEST(Sanitizer, NamesTheTensorThatIsLiveInAnArena) {
  const auto named = [](std::vector<Command> commands) {
    Scene scene = {.commands = std::move(commands),
                   .storages = {kArena, storage("x", 0x100, 128, Role::Input),
                                storage("y", 0x400, 128, Role::Output)}};
    EXPECT_EQ(scene.run(), "missing-wait");
    return scene.findings.at(0).tensor;
  };
  EXPECT_EQ(named({copy(0x100, 0x400), fetch(0x100)}), "x");
  EXPECT_EQ(named({copy(0x100, 0x200), kKernelWait, fetch(0x100), copy(0x100, 0x400)}), "arena");
  EXPECT_EQ(named({copy(0x100, 0x400), fetch(0x400)}), "y");
  EXPECT_EQ(named({fetch(0x400), copy(0x400, 0x200), copy(0x200, 0x400)}), "arena");
}

// Two streams that write the halves of one output, which only the first lists as its own.
TEST(Sanitizer, LetsALaterStreamFinishAConcatenation) {
  for (const std::uint64_t second_half : {0x480, 0x4C0}) {
    driver::Model model = {.outputs = {0}, .steps = {{.index = 0}, {.index = 1}}};
    const driver::Placement place = {1, 0x400};
    model.tensors.push_back({.name = "joined", .shape = {256}, .placement = place});
    model.tensors.push_back({.name = "x", .shape = {128}, .placement = driver::Placement{1, 0}});
    model.inputs = {1};
    model.region_bytes[1] = 0x1000;
    KernelOperation rest = copy(0, second_half);
    if (second_half != 0x480) rest.ofm.shape.height = 2;
    for (const KernelOperation& op : {copy(0, 0x400), rest}) {
      model.streams.push_back({.words = Scene{.commands = {op}}.encode(model.config)});
    }
    model.streams[0].outputs = {{0, place}};
    const std::unique_ptr<Device> device = make_fast_device(model.config);
    const Sanitizer sanitizer(*device);
    driver::Session session(model, *device, {.poison_scratch = true});
    for (int run = 0; run < 2; ++run) session.run(conformance::random_inputs(model, run));
    ASSERT_EQ(sanitizer.findings().size(), second_half == 0x480 ? 0 : 1);
    for (const Finding& finding : sanitizer.findings()) {
      EXPECT_EQ(finding.stream, 1);
      EXPECT_THAT(finding.message(), HasSubstr("64 of the output's 256 bytes"));
    }
  }
}

TEST(Sanitizer, FindsBrickStridesThatAssumeThreeChannels) {
  const FeatureMap bricks =
      FeatureMap::dense(1, kUnwritten, DataType::Int8, {4, 4, 3}, Layout::Nhcwb16);
  FeatureMap squeezed = bricks;
  squeezed.stride_y = 16;  // four pixels of 3 bytes, aligned
  Scene scene = {.commands = {operation(OpKind::Abs, map_at(0, {4, 4, 3}), squeezed),
                              operation(OpKind::Abs, bricks, map_at(0x400, {4, 4, 3}))}};
  ASSERT_EQ(scene.run(), "overlapping-write uninitialized-read");
  EXPECT_THAT(scene.message(0), HasSubstr("a brick takes 16 channels"));
  EXPECT_EQ(scene.findings[1].offset, scene.offsets[1]);
  std::get<KernelOperation>(scene.commands[0]).ofm = bricks;
  EXPECT_EQ(scene.run(), "");
}

TEST(Sanitizer, FindsInt8WrittenIntoAFloatTensor) {
  const Shape3 shape = {1, 2, 8};
  for (const StorageDescriptor& around : {kArena, storage("x", 0, 16)}) {
    Scene scene = {.commands = {operation(OpKind::Add, map_at(0, shape), map_at(0x400, shape))},
                   .storages = {around, storage("y", 0x400, 64, Role::Output, DataType::Float32)}};
    ASSERT_EQ(scene.run(), "type-mismatch unwritten-output");
    EXPECT_THAT(scene.message(0), HasSubstr("writes int8 values into a float32 tensor"));
    EXPECT_THAT(scene.message(1), HasSubstr("48 of the output's 64 bytes"));
  }
}

TEST(Sanitizer, ChecksAccessesAgainstStorages) {
  Scene scene = {.commands = {copy(0, 0x200)},
                 .storages = {storage("x", 0, 128), storage("y", 0x200, 128)}};
  EXPECT_EQ(scene.run(), "");
  scene.storages[1].role = Role::Constant;
  EXPECT_EQ(scene.run(), "constant-write");
  scene.storages[1] = storage("y", 0x200, 120);
  ASSERT_EQ(scene.run(), "out-of-bounds");
  EXPECT_THAT(scene.message(), AllOf(HasSubstr("8 bytes past the end"), HasSubstr("'y'")));
  scene.storages.pop_back();
  EXPECT_EQ(scene.run(), "out-of-bounds");
  scene.freed = {storage("old", 0x200, 128)};
  ASSERT_EQ(scene.run(), "use-after-free");
  EXPECT_EQ(scene.findings[0].tensor, "old");
  scene.storages.push_back(storage("new", 0x200, 128));
  EXPECT_EQ(scene.run(), "");
}

TEST(Sanitizer, AllowsWorkInPlaceOnlyAtEqualAddresses) {
  EXPECT_EQ(Scene{.commands = {copy(0x100, 0x100)}}.run(), "");
  EXPECT_EQ(Scene{.commands = {copy(0x100, 0x108)}}.run(), "overlapping-operands");
  KernelOperation transpose = copy(0x100, 0x100);
  std::swap(transpose.ofm.stride_x, transpose.ofm.stride_y);
  EXPECT_EQ(Scene{.commands = {transpose}}.run(), "overlapping-operands");
}

TEST(Sanitizer, FindsValuesWithoutAKnownResult) {
  const Shape3 shape = {4, 8, 8};
  KernelOperation shift = operation(OpKind::Shl, map_at(0, shape, DataType::Int32),
                                    map_at(0x800, shape, DataType::Int32));
  shift.ifm2_scalar = 31;
  EXPECT_EQ(Scene{.commands = {shift}}.run(), "");
  shift.ifm2_scalar = 32;
  EXPECT_EQ(Scene{.commands = {shift}}.run(), "shift-out-of-range");

  KernelOperation sum =
      operation(OpKind::ReduceSum, shift.ifm, map_at(0x800, {4, 8, 1}, DataType::Int32));
  Scene scene = {.commands = {sum}, .fill = 0x7F};
  ASSERT_EQ(scene.run(), "accumulator-overflow");
  EXPECT_THAT(scene.message(), HasSubstr("40-bit"));
  sum.accumulator_bits = 40;
  scene.commands = {sum};
  EXPECT_EQ(scene.run(), "");
}

TEST(Sanitizer, LeavesWildAddressesToTheDevice) {
  KernelOperation wild =
      operation(OpKind::Abs, map_at(0, {512, 512, 512}), map_at(0, {512, 512, 512}));
  wild.ofm.stride_x = -(1 << 30);
  Scene scene = {.commands = {wild, copy(kUnwritten, 0)}};
  EXPECT_EQ(scene.run(), "");
  EXPECT_TRUE(scene.faulted);
}

TEST(Sanitizer, KeepsARepeatedFindingOnceAndBoundsTheRest) {
  driver::Model model =
      driver::load_model("conformance/golden/cases/operators/sigmoid_int8/u55-128.tflite");
  std::vector<std::uint32_t>& words = model.streams.at(0).words;
  for (const Command& command : decode_stream(model.config, words)) {
    if (kind_name(command) == "dma-wait") words[offset_of(command) / 4] |= 1 << 16;
  }
  const std::unique_ptr<Device> device = make_fast_device(model.config);
  const Sanitizer sanitizer(*device);
  driver::Session session(model, *device, {.poison_scratch = true});
  for (int run = 0; run < 3; ++run) session.run(conformance::random_inputs(model, run));
  ASSERT_EQ(sanitizer.findings().size(), 1);
  EXPECT_EQ(sanitizer.findings()[0].kind, FindingKind::MissingWait);

  Scene scene = {.commands = std::vector<Command>(Sanitizer::kMaxFindings + 5, look_up(0, 0x200))};
  EXPECT_EQ(scene.run_on(*make_fast_device(model.config)).size(), Sanitizer::kMaxFindings);
}

}  // namespace npusim::sanitizer_test
