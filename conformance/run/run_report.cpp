#include "conformance/run/run_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "conformance/layers/layer_rows.h"
#include "conformance/report/rtl_report.h"
#include "driver/formats/region_use.h"
#include "model/core/main_stall.h"

namespace npusim::conformance {
namespace {

std::vector<std::uint32_t> costliest_offsets(const Profile& profile) {
  std::map<std::uint32_t, std::int64_t> costs;
  for (const OperationProfile& op : profile.operations) {
    if (op.kind != "dma") costs[op.offset] += static_cast<std::int64_t>(op.cycles);
  }
  std::vector<std::pair<std::int64_t, std::uint32_t>> ranked;
  ranked.reserve(costs.size());
  for (const auto& [offset, cycles] : costs) ranked.emplace_back(-cycles, offset);
  std::ranges::sort(ranked);
  std::vector<std::uint32_t> offsets(std::min(ranked.size(), kCostliestOperations));
  for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = ranked[i].second;
  return offsets;
}

void add_traffic(std::array<PortTraffic, 2>& sum, const std::array<PortTraffic, 2>& ports) {
  for (std::size_t port = 0; port < sum.size(); ++port) {
    sum[port].read_beats += ports[port].read_beats;
    sum[port].write_beats += ports[port].write_beats;
    sum[port].read_bytes += ports[port].read_bytes;
    sum[port].write_bytes += ports[port].write_bytes;
  }
}

// A loop ran the operation once more.
void add_run(OperationProfile& sum, const OperationProfile& run) {
  const auto before = static_cast<double>(sum.cycles);
  const auto added = static_cast<double>(run.cycles);
  sum.mac_use = (sum.mac_use * before + run.mac_use * added) / std::max(before + added, 1.0);
  sum.end = run.end;
  sum.cycles += run.cycles;
  sum.busy_cycles += run.busy_cycles;
  sum.macs += run.macs;
  sum.mac_slots += run.mac_slots;
  add_traffic(sum.ports, run.ports);
  for (std::size_t cause = 0; cause < kStallCauseCount; ++cause) {
    sum.stall_cycles[cause] += run.stall_cycles[cause];
  }
  sum.main_stall = main_stall_of(sum);
}

void add_to_total(Profile& total, const Profile& stream) {
  total.active_cycles += stream.active_cycles;
  total.calibrated = stream.calibrated;
  total.clock_mhz = stream.clock_mhz;
  total.peak_bytes_per_cycle = stream.peak_bytes_per_cycle;
  add_traffic(total.ports, stream.ports);
  for (std::size_t unit = 0; unit < kUnitCount; ++unit) {
    total.busy_cycles[unit] += stream.busy_cycles[unit];
  }
}

// `rows` maps the stream's offsets to the report's operations.
void add_stream_profile(RunResult& report, const Profile& profile,
                        const std::map<std::uint32_t, int>& rows) {
  const std::uint64_t start = report.total->active_cycles;
  for (const auto& [offset, index] : rows) {
    OperationRow& row = report.operations[index];
    row.runs = 0;
    row.profile = OperationProfile{
        .offset = offset, .kind = kind_name(row.command), .start = start, .end = start};
  }
  for (OperationProfile operation : profile.operations) {
    operation.start += start;
    operation.end += start;
    report.macs += operation.macs;
    report.kernel_operations += operation.kind == "dma" ? 0 : 1;
    const auto row = rows.find(operation.offset);
    if (row == rows.end()) continue;
    OperationRow& entry = report.operations[row->second];
    if (++entry.runs == 1) {
      entry.profile = operation;
    } else {
      add_run(*entry.profile, operation);
    }
  }
  for (const BusyInterval& interval : profile.timeline) {
    const auto row = rows.find(interval.offset);
    report.timeline.push_back({interval.unit, row == rows.end() ? -1 : row->second,
                               start + interval.start, start + interval.end});
  }
  add_to_total(*report.total, profile);
}

void add_stream(RunResult& report, const driver::Model& model, int stream, const Profile* profile,
                ListedOperations listed) {
  const bool all = listed == ListedOperations::All;
  if (!all && profile == nullptr) return;
  const auto costliest = all ? std::vector<std::uint32_t>() : costliest_offsets(*profile);
  std::map<std::uint32_t, int> rows;
  // A limit on the cycles also bounds the report: what lies past it never ran.
  const bool was_cut = report.fault && report.fault->kind == FaultKind::CycleLimit &&
                       stream >= report.faulted_stream;
  driver::for_each_operation(model, stream, [&](const Command& command) {
    if (was_cut && (stream > report.faulted_stream || offset_of(command) > report.fault->offset))
      return;
    if (!all && std::ranges::count(costliest, offset_of(command)) == 0) return;
    rows[offset_of(command)] = static_cast<int>(report.operations.size());
    report.operations.push_back({stream, command});
  });
  if (profile != nullptr) add_stream_profile(report, *profile, rows);
}

void describe_program(const Runner& runner, RunResult& report) {
  const driver::Model& model = runner.model();
  report.format = model.format;
  report.method = model.method;
  for (const int index : runner.session().skipped_operators()) {
    const std::string& name = model.graph.operators[index].name;
    if (std::ranges::count(report.skipped_operators, name) == 0) {
      report.skipped_operators.push_back(name);
    }
  }
  for (int i = 0; i < std::ssize(report.outputs); ++i) {
    if (runner.session().is_known(model.outputs[i])) continue;
    report.unknown_outputs.push_back(i);
    report.outputs[i] = Array::zeros(report.outputs[i].type, {0});
  }
}

std::string extent_text(const Shape3& shape) {
  return fmt::format("{}x{}x{}", shape.height, shape.width, shape.depth);
}

}  // namespace

void add_timed_stream(RunResult& report, const Profile& profile,
                      const std::map<std::uint32_t, int>& rows) {
  add_stream_profile(report, profile, rows);
}

std::string OperationRow::geometry() const {
  if (const auto* dma = std::get_if<DmaOperation>(&command)) {
    return fmt::format("{} bytes", dma->total_bytes());
  }
  const auto& op = std::get<KernelOperation>(command);
  if (is_elementwise(op.kind)) return extent_text(op.ofm.shape);
  if (is_resize(op.kind) || op.kind == OpKind::MatMul) {
    return fmt::format("{} -> {}", extent_text(op.ifm.shape), extent_text(op.ofm.shape));
  }
  const Window& window = op.window;
  std::string text = fmt::format("{} -> {}, {}x{}", extent_text(op.ifm.shape),
                                 extent_text(op.ofm.shape), window.taps_y(), window.taps_x());
  if (window.stride_y != window.stride_x)
    return text + fmt::format("/{}x{}", window.stride_y, window.stride_x);
  return window.stride_y == 1 ? text : text + fmt::format("/{}", window.stride_y);
}

double RunResult::mac_use() const {
  if (!total || total->active_cycles == 0) return 0;
  return static_cast<double>(macs) / static_cast<double>(total->active_cycles) /
         (config.macs * design.mac_rate);
}

bool RunResult::over_budget() const {
  return total && max_active_cycles && total->active_cycles > *max_active_cycles;
}

bool RunResult::passed() const {
  return mismatched_samples == 0 && !fault && findings.empty() && !over_budget() && rtl_passed(rtl);
}

std::string RunResult::fault_message() const {
  std::string where = model;
  if (!faulted_sample.empty()) where += fmt::format(" on {}", faulted_sample);
  if (streams > 1) where += fmt::format(", stream {}", faulted_stream);
  return fmt::format("{}: {}", where, fault->message());
}

void describe_run(const Runner& runner, ListedOperations listed, RunResult& report) {
  if (runner.layers()) listed = ListedOperations::All;
  const driver::Model& model = runner.model();
  report.model = model.source;
  report.config = runner.config();
  report.mode = runner.choice().mode();
  report.memory_mode = runner.memory_mode();
  report.streams = static_cast<int>(model.streams.size());
  report.cpu_operators = static_cast<int>(
      std::ranges::count(model.steps, driver::Step::Unit::Cpu, &driver::Step::unit));
  describe_program(runner, report);
  for (const int index : model.outputs) report.output_names.push_back(model.tensors[index].name);
  report.notes.insert(report.notes.begin(), model.notes.begin(), model.notes.end());
  report.faulted_stream = runner.last_stream();
  report.sanitized = runner.sanitized();
  report.findings = runner.findings();
  report.rtl = runner.choice().rtl_report();
  if (report.mode == Mode::Timed) {
    report.system = runner.choice().system(report.config).name;
    report.bus = runner.choice().bus();
    report.design = runner.choice().design();
    if (!report.fault) report.total.emplace();
  }
  if (report.total) {
    for (std::size_t i = 0; i < runner.profiles().size(); ++i) {
      add_stream(report, model, runner.ended_streams()[i], &runner.profiles()[i], listed);
    }
  } else {
    for (int stream = 0; stream < report.streams; ++stream) {
      add_stream(report, model, stream, nullptr, listed);
    }
  }
  if (runner.layers()) add_layers(*runner.layers(), report);
}

}  // namespace npusim::conformance
