#pragma once

#include <npusim/driver/compiler.h>

#include <string>

namespace npusim::cli {

struct CompileCommandOptions {
  std::string source;
  std::string output;
  std::string npu = "ethos-u55-128";
  std::string system;
  std::string memory_mode;
  bool no_fuse = false;
  bool tune = false;
  int trials = driver::graph::TuneOptions().trials;
  std::string tuning_log;
  std::string dot;
  bool explain = false;
};

int compile_command(const CompileCommandOptions& options);

}  // namespace npusim::cli
