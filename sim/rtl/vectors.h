#pragma once

#include <deque>
#include <span>
#include <string>

#include "model/base/pending_file.h"
#include "sim/rtl/channel.h"

namespace npusim::sim::cosim {

// A unit's stimulus and expected responses as text, for another simulator. See docs/rtl.md.
class VectorFiles {
 public:
  static constexpr int kVersion = 1;

  // Writes <stem>.stimulus.hex, and <stem>.<channel>.hex for each response channel. Throws Error.
  VectorFiles(const std::string& stem, std::span<const Channel> stimuli,
              std::span<const Channel> responses);

  void add_stimulus(int index, const Channel& channel, std::uint64_t after,
                    const std::uint32_t* frame);
  void add_response(int index, const Channel& channel, const std::uint32_t* frame);
  void commit();  // throws Error

 private:
  PendingFile stimulus_;
  std::deque<PendingFile> responses_;
};

}  // namespace npusim::sim::cosim
