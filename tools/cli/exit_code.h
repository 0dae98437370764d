#pragma once

namespace npusim::cli {

// A command returns one of the first two, and throws Error or DeviceFault for the others.
enum ExitCode { kExitMatched = 0, kExitMismatch = 1, kExitRefused = 2, kExitFault = 3 };

}  // namespace npusim::cli
