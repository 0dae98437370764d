#include <array>

#include "conformance/fuzz/program_kind.h"

namespace npusim::conformance {

std::span<const ProgramKind> program_kinds() {
  static const std::array kinds = {command_programs(), u85_command_programs(), tensor_programs(),
                                   graph_programs()};
  return kinds;
}

}  // namespace npusim::conformance
