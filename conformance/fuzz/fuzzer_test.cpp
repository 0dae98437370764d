#include "conformance/fuzz/fuzzer.h"

#include <gtest/gtest.h>
#include <npusim/traces/replay.h>

#include "conformance/fuzz/shrink.h"
#include "driver/loader/test_support.h"

namespace npusim::conformance::fuzzer_test {

// Makes devices on which every SUB of more than three channels gets one byte wrong.
class BrokenSubtraction : public DeviceObserver {
 public:
  FuzzDevice maker() {
    return {"broken", [this](const NpuConfig& config) {
              std::unique_ptr<Device> device = make_fast_device(config);
              device->add_observer(*this);
              memory_ = &device->memory();
              return device;
            }};
  }

  void on_complete(const Command& command) override {
    const auto* op = std::get_if<KernelOperation>(&command);
    if (op == nullptr || op->kind != OpKind::Sub || op->ofm.shape.depth <= 3) return;
    const std::uint64_t address = op->ofm.address(0, 0, 3);
    *memory_->find({address, address + 1}) ^= 1;
  }

 private:
  Memory* memory_ = nullptr;
};

TEST(Fuzzer, FindsNothingInAShortRunOfEachFamily) {
  for (const ProgramFamily& family : program_families()) {
    const FuzzResult result =
        fuzz({.count = 25U * family.share, .family = std::string(family.name)});
    for (const FuzzFailure& failure : result.failures)
      ADD_FAILURE() << failure.message << '\n' << failure.command;
    EXPECT_LT(result.empty_bins().size(), result.coverage.size() * 2 / 3) << family.name;
  }
}

TEST(Fuzzer, ShrinksAFailureToATraceThatFailsUntilTheBugIsGone) {
  for (const char* family : {"commands", "tensors"}) {
    SCOPED_TRACE(family);
    const test::TemporaryFolder folder;
    BrokenSubtraction bug;
    FuzzOptions options = {.count = 1000,
                           .devices = {bug.maker()},
                           .family = family,
                           .trace_directory = folder.path(),
                           .max_failures = 1,
                           .shrink_runs = 300};
    const FuzzResult result = fuzz(options);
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
    options.npu = config;
    EXPECT_EQ(fuzz(options).failures, result.failures);
    EXPECT_EQ(FuzzResult::from_json(result.to_json()), result);
  }
}

TEST(Fuzzer, GivesTheSameResultHoweverTheSeedsAreSplit) {
  const std::vector<FuzzDevice> fast = {default_fuzz_devices().front()};
  FuzzResult parts = fuzz({.seed = 7, .count = 5, .devices = fast});
  parts.merge(fuzz({.seed = 12, .count = 15, .devices = fast}));
  EXPECT_EQ(parts.to_json(), fuzz({.seed = 7, .count = 20, .devices = fast}).to_json());
}

TEST(Fuzzer, ReadsAReportOfVersion1AndRefusesOtherThings) {
  const FuzzResult result =
      FuzzResult::from_json(driver::read_text_file("conformance/fuzz/report-v1.json"));
  EXPECT_EQ(result.failures.at(0).seed, 42);
  EXPECT_THAT(result.empty_bins(), ::testing::ElementsAre("commands/sub/ifm=int16"));
  EXPECT_THROW(FuzzResult::from_json("{\"format_version\": 1}"), Error);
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
