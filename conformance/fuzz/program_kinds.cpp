#include <array>

#include "conformance/fuzz/program_kind.h"

namespace npusim::conformance {

std::span<const ProgramKind> program_kinds() {
  static const std::array kinds = [] {
    std::array all = {command_programs(), tensor_programs(), graph_programs()};
    for (ProgramKind& kind : all) kind.suits = has_u55_commands;
    return all;
  }();
  return kinds;
}

}  // namespace npusim::conformance
