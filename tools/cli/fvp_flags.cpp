#include "tools/cli/fvp_flags.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "model/base/errors.h"
#include "model/base/files.h"
#include "tools/cli/firmware_command.h"

namespace npusim::cli {
namespace {

// Parameters are matched without these, which differ between the boards.
constexpr std::array<std::string_view, 4> kFvpPrefixes = {"mps3_board.", "mps4_board.",
                                                          "subsystem.", "sse300."};

// They concern windows, terminals, the network, logs or the FVP's own speed, none of which the
// firmware's results depend on.
constexpr std::array<const char*, 13> kIdleParameters = {"visualisation.*",
                                                         "vis_hdlcd.*",
                                                         "telnetterminal?.*",
                                                         "uart?.unbuffered_output",
                                                         "uart?.untimed_fifos",
                                                         "hostbridge.*",
                                                         "DISABLE_GATING",
                                                         "*.diagnostics",
                                                         "*.verbosity",
                                                         "cpu0.min_sync_level",
                                                         "cpu0.semihosting-Thumb_SVC",
                                                         "cpu0.semihosting-prefix",
                                                         "uart[3-5].out_file"};

// Any other parameter of the CPU, the NPU, a memory, a clock or an input is refused. The rest are
// named, and left out.
constexpr std::array<const char*, 12> kWeightyParameters = {
    "cpu*",   "ethosu*", "iotss*", "NUM*",          "*[sS][rR][aA][mM]*", "*ddr*",
    "*dram*", "*qspi*",  "*clk*",  "*flashloader*", "uart?.in_file",      "uart?.shutdown*"};

// They are honoured only at the value that QEMU's board has.
struct FixedParameter {
  std::string_view name;
  std::uint64_t value;
};
constexpr std::array<FixedParameter, 14> kFixedParameters = {{
    {"cpu0.semihosting-stack_base", 0},
    {"cpu0.semihosting-stack_limit", 0},
    {"cpu0.semihosting-heap_base", 0},
    {"cpu0.semihosting-heap_limit", 0},
    {"cpu0.MPU_S", 16},
    {"cpu0.MPU_NS", 16},
    {"cpu0.FPU", 1},
    {"cpu0.MVE", 2},
    {"cpu0.SECEXT", 1},
    {"cpu0.CFGPACBTI", 0},
    {"cpu0.ID_ISAR5.PACBTI", 0},
    {"core_clk.mul", conformance::FirmwareResult::kCpuHertz},
    {"uart1.shutdown_on_eot", 0},
    {"uart2.shutdown_on_eot", 0},
}};

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r")));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

// Callers that use no shell pass its quotes on.
std::string_view without_quotes(std::string_view text) {
  text = without_blanks(text);
  const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// "cpu0=FILE" names the instance that a file is for. There is only one.
std::string_view without_instance(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string_view instance = text.substr(0, equals);
  const bool named = equals != std::string_view::npos &&
                     instance.find('/') == std::string_view::npos &&
                     (instance.find("cpu") != std::string_view::npos || instance == "*");
  return named ? text.substr(equals + 1) : text;
}

// "FILE@Memory:0x100" names the address space, of which there is only one too.
std::string without_address_space(std::string_view text) {
  std::string plain(without_instance(text));
  const std::size_t at = plain.rfind('@');
  const std::size_t colon = plain.find(':', at);
  return colon == std::string::npos ? plain : plain.erase(at + 1, colon - at);
}

class FvpFlagReader {
 public:
  FvpFlagReader(const FvpModel& model, std::span<const char* const> flags)
      : model_(model), rest_(flags), macs_(model.default_macs) {
    options().board = model.board;
    options().stop_at_eot = false;
    options().timeout_seconds = 0;
  }

  FvpCall read() {
    while (!rest_.empty() && call_.action == FvpCall::Action::Run) read_flag();
    if (call_.action != FvpCall::Action::Run) return call_;
    if (options().image.empty()) throw Error("there is no firmware to run; give it with -a FILE");
    options().npu = with_context("ethosu.num_macs", [&] {
      return NpuConfig::from_name(fmt::format("{}-{}", model_.product, macs_));
    });
    return call_;
  }

 private:
  conformance::FirmwareOptions& options() { return call_.firmware; }

  std::string_view take() {
    const std::string_view word = rest_.front();
    rest_ = rest_.subspan(1);
    return word;
  }

  void read_flag() {
    std::string_view flag = take();
    if (!flag.starts_with('-')) return set_image(flag);
    std::optional<std::string_view> attached;
    if (const std::size_t equals = flag.find('='); flag.starts_with("--") && equals != flag.npos) {
      attached = flag.substr(equals + 1);
      flag = flag.substr(0, equals);
    } else if (!flag.starts_with("--") && flag.size() > 2) {
      attached = flag.substr(2);
      flag = flag.substr(0, 2);
    }
    const auto value = [&] {
      if (!attached && rest_.empty()) throw Error(fmt::format("{} needs a value", flag));
      return without_quotes(attached ? *attached : take());
    };
    if (flag == "-a" || flag == "--application") return set_image(value());
    if (flag == "-C" || flag == "--parameter") return set_parameter(value());
    if (flag == "-f" || flag == "--config-file") return read_parameter_file(std::string(value()));
    if (flag == "--data") {
      options().loads.push_back(parse_load(flag, without_address_space(value())));
    } else if (flag == "--dump") {
      options().dumps.push_back(parse_dump(flag, without_address_space(value())));
    } else if (flag == "-T" || flag == "--timelimit" || flag == "--cpulimit") {
      options().timeout_seconds = parse_seconds(flag, value());
    } else if (flag == "--simlimit") {
      options().cpu_cycle_limit = static_cast<std::uint64_t>(
          std::ceil(parse_seconds(flag, value()) * conformance::FirmwareResult::kCpuHertz));
    } else if (flag == "--cyclelimit") {
      options().cpu_cycle_limit = parse_board_number(flag, value());
    } else if (flag == "--stat") {
      call_.statistics = true;
    } else if (flag == "--version") {
      call_.action = FvpCall::Action::PrintVersion;
    } else if (flag == "-h" || flag == "--help") {
      call_.action = FvpCall::Action::PrintHelp;
    } else if (flag == "-Q" || flag == "--quantum") {
      value();
    } else if (flag != "-q" && flag != "--quiet" && flag != "--disable-analytics") {
      throw Error(fmt::format("npusim does not take the FVP's flag {}; see --help", flag));
    }
  }

  void set_image(std::string_view text) {
    if (!options().image.empty()) {
      throw Error(
          fmt::format("npusim runs one image, and got both {} and {}; add others with --data",
                      options().image, text));
    }
    options().image = without_instance(text);
  }

  void read_parameter_file(const std::string& path) {
    constexpr std::uint64_t kMaxFileBytes = 16 << 20;
    std::istringstream lines(read_text(path, kMaxFileBytes));
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
      ++number;
      const std::string_view setting =
          without_blanks(std::string_view(line).substr(0, line.find('#')));
      if (setting.empty()) continue;
      with_context(fmt::format("{}:{}", path, number), [&] { set_parameter(setting); });
    }
  }

  void set_parameter(std::string_view setting) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string_view::npos) {
      throw Error(fmt::format("a parameter is NAME=VALUE, not '{}'", setting));
    }
    const std::string_view whole_name = without_blanks(setting.substr(0, equals));
    std::string_view name = whole_name;
    for (const std::string_view prefix : kFvpPrefixes) {
      if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    with_context(whole_name,
                 [&] { apply(std::string(name), without_quotes(setting.substr(equals + 1))); });
  }

