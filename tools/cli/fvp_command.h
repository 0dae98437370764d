// Standing in for Arm's Corstone FVPs: launchers with their names, and the command behind them.
#pragma once

#include <span>
#include <string>

namespace npusim::cli {

struct FvpLinksOptions {
  std::string directory;
};

int fvp_links_command(const FvpLinksOptions& options);

// `npusim fvp NAME FLAGS...`, which a launcher calls. It gets NAME and the FVP's flags.
int fvp_command(std::span<const char* const> arguments);

}  // namespace npusim::cli
