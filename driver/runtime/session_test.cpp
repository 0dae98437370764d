#include <gtest/gtest.h>
#include <npusim/driver/launch.h>
#include <npusim/driver/session.h>
#include <npusim/model/registers.h>
#include <npusim/model/sanitizer.h>

#include "driver/formats/test_support.h"

namespace npusim::driver::session_test {
namespace {

using test::golden;
using test::mentions;
using test::refusal_of;

constexpr std::uint32_t kStopWord = 0xFFFF0000;

struct GoldenRun {
  explicit GoldenRun(const std::string& folder, const std::string& file = "u55-128.tflite")
      : model(load_model(golden(folder + "/" + file))),
        inputs{read_npy(golden(folder + "/input0.npy"))},
        expected(read_npy(golden(folder + "/expected0.npy"))) {}

  Model model;
  std::vector<Array> inputs;
  Array expected;
  std::unique_ptr<Device> device = make_fast_device(model.config);
};

template <typename Action>
std::string fault_of(const Action& action) {
  try {
    action();
  } catch (const DeviceFault& fault) {
    return fault.what();
  }
  return "no fault";
}

TEST(Session, StatePersistsUntilReset) {
  for (const char* file : {"u55-128.tflite", "u55-128-legacy.tflite"}) {
    GoldenRun run("lstm", file);
    Sanitizer sanitizer(*run.device);
    Session session(run.model, *run.device, {.poison_scratch = true});
    EXPECT_EQ(session.run(run.inputs)[0], run.expected) << file;
    EXPECT_EQ(session.run(run.inputs)[0], read_npy(golden("lstm/later_runs/second.npy"))) << file;
    EXPECT_EQ(session.run(run.inputs)[0], read_npy(golden("lstm/later_runs/third.npy"))) << file;
    session.reset();
    EXPECT_EQ(session.run(run.inputs)[0], run.expected) << file;
    EXPECT_TRUE(sanitizer.findings().empty()) << sanitizer.findings()[0].message();
  }
}

TEST(Session, TwoShareADeviceAndGiveTheirMemoryBack) {
  GoldenRun digits("digits");
  const GoldenRun chain("problems/conv_chain");
  {
    Session first(digits.model, *digits.device);
    Session second(chain.model, *digits.device);
    EXPECT_EQ(second.run(chain.inputs)[0], chain.expected);
    EXPECT_EQ(first.run(digits.inputs)[0], digits.expected);
  }
  EXPECT_EQ(digits.device->memory().mapped_bytes(), 0);
  EXPECT_TRUE(digits.device->memory().descriptors().empty());
}

TEST(Session, RefusesMisuseAndStaysUsable) {
  GoldenRun run("digits");
  Session session(run.model, *run.device);
  EXPECT_THAT(refusal_of([&] { session.run({}); }), mentions("takes 1 input"));
  const Array wrong = Array::zeros(DataType::UInt8, {1, 8, 8, 1});
  EXPECT_THAT(refusal_of([&] {
                session.run({&wrong, 1});
              }),
              mentions("int8 [1, 8, 8, 1]", "uint8"));
  EXPECT_THAT(refusal_of([&] { session.read_tensor(-1); }), mentions("no tensor"));
  EXPECT_EQ(session.run(run.inputs)[0], run.expected);
}

TEST(Session, NeedsAHostForCpuOperators) {
  GoldenRun run("mixed/transpose");
  EXPECT_THAT(refusal_of([&] { Session session(run.model, *run.device); }),
              mentions("TRANSPOSE", "host"));
}

TEST(Session, NamesAnUnboundRegion) {
  GoldenRun run("digits", "u65-256.tflite");
  run.model.region_bytes[kFastScratchRegion] = 0;
  Session session(run.model, *run.device);
  EXPECT_THAT(fault_of([&] { session.run(run.inputs); }),
              mentions("region 2 is not bound", "stream offset"));
}

TEST(Launch, NamesAMisalignedBuffer) {
  const auto device = make_fast_device(NpuConfig());
  Launch launch;
  launch.region_bases[1] = device->memory().map("arena", 64) + 4;
  EXPECT_THAT(refusal_of([&] {
                run_stream(*device, {&kStopWord, 1}, launch);
              }),
              mentions("region 1", "'arena'", "16 bytes"));
}

TEST(Launch, ABusFaultSetsStatusAndTheNextLaunchRecovers) {
  const auto device = make_fast_device(NpuConfig());
  EXPECT_THAT(fault_of([&] {
                run_stream(*device, ByteRange{0x1000, 0x1010}, {});
              }),
              mentions("AXI1", "0x1000"));
  EXPECT_NE(device->read32(reg::STATUS) & reg::status::kBusStatus, 0);
  run_stream(*device, {&kStopWord, 1}, {.memory_mode = MemoryMode::SramOnly});
  EXPECT_EQ(device->read32(reg::STATUS) & 0xFFFF, reg::status::kCmdEndReached);
  EXPECT_EQ(device->read32(reg::QCONFIG), 0);
}

TEST(Launch, RunsOnPastAnIrqCommand) {
  const auto device = make_fast_device(NpuConfig());
  const std::vector<std::uint32_t> words = {0x00010001, 0x00020001, kStopWord};
  run_stream(*device, words, {});
  EXPECT_EQ(device->read32(reg::QREAD), 12);
  EXPECT_THAT(fault_of([&] { run_stream(*device, std::span(words).first(2), {}); }),
              mentions("STOP"));
}

}  // namespace
}  // namespace npusim::driver::session_test
