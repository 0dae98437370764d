// A run's report as JSON, as a timeline and as a page.
#include <fmt/format.h>

#include "conformance/layers/layer_rows.h"
#include "conformance/report/page.h"
#include "conformance/report/report.h"
#include "conformance/report/rtl_report.h"
#include "conformance/run/run_report.h"
#include "conformance/tensors/labels.h"
#include "conformance/tensors/mismatch_json.h"
#include "driver/formats/region_use.h"
#include "model/core/geometry.h"

namespace npusim::conformance {
namespace {

constexpr std::string_view kProfilePage =
#include "profile_html.inc"
    ;

Json extent_json(const Shape3& shape) { return {shape.height, shape.width, shape.depth}; }

void add_port_fields(Json& object, const std::array<PortTraffic, 2>& ports) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    Json& port = object[fmt::format("axi{}", i)];
    port["read_beats"] = ports[i].read_beats;
    port["write_beats"] = ports[i].write_beats;
    port["read_bytes"] = ports[i].read_bytes;
    port["write_bytes"] = ports[i].write_bytes;
  }
}

void add_timing_fields(Json& object, const OperationProfile& profile) {
  object["start"] = profile.start;
  object["end"] = profile.end;
  object["cycles"] = profile.cycles;
  object["busy_cycles"] = profile.busy_cycles;
  object["mac_use"] = profile.mac_use;
  object["padding_waste"] = profile.padding_waste;
  object["stall_cause"] = to_string(profile.main_stall);
  Json& stalls = object["stall_cycles"] = Json::object();
  for (std::size_t cause = 1; cause < kStallCauseCount; ++cause) {
    if (profile.stall_cycles[cause] == 0) continue;
    stalls[std::string(to_string(static_cast<StallCause>(cause)))] = profile.stall_cycles[cause];
  }
  add_port_fields(object, profile.ports);
}

Json operation_json(const OperationRow& row) {
  Json object;
  object["stream"] = row.stream;
  object["offset"] = offset_of(row.command);
  object["kind"] = kind_name(row.command);
  if (!row.name.empty()) object["name"] = row.name;
  if (row.layer >= 0) object["layer"] = row.layer;
  object["geometry"] = row.geometry();
  if (const auto* op = std::get_if<KernelOperation>(&row.command)) {
    object["ifm"] = extent_json(op->ifm.shape);
    object["ofm"] = extent_json(op->ofm.shape);
    object["block"] = extent_json(op->block);
    object["macs"] = row.profile ? row.profile->macs : useful_macs(*op);
  }
  if (row.runs != 1) object["runs"] = row.runs;
  if (row.profile) add_timing_fields(object, *row.profile);
  return object;
}

Json mismatch_json(const OutputMismatch& entry) {
  const Mismatch& found = entry.mismatch;
  Json object;
  object["sample"] = entry.sample;
  object["output"] = entry.output;
  object["file"] = entry.expected_file;
  object["count"] = found.count;
  object["coordinate"] = found.coordinate;
  object["expected"] = value_json(found, found.expected);
  object["actual"] = value_json(found, found.actual);
  object["message"] = found.message();
  return object;
}

void add_total_fields(Json& object, const RunResult& report) {
  const Profile& total = *report.total;
  object["clock_mhz"] = total.clock_mhz;
  object["cycles"]["active"] = total.active_cycles;
  if (report.max_active_cycles) object["cycles"]["budget"] = *report.max_active_cycles;
  for (std::size_t unit = 0; unit < kUnitCount; ++unit) {
    object["cycles"]["busy"][std::string(to_string(static_cast<Unit>(unit)))] =
        total.busy_cycles[unit];
  }
  object["mac_use"] = report.mac_use();
  add_port_fields(object, total.ports);
  object["axi0"]["peak_bytes_per_cycle"] = total.peak_bytes_per_cycle[0];
  object["axi1"]["peak_bytes_per_cycle"] = total.peak_bytes_per_cycle[1];
}

void add_verdict_fields(Json& object, const RunResult& report) {
  object["passed"] = report.passed();
  object["samples"] = report.samples;
  object["mismatched_samples"] = report.compared ? Json(report.mismatched_samples) : Json();
  object["values_compared"] = report.values_compared;
  object["mismatches"] = Json::array();
  for (const OutputMismatch& entry : report.mismatches)
    object["mismatches"].push_back(mismatch_json(entry));
  object["findings"] = Json::array();
  for (const Finding& finding : report.findings) {
    Json& entry = object["findings"].emplace_back();
    entry["kind"] = to_string(finding.kind);
    entry["stream"] = finding.stream;
    entry["offset"] = finding.offset;
    entry["other_offset"] = finding.other_offset ? Json(*finding.other_offset) : Json();
    entry["tensor"] = finding.tensor;
    entry["message"] = finding.message();
  }
  Json& fault = object["fault"];
  if (!report.fault) return;
  fault["stream"] = report.faulted_stream;
  fault["offset"] = report.fault->offset;
  fault["command"] = report.fault->command;
  fault["message"] = report.fault_message();
}

