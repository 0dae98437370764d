#include "tools/run/runner.h"

#include "conformance/host/host_executor.h"

namespace npusim::cli {

Runner::Runner(std::shared_ptr<const driver::Model> model, const RunnerOptions& options)
    : model_(std::move(model)),
      choice_(options.device),
      device_(
          choice_.make(options.npu.empty() ? model_->config : NpuConfig::from_name(options.npu))),
      memory_mode_(options.memory_mode.empty() ? default_memory_mode(device_->config())
                                               : memory_mode_from_name(options.memory_mode)) {
  device_->memory().set_limit(options.memory_limit);
  if (options.sanitize) sanitizer_.emplace(*device_);
  if (!options.record.empty()) recorder_.emplace(*device_, options.record);
  const auto before_step = [this](int step) {
    if (model_->steps[step].unit == driver::Step::Unit::Npu)
      last_stream_ = model_->steps[step].index;
  };
  const auto after_step = [this](int step) {
    if (model_->steps[step].unit != driver::Step::Unit::Npu) return;
    if (const Profile* profile = device_->profile()) profiles_.push_back(*profile);
  };
  session_.emplace(*model_, *device_,
                   driver::SessionOptions{.host = conformance::make_host_executor(),
                                          .memory_mode = memory_mode_,
                                          .arena_bytes = options.arena_bytes,
                                          .cycle_limit = options.cycle_limit,
                                          .poison_scratch = options.sanitize,
                                          .before_step = before_step,
                                          .after_step = after_step});
}

std::vector<Array> Runner::run(std::span<const Array> inputs) {
  profiles_.clear();
  return session_->run(inputs);
}

void Runner::finish() {
  if (recorder_) recorder_->finish();
  recorder_.reset();
  if (choice_.rtl()) choice_.rtl()->close();
}

std::vector<Finding> Runner::findings() const {
  if (!sanitizer_) return {};
  std::vector<Finding> findings = sanitizer_->findings();
  for (Finding& finding : findings) finding.stream %= static_cast<int>(model_->streams.size());
  return findings;
}

}  // namespace npusim::cli
