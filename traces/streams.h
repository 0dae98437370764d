// Finds the command streams in a trace.
#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/registers.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>

#include "traces/event.h"

namespace npusim::traces {

// Follows the writes to QBASE and QSIZE.
class StreamRegisters {
 public:
  // Returns the stream if this write starts one.
  std::optional<ByteRange> see(const WriteEvent& write);
  std::uint64_t address() const { return std::uint64_t{high_} << 32 | low_; }

 private:
  std::uint32_t low_ = 0;
  std::uint32_t high_ = 0;
  std::uint32_t bytes_ = 0;
};

// For each load event that holds a whole stream, by its index, where that stream lies.
using StreamPlaces = std::map<std::uint64_t, ByteRange>;
StreamPlaces find_stream_loads(const std::filesystem::path& path);

}  // namespace npusim::traces
