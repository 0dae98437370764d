#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/compiler.h>
#include <npusim/driver/files.h>

#include <algorithm>

#include "model/base/bytes.h"
#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/json.h"

namespace npusim::driver::graph {
namespace {

constexpr std::string_view kLogFormat = "npusim-tuning-log";
constexpr std::uint64_t kMaxLogBytes = 256 << 20;

void check_keys(const Json& object, std::initializer_list<std::string_view> keys) {
  if (!object.is_object()) throw Error("it is not a JSON object");
  for (const auto& item : object.items()) {
    if (std::ranges::count(keys, item.key()) == 0) {
      throw Error(fmt::format("unknown key '{}'; there are {}", item.key(), fmt::join(keys, ", ")));
    }
  }
}

const Json& log_field(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->type() != type) {
    throw Error(fmt::format("'{}' is missing, or is no {}", key, Json(type).type_name()));
  }
  return *found;
}

int log_count(const Json& value, const char* key) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > kMaxExtent) {
    throw Error(fmt::format("'{}' needs whole numbers from 0 to {}", key, kMaxExtent));
  }
  return value.get<int>();
}

TuningRecord read_log_record(const Json& json) {
  using Type = Json::value_t;
  check_keys(json, {"target", "workload", "site", "block", "weight_order", "stripe_height",
                    "slice_depth", "prefetch", "bricks"});
  const auto text = [&](const char* key) {
    return log_field(json, key, Type::string).get<std::string>();
  };
  const auto flag = [&](const char* key) {
    return json.contains(key) && log_field(json, key, Type::boolean).get<bool>();
  };
  const auto count = [&](const char* key) {
    return json.contains(key) ? log_count(json.at(key), key) : 0;
  };
  TuningRecord record = {text("target"), text("workload"), text("site")};
  record.schedule = {{}, {}, count("stripe_height"), count("slice_depth"), flag("prefetch")};
  record.bricks = flag("bricks");
  if (json.contains("block")) {
    const Json& block = log_field(json, "block", Type::array);
    if (block.size() != 3) throw Error("'block' needs a height, a width and a depth");
    record.schedule.block = {log_count(block[0], "block"), log_count(block[1], "block"),
                             log_count(block[2], "block")};
  }
  if (json.contains("weight_order")) {
    const std::string order = text("weight_order");
    if (order != "depth-first" && order != "part-kernel") {
      throw Error(fmt::format("'weight_order' is '{}', not depth-first or part-kernel", order));
    }
    record.schedule.weight_order =
        order == "depth-first" ? WeightOrder::DepthFirst : WeightOrder::PartKernel;
  }
  return record;
}

std::string log_record_line(const TuningRecord& record) {
  const Schedule& schedule = record.schedule;
  std::string line =
      fmt::format(R"({{"target": {}, "workload": {}, "site": {})", json_text(record.target),
                  json_text(record.workload), json_text(record.site));
  if (const std::optional<Shape3>& block = schedule.block) {
    line += fmt::format(R"(, "block": [{}, {}, {}])", block->height, block->width, block->depth);
  }
  if (schedule.weight_order) {
    line += fmt::format(
        R"(, "weight_order": "{}")",
        schedule.weight_order == WeightOrder::DepthFirst ? "depth-first" : "part-kernel");
  }
  return line + fmt::format(
                    R"(, "stripe_height": {}, "slice_depth": {}, "prefetch": {}, "bricks": {}}})",
                    schedule.stripe_height, schedule.slice_depth, schedule.prefetch, record.bricks);
}

}  // namespace

TuningLog TuningLog::parse(std::string_view json) {
  const Json root = with_context("it is not a tuning log", [&] { return parse_json(json); });
  if (!root.is_object() || root.value("format", Json()) != std::string(kLogFormat)) {
    throw Error(fmt::format("it is not a tuning log: its 'format' is not '{}'", kLogFormat));
  }
  const Json& version = log_field(root, "format_version", Json::value_t::number_unsigned);
  if (version != kFormatVersion) {
    throw Error(fmt::format("it is a tuning log of version {}, and this npusim reads version {}",
                            version.dump(), kFormatVersion));
  }
  check_keys(root, {"format", "format_version", "records"});
  TuningLog log;
  for (const Json& record : log_field(root, "records", Json::value_t::array)) {
    log.records_.push_back(with_context(fmt::format("record {}", log.records_.size()),
                                        [&] { return read_log_record(record); }));
  }
  return log;
}

TuningLog TuningLog::load(const std::string& path) {
  const std::string text = read_text(path, kMaxLogBytes);
  return with_context(path, [&] { return parse(text); });
}

// A record to a line, so that logs diff and merge well.
std::string TuningLog::to_json() const {
  std::string text = fmt::format("{{\"format\": \"{}\", \"format_version\": {}, \"records\": [",
                                 kLogFormat, kFormatVersion);
  for (const TuningRecord& record : records_) {
    text += (&record == records_.data() ? "\n  " : ",\n  ") + log_record_line(record);
  }
  return text + "\n]}\n";
}

// Another tuner may have added to the file since this log was loaded.
void TuningLog::save(const std::string& path) const {
  update_whole(path, [&] {
    const bool is_log = as_text(read_start(path, 4096)).find(kLogFormat) != std::string_view::npos;
    if (!is_log) return to_json();
    TuningLog merged = load(path);
    for (const TuningRecord& record : records_) merged.add(record);
    return merged.to_json();
  });
}

void TuningLog::add(TuningRecord record) {
  const TuningRecord* known = find(record.target, record.workload, record.site);
  if (known != nullptr && known->site == record.site) {
    records_[known - records_.data()] = std::move(record);
  } else {
    records_.push_back(std::move(record));
  }
}

const TuningRecord* TuningLog::find(std::string_view target, std::string_view workload,
                                    std::string_view site) const {
  const TuningRecord* found = nullptr;
  for (const TuningRecord& record : records_) {
    if (record.workload != workload || record.target != target) continue;
    if (record.site == site) return &record;
    if (found == nullptr) found = &record;
  }
  return found;
}

}  // namespace npusim::driver::graph
