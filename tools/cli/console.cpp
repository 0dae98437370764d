#include "tools/cli/console.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "model/base/file_ledger.h"
#include "model/base/printable.h"

namespace npusim::cli {
namespace {

void log_line(spdlog::level::level_enum level, std::string_view label, std::string_view message) {
  std::fflush(stdout);
  const bool plain = std::getenv("NO_COLOR") != nullptr;
  spdlog::logger logger("npusim",
                        std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>(
                            plain ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  logger.set_pattern(fmt::format("npusim: %^{}:%$ %v", label));
  logger.log(level, spdlog::string_view_t(printable(message)));
}

}  // namespace

void print_result(std::string_view text) {
  std::fputs(printable(text).c_str(), standard_output_is_binary() ? stderr : stdout);
}

void log_note(std::string_view message) { log_line(spdlog::level::info, "note", message); }

void log_error(std::string_view message) { log_line(spdlog::level::err, "error", message); }

ProgressBar::ProgressBar(std::string unit)
    : unit_(std::move(unit)), enabled_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::update(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t kWidth = 30;
  if (!enabled_ || done == 0 || Clock::now() - last_drawn_ < std::chrono::milliseconds(100)) return;
  last_drawn_ = Clock::now();
  drawn_ = true;
  const double elapsed = std::chrono::duration<double>(last_drawn_ - start_).count();
  std::fflush(stdout);
  fmt::print(stderr, "\r[{:<{}}] {}/{} {}, {:.0f} s left\x1b[K",
             std::string(done * kWidth / total, '#'), kWidth, done, total, unit_,
             elapsed * static_cast<double>(total - done) / static_cast<double>(done));
}

void ProgressBar::clear() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
  drawn_ = false;
}

}  // namespace npusim::cli
