#include <gtest/gtest.h>
#include <npusim/driver/launch.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>
#include <npusim/model/stream.h>
#include <npusim/sim/timed_device.h>
#include <npusim/traces/recorder.h>
#include <npusim/traces/replay.h>

#include "conformance/bench/device_choice.h"
#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/test_support.h"

namespace npusim::trace_test {

using test::mentions;
using test::refusal_of;

const std::string kChain = test::golden("problems/conv_chain/u55-128.tflite");

void record(const driver::Model& model, const std::string& path, std::uint64_t seed = 1,
            const driver::SessionOptions& options = {}) {
  const std::unique_ptr<Device> device = sim::make_timed_device(model.config);
  traces::Recorder recorder(*device, path);
  try {
    driver::Session(model, *device, options).run(conformance::random_inputs(model, seed));
  } catch (const DeviceFault&) {  // NOLINT(bugprone-empty-catch): the trace holds it
  }
  recorder.finish();
}

std::vector<std::uint32_t> kernel_offsets(const driver::Model& model) {
  std::vector<std::uint32_t> offsets;
  for (const Command& command : decode_stream(model.config, model.streams[0].words)) {
    if (std::holds_alternative<KernelOperation>(command)) offsets.push_back(offset_of(command));
  }
  return offsets;
}

// Spoils the output of one operation, ahead of the observers that come after it.
struct Spoiler : DeviceObserver {
  Spoiler(Device& watched, std::uint32_t spoiled) : device(watched), offset(spoiled) {
    device.add_observer(*this);
  }

  void on_complete(const Command& command) override {
    last = offset_of(command);
    if (last != offset) return;
    const std::uint64_t address = std::get<KernelOperation>(command).ofm.address(0, 0, 0);
    *device.memory().find({address, address + 1}) ^= 1;
  }

  Device& device;
  std::uint32_t offset;
  std::uint32_t last = 0;
};

TEST(RecordedTraces, ReplayInBothModesAndOnAnotherSystem) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("traces/recorded")) {
    if (!traces::is_trace(entry.path())) continue;
    SCOPED_TRACE(entry.path());
    ++count;
    const NpuConfig config = traces::trace_config(entry.path());
    for (const auto& device :
         {make_fast_device(config), sim::make_timed_device(config),
          sim::make_timed_device(config, sim::System::preset("no-adapter", config))}) {
      const Sanitizer sanitizer(*device);
      const traces::ReplayResult result = traces::replay(entry.path(), *device);
      EXPECT_EQ(result.difference.value_or(traces::Difference{}).message, "");
      EXPECT_GT(result.bytes_compared, 0);
      const bool racy = entry.path().filename().string().starts_with("vela_race");
      ASSERT_EQ(sanitizer.findings().size(), racy ? 1 : 0);
      EXPECT_TRUE(!racy || sanitizer.findings()[0].kind == FindingKind::BlockDependency);
    }
  }
  EXPECT_GE(count, 6);
}

TEST(Replay, StopsAtTheFirstOperationThatDiffers) {
  const test::TemporaryFolder folder;
  const driver::Model model = driver::load_model(kChain);
  record(model, folder / "a.trace");
  const std::vector<std::uint32_t> offsets = kernel_offsets(model);
  const conformance::DeviceChoice devices({.mode = conformance::Mode::Both});
  for (const conformance::DeviceMaker& maker : devices.makers()) {
    const std::unique_ptr<Device> device = maker.make(model.config);
    const Spoiler spoiler(*device, offsets.at(1));
    const traces::ReplayResult result = traces::replay(folder / "a.trace", *device);
    ASSERT_TRUE(result.difference);
    EXPECT_EQ(result.difference->offset, offsets[1]);
    EXPECT_LT(spoiler.last, offsets.back());
  }
  EXPECT_THAT(refusal_of([&] {
                traces::replay(folder / "a.trace", *make_fast_device(NpuConfig::all()[0]));
              }),
              mentions("ethos-u55-128", "ethos-u55-32"));
}

TEST(Replay, RepeatsARecordedFaultAndEndsWhereARunWasCutShort) {
  const test::TemporaryFolder folder;
  driver::Model model = driver::load_model(kChain);
  record(model, folder / "cut.trace", 1, {.cycle_limit = 500});
  const std::uint32_t offset = kernel_offsets(model).at(2);
  model.streams[0].words[offset / 4] = 0x3FF;
  record(model, folder / "fault.trace");
  const conformance::DeviceChoice devices({.mode = conformance::Mode::Both});
  for (const conformance::DeviceMaker& maker : devices.makers()) {
    const traces::ReplayResult faulted =
        traces::replay(folder / "fault.trace", *maker.make(model.config));
    EXPECT_FALSE(faulted.difference);
    EXPECT_EQ(faulted.fault.value().offset, offset);
    const traces::ReplayResult cut =
        traces::replay(folder / "cut.trace", *maker.make(model.config));
    EXPECT_TRUE(cut.cut_short);
    EXPECT_EQ(cut.unchecked, cut.operations == 0);
    EXPECT_EQ(cut.difference.has_value(), cut.unchecked);
  }
}

