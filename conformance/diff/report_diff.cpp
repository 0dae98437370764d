#include "conformance/diff/report_diff.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <set>

#include "conformance/layers/layer_rows.h"
#include "conformance/report/report.h"
#include "model/base/errors.h"
#include "model/base/text.h"
#include "model/base/user_text.h"

namespace npusim::conformance {
namespace {

// A kernel operation, or with names all those of one layer.
struct ReportedOperation {
  std::string kind;
  std::string geometry;
  std::string name;
  std::uint64_t offset = 0;
  std::uint64_t cycles = 0;
  std::string stall;
  std::string source_operator;  // its index, for a layer
};

struct ReportedRun {
  std::map<std::string, std::string> settings;
  std::map<std::string, std::string> verdict;
  bool compared = false;  // with expected outputs
  std::optional<std::uint64_t> cycles;
  std::array<std::uint64_t, 2> beats = {};
  std::vector<ReportedOperation> operations;
  std::vector<ReportedOperation> layers;  // if the report has them
};

struct OperationPair {
  const ReportedOperation* a = nullptr;
  const ReportedOperation* b = nullptr;

  std::int64_t change() const {
    return static_cast<std::int64_t>((b != nullptr ? b->cycles : 0) -
                                     (a != nullptr ? a->cycles : 0));
  }
};

std::uint64_t reported_count(const Json& object, const char* key) {
  if (!object.contains(key)) return 0;
  const Json& value = object.at(key);
  if (value.is_number_unsigned() && value.get<std::uint64_t>() < std::uint64_t{1} << 60)
    return value;
  throw Error(fmt::format("'{}' is not a count", key));
}

// Each part in words that hold no file name, since the two runs may lie anywhere.
std::map<std::string, std::string> reported_verdict(const Json& json) {
  const auto listed = [&](const char* key, std::initializer_list<const char*> fields) {
    const Json value = json.value(key, Json());
    std::vector<std::string> entries;
    for (const Json& entry : value.is_object() ? Json::array({value}) : value) {
      std::string& text = entries.emplace_back();
      for (const char* field : fields) {
        text += fmt::format("{}{}={}", text.empty() ? "" : " ", field,
                            json_text(entry.value(field, Json())));
      }
    }
    return entries.empty() ? "none" : fmt::format("{}", fmt::join(entries, "; "));
  };
  const Json mismatched = json.value("mismatched_samples", Json());
  const Json fault = json.value("fault", Json());
  std::string cause = fault.is_null() ? "none" : fault.at("message").get<std::string>();
  cause.erase(0, cause.find("fault at ") == std::string::npos ? 0 : cause.find("fault at "));
  return {{"verdict", json.at("passed").get<bool>() ? "passed" : "FAILED"},
          {"samples", json_text(json.value("samples", Json(1)))},
          {"mismatched samples", mismatched.is_null() ? "0" : json_text(mismatched)},
          {"mismatches",
           listed("mismatches", {"sample", "output", "count", "coordinate", "expected", "actual"})},
          {"findings", listed("findings", {"kind", "stream", "offset"})},
          {"fault", cause},
          {"RTL mismatch", listed("rtl_mismatch", {"unit", "offset", "coordinate"})}};
}

// A line for each part that differs.
std::string changed_parts(const std::map<std::string, std::string>& a,
                          const std::map<std::string, std::string>& b) {
  std::string text;
  for (const auto& [key, value] : a) {
    if (value != b.at(key)) text += fmt::format("{}: {:.300} => {:.300}\n", key, value, b.at(key));
  }
  return text;
}

ReportedRun read_reported_run(const Json& json) {
  if (!json.is_object() || !json.contains("format_version") || !json.contains("operations")) {
    throw Error("not a report of 'npusim run': it lacks format_version or operations");
  }
  if (reported_count(json, "format_version") != kReportFormatVersion) {
    throw Error(fmt::format("its format_version is {}, and this npusim reads {}",
                            reported_count(json, "format_version"), kReportFormatVersion));
  }
  ReportedRun run;
  run.verdict = reported_verdict(json);
  run.compared = !json.value("mismatched_samples", Json()).is_null();
  for (const char* key : {"npu", "mode", "system", "memory_mode"})
    run.settings[key] = json.value(key, "none");
  if (json.contains("cycles")) run.cycles = reported_count(json.at("cycles"), "active");
  for (std::size_t port = 0; port < run.beats.size(); ++port) {
    const auto found = json.find(fmt::format("axi{}", port));
    if (found == json.end()) continue;
    run.beats[port] = reported_count(*found, "read_beats") + reported_count(*found, "write_beats");
  }
  // A DMA runs beside the kernel operations, and its delay shows in theirs.
  for (const Json& op : json.at("operations")) {
    if (op.at("kind") == "dma") continue;
    run.operations.push_back({op.at("kind"), op.value("geometry", ""), op.value("name", ""),
                              reported_count(op, "offset"), reported_count(op, "cycles"),
                              op.value("stall_cause", "")});
  }
  for (const Json& layer : json.value("layers", Json::array())) {
    const Json& index = layer.at("operator");
    run.layers.push_back(
        {layer.value("kind", ""), counted(reported_count(layer, "operations"), "operation"),
         layer.at("name"), 0, reported_count(layer, "cycles"), layer.value("stall_cause", ""),
         index.is_null() ? "-" : json_text(index)});
  }
  return run;
}

ReportedRun parse_reported_run(const NamedReport& report) {
  return with_context(report.name, [&] {
    try {
      return read_reported_run(parse_json(plain_text(report.json)));
    } catch (const Json::exception& error) {
      throw Error(fmt::format("the report is damaged: {}", error.what()));
    }
  });
}

// For older reports, which only name operations: a layer that the compiler cut into stripes or
// slices becomes one entry.
void merge_layers(std::vector<ReportedOperation>& operations) {
  std::vector<ReportedOperation> layers;
  std::map<std::string, std::size_t> places;
  for (ReportedOperation& op : operations) {
    const auto [place, is_new] = places.try_emplace(op.name, layers.size());
    if (is_new || op.name.empty()) {
      layers.push_back(std::move(op));
      continue;
    }
    layers[place->second].cycles += op.cycles;
    layers[place->second].geometry = "several operations";
  }
  operations = std::move(layers);
}

// Each key pairs, in order, what the keys before it left over.
std::vector<OperationPair> pair_operations(const ReportedRun& a, const ReportedRun& b, bool named) {
  std::vector<OperationPair> pairs(a.operations.size());
  std::set<const ReportedOperation*> taken;
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i].a = &a.operations[i];
  const auto pair_by = [&](const auto& key) {
    std::map<std::string, std::deque<const ReportedOperation*>> waiting;
    for (const ReportedOperation& op : b.operations) {
      if (!taken.contains(&op)) waiting[key(op)].push_back(&op);
    }
    for (OperationPair& pair : pairs) {
      auto& candidates = waiting[key(*pair.a)];
      if (pair.b != nullptr || candidates.empty()) continue;
      taken.insert(pair.b = candidates.front());
      candidates.pop_front();
    }
  };
  if (named) pair_by([](const ReportedOperation& op) { return op.name; });
  pair_by([](const ReportedOperation& op) {
    return op.source_operator.empty() ? op.kind + op.geometry : op.source_operator;
  });
  pair_by([](const ReportedOperation& op) { return op.kind; });
  for (const ReportedOperation& op : b.operations) {
    if (!taken.contains(&op)) pairs.push_back({nullptr, &op});
  }
  return pairs;
}

std::string change_text(std::uint64_t a, std::uint64_t b) {
  if (a == b) return "same";
  std::string amount = (b > a ? "+" : "-") + grouped(std::max(a, b) - std::min(a, b));
  if (a == 0 || b == 0) return amount;
  const double ratio = static_cast<double>(b) / static_cast<double>(a);
  return ratio >= 2 ? fmt::format("{} ({:.1f}x)", amount, ratio)
                    : fmt::format("{} ({:+.1f}%)", amount, 100 * (ratio - 1));
}

std::string pair_table(const std::vector<OperationPair>& pairs, bool layered) {
  std::vector<std::vector<std::string>> rows = {{"kind", layered ? "operator" : "offset",
                                                 layered ? "size" : "shape", "A", "B", "change",
                                                 "stall", ""}};
  for (const OperationPair& pair : pairs) {
    const ReportedOperation& a = pair.a != nullptr ? *pair.a : *pair.b;
    const ReportedOperation& b = pair.b != nullptr ? *pair.b : a;
    const auto both = [](const std::string& x, const std::string& y) {
      return x == y ? x : x + " => " + y;
    };
    const auto cycles = [](const ReportedOperation* op) {
      return op != nullptr ? grouped(op->cycles) : "absent";
    };
    rows.push_back({both(a.kind, b.kind),
                    layered ? both(a.source_operator, b.source_operator)
                            : both(std::to_string(a.offset), std::to_string(b.offset)),
                    both(a.geometry, b.geometry), cycles(pair.a), cycles(pair.b),
                    change_text(pair.a != nullptr ? a.cycles : 0, pair.b != nullptr ? b.cycles : 0),
                    both(a.stall, b.stall), both(shortened_name(a.name), shortened_name(b.name))});
    if (!rows.back().back().empty()) rows.front().back() = "layer";
  }
  return text_table("<><>>><<", rows);
}

}  // namespace

