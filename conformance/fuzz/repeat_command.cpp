#include "conformance/fuzz/repeat_command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace npusim::conformance {
namespace {

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_.,/=:").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string device_flags(const DeviceOptions& device) {
  std::vector<std::string> flags;
  if (device.mode != Mode::Both) flags.push_back(fmt::format("--mode {}", to_string(device.mode)));
  if (!device.system.empty()) flags.push_back("--system " + shell_word(device.system));
  if (device.bus != sim::Bus::Formula)
    flags.push_back(fmt::format("--bus {}", to_string(device.bus)));
  if (!device.design.empty()) flags.push_back("--design " + shell_word(device.design));
  if (device.threads != 1) flags.push_back(fmt::format("--threads {}", device.threads));
  if (!device.rtl.units.empty()) {
    flags.push_back(fmt::format("--rtl {} --rtl-seed {} --rtl-stall {}",
                                shell_word(device.rtl.units), device.rtl.seed,
                                device.rtl.stall_percent));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

std::string repeat_command(std::uint64_t seed, std::string_view kind, const NpuConfig& npu,
                           std::string_view flags) {
  return fmt::format("npusim fuzz --seed {} --count 1 --family {} --npu {}{}{}", seed, kind,
                     npu.name(), flags.empty() ? "" : " ", flags);
}

}  // namespace npusim::conformance
