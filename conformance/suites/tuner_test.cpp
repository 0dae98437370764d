#include <npusim/sim/timed_device.h>

#include "conformance/fuzz/fuzzer.h"
#include "driver/graph/test_support.h"

namespace npusim::conformance::tuner_test {

namespace graph = driver::graph;
using driver::Tensor;
using graph::TuningLog;
using test::mentions;
using test::refusal_of;

test::CapturedFunction convolutions(int layers) {
  return {{1, 10, 10, 24}, [=](const Tensor& x) {
            Tensor y = x;
            for (int layer = 0; layer < layers; ++layer) {
              y = driver::conv2d(y, test::seeded_weights({40, 3, 3, y.size(3)}, layer));
            }
            return std::vector{y};
          }};
}

graph::TuneOptions with_trials(int trials) {
  return {[] { return sim::make_timed_device({}); }, trials};
}

std::uint64_t timed_cycles(const driver::Model& model, const Array& input) {
  const std::unique_ptr<Device> device = sim::make_timed_device(model.config);
  driver::Session(model, *device).run({&input, 1});
  return device->profile()->active_cycles;
}

TEST(Tuner, WinnersAreFasterExactAndReusedFromTheLog) {
  const test::CapturedFunction net = convolutions(2);
  graph::TuneOptions options = with_trials(40);
  std::vector<int> progress;
  options.progress = [&](int done, int total) {
    EXPECT_EQ(total, 80);
    progress.push_back(done);
  };
  TuningLog log;
  const graph::TuningReport report = graph::tune(net.graph, {}, options, log);
  EXPECT_LT(report.tuned_cycles, report.untuned_cycles);
  EXPECT_TRUE(std::ranges::is_sorted(progress));
  EXPECT_EQ(progress.back(), 80);
  EXPECT_EQ(report.operations[0].trials, 40);
  EXPECT_FALSE(report.operations[0].exhaustive);

  TuningLog reloaded = TuningLog::parse(log.to_json());
  EXPECT_EQ(reloaded.records(), log.records());
  const driver::Model tuned = graph::compile(net.graph, {}, reloaded).model;
  EXPECT_TRUE(test::sanitized_outputs(tuned, {net.input}) == net.expected);
  EXPECT_EQ(timed_cycles(tuned, net.input), report.tuned_cycles);
  EXPECT_EQ(timed_cycles(graph::compile(net.graph).model, net.input), report.untuned_cycles);

  const graph::TuningReport again = graph::tune(net.graph, {}, with_trials(40), reloaded);
  EXPECT_EQ(again.operations[0].trials, 0);
  EXPECT_EQ(again.tuned_cycles, report.tuned_cycles);
  TuningLog repeated;
  graph::tune(net.graph, {}, with_trials(40), repeated);
  EXPECT_EQ(repeated.records(), log.records());
}

TEST(Tuner, ALogServesTheSameLayerElsewhereButNoOtherTarget) {
  TuningLog log;
  graph::tune(convolutions(1).graph, {}, with_trials(4), log);
  const graph::Graph longer = convolutions(2).graph;
  const graph::Compilation result = graph::compile(longer, {}, log);
  EXPECT_TRUE(result.operations[0].from_log);
  EXPECT_EQ(result.operations[0].schedule, log.records()[0].schedule);
  EXPECT_FALSE(result.operations[1].from_log);
  EXPECT_FALSE(graph::compile(longer, {.system = "other"}, log).operations[0].from_log);
  EXPECT_FALSE(
      graph::compile(longer, {NpuConfig::from_name("u55-32")}, log).operations[0].from_log);
}

TEST(Tuner, ASmallSpaceIsSearchedWhole) {
  const test::CapturedFunction net({1, 2, 4, 8}, [](const Tensor& x) {
    return std::vector{driver::conv2d(x, test::seeded_weights({8, 1, 1, 8}, 1))};
  });
  TuningLog log;
  const graph::TunedOperation result =
      graph::tune(net.graph, {}, with_trials(40), log).operations[0];
  EXPECT_TRUE(result.exhaustive);
  EXPECT_EQ(result.space, 16);  // 4 blocks, 2 weight orders, prefetched or not
  EXPECT_EQ(result.trials, 16);
}

// A device that gets each output wrong by an amount that depends on the schedule.
struct ScheduleDependentDefect : DeviceObserver {
  void on_complete(const Command& command) override {
    const auto* op = std::get_if<KernelOperation>(&command);
    if (op == nullptr) return;
    const std::uint64_t address = op->ofm.address(0, 0, 0);
    *device->memory().find({address, address + 1}) += op->weights[0].region.index + op->offset / 4;
  }
  Device* device = nullptr;
};

TEST(Tuner, AFailedSearchLeavesTheLogAsItWas) {
  const graph::Graph net = convolutions(2).graph;
  TuningLog log;
  ScheduleDependentDefect defect;
  graph::TuneOptions options = with_trials(8);
  const auto refusal = [&] { return refusal_of([&] { graph::tune(net, {}, options, log); }); };
  options.make_device = [&] {
    std::unique_ptr<Device> device = sim::make_timed_device({});
    defect.device = device.get();
    device->add_observer(defect);
    return device;
  };
  EXPECT_THAT(refusal(), mentions("change", "none is kept"));
  options.make_device = [] { return make_fast_device({}); };
  EXPECT_THAT(refusal(), mentions("timed device"));
  options = with_trials(0);
  EXPECT_THAT(refusal(), mentions("0 trials"));
  options = with_trials(8);
  options.progress = [](int done, int) {
    if (done > 9) throw Error("stopped");
  };
  EXPECT_EQ(refusal(), "stopped");
  EXPECT_TRUE(log.records().empty());
}

TEST(TuningLog, ReadsTheCommittedSampleOfVersion1) {
  const TuningLog log = TuningLog::load("conformance/suites/tuning_log_v1.json");
  const graph::Compilation result = graph::compile(
      graph::import_tflite(test::golden("problems/conv_chain/model.tflite")), {}, log);
  ASSERT_EQ(result.operations.size(), log.records().size());
  for (std::size_t i = 0; i < log.records().size(); ++i) {
    EXPECT_TRUE(result.operations[i].from_log);
    EXPECT_EQ(result.operations[i].schedule, log.records()[i].schedule);
  }
}

TEST(TuningLog, NamesWhatIsWrong) {
  const auto refusal = [](const std::string& text) {
    return refusal_of([&] { TuningLog::parse(text); });
  };
  const auto with_record = [](const std::string& fields) {
    return R"({"records": [{"target": "t", "site": "s", )" + fields +
           R"(}], "format_version": 1, "format": "npusim-tuning-log"})";
  };
  EXPECT_EQ(TuningLog::parse(with_record(R"("workload": "w\"")")).records()[0].workload, "w\"");
  EXPECT_THAT(refusal(with_record(R"("workload": "w", "blok": 1)")),
              mentions("record 0", "'blok'"));
  EXPECT_THAT(refusal(with_record(R"("workload": 1)")), mentions("'workload'", "string"));
  EXPECT_THAT(refusal(with_record(R"("workload": "w", "block": [1, 2, -8])")), mentions("'block'"));
  EXPECT_THAT(refusal(R"({"format": "npusim-tuning-log", "format_version": 2, "new": 0})"),
              mentions("version 2", "version 1"));
  EXPECT_THAT(refusal(R"({"format_version": 1})"), mentions("not a tuning log"));
  EXPECT_THAT(refusal("{\"format\""), mentions("JSON"));
  EXPECT_THAT(refusal(std::string(100'000, '[')), mentions("more than 64 deep"));
}

TEST(TuningLog, AnIllegalScheduleIsRefusedNotGuessedAround) {
  const graph::Graph net = convolutions(1).graph;
  TuningLog log;
  graph::tune(net, {}, with_trials(1), log);
  graph::TuningRecord record = log.records()[0];
  record.schedule.block = {1, 3, 16};
  log.add(record);
  EXPECT_EQ(log.records().size(), 1U);
  EXPECT_THAT(refusal_of([&] { graph::compile(net, {}, log); }), mentions("tuning log", "1x3x16"));
}

TEST(GraphFuzzing, FusedUnfusedAndRescheduledGraphsEqualTheReference) {
  const FuzzResult result = fuzz({.count = 150, .family = "graphs"});
  for (const FuzzFailure& failure : result.failures) {
    ADD_FAILURE() << failure.command << ": " << failure.message;
  }
  EXPECT_THAT(result.empty_bins(), ::testing::IsEmpty());
}

}  // namespace npusim::conformance::tuner_test
