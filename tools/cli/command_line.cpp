#include "tools/cli/command_line.h"

#include "tools/cli/exit_code.h"

namespace npusim::cli {

int run_command_line(int /*argc*/, const char* const* /*argv*/) { return kExitRefused; }

}  // namespace npusim::cli