  void apply(const std::string& name, std::string_view value) {
    const auto matches = [&](const char* pattern) {
      return fnmatch(pattern, name.c_str(), 0) == 0;
    };
    const auto number = [&]() -> std::uint64_t {
      if (value == "true" || value == "false") return value == "true" ? 1 : 0;
      return parse_board_number("its value", value);
    };
    if (name == "ethosu.num_macs") {
      macs_ = number();
    } else if (name == "ethosu.extra_args") {
      read_npu_arguments(value);
    } else if (matches("uart[0-2].out_file")) {
      call_.uart_files[name[4] - '0'] = value;
    } else if (name == "uart0.shutdown_on_eot") {
      options().stop_at_eot = number() != 0;
    } else if (name == "uart0.shutdown_tag") {
      options().stop_at = value;
    } else if (name == "cpu0.semihosting-enable") {
      options().semihosting = number() != 0;
    } else if (name == "cpu0.semihosting-cwd") {
      options().directory = value;
    } else if (name == "cpu0.semihosting-cmd_line") {
      options().program_name = value;
    } else if (name == "cpu0.INITSVTOR" || matches("iotss*_systemcontrol.INITSVTOR_RST")) {
      options().vector_table = static_cast<std::uint32_t>(number());
    } else if (name == "cpu0.CFGITCMSZ" || name == "cpu0.CFGDTCMSZ") {
      (name == "cpu0.CFGITCMSZ" ? options().itcm_bytes : options().dtcm_bytes) =
          tcm_bytes(number());
    } else if (const auto* fixed = std::ranges::find(kFixedParameters, name, &FixedParameter::name);
               fixed != kFixedParameters.end()) {
      if (number() != fixed->value) {
        throw Error(
            fmt::format("npusim's board works only as with {}, not {}", fixed->value, value));
      }
    } else if (std::ranges::none_of(kIdleParameters, matches)) {
      if (std::ranges::any_of(kWeightyParameters, matches)) {
        throw Error("npusim cannot honour this parameter, which would change the results");
      }
      call_.notes.push_back(fmt::format("the parameter {} is unknown, and has no effect", name));
    }
  }

  static std::uint32_t tcm_bytes(std::uint64_t code) {
    if (code < 3 || code > 15) throw Error("npusim takes 3 to 15, for 4 KiB to 16 MiB");
    return 512U << code;
  }

  void read_npu_arguments(std::string_view text) {
    std::istringstream words{std::string(text)};
    for (std::string word; words >> word;) {
      // The timed device is quick enough, and keeps the counts that the FVP gives up.
      if (word == "--fast" || word == "-F") continue;
      if (word == "--pmu-trace") {
        throw Error("npusim cannot write the FVP's --pmu-trace; use 'npusim firmware --timeline'");
      }
      throw Error(fmt::format("npusim does not take '{}'", word));
    }
  }

  const FvpModel& model_;
  std::span<const char* const> rest_;
  std::uint64_t macs_;
  FvpCall call_;
};

}  // namespace

FvpCall parse_fvp_flags(const FvpModel& model, std::span<const char* const> flags) {
  return FvpFlagReader(model, flags).read();
}

}  // namespace npusim::cli