DiffResult diff_reports(const NamedReport& a, const NamedReport& b) {
  std::array<ReportedRun, 2> runs = {parse_reported_run(a), parse_reported_run(b)};
  auto& [first, second] = runs;
  const std::string verdicts = changed_parts(first.verdict, second.verdict);
  std::string heading = fmt::format("A: {}\nB: {}\n{}{}", a.name, b.name,
                                    changed_parts(first.settings, second.settings), verdicts);
  if (first.compared != second.compared) {
    heading +=
        fmt::format("only {} was compared with expected outputs\n", first.compared ? "A" : "B");
  }
  if (first.cycles.has_value() != second.cycles.has_value()) {
    if (!verdicts.empty()) return {false, heading, first.cycles, second.cycles};
    throw Error(fmt::format("{}: it has no cycle counts; make it with {}",
                            first.cycles ? b.name : a.name, option("mode", "timed")));
  }
  const bool named = std::ranges::all_of(runs, [](const ReportedRun& run) {
    return std::ranges::any_of(run.operations,
                               [](const ReportedOperation& op) { return !op.name.empty(); });
  });
  const bool layered = !first.layers.empty() && !second.layers.empty();
  for (ReportedRun& run : runs) {
    if (layered) run.operations = run.layers;
    if (named && !layered) merge_layers(run.operations);
  }
  std::vector<OperationPair> pairs = pair_operations(first, second, named);
  const std::size_t compared = pairs.size();
  std::erase_if(pairs, [](const OperationPair& pair) {
    return pair.a != nullptr && pair.b != nullptr && pair.change() == 0 &&
           pair.a->geometry == pair.b->geometry;
  });
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const OperationPair& pair) { return std::abs(pair.change()); });

  const bool same_outcome = verdicts.empty() && first.settings["npu"] == second.settings["npu"];
  DiffResult diff{
      same_outcome && pairs.empty() && first.cycles == second.cycles && first.beats == second.beats,
      heading, first.cycles, second.cycles};
  const auto add_count = [&](std::string_view label, std::uint64_t x, std::uint64_t y) {
    diff.text +=
        fmt::format("{}: {} => {}, {}\n", label, grouped(x), grouped(y), change_text(x, y));
  };
  if (first.cycles) {
    add_count("active cycles", *first.cycles, *second.cycles);
    add_count("AXI0 beats", first.beats[0], second.beats[0]);
    add_count("AXI1 beats", first.beats[1], second.beats[1]);
  }
  diff.text += fmt::format("{} of {} changed\n", pairs.size(),
                           counted(compared, named ? "layer" : "operation"));
  if (!pairs.empty()) diff.text += pair_table(pairs, layered);
  return diff;
}

}  // namespace npusim::conformance
