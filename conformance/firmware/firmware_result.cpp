#include <fmt/format.h>
#include <npusim/conformance/firmware.h>

#include <array>

#include "model/base/json.h"
#include "model/base/text.h"

namespace npusim::conformance {

std::string_view to_string(FirmwareEnding ending) {
  constexpr std::array<std::string_view, 4> kNames = {"stopped", "exited", "timed-out",
                                                      "cpu-fault"};
  return kNames.at(static_cast<std::size_t>(ending));
}

bool FirmwareResult::faulted() const { return npu.faulted() || !cause.empty(); }

bool FirmwareResult::passed() const {
  return npu.passed() && !faulted() && exit_code.value_or(0) == 0;
}

std::string FirmwareResult::fault_message() const {
  if (!npu.fault) return fmt::format("{}: {}", npu.model, cause);
  return cause.empty() ? npu.fault_message()
                       : fmt::format("{}. Then {}", npu.fault_message(), cause);
}

std::string FirmwareResult::summary() const {
  const std::string how = exit_code ? fmt::format("ended with exit code {}", *exit_code)
                          : ending == FirmwareEnding::TimedOut ? "ran out of time"
                          : ending == FirmwareEnding::CpuFault ? "faulted"
                                                               : "ended without an exit code";
  return npu.summary() + fmt::format("the firmware {} on the {}, after {} and {} CPU cycles\n", how,
                                     board, counted(npu.streams, "stream"), grouped(cpu_cycles));
}

std::string FirmwareResult::report_json() const {
  Json report = parse_json(npu.report_json());
  report["command"] = "firmware";
  report["passed"] = passed();
  report["firmware"] = {{"board", board},
                        {"ending", to_string(ending)},
                        {"exit_code", exit_code ? Json(*exit_code) : Json()},
                        {"cause", cause.empty() ? Json() : Json(cause)},
                        {"cpu_cycles", cpu_cycles},
                        {"streams", npu.streams}};
  return json_file_text(report);
}

}  // namespace npusim::conformance
