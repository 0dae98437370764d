#pragma once

#include <optional>
#include <string>

#include "tools/run/data_run.h"

namespace npusim::cli {

struct RunOptions {
  std::string model;
  RunnerOptions runner;
  DataOptions data;
  std::string debug_db;
  std::string report;
  std::string html;
  std::string timeline;
  std::optional<std::uint64_t> max_active_cycles;
};

int run_command(const RunOptions& options);

}  // namespace npusim::cli
