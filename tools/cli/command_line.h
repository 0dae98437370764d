#pragma once

namespace npusim::cli {

// Parses the arguments, runs the command, and returns its exit code.
int run_command_line(int argc, const char* const* argv);

}  // namespace npusim::cli
