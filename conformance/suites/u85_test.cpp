// What is new in the U85, as the sanitizer, traces, reports and the driver see it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/driver/command_builder.h>
#include <npusim/driver/kernels.h>
#include <npusim/model/sanitizer.h>
#include <npusim/model/stream.h>
#include <npusim/sim/timed_device.h>
#include <npusim/traces/recorder.h>
#include <npusim/traces/replay.h>

#include <map>
#include <string>
#include <vector>

#include "conformance/run/run_report.h"
#include "conformance/suites/watched_device.h"
#include "driver/formats/test_support.h"
#include "model/device/test_bench.h"

namespace npusim::u85_test {

using driver::Tensor;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::row_operation;
using testing::TestBench;
using ::testing::ThrowsMessage;
using Values = std::vector<std::int64_t>;

const NpuConfig kNpu = NpuConfig::from_name("u85-256");
const Wait kKernelWait = {.queue = Wait::Queue::Kernel};
const Wait kDmaWait = {.queue = Wait::Queue::Dma};

KernelOperation on_bytes(OpKind kind, int count = 16) {
  return row_operation(kind, count, DataType::Int8, DataType::Int8);
}

DmaOperation copy_between(std::uint64_t from, std::uint64_t to) {
  return {.source = {.region = {1}, .offset = from},
          .destination = {.region = {1}, .offset = to},
          .bytes = 16};
}

// The second reads the first's result as its IFM2.
std::vector<KernelOperation> chain_of_two() {
  std::vector<KernelOperation> chain(2, on_bytes(OpKind::Add));
  chain[0].ofm.storage = MapStorage::Chain;
  chain[0].ofm.region.index = 0;
  chain[1].ifm2 = chain[0].ofm;
  chain[1].ifm.tile_offsets[0] = 0x100;
  return chain;
}

std::vector<FindingKind> findings_of(const std::vector<Command>& commands) {
  TestBench bench(kNpu.name());
  const Sanitizer sanitizer(bench.device());
  EXPECT_EQ(bench.run(commands), "");
  std::vector<FindingKind> kinds;
  for (const Finding& finding : sanitizer.findings()) kinds.push_back(finding.kind);
  return kinds;
}

TEST(U85Sanitizer, DmasFinishInAnyOrder) {
  const DmaOperation first = copy_between(0, 0x100);
  const DmaOperation second = copy_between(0x100, 0x200);
  EXPECT_THAT(findings_of({first, second}), ElementsAre(FindingKind::MissingWait));
  EXPECT_THAT(findings_of({first, kDmaWait, second}), IsEmpty());
  const auto other = [](int i) { return copy_between(0, 0x1000 + 16 * i); };
  EXPECT_THAT(findings_of({first, other(0), other(1), second}),
              ElementsAre(FindingKind::MissingWait));
  EXPECT_THAT(findings_of({first, other(0), other(1), other(2), second}), IsEmpty());
}

TEST(U85Sanitizer, ADmaReadsItsIndices) {
  const KernelOperation indices = on_bytes(OpKind::Sub);
  DmaOperation gather = copy_between(0x100, 0x200);
  gather.source.strides = DmaStrides{16};
  gather.source.indexed = true;
  gather.index = DmaIndex{{1}, indices.ofm.tile_offsets[0], 3};
  EXPECT_THAT(findings_of({indices, gather}), ElementsAre(FindingKind::MissingWait));
  EXPECT_THAT(findings_of({indices, kKernelWait, gather}), IsEmpty());
}

TEST(U85Sanitizer, AChainIsOneOperationInFlight) {
  const std::vector<KernelOperation> chain = chain_of_two();
  KernelOperation before = on_bytes(OpKind::Sub);
  before.ofm.tile_offsets[0] = 0x9000;
  const DmaOperation reader = copy_between(0x9000, 0xA000);
  EXPECT_THAT(findings_of({before, chain[0], chain[1], reader}),
              ElementsAre(FindingKind::MissingWait));
  const Wait all_but_one = {.queue = Wait::Queue::Kernel, .outstanding = 1};
  EXPECT_THAT(findings_of({before, chain[0], chain[1], all_but_one, reader}), IsEmpty());
  EXPECT_THAT(findings_of({chain[0], chain[1], all_but_one, copy_between(0x9000, 0x4000)}),
              ElementsAre(FindingKind::MissingWait));
}

TEST(U85Sanitizer, AChainWorksInPlaceOnlyAtEqualAddresses) {
  std::vector<KernelOperation> chain = chain_of_two();
  chain[0].ifm.tile_offsets[0] = chain[1].ofm.tile_offsets[0];
  EXPECT_THAT(findings_of({chain[0], chain[1]}), IsEmpty());
  chain[0].ifm.tile_offsets[0] += 1;
  EXPECT_THAT(findings_of({chain[0], chain[1]}), ElementsAre(FindingKind::OverlappingOperands));
}

TEST(U85Sanitizer, UnwrittenBytesPassThroughAChain) {
  const std::vector<KernelOperation> chain = chain_of_two();
  TestBench bench(kNpu.name());
  const Sanitizer sanitizer(bench.device());
  bench.load(bench.encode({chain[0], chain[1]}));
  const std::uint64_t arena = bench.device().read32(reg::BASEP(1));
  bench.device().memory().poison({arena + 3, arena + 4});
  EXPECT_EQ(bench.start(), "");
  ASSERT_EQ(sanitizer.findings().size(), 1U);
  EXPECT_EQ(sanitizer.findings()[0].kind, FindingKind::UninitializedRead);
}

TEST(U85Sanitizer, ADivisionByZeroIsUndefined) {
  KernelOperation divide = row_operation(OpKind::Div, 1, DataType::Int32, DataType::Int32);
  divide.activation.overflow = Activation::Overflow::Wrap;
  EXPECT_THAT(findings_of({divide}), ElementsAre(FindingKind::UndefinedOperation));
}

// Adds 1 to the byte at 0 until it is 5, and then jumps over one more addition.
std::vector<std::uint32_t> counting_loop(bool waits = true) {
  KernelOperation count = on_bytes(OpKind::Add, 1);
  count.ofm = count.ifm;
  count.ifm2_scalar = 1;
  KernelOperation test = on_bytes(OpKind::NotEqual, 1);
  test.ifm2_scalar = 5;
  StreamWriter writer(kNpu);
  const std::uint32_t top = writer.label();
  writer.add(count);
  writer.add(test);
  if (waits) writer.add(kKernelWait);
  writer.set_target(writer.add(Signal{.kind = Signal::Kind::Branch, .conditional = true}), top);
  const std::uint32_t jump = writer.add(Signal{.kind = Signal::Kind::Branch});
  writer.add(count);
  writer.set_target(jump, writer.label());
  writer.add(Signal{});
  return writer.words();
}

TEST(U85Sanitizer, ABranchWaitsForItsCondition) {
  for (const bool waits : {true, false}) {
    TestBench bench(kNpu.name());
    const Sanitizer sanitizer(bench.device());
    bench.load(counting_loop(waits));
    EXPECT_EQ(bench.start(), "");
    EXPECT_EQ(sanitizer.findings().size(), waits ? 0U : 1U);
  }
}

// Runs the words on 64 KiB of zeros.
void run_words(Device& device, const std::vector<std::uint32_t>& words) {
  const std::uint64_t stream = device.memory().map("stream", 4 * words.size());
  const std::uint64_t arena = device.memory().map("arena", 1 << 16);
  device.memory().write(stream,
                        {reinterpret_cast<const std::uint8_t*>(words.data()), 4 * words.size()});
  device.memory().write(arena, std::vector<std::uint8_t>(1 << 16));
  device.write32(reg::QBASE, stream);
  device.write32(reg::QSIZE, 4 * words.size());
  device.write32(reg::BASEP(1), arena);
  device.write32(reg::CMD, reg::cmd::kRun);
  device.run_until_irq();
  EXPECT_FALSE(device.fault());
}

TEST(U85Traces, HoldEachRunOfALoopAndEachMemberOfAChain) {
  const test::TemporaryFolder folder;
  const std::vector<KernelOperation> chain = chain_of_two();
  for (const auto& [words, results] : {std::pair{counting_loop(), 10U},
                                       {TestBench(kNpu.name()).encode({chain[0], chain[1]}), 2U}}) {
    const std::unique_ptr<Device> device = sim::make_timed_device(kNpu);
    traces::Recorder recorder(*device, folder / "a.trace");
    run_words(*device, words);
    recorder.finish();
    for (const auto& other : {make_fast_device(kNpu), sim::make_timed_device(kNpu)}) {
      const traces::ReplayResult replayed = traces::replay(folder / "a.trace", *other);
      EXPECT_EQ(replayed.difference.value_or(traces::Difference{}).message, "");
      EXPECT_EQ(replayed.operations, results);
    }
  }
}

TEST(U85Reports, SumTheRunsOfALoop) {
  const std::unique_ptr<Device> device = sim::make_timed_device(kNpu);
  run_words(*device, counting_loop());
  conformance::RunResult report;
  report.total.emplace();
  std::map<std::uint32_t, int> rows;
  for (const Command& command : decode_stream(kNpu, counting_loop())) {
    if (!std::holds_alternative<KernelOperation>(command)) continue;
    rows[offset_of(command)] = static_cast<int>(report.operations.size());
    report.operations.push_back({0, command});
  }
  conformance::add_timed_stream(report, *device->profile(), rows);
  std::vector<std::uint64_t> runs;
  std::uint64_t cycles = 0;
  for (const conformance::OperationRow& row : report.operations) {
    runs.push_back(row.runs);
    cycles += row.profile->cycles;
  }
  EXPECT_THAT(runs, ElementsAre(5, 5, 0));
  EXPECT_EQ(cycles, device->profile()->operations.back().end);
}

class U85Driver : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(device_.findings(), ""); }

  Tensor tensor(const Shape& shape, const Values& values, DataType type = DataType::Int8) const {
    Array array = Array::zeros(type, shape);
    for (std::int64_t i = 0; i < array.size(); ++i) array.set_integer(i, values[i % values.size()]);
    return device_.context().upload(array);
  }
  static Values codes(const Tensor& tensor) {
    const Array array = tensor.download();
    Values values(array.size());
    for (std::int64_t i = 0; i < array.size(); ++i) values[i] = array.integer(i);
    return values;
  }
  std::vector<std::string> last_operations() const {
    std::vector<std::string> names;
    for (const Command& command : decode_stream(kNpu, device_.context().last_stream())) {
      if (std::holds_alternative<Wait>(command) || std::holds_alternative<Signal>(command))
        continue;
      names.emplace_back(kind_name(command));
    }
    return names;
  }

  conformance::WatchedDevice device_{kNpu, conformance::WatchedDevice::Mode::Fast};
};

