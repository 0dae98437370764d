#include <npusim/conformance/fuzz.h>

#include "conformance/bench/device_options.h"
#include "conformance/fuzz/fuzzer.h"
#include "conformance/fuzz/repeat_command.h"
#include "conformance/report/verdict_files.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

FuzzResult fuzz_and_report(const FuzzOptions& options) {
  const DeviceChoice devices(options.device);
  FuzzResult result = run_programs({.seed = options.seed,
                                    .count = options.count,
                                    .devices = devices.makers(),
                                    .npu = options.npu,
                                    .kind = options.family,
                                    .trace_directory = options.trace_directory,
                                    .max_failures = options.max_failures,
                                    .repeat_flags = device_flags(options.device),
                                    .progress = options.progress});
  devices.close_rtl();
  result.rtl = devices.rtl_report();
  result.requires_coverage = options.require_coverage;
  if (!options.report.empty()) write_whole(options.report, result.report_json());
  if (!options.junit.empty()) write_whole(options.junit, result.junit_xml());
  return result;
}

}  // namespace

FuzzResult fuzz(const FuzzOptions& options) {
  return with_verdict_files("fuzz", {options.report, options.junit}, [&](FileLedger& ledger) {
    plan_device_files(ledger, options.device);
    return fuzz_and_report(options);
  });
}

}  // namespace npusim::conformance
