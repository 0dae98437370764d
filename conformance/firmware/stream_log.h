#pragma once

#include <npusim/conformance/run.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "conformance/run/stream_tally.h"
#include "sim/firmware/board.h"
#include "sim/firmware/image.h"

namespace npusim::conformance {

// Tallies the firmware's streams, and says where on the board a bus error was.
class StreamLog final : public StreamTally {
 public:
  StreamLog(Device& device, const sim::firmware::Board& board, const sim::firmware::Image& image,
            RunResult& result);

  void on_stream_start(const StreamSetup& setup) override;

 private:
  std::string explain_bus_error(const Fault& fault) const override;
  std::string explain_place(std::string_view what, std::uint64_t base) const;

  const sim::firmware::Board& board_;
  const sim::firmware::Image& image_;
  RunResult& run_;
};

}  // namespace npusim::conformance
