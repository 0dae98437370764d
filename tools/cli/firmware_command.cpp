#include "tools/cli/firmware_command.h"

#include <fmt/format.h>

#include "model/base/parse_number.h"
#include "model/base/printable.h"
#include "model/base/user_text.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"

namespace npusim::cli {

std::uint64_t parse_board_number(std::string_view flag, std::string_view text) {
  if (const auto value = parse_whole_number(text); value && *value <= UINT32_MAX) return *value;
  throw Error(fmt::format("{}: '{}' is no number from 0 to 0xffffffff", flag, text));
}

double parse_seconds(std::string_view flag, std::string_view text) {
  constexpr double kMostSeconds = 1e9;
  const std::optional<double> value = parse_as<double>(text);
  if (value && *value >= 0 && *value <= kMostSeconds) return *value;
  throw Error(fmt::format("{} takes a number of seconds, not '{}'", flag, text));
}

conformance::FirmwareOptions::Load parse_load(std::string_view flag, std::string_view text) {
  const std::size_t at = text.rfind('@');
  if (at == std::string_view::npos || at == 0) {
    throw Error(fmt::format("{} takes FILE@ADDRESS, not '{}'", flag, text));
  }
  return {std::string(text.substr(0, at)), parse_board_number(flag, text.substr(at + 1))};
}

conformance::FirmwareOptions::Dump parse_dump(std::string_view flag, std::string_view text) {
  const std::size_t at = text.rfind('@');
  const std::size_t comma = text.find(',', at);
  if (comma == std::string_view::npos || at == 0) {
    throw Error(fmt::format("{} takes FILE@ADDRESS,BYTES, not '{}'", flag, text));
  }
  return {std::string(text.substr(0, at)),
          parse_board_number(flag, text.substr(at + 1, comma - at - 1)),
          parse_board_number(flag, text.substr(comma + 1))};
}

void print_firmware_output(std::FILE* file, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), file);
  if (text.find('\n') != std::string_view::npos) std::fflush(file);
}

int firmware_command(const FirmwareCommandOptions& given) {
  conformance::FirmwareOptions options = given.firmware;
  for (const std::string& load : given.loads) options.loads.push_back(parse_load("--load", load));
  for (const std::string& dump : given.dumps) options.dumps.push_back(parse_dump("--dump", dump));
  options.on_output = [](int /*uart*/, std::string_view text) {
    print_firmware_output(stdout, text);
  };
  options.on_poll = [] { std::fflush(stdout); };
  const conformance::FirmwareResult result = conformance::run_firmware(options);
  std::fflush(stdout);
  for (const std::string& note : result.npu.notes) log_note(note);
  // Standard output is the firmware's alone.
  std::fputs(printable(result.summary()).c_str(), stderr);
  if (!result.faulted()) return result.passed() ? kExitMatched : kExitMismatch;
  log_error(result.fault_message());
  return kExitFault;
}

}  // namespace npusim::cli
