#include "conformance/run/runner.h"

#include "conformance/run/compiled_system.h"
#include "conformance/sources/tflite/host_executor.h"

namespace npusim::conformance {

Runner::Runner(std::shared_ptr<const driver::Model> model, const RunOptions& options, bool timeline)
    : model_(std::move(model)),
      choice_(with_compiled_system(options.device, *model_), options.npu.value_or(model_->config),
              timeline),
      bench_(choice_.make(options.npu.value_or(model_->config)),
             {.sanitize = options.sanitize,
              .record = options.record,
              .memory_limit = options.memory_limit}),
      memory_mode_(options.memory_mode.value_or(
          model_->memory_mode.value_or(default_memory_mode(config())))),
      sanitized_(options.sanitize) {
  const auto before_step = [this](int step) {
    if (model_->steps[step].unit != driver::Step::Unit::Npu) return;
    last_stream_ = model_->steps[step].index;
    if (sanitized_) launched_.push_back(last_stream_);
  };
  const auto after_step = [this](int step) {
    if (model_->steps[step].unit != driver::Step::Unit::Npu) return;
    ended_streams_.push_back(last_stream_);
    if (const Profile* profile = device().profile()) profiles_.push_back(*profile);
  };
  session_options_ = {.host = options.host ? options.host : make_host_executor(),
                      .memory_mode = memory_mode_,
                      .arena_bytes = options.arena_bytes,
                      .cycle_limit = options.cycle_limit,
                      .poison_scratch = options.sanitize,
                      .before_step = before_step,
                      .after_step = after_step,
                      .cpu = options.cpu,
                      .loop_limit = options.loop_limit};
  session_.emplace(*model_, device(), session_options_);
  if (!options.source.empty() || !options.debug_db.empty()) {
    layers_.emplace(*model_, LayerSources{options.source, options.debug_db, options.cycle_limit});
  }
}

void Runner::use(std::shared_ptr<const driver::Model> form) {
  if (form == model_ && session_) return;
  session_.reset();
  model_ = std::move(form);
  session_.emplace(*model_, device(), session_options_);
}

std::vector<Array> Runner::run(std::span<const Array> inputs) {
  profiles_.clear();
  ended_streams_.clear();
  return session_->run(inputs);
}

void Runner::finish() {
  bench_.finish();
  choice_.close_rtl();
}

std::vector<Finding> Runner::findings() const {
  std::vector<Finding> findings = bench_.findings();
  for (Finding& finding : findings) finding.stream = launched_.at(finding.stream);
  return findings;
}

}  // namespace npusim::conformance
