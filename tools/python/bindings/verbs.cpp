// The verbs, as the command calls them. These add only the handling of the GIL and of signals.
#include <npusim/conformance/check.h>
#include <npusim/conformance/demo.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/fuzz.h>
#include <npusim/conformance/replay.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/verify.h>

#include "conformance/check/checker.h"
#include "conformance/report/verdict_files.h"
#include "model/base/files.h"
#include "model/base/user_text.h"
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
  // While workers run the samples, no device of this process looks at signals.
  options.progress = [shown = options.progress](std::int64_t done, std::int64_t total) {
    check_signals();
    if (shown) shown(done, total);
  };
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
  return interruptible(options.device.on_device, [&] { return conformance::check(options); });
}

// With gather_results(), these two are check() in parts, for an executor to go between.
conformance::CaseList list_cases(const CheckOptions& options) {
  const conformance::Checker refuses_bad_options(options);
  return conformance::list_cases(options);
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

// A ledger that Python closes, on the thread that opened it.
struct OpenLedger {
  std::optional<FileLedger> ledger{std::in_place};
};

void bind_files(py::module_& module) {
  using std::string;
  py::class_<OpenLedger>(module, "FileLedger")
      .def(py::init<>())
      .def("plan_verdict_file",
           [](OpenLedger& self, const string& path) {
             conformance::plan_verdict_file(self.ledger.value(), path);
           })
      .def(
          "limit_unpacking",
          [](OpenLedger& self, std::uint64_t bytes) { self.ledger.value().limit_unpacking(bytes); })
      .def("close", [](OpenLedger& self) { self.ledger.reset(); });
  module.def("withdraw_verdicts",
             [](const string& verb, const std::vector<string>& paths, const string& why) {
               conformance::withdraw_verdicts(verb, paths, why);
             });
  module.def("write_file", &write_whole, Unlocked());
  module.def("parse_byte_size", &parse_byte_size);
}

}  // namespace

void bind_verbs(py::module_& module) {
  bind_files(module);
  py::class_<CheckItem>(module, "CheckItem")
      .def_property_readonly("id", text_of(&CheckItem::id))
      .def(pickled<CheckItem>());
  module.def("run", &run_files);
  module.def("check", &check_all);
  py::class_<conformance::CaseList>(module, "CaseList")
      .def_readonly("items", &conformance::CaseList::items);
  module.def("list_cases", &list_cases);
  module.def("gather_results", &conformance::gather_results);
  module.def("check_item", &check_item);
  module.def("verify", &verify_layers);
  module.def("replay", &replay_trace);
  module.def("replay_all",
             [](const std::vector<std::string>& traces, conformance::ReplayOptions options) {
               return interruptible(options.device.on_device,
                                    [&] { return conformance::replay_all(traces, options); });
             });
  module.def("diff", &conformance::diff, Unlocked());
  module.def("demo", &run_demo);
  module.def("fuzz", &fuzz_seeds);
}

}  // namespace npusim::python