TEST(Recorder, StartsOnAUsedDeviceAndSplitsLargeImages) {
  const test::TemporaryFolder folder;
  const NpuConfig config = NpuConfig::from_name("u65-256");
  const std::unique_ptr<Device> device = make_fast_device(config);
  std::vector<std::uint8_t> bytes((1 << 20) + 100);
  for (std::size_t i = 0; i < bytes.size(); i += 97) bytes[i] = static_cast<std::uint8_t>(i);
  const std::uint64_t from = device->memory().map("from", bytes.size());
  device->memory().write(from, bytes);

  traces::Recorder recorder(*device, folder / "a.trace");
  const std::uint64_t to = device->memory().map("to", bytes.size());
  StreamWriter writer(config);
  writer.add(DmaOperation{.destination = {{1}}, .bytes = bytes.size()});
  writer.add(Signal{.kind = Signal::Kind::Irq});
  writer.add(DmaOperation{.destination = {{1}}, .bytes = 5});
  writer.add(Signal{});
  driver::run_stream(*device, writer.words(), {.region_bases = {from, to}});
  recorder.expect(to, bytes);
  EXPECT_FALSE(std::filesystem::exists(folder / "a.trace"));
  recorder.finish();

  EXPECT_LT(std::filesystem::file_size(folder / "a.trace"), bytes.size() / 4);
  const traces::ReplayResult result =
      traces::replay(folder / "a.trace", *sim::make_timed_device(config));
  EXPECT_FALSE(result.difference);
  EXPECT_EQ(result.operations, 2);
  EXPECT_EQ(result.bytes_compared, bytes.size());
}

TEST(Recorder, LeavesAnOldFileAloneUnlessItFinishes) {
  const test::TemporaryFolder folder;
  const std::string path = folder.write("a.trace", std::string("old"));
  const std::unique_ptr<Device> device = make_fast_device({});
  { const traces::Recorder abandoned(*device, path); }
  EXPECT_EQ(driver::read_text_file(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  EXPECT_THAT(refusal_of([&] { const traces::Recorder recorder(*device, folder.path()); }),
              mentions("cannot write"));
}

TEST(TraceConversion, GoesThereAndBackWithoutLoss) {
  const test::TemporaryFolder folder;
  record(driver::load_model(kChain), folder / "a.trace");
  traces::convert(folder / "a.trace", folder / "a b.txt", traces::TraceForm::Text);
  traces::convert(folder / "a b.txt", folder / "b.trace", traces::TraceForm::Binary);
  EXPECT_EQ(driver::read_file(folder / "a.trace"), driver::read_file(folder / "b.trace"));

  std::filesystem::resize_file(folder / "a.trace",
                               std::filesystem::file_size(folder / "a.trace") - 1);
  EXPECT_THAT(refusal_of([&] {
                traces::convert(folder / "a.trace", folder / "c.txt", traces::TraceForm::Text);
              }),
              mentions("a.trace", "cut off"));
  EXPECT_FALSE(std::filesystem::exists(folder / "c.txt") ||
               std::filesystem::exists(folder / "c.txt.images"));
}

TEST(TraceDiff, NamesTheInputAndTheOperationAndIgnoresCycles) {
  const test::TemporaryFolder folder;
  const driver::Model model = driver::load_model(kChain);
  record(model, folder / "a.trace");
  record(model, folder / "b.trace", 2);
  const traces::TraceDiff diff = traces::diff(folder / "a.trace", folder / "b.trace");
  EXPECT_THAT(diff.input_difference.value().message, mentions(model.tensors[model.inputs[0]].name));
  EXPECT_EQ(diff.difference.value().offset, kernel_offsets(model)[0]);

  const std::unique_ptr<Device> device = make_fast_device(model.config);
  traces::Recorder recorder(*device, folder / "fast.trace");
  traces::replay(folder / "a.trace", *device);
  recorder.finish();
  const traces::TraceDiff same = traces::diff(folder / "a.trace", folder / "fast.trace");
  EXPECT_TRUE(same.equal() && same.cycles_a && !same.cycles_b);
}

TEST(TraceDiff, ComparesALogWithoutResultsByWhatItReadsBack) {
  const test::TemporaryFolder folder;
  const std::string log = "traces/recorded/board_log.txt";
  const std::unique_ptr<Device> device = make_fast_device(traces::trace_config(log));
  traces::Recorder recorder(*device, folder / "a.trace");
  traces::replay(log, *device);
  recorder.finish();
  EXPECT_TRUE(traces::diff(log, folder / "a.trace").equal());
  EXPECT_TRUE(traces::diff(folder / "a.trace", log).equal());
  EXPECT_FALSE(traces::diff(log, "traces/recorded/digits-u55-128.trace").equal());
}

}  // namespace npusim::trace_test
