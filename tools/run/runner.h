// A model on its device, with whatever watches it. `npusim run` and the Python package share it.
#pragma once

#include <npusim/driver/session.h>
#include <npusim/model/profile.h>
#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/run/device_choice.h"

namespace npusim::cli {

// An empty string stands for the default.
struct RunnerOptions {
  DeviceOptions device;
  std::string npu;
  std::string memory_mode;
  std::optional<std::uint64_t> arena_bytes;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  std::uint64_t memory_limit = Memory::kDefaultLimitBytes;
  bool sanitize = false;
  std::string record;  // a trace file, which finish() puts in place
};

class Runner {
 public:
  // Throws Error.
  Runner(std::shared_ptr<const driver::Model> model, const RunnerOptions& options);

  // One inference, on inputs from conformance::fit_input(). Throws Error or DeviceFault.
  std::vector<Array> run(std::span<const Array> inputs);
  // Gives the variable tensors their initial values.
  void reset() { session_->reset(); }
  // Completes the trace and the RTL's waves. Call it after a fault too.
  void finish();

  const driver::Model& model() const { return *model_; }
  Device& device() { return *device_; }
  const NpuConfig& config() const { return device_->config(); }
  const DeviceChoice& choice() const { return choice_; }
  MemoryMode memory_mode() const { return memory_mode_; }

  // Of the last inference, one for each stream that ended. Empty in fast mode.
  const std::vector<Profile>& profiles() const { return profiles_; }
  // The index of the stream that ran last, and so of the one that faulted.
  int last_stream() const { return last_stream_; }
  // Of all inferences so far. Their `stream` is an index into the model's streams.
  std::vector<Finding> findings() const;

 private:
  std::shared_ptr<const driver::Model> model_;
  DeviceChoice choice_;
  std::unique_ptr<Device> device_;
  MemoryMode memory_mode_;
  std::optional<Sanitizer> sanitizer_;
  std::optional<traces::Recorder> recorder_;
  std::optional<driver::Session> session_;
  std::vector<Profile> profiles_;
  int last_stream_ = 0;
};

}  // namespace npusim::cli
