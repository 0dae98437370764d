#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sim/rtl/channel.h"
#include "sim/rtl/plugin/abi.h"

namespace npusim::sim::cosim {

// An instance of a module that can show its recent past. Tracing every cycle would be slow, so it
// keeps two checkpoints and the inputs since then, and plays them into a second instance.
class ClockedModule {
 public:
  static constexpr std::uint64_t kCyclesBefore = 256;
  static constexpr std::uint64_t kCyclesAfter = 16;

  ClockedModule(const rtl_abi::Module& module, std::uint32_t seed, bool keep_history);

  // As rtl_abi::Module::tick.
  const char* tick(const std::uint32_t* inputs, std::uint32_t* outputs, std::uint64_t time);
  void trace(rtl_abi::Sink sink) { module_.trace(instance_.get(), sink); }
  void flush() { module_.flush(instance_.get()); }
  std::uint64_t cycles() const { return cycles_; }

  bool has_history() const { return !history_.empty(); }
  // Sends the last cycles as VCD text, and some more in which nothing new is offered.
  void replay(rtl_abi::Sink sink, std::span<const Channel> stimuli) const;

 private:
  using Instance = std::unique_ptr<void, void (*)(void*)>;
  static constexpr std::uint64_t kCheckpointCycles = 1024;

  std::size_t history_word(std::uint64_t cycle) const {
    return cycle % (2 * kCheckpointCycles) * module_.input_words;
  }

  const rtl_abi::Module& module_;
  Instance instance_;
  std::uint64_t cycles_ = 0;
  std::array<std::string, 2> checkpoints_;
  std::vector<std::uint32_t> history_;
};

}  // namespace npusim::sim::cosim
