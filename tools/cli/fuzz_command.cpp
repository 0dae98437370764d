#include "tools/cli/fuzz_command.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>

#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/report/json.h"
#include "tools/report/text.h"

namespace npusim::cli {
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

std::string device_flags(const DeviceOptions& device) {
  std::vector<std::string> flags;
  if (device.mode != "both") flags.push_back("--mode " + device.mode);
  if (!device.system.empty()) flags.push_back("--system " + shell_word(device.system));
  if (device.threads != 1) flags.push_back(fmt::format("--threads {}", device.threads));
  if (!device.rtl.units.empty()) {
    flags.push_back(fmt::format("--rtl {} --rtl-seed {} --rtl-stall {}",
                                shell_word(device.rtl.units), device.rtl.seed,
                                device.rtl.stall_percent));
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

std::string fuzz_failure_text(const conformance::FuzzFailure& failure) {
  std::string text = fmt::format("FAIL seed {} ({}, {}, {} mode): {}\n", failure.seed,
                                 failure.family, failure.npu, failure.device, failure.message);
  for (std::size_t i = 0; i < failure.steps.size(); ++i) {
    text += fmt::format("  step {}: {}\n", i + 1, failure.steps[i]);
  }
  if (!failure.trace.empty()) text += fmt::format("  shrunk trace: {}\n", failure.trace);
  return text + fmt::format("  repeat: {}\n", failure.command);
}

// Bins are "family/operation/dimension=value", and a row has one operation's.
std::string coverage_text(const conformance::FuzzResult& result, bool every_bin) {
  struct Group {
    std::uint64_t bins = 0;
    std::uint64_t hit = 0;
    std::uint64_t fewest = UINT64_MAX;
  };
  std::map<std::string, Group> groups;
  for (const auto& [bin, hits] : result.coverage) {
    Group& group = groups[every_bin ? bin : bin.substr(0, bin.find('/', bin.find('/') + 1))];
    group = {group.bins + 1, group.hit + (hits > 0), std::min(group.fewest, hits)};
  }
  std::vector<std::vector<std::string>> rows = {{"", "bins hit", "programs in the rarest"}};
  rows.reserve(groups.size() + 1);
  for (const auto& [name, group] : groups) {
    rows.push_back({name, fmt::format("{}/{}", group.hit, group.bins), grouped(group.fewest)});
  }
  const std::vector<std::string> empty = result.empty_bins();
  std::string text = fmt::format(
      "coverage by operation, dtype, layout, rounding, upscale and NPU: {} of {} bins hit\n{}",
      result.coverage.size() - empty.size(), result.coverage.size(), text_table("<>>", rows));
  constexpr std::size_t kMostListed = 8;
  if (empty.empty() || every_bin) return text;
  return text +
         fmt::format("not hit: {}{}\n",
                     fmt::join(std::span(empty).first(std::min(empty.size(), kMostListed)), ", "),
                     empty.size() > kMostListed ? ", ... (--coverage lists all)" : "");
}

}  // namespace

FuzzSetup::FuzzSetup(const FuzzCommandOptions& command)
    : options{.seed = command.seed,
              .count = command.count,
              .devices = {},
              .family = command.family,
              .trace_directory = command.output_directory,
              .max_failures = command.max_failures} {
  if (!command.npu.empty()) options.npu = NpuConfig::from_name(command.npu);
  const bool both = command.device.mode == "both";
  if (!both && command.device.mode != "fast" && !command.device.timed()) {
    throw Error(fmt::format("unknown mode '{}'; use timed, fast or both", command.device.mode));
  }
  for (const std::string mode : {"fast", "timed"}) {
    if (!both && command.device.mode != mode) continue;
    DeviceOptions device = command.device;
    device.mode = mode;
    if (both && !device.timed()) device.rtl = {};
    const DeviceChoice choice(device);
    if (choice.rtl()) rtl = choice.rtl();
    options.devices.push_back(
        {mode, [choice](const NpuConfig& config) { return choice.make(config); }});
  }
  options.repeat_flags = device_flags(command.device);
}

int fuzz_command(const FuzzCommandOptions& options) {
  FuzzSetup setup(options);
  ProgressBar bar("programs");
  setup.options.progress = [&](std::uint64_t done) {
    bar.update(static_cast<std::int64_t>(done),
               static_cast<std::int64_t>(std::min<std::uint64_t>(options.count, INT64_MAX)));
    return true;
  };
  const conformance::FuzzResult result = conformance::fuzz(setup.options);
  bar.clear();

  print_result(coverage_text(result, options.coverage));
  for (const conformance::FuzzFailure& failure : result.failures)
    print_result(fuzz_failure_text(failure));
  std::string report = result.to_json();
  bool passed =
      result.failures.empty() && (!options.require_coverage || result.empty_bins().empty());
  if (setup.rtl) {
    setup.rtl->close();
    const sim::RtlReport rtl = setup.rtl->report();
    print_result(rtl_summary(rtl));
    passed = passed && !rtl.mismatch;
    Json json = Json::parse(report);
    add_rtl_fields(json, rtl);
    report = json_text(json);
  }
  print_result(fmt::format(
      "{} from seed {}: {} passed, {} failed{}\n", counted(result.programs, "program"),
      options.seed, grouped(result.programs - result.failures.size()), result.failures.size(),
      result.programs < options.count ? " (stopped at --max-failures)" : ""));
  if (!options.report.empty()) driver::write_file(options.report, report);
  return passed ? kExitMatched : kExitMismatch;
}

}  // namespace npusim::cli
