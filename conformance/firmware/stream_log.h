#pragma once

#include <npusim/conformance/run.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "sim/firmware/board.h"
#include "sim/firmware/image.h"

namespace npusim::conformance {

// Adds each stream that the firmware runs to a result. It must not outlive its arguments.
class StreamLog final : public DeviceObserver {
 public:
  StreamLog(Device& device, const sim::firmware::Board& board, const sim::firmware::Image& image,
            RunResult& result);
  ~StreamLog() override;
  StreamLog(const StreamLog&) = delete;
  StreamLog& operator=(const StreamLog&) = delete;

  void on_stream_start(const StreamSetup& setup) override;
  void on_issue(const Command& command) override;
  void on_stream_end(const Fault* fault) override;

  // From now on, a stream that is interrupted has not faulted.
  void expect_interruption() { interruption_expected_ = true; }

 private:
  // Says where on the board a bus error was, if that is the cause.
  std::string explain_bus_error(const Fault& fault) const;
  std::string explain_place(std::string_view what, std::uint64_t base) const;

  Device& device_;
  const sim::firmware::Board& board_;
  const sim::firmware::Image& image_;
  RunResult& result_;
  StreamSetup setup_;
  std::map<std::uint32_t, Command> issued_;  // this stream's operations, by offset
  bool listing_ = true;
  bool interruption_expected_ = false;
};

}  // namespace npusim::conformance
