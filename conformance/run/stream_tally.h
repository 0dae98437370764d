#pragma once

#include <npusim/conformance/run.h>

#include <cstdint>
#include <map>
#include <string>

namespace npusim::conformance {

// Adds each stream that a device runs to a result. It must not outlive its arguments.
class StreamTally : public DeviceObserver {
 public:
  StreamTally(Device& device, RunResult& result);
  ~StreamTally() override;
  StreamTally(const StreamTally&) = delete;
  StreamTally& operator=(const StreamTally&) = delete;

  void on_stream_start(const StreamSetup& setup) override;
  void on_issue(const Command& command) override;
  void on_stream_end(const Fault* fault) override;

  // From now on, a stream that is interrupted has not faulted.
  void expect_interruption() { interruption_expected_ = true; }

 protected:
  // What to add to the cause of a bus error.
  virtual std::string explain_bus_error(const Fault& /*fault*/) const { return {}; }

  Device& device_;
  StreamSetup setup_;
  std::map<std::uint32_t, Command> issued_;  // this stream's operations, by offset

 private:
  RunResult& result_;
  bool listing_ = true;
  bool interruption_expected_ = false;
};

}  // namespace npusim::conformance
