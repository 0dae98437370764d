// A model on its device, with whatever watches it. `npusim run` and the Python package share it.
#pragma once

#include <npusim/conformance/run.h>
#include <npusim/driver/session.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/bench/bench.h"
#include "conformance/bench/device_choice.h"
#include "conformance/layers/layer_map.h"

namespace npusim::conformance {

class Runner {
 public:
  // Takes the options that describe the device and the session. Throws Error.
  Runner(std::shared_ptr<const driver::Model> model, const RunOptions& options,
         bool timeline = false);

  // Goes on with another form of the same program, such as its lone delegate, on the same device.
  void use(std::shared_ptr<const driver::Model> form);
  // One inference, on inputs from fit_input(). Throws Error or DeviceFault.
  std::vector<Array> run(std::span<const Array> inputs);
  // Gives the variable tensors their initial values.
  void reset() { session_->reset(); }
  // Completes the trace and the RTL's waves. Call it after a fault too.
  void finish();

  const driver::Model& model() const { return *model_; }
  const driver::Session& session() const { return *session_; }
  Device& device() { return bench_.device(); }
  const NpuConfig& config() const { return bench_.device().config(); }
  const DeviceChoice& choice() const { return choice_; }
  MemoryMode memory_mode() const { return memory_mode_; }
  bool sanitized() const { return sanitized_; }
  const std::optional<LayerMap>& layers() const { return layers_; }

  // The streams that ended in the last inference, in order. A loop repeats some.
  const std::vector<int>& ended_streams() const { return ended_streams_; }
  // One for each of those. Empty in fast mode.
  const std::vector<Profile>& profiles() const { return profiles_; }
  // The index of the stream that ran last, and so of the one that faulted.
  int last_stream() const { return last_stream_; }
  // Of all inferences so far. Their `stream` is an index into the model's streams.
  std::vector<Finding> findings() const;

 private:
  std::shared_ptr<const driver::Model> model_;
  DeviceChoice choice_;
  Bench bench_;
  MemoryMode memory_mode_;
  bool sanitized_;
  std::optional<LayerMap> layers_;
  driver::SessionOptions session_options_;
  std::optional<driver::Session> session_;
  std::vector<int> launched_;  // every stream that the sanitizer has seen
  std::vector<int> ended_streams_;
  std::vector<Profile> profiles_;
  int last_stream_ = 0;
};

}  // namespace npusim::conformance
