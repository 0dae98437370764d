// The verbs, as the command calls them. These add only the handling of the GIL and of signals.
#include <npusim/conformance/check.h>
#include <npusim/conformance/demo.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/fuzz.h>
#include <npusim/conformance/replay.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/verify.h>

#include "conformance/check/checker.h"
#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

using conformance::CheckItem;
using conformance::CheckOptions;

// Calls the verb without the GIL, and lets a signal interrupt each device that it makes.
template <typename Verb>
auto interruptible(std::function<void(Device&)>& on_device, const Verb& verb) {
  SignalWatch signals;
  on_device = [&](Device& device) { signals.watch(device); };
  const WithoutGil released;
  return verb();
}

conformance::RunResult run_files(conformance::RunOptions options) {
  auto result = interruptible(options.device.on_device, [&] { return conformance::run(options); });
  if (result.faulted()) throw DeviceFault(*result.fault);
  return result;
}

conformance::Verification verify_layers(conformance::VerifyOptions options) {
  return interruptible(options.on_device, [&] { return conformance::verify(options); });
}

conformance::ReplayResult replay_trace(conformance::ReplayOptions options) {
  auto result =
      interruptible(options.device.on_device, [&] { return conformance::replay(options); });
  if (result.new_fault) throw DeviceFault(*result.new_fault);
  return result;
}

conformance::CheckResult check_all(CheckOptions options) {
  options.on_case = [](const conformance::CaseResult& /*result*/) { check_signals(); };
  if (options.jobs == 0 && options.timeout_seconds == 0) {
    return interruptible(options.device.on_device, [&] { return conformance::check(options); });
  }
  // A forked worker must never ask for the GIL, so its devices are not watched.
  const WithoutGil released;
  return conformance::check(options);
}

// These two are check() in halves, for an executor to go between.
std::vector<CheckItem> find_items(const CheckOptions& options) {
  const conformance::Checker refuses_bad_options(options);
  return conformance::items_to_check(options);
}

conformance::CaseResult check_item(CheckOptions options, const CheckItem& item,
                                   const std::string& folder) {
  return interruptible(options.device.on_device,
                       [&] { return conformance::Checker(options, folder).check(item); });
}

std::pair<conformance::RunResult, py::str> run_demo(int digit, const std::string& directory) {
  const conformance::DemoResult result = [&] {
    const WithoutGil released;
    return conformance::demo({digit, directory});
  }();
  return {result.run, text_to_python(result.summary())};
}

conformance::FuzzResult fuzz_seeds(conformance::FuzzOptions options) {
  // An interrupted device would count as a failure, so signals are looked at between programs.
  options.progress = [](std::int64_t /*done*/, std::int64_t /*total*/) { check_signals(); };
  const WithoutGil released;
  return conformance::fuzz(options);
}

}  // namespace

void bind_verbs(py::module_& module) {
  py::class_<CheckItem>(module, "CheckItem")
      .def_property_readonly("id", text_of(&CheckItem::id))
      .def(pickled<CheckItem>());
  module.def("run", &run_files);
  module.def("check", &check_all);
  module.def("find_items", &find_items);
  module.def("check_item", &check_item);
  module.def("verify", &verify_layers);
  module.def("replay", &replay_trace);
  module.def("diff", &conformance::diff, Unlocked());
  module.def("demo", &run_demo);
  module.def("fuzz", &fuzz_seeds);
}

}  // namespace npusim::python
