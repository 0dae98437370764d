// The report, page and timeline of a model's run, for whatever a device runs.
#pragma once

#include <npusim/conformance/run.h>
#include <npusim/model/device.h>

#include <memory>
#include <string>

namespace npusim::conformance {

class StreamTally;

class Profiler {
 public:
  // Adds up the streams that start from now on. The device must live until detach(). There is a
  // timeline if it was made with TimedOptions::timeline_intervals.
  Profiler(Device& device, std::string title);
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void detach();
  // It has no outputs, and has compared nothing.
  RunResult result() const { return result_; }

 private:
  RunResult result_;
  std::unique_ptr<StreamTally> tally_;
};

}  // namespace npusim::conformance
