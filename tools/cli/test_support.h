// For tests of the commands.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "driver/formats/test_support.h"
#include "tools/cli/command_line.h"

namespace npusim::test {

struct CommandResult {
  int code = 0;
  std::string out;
  std::string err;
};

// Runs `npusim` with these arguments in this process.
inline CommandResult npusim_command(const std::vector<std::string>& arguments) {
  std::vector<const char*> argv = {"npusim"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  const int code = cli::run_command_line(static_cast<int>(argv.size()), argv.data());
  return {code, ::testing::internal::GetCapturedStdout(), ::testing::internal::GetCapturedStderr()};
}

}  // namespace npusim::test
