#include "sim/rtl/clocked_module.h"

#include <algorithm>

namespace npusim::sim::cosim {
namespace {

void append_to_string(void* text, const char* bytes, std::size_t count) {
  static_cast<std::string*>(text)->append(bytes, count);
}

}  // namespace

ClockedModule::ClockedModule(const rtl_abi::Module& module, std::uint32_t seed, bool keep_history)
    : module_(module), instance_(module.create(seed), module.destroy) {
  if (keep_history && module.save != nullptr) {
    history_.resize(2 * kCheckpointCycles * module.input_words);
  }
}

const char* ClockedModule::tick(const std::uint32_t* inputs, std::uint32_t* outputs,
                                std::uint64_t time) {
  if (has_history()) {
    if (cycles_ % kCheckpointCycles == 0) {
      std::string& checkpoint = checkpoints_[cycles_ / kCheckpointCycles % 2];
      checkpoint.clear();
      module_.save(instance_.get(), {append_to_string, &checkpoint});
    }
    std::copy_n(inputs, module_.input_words, &history_[history_word(cycles_)]);
  }
  ++cycles_;
  return module_.tick(instance_.get(), inputs, outputs, time);
}

void ClockedModule::replay(rtl_abi::Sink sink, std::span<const Channel> stimuli) const {
  const std::uint64_t first_shown = cycles_ - std::min(cycles_, kCyclesBefore);
  const std::uint64_t epoch = first_shown / kCheckpointCycles;
  const Instance twin(module_.create(0), module_.destroy);
  module_.restore(twin.get(), checkpoints_[epoch % 2].data(), checkpoints_[epoch % 2].size());

  std::vector<std::uint32_t> inputs(module_.input_words);
  std::vector<std::uint32_t> outputs(module_.output_words);
  for (std::uint64_t cycle = epoch * kCheckpointCycles; cycle < cycles_ + kCyclesAfter; ++cycle) {
    if (cycle == first_shown) module_.trace(twin.get(), sink);
    if (cycle < cycles_) {
      std::copy_n(&history_[history_word(cycle)], inputs.size(), inputs.begin());
    }
    module_.tick(twin.get(), inputs.data(), outputs.data(), cycle);
    for (const Channel& channel : stimuli) {
      if (outputs[channel.ready] != 0) inputs[channel.valid] = 0;
    }
  }
  module_.flush(twin.get());
}

}  // namespace npusim::sim::cosim