Json run_report_object(const RunResult& report) {
  Json object = new_report("run");
  object["model"] = report.model;
  object["npu"] = report.config.name();
  object["mode"] = to_string(report.mode);
  if (!report.system.empty()) object["system"] = report.system;
  if (report.mode == Mode::Timed) {
    object["bus"] = to_string(report.bus);
    object["calibrated"] = !report.design.changes_anything();
    if (report.design.changes_anything()) object["design"] = parse_json(report.design.to_json());
  }
  object["memory_mode"] = to_string(report.memory_mode);
  if (!report.method.empty()) object["method"] = report.method;
  add_verdict_fields(object, report);
  if (report.tolerance > 0) {
    object["tolerance"] = report.tolerance;
    object["tolerated_values"] = report.tolerated_values;
  }
  if (!report.skipped_operators.empty()) {
    object["skipped_operators"] = report.skipped_operators;
    object["unknown_outputs"] = report.unknown_outputs;
  }
  if (report.total) add_total_fields(object, report);
  if (report.rtl) add_rtl_fields(object, *report.rtl);
  object["host_seconds"] = report.host_seconds;
  if (report.accuracy) object["accuracy"] = accuracy_json(*report.accuracy);
  if (!report.layers.empty()) object["layers"] = layers_json(report);
  Json& operations = object["operations"] = Json::array();
  for (const OperationRow& row : report.operations) operations.push_back(operation_json(row));
  return object;
}

Json trace_event(std::string_view phase, std::string_view name, std::size_t track) {
  Json event;
  event["ph"] = phase;
  event["name"] = name;
  event["pid"] = 1;
  event["tid"] = track + 1;
  return event;
}

}  // namespace

std::string RunResult::report_json() const { return json_file_text(run_report_object(*this)); }

std::string RunResult::timeline_json() const {
  if (!total) return {};
  Json events = Json::array();
  events.emplace_back(trace_event("M", "process_name", 0))["args"]["name"] = config.name();
  for (std::size_t unit = 0; unit < kUnitCount; ++unit) {
    events.emplace_back(trace_event("M", "thread_name", unit))["args"]["name"] =
        to_string(static_cast<Unit>(unit));
    events.emplace_back(trace_event("M", "thread_sort_index", unit))["args"]["sort_index"] = unit;
  }
  // Viewers keep whole nanoseconds; rounding both ends keeps neighbours from overlapping.
  const auto nanoseconds = [&](std::uint64_t cycle) {
    return std::round(static_cast<double>(cycle) * 1000 / total->clock_mhz);
  };
  for (const TimelineInterval& interval : timeline) {
    const OperationRow* row = interval.operation < 0 ? nullptr : &operations[interval.operation];
    const std::string_view kind = row != nullptr ? kind_name(row->command) : "commands";
    Json& event = events.emplace_back(
        trace_event("X", row != nullptr && !row->name.empty() ? row->name : kind,
                    static_cast<std::size_t>(interval.unit)));
    event["cat"] = kind;
    event["ts"] = nanoseconds(interval.start) / 1000;
    event["dur"] = (nanoseconds(interval.end) - nanoseconds(interval.start)) / 1000;
    event["args"]["start_cycle"] = interval.start;
    event["args"]["cycles"] = interval.end - interval.start;
    if (row == nullptr) continue;
    event["args"]["stream"] = row->stream;
    event["args"]["offset"] = offset_of(row->command);
  }
  Json trace;
  trace["format_version"] = kReportFormatVersion;
  trace["displayTimeUnit"] = "ns";
  trace["traceEvents"] = std::move(events);
  return json_text(trace) + '\n';
}

std::string RunResult::profile_html() const {
  Json data = run_report_object(*this);
  data["peak_macs"] = config.macs;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    Json& accesses = data["operations"][i]["accesses"] = Json::array();
    for (const driver::RegionAccess& access : driver::region_accesses(operations[i].command)) {
      accesses.push_back({access.role, access.region, access.offsets.begin, access.offsets.end});
    }
  }
  Json& intervals = data["timeline"] = Json::array();
  for (const TimelineInterval& interval : timeline) {
    intervals.push_back(
        {static_cast<int>(interval.unit), interval.operation, interval.start, interval.end});
  }
  // An NPU that keeps its arena behind the second port has DRAM there.
  const bool has_dram = default_memory_mode(config) == MemoryMode::DedicatedSram;
  data["port_memories"] = Json::array({"SRAM", has_dram ? "DRAM/flash" : "flash"});
  return filled_page(kProfilePage, data);
}

}  // namespace npusim::conformance
