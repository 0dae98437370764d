// Results go to standard output, and everything else to standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace npusim::cli {

// All three escape control characters, which users' files may put in names.
void print_result(std::string_view text);
void log_note(std::string_view message);
void log_error(std::string_view message);

// Shown only on a terminal, and only once the work has taken a moment.
class ProgressBar {
 public:
  explicit ProgressBar(std::string unit);
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(std::int64_t done, std::int64_t total);
  // Call it before printing anything else.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string unit_;
  bool enabled_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
};

}  // namespace npusim::cli
