#include "conformance/fuzz/fuzzer.h"

#include <gtest/gtest.h>
#include <npusim/traces/replay.h>

#include "conformance/check/wire.h"
#include "conformance/fuzz/shrink.h"
#include "driver/formats/test_support.h"
#include "model/base/json.h"

namespace npusim::conformance::fuzzer_test {

// Makes devices on which every SUB of more than three channels gets one byte wrong.
class BrokenSubtraction : public DeviceObserver {
 public:
  DeviceMaker maker() {
    return {"broken", [this](const NpuConfig& config) {
              std::unique_ptr<Device> device = make_fast_device(config);
              device->add_observer(*this);
              memory_ = &device->memory();
              return device;
            }};
  }

  void on_complete(const Command& command) override {
    const auto* op = std::get_if<KernelOperation>(&command);
    if (op == nullptr || op->kind != OpKind::Sub || op->ofm.shape.depth <= 3 || !op->writes_ofm())
      return;
    const std::uint64_t address = op->ofm.address(0, 0, 3);
    *memory_->find({address, address + 1}) ^= 1;
  }

 private:
  Memory* memory_ = nullptr;
};

TEST(Fuzzer, FindsNothingInAShortRunOfEachKind) {
  for (const auto& [family, count] :
       {std::pair("commands", 200U), {"tensors", 75}, {"graphs", 25}}) {
    const FuzzResult result = fuzz({.count = count, .family = family, .trace_directory = ""});
    for (const FuzzFailure& failure : result.failures)
      ADD_FAILURE() << failure.message << '\n' << failure.command;
    EXPECT_LT(result.empty_bins().size(), result.coverage.size() * 2 / 3) << family;
  }
}

TEST(Fuzzer, CatchesAWrongByteOnAU85AndCountsOnlyItsBins) {
  BrokenSubtraction bug;
  const FuzzResult result = run_programs({.count = 1000,
                                          .devices = {bug.maker()},
                                          .npu = NpuConfig::from_name("u85-1024"),
                                          .kind = "commands",
                                          .max_failures = 1,
                                          .shrink_runs = 300});
  ASSERT_EQ(result.failures.size(), 1);
  EXPECT_THAT(result.failures[0].message, test::mentions("(sub) at", "expected"));
  for (const auto& [bin, hits] : result.coverage) {
    EXPECT_THAT(bin, ::testing::StartsWith("commands/u85-"));
  }
}

// So that a MAC array with fewer than 40 bits cannot pass.
TEST(Fuzzer, AShortRunFillsTheAccumulatorWithBothSigns) {
  const FuzzResult result = fuzz({.seed = 2,
                                  .count = 300,
                                  .device = {.mode = Mode::Fast},
                                  .family = "commands",
                                  .trace_directory = ""});
  EXPECT_TRUE(result.passed()) << result.summary();
  EXPECT_GT(result.coverage.at("commands/accumulator/top-bit=38 positive"), 0);
  EXPECT_GT(result.coverage.at("commands/accumulator/top-bit=38 negative"), 0);
}

TEST(Fuzzer, ShrinksAFailureToATraceThatFailsUntilTheBugIsGone) {
  for (const char* family : {"commands", "tensors"}) {
    SCOPED_TRACE(family);
    const test::TemporaryFolder folder;
    BrokenSubtraction bug;
    FuzzPlan options = {.count = 1000,
                        .devices = {bug.maker()},
                        .npu = NpuConfig::from_name("u55-128"),
                        .kind = family,
                        .trace_directory = folder.path(),
                        .max_failures = 1,
                        .shrink_runs = 300};
    const FuzzResult result = run_programs(options);
    ASSERT_EQ(result.failures.size(), 1);
    const FuzzFailure& failure = result.failures[0];
    EXPECT_THAT(failure.steps, ::testing::ElementsAre(::testing::StartsWith("sub")));
    EXPECT_THAT(failure.command,
                test::mentions("npusim fuzz --seed " + std::to_string(failure.seed)));
    EXPECT_LT(std::filesystem::file_size(failure.trace), 3000);

    const NpuConfig config = NpuConfig::from_name(failure.npu);
    EXPECT_TRUE(traces::replay(failure.trace, *bug.maker().make(config)).difference);
    EXPECT_FALSE(traces::replay(failure.trace, *make_fast_device(config)).difference);

    options.seed = failure.seed;
    EXPECT_EQ(run_programs(options).failures, result.failures);
    FuzzResult received;
    from_wire(to_wire(result), received);
    EXPECT_EQ(received.report_json(), result.report_json());
  }
}

TEST(Fuzzer, GivesTheSameResultHoweverTheSeedsAreSplit) {
  const DeviceOptions fast = {.mode = Mode::Fast};
  FuzzResult parts = fuzz({.seed = 7, .count = 5, .device = fast});
  parts.merge(fuzz({.seed = 12, .count = 15, .device = fast}));
  EXPECT_EQ(parts.report_json(), fuzz({.seed = 7, .count = 20, .device = fast}).report_json());
}

TEST(Fuzzer, ItsReportKeepsTheFieldsOfVersion1) {
  const Json now = parse_json(FuzzResult{.seeds = {42}, .failures = {{.seed = 42}}}.report_json());
  const Json old = parse_json(driver::read_text_file("conformance/fuzz/report_v1.json"));
  for (const auto& field : old.items()) EXPECT_TRUE(now.contains(field.key())) << field.key();
  for (const auto& field : old.at("failures").at(0).items()) {
    EXPECT_EQ(now.at("failures").at(0).at(field.key()).type(), field.value().type()) << field.key();
  }
}

TEST(Fuzzer, RefusesAnUnknownKindOfProgram) {
  EXPECT_THAT(test::refusal_of([] { fuzz({.family = "poems"}); }),
              test::mentions("poems", "commands"));
}

TEST(Shrink, DropsStepsAndFindsTheSmallestDraw) {
  const FailureCheck fails = [](const ChoiceRecord& record) -> std::optional<ChoiceRecord> {
    Choices choices(record);
    bool failed = false;
    while (choices.next_step(9)) failed = (choices.number(0, 1000) >= 617) || failed;
    return failed ? std::optional(choices.record()) : std::nullopt;
  };
  EXPECT_EQ(shrink({{}, {3}, {900}, {70}}, fails, 100), (ChoiceRecord{{}, {617}}));
}

}  // namespace npusim::conformance::fuzzer_test
