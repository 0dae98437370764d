#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace npusim::sim::cosim {

// A port, and its place in the frame of inputs or outputs.
struct Field {
  std::string name;
  int bits = 0;
  int word = 0;
};

// Decides in which cycles one side of a channel holds back. Most stalls take one cycle; some are
// long enough to fill a pipeline or a queue.
class Stalls {
 public:
  Stalls(std::uint64_t seed, int percent)
      : state_(seed), threshold_((percent << 16) / (kMean * 100 - (kMean - 1) * percent)) {}

  bool next() {
    if (left_ > 0) {
      --left_;
      return true;
    }
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    if (state_ >> 48 >= threshold_) return false;
    left_ = (state_ >> 40 & 7) == 0 ? kLong - 1 : 0;
    return true;
  }

 private:
  static constexpr int kLong = 17;
  static constexpr int kMean = (7 + kLong) / 8;

  std::uint64_t state_;
  std::uint64_t threshold_;
  int left_ = 0;
};

// The ports <name>_valid and <name>_ready, and a payload that goes the way of valid.
struct Channel {
  std::string name;
  int valid = 0;  // words
  int ready = 0;
  std::vector<Field> payload;
  Stalls stalls;
  std::uint64_t transfers = 0;
  bool stalled = false;  // offered and not taken in the last cycle
};

}  // namespace npusim::sim::cosim
