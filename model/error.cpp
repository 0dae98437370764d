#include <fmt/format.h>
#include <npusim/model/error.h>

namespace npusim {

std::string Fault::message() const {
  if (command.empty())
    return fmt::format("fault at stream offset {0} ({0:#x}): {1}", offset, cause);
  return fmt::format("fault at stream offset {0} ({0:#x}), {1}: {2}", offset, command, cause);
}

DeviceFault::DeviceFault(Fault fault)
    : std::runtime_error(fault.message()), fault_(std::move(fault)) {}

}  // namespace npusim