TEST_F(U85Driver, AMatrixProductIsOneOperation) {
  const Tensor product =
      driver::matmul(tensor({2, 3}, {1, 2, 3, 4, 5, 6}), tensor({2, 3}, {1, 0, -1, 2, 2, 2}).t());
  EXPECT_THAT(last_operations(), ElementsAre("matmul"));
  EXPECT_THAT(codes(product), ElementsAre(-2, 12, -2, 30));
}

TEST_F(U85Driver, ATransposeIsOneOperation) {
  for (const DataType type : {DataType::Int8, DataType::Int16, DataType::Int32}) {
    const Tensor turned = tensor({2, 3}, {1, 2, 3, -4, 5, 6}, type).t().contiguous();
    EXPECT_EQ(last_operations().size(), 1U);
    EXPECT_THAT(codes(turned), ElementsAre(1, -4, 2, 5, 3, 6));
  }
}

TEST_F(U85Driver, RowsAreGatheredAndScatteredByOneDmaEach) {
  const Tensor table = tensor({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor rows = tensor({2, 2}, {0});
  const Tensor indices = tensor({2}, {2, 0}, DataType::Int32);
  driver::CommandBuilder builder(device_.context());
  builder.gather(rows, table, indices);
  builder.scatter(table, rows, tensor({2}, {1, 2}, DataType::Int32));
  EXPECT_THAT([&] { builder.gather(rows, table, tensor({2}, {0})); },
              ThrowsMessage<Error>(HasSubstr("contiguous int32[2]")));
  builder.submit();
  EXPECT_THAT(last_operations(), ElementsAre("dma", "dma"));
  EXPECT_THAT(codes(table), ElementsAre(1, 2, 5, 6, 1, 2));
}

TEST_F(U85Driver, TheBuilderTakesTheNewOperations) {
  const Tensor x = tensor({1, 4, 1}, {3, 9, -2, 9});
  const Tensor place = tensor({1, 1, 1}, {0}, DataType::Int32);
  const Tensor greater = tensor({1, 4, 1}, {0});
  const Tensor doubled = tensor({1, 8, 1}, {0});
  driver::CommandBuilder builder(device_.context());
  driver::Task argmax = builder.task(OpKind::ArgMax, place, x);
  argmax.operation.window.width = 4;
  builder.add(argmax);
  builder.add(builder.task(OpKind::Greater, greater, x, tensor({1, 1, 1}, {3})));
  driver::Task resize = builder.task(OpKind::ResizeNearest, doubled, x);
  resize.operation.resize_x = {.denominator = 4, .step = 2, .offset = -1};
  builder.add(resize);
  builder.submit();
  EXPECT_THAT(codes(place), ElementsAre(1));
  EXPECT_THAT(codes(greater), ElementsAre(0, -1, 0, -1));
  EXPECT_THAT(codes(doubled), ElementsAre(3, 3, 9, 9, -2, -2, 9, 9));
}

}  // namespace npusim::u85_test
