#include "model/base/errors.h"

#include <atomic>

namespace npusim {
namespace {

std::string as_keyword(std::string_view keyword, std::string_view value) {
  return value.empty() ? std::string(keyword) : fmt::format("{}={}", keyword, value);
}

std::atomic<OptionSpelling> option_spelling = as_keyword;

}  // namespace

std::string option(std::string_view keyword, std::string_view value) {
  return option_spelling.load()(keyword, value);
}

void set_option_spelling(OptionSpelling spelling) { option_spelling = spelling; }

std::string Fault::message() const {
  if (command.empty())
    return fmt::format("fault at stream offset {0} ({0:#x}): {1}", offset, cause);
  return fmt::format("fault at stream offset {0} ({0:#x}), {1}: {2}", offset, command, cause);
}

DeviceFault::DeviceFault(Fault fault)
    : std::runtime_error(fault.message()), fault_(std::move(fault)) {}

}  // namespace npusim
