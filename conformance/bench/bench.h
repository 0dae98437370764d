#pragma once

#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "sim/firmware/unseen_writes.h"

namespace npusim::conformance {

struct BenchOptions {
  bool sanitize = false;
  std::filesystem::path record;  // a trace file, which finish() puts in place
  traces::RecorderOptions recorder;
  std::uint64_t memory_limit = Memory::kDefaultLimitBytes;
  bool unseen_writes = false;  // a CPU writes to borrowed memory by itself
};

// A new device with what watches it. The watchers are attached before any memory is mapped.
class Bench {
 public:
  Bench(std::unique_ptr<Device> device, const BenchOptions& options) : device_(std::move(device)) {
    device_->memory().set_limit(options.memory_limit);
    if (options.unseen_writes && (options.sanitize || !options.record.empty())) {
      unseen_writes_.emplace(*device_);
    }
    if (options.sanitize) sanitizer_.emplace(*device_);
    if (!options.record.empty()) recorder_.emplace(*device_, options.record, options.recorder);
  }

  Device& device() const { return *device_; }
  // Each is null unless it was asked for.
  Sanitizer* sanitizer() { return sanitizer_ ? &*sanitizer_ : nullptr; }
  traces::Recorder* recorder() { return recorder_ ? &*recorder_ : nullptr; }

  std::vector<Finding> findings() const {
    return sanitizer_ ? sanitizer_->findings() : std::vector<Finding>();
  }
  // Completes the trace. Call it after a fault too.
  void finish() {
    if (recorder_) recorder_->finish();
    recorder_.reset();
  }

 private:
  std::unique_ptr<Device> device_;
  std::optional<sim::UnseenWrites> unseen_writes_;
  std::optional<Sanitizer> sanitizer_;
  std::optional<traces::Recorder> recorder_;
};

}  // namespace npusim::conformance
