#include "conformance/bench/device_choice.h"

#include <npusim/sim/timed_device.h>

#include <array>
#include <exception>

#include "conformance/bench/device_options.h"
#include "model/base/errors.h"

namespace npusim::conformance {
namespace {

constexpr std::array<std::string_view, 3> kModeNames = {"timed", "fast", "both"};

DeviceOptions validated(DeviceOptions options) {
  if (options.threads < 1) throw Error(option("threads") + " must be at least 1");
  const sim::RtlOptions& rtl = options.rtl;
  if (rtl.units.empty() && !rtl.export_directory.empty()) {
    throw Error(fmt::format("{} needs RTL units; add {} or one of them", option("rtl_export"),
                            option("rtl", "mac,output,dma")));
  }
  if (!rtl.waves.empty() && options.mode == Mode::Fast) {
    throw Error(fmt::format("{} needs {}", option("waves"), option("mode", "timed")));
  }
  refuse_idle_rtl_options(rtl);
  if (!rtl.units.empty() && options.mode == Mode::Fast) {
    throw Error(fmt::format("{} needs {}", option("rtl"), option("mode", "timed")));
  }
  return options;
}

// A system that suits none of the NPUs is refused before the work.
void check_system(const sim::SystemSource& system, std::span<const NpuConfig> configs) {
  std::exception_ptr first_refusal;
  for (const NpuConfig& config : configs) {
    try {
      system.for_npu(config);
      return;
    } catch (const Error&) {
      if (!first_refusal) first_refusal = std::current_exception();
    }
  }
  std::rethrow_exception(first_refusal);
}

}  // namespace

std::string_view to_string(Mode mode) { return kModeNames.at(static_cast<std::size_t>(mode)); }

Mode mode_from_name(std::string_view name) {
  for (const Mode mode : {Mode::Timed, Mode::Fast, Mode::Both}) {
    if (to_string(mode) == name) return mode;
  }
  throw Error(fmt::format("unknown mode '{}'; use timed or fast, or both for a suite", name));
}

driver::CpuMode cpu_mode_from_name(std::string_view name) {
  if (name == "run") return driver::CpuMode::Run;
  if (name == "skip") return driver::CpuMode::Skip;
  throw Error(fmt::format("{} takes run or skip, not '{}'", option("cpu"), name));
}

DeviceChoice::DeviceChoice(DeviceOptions options, std::span<const NpuConfig> configs, bool timeline)
    : options_(validated(std::move(options))),
      timeline_(timeline),
      system_(options_.system),
      design_(sim::Design::load(options_.design)) {
  check_system(system_, configs);
  if (!options_.rtl.units.empty()) {
    rtl_ = std::make_shared<sim::Rtl>(options_.rtl);
  } else if (!options_.rtl.waves.empty()) {
    if (configs.size() > 1) {
      throw Error(fmt::format(
          "without RTL units, {} holds one device, and a suite makes many; run one model",
          option("waves")));
    }
    waves_ = std::make_shared<sim::Waves>(options_.rtl.waves);
  }
}

DeviceChoice::DeviceChoice(DeviceOptions options, const NpuConfig& config, bool timeline)
    : DeviceChoice(std::move(options), std::span(&config, 1), timeline) {
  if (mode() == Mode::Both) throw Error("the mode 'both' is for suites; use timed or fast");
}

DeviceChoice::DeviceChoice(DeviceOptions options)
    : DeviceChoice(std::move(options), NpuConfig::all(), false) {}

std::unique_ptr<Device> DeviceChoice::make(const NpuConfig& config, Mode mode) const {
  std::unique_ptr<Device> device =
      mode == Mode::Fast
          ? make_fast_device(config, options_.threads)
          : sim::make_timed_device(
                config, system(config),
                {.timeline_intervals = timeline_ ? sim::kDefaultTimelineIntervals : 0,
                 .stages = rtl_ ? rtl_->stages(config) : nullptr,
                 .bus = options_.bus,
                 .design = design_,
                 .waves = waves_});
  if (options_.on_device) options_.on_device(*device);
  return device;
}

std::vector<DeviceMaker> DeviceChoice::makers() const {
  std::vector<DeviceMaker> found;
  for (const Mode each : {Mode::Fast, Mode::Timed}) {
    if (mode() != each && mode() != Mode::Both) continue;
    found.push_back({std::string(to_string(each)),
                     [this, each](const NpuConfig& config) { return make(config, each); }});
  }
  return found;
}

std::optional<sim::RtlReport> DeviceChoice::rtl_report() const {
  return rtl_ ? std::optional(rtl_->report()) : std::nullopt;
}

void DeviceChoice::close_rtl() const {
  if (rtl_) rtl_->close();
  if (waves_) waves_->close();
}

}  // namespace npusim::conformance
