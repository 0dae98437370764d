#include <npusim/conformance/fuzz.h>

#include "conformance/fuzz/fuzzer.h"
#include "conformance/fuzz/repeat_command.h"
#include "model/base/files.h"

namespace npusim::conformance {

FuzzResult fuzz(const FuzzOptions& options) {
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

}  // namespace npusim::conformance
