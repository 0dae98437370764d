#include "conformance/sources/tflite/debug_database.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <pugixml.hpp>
#include <set>

#include "driver/formats/region_use.h"
#include "model/base/errors.h"

namespace npusim::conformance {
namespace {

std::vector<std::string_view> csv_cells(std::string_view line) {
  std::vector<std::string_view> cells;
  bool quoted = false;
  for (std::size_t start = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"') quoted = !quoted;
    if (i < line.size() && (quoted || line[i] != ',')) continue;
    std::string_view cell = line.substr(start, i - start);
    if (cell.size() >= 2 && cell.front() == '"') cell = cell.substr(1, cell.size() - 2);
    cells.push_back(cell);
    start = i + 1;
  }
  return cells;
}

// One <table>: comma-separated lines, the first of which names the columns.
class DebugTable {
 public:
  DebugTable(const pugi::xml_node& root, const char* name) : name_(name) {
    const pugi::xml_node node = root.find_child_by_attribute("table", "name", name);
    if (!node) throw Error(fmt::format("the debug database has no table '{}'", name));
    for (std::string_view text = node.text().get(); !text.empty();) {
      const std::size_t end = std::min(text.find('\n'), text.size());
      if (end > 0) rows_.push_back(csv_cells(text.substr(0, end)));
      text.remove_prefix(std::min(end + 1, text.size()));
    }
  }

  std::size_t size() const { return rows_.empty() ? 0 : rows_.size() - 1; }
  bool has(std::string_view column) const { return std::ranges::count(rows_[0], column) > 0; }

  std::string_view text(std::size_t row, std::string_view column) const {
    const std::size_t index = std::ranges::find(rows_[0], column) - rows_[0].begin();
    if (index >= std::min(rows_[0].size(), rows_[row + 1].size())) {
      throw Error(fmt::format("row {} of table '{}' has no '{}'", row + 1, name_, column));
    }
    return rows_[row + 1][index];
  }

  // -1 where Vela knows no number.
  int number(std::size_t row, std::string_view column) const {
    const std::string_view cell = text(row, column);
    int value = -1;
    std::from_chars(cell.data(), cell.data() + cell.size(), value);
    return value;
  }

 private:
  std::string_view name_;
  std::vector<std::vector<std::string_view>> rows_;
};

struct QueueEntry {
  SourceLayer layer;  // an operator index of -1 stands for none
  int depth = 0;      // of the layer's output
};

// One stream's commands, by offset.
using DebugQueue = std::map<std::uint32_t, QueueEntry>;

std::map<int, DebugQueue> read_queues(const pugi::xml_node& root) {
  const DebugTable source(root, "source");
  std::map<int, SourceLayer> layers;
  for (std::size_t row = 0; row < source.size(); ++row) {
    layers[source.number(row, "id")] = {source.number(row, "ext_key"),
                                        std::string(source.text(row, "operator").substr(0, 64))};
  }
  if (root.find_child_by_attribute("table", "name", "perf")) {
    const DebugTable named(root, "perf");
    for (std::size_t row = 0; row < named.size() && named.has("name"); ++row) {
      const auto layer = layers.find(named.number(row, "source_id"));
      if (layer != layers.end()) layer->second.name = named.text(row, "name").substr(0, 1024);
    }
  }
  const DebugTable optimised(root, "optimised");
  std::map<int, QueueEntry> origins;
  for (std::size_t row = 0; row < optimised.size(); ++row) {
    const auto layer = layers.find(optimised.number(row, "source_id"));
    if (layer == layers.end()) continue;
    origins[optimised.number(row, "id")] = {layer->second, optimised.number(row, "ofm_d")};
  }
  const DebugTable queue(root, "queue");
  std::map<int, DebugQueue> queues;
  for (std::size_t row = 0; row < queue.size(); ++row) {
    const auto origin = origins.find(queue.number(row, "optimised_id"));
    queues[queue.number(row, "cmdstream_id")][queue.number(row, "offset")] =
        origin == origins.end() ? QueueEntry{{-1}} : origin->second;
  }
  return queues;
}

// By offset: the output depth of each kernel operation, and 0 for each DMA.
std::map<std::uint32_t, int> operation_depths(const driver::Model& model, int stream) {
  std::map<std::uint32_t, int> depths;
  driver::for_each_operation(model, stream, [&](const Command& command) {
    const auto* op = std::get_if<KernelOperation>(&command);
    depths[offset_of(command)] = op != nullptr ? op->ofm.shape.depth : 0;
  });
  return depths;
}

// Vela leaves some commands out, but each that it lists is there. So 0 means that the queue is not
// this stream's, and otherwise more is better.
std::size_t queue_fit(const DebugQueue& queue, const std::map<std::uint32_t, int>& depths) {
  std::size_t points = 0;
  for (const auto& [offset, entry] : queue) {
    const auto found = depths.find(offset);
    if (found == depths.end()) return 0;
    points += found->second == entry.depth ? 3 : 2;
  }
  return points + (queue.size() == depths.size() ? 1 : 0);
}

}  // namespace

DebugDatabase DebugDatabase::load(const std::string& path, const driver::Model& model) {
  const std::string xml = driver::read_text_file(path);
  return with_context(path, [&] { return parse(xml, model); });
}

DebugDatabase DebugDatabase::parse(std::string_view xml, const driver::Model& model) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size());
  if (!parsed || !document.child("debug")) {
    throw Error("not a whole debug database; `vela --enable-debug-db` writes one as *_debug.xml");
  }
  const std::map<int, DebugQueue> queues = read_queues(document.child("debug"));

  // The database numbers streams in the order of compilation, and has those of all signatures. So
  // they are told apart by content, and the best fits are paired first.
  struct Pairing {
    std::size_t points;
    int stream;
    int queue;
  };
  std::vector<Pairing> pairings;
  bool has_operations = false;
  for (int stream = 0; stream < std::ssize(model.streams); ++stream) {
    const std::map<std::uint32_t, int> depths = operation_depths(model, stream);
    has_operations = has_operations || !depths.empty();
    for (const auto& [number, queue] : queues) {
      if (const std::size_t points = queue_fit(queue, depths))
        pairings.push_back({points, stream, number});
    }
  }
  if (has_operations && pairings.empty() && !queues.empty()) {
    throw Error(
        fmt::format("the debug database does not describe {}; both must come from one run of Vela",
                    model.source));
  }
  std::ranges::stable_sort(pairings, std::greater(), &Pairing::points);
  DebugDatabase database;
  database.streams_.resize(model.streams.size());
  std::set<int> used;
  for (const Pairing& pairing : pairings) {
    auto& layers = database.streams_[pairing.stream];
    if (!layers.empty() || !used.insert(pairing.queue).second) continue;
    for (const auto& [offset, entry] : queues.at(pairing.queue)) layers[offset] = entry.layer;
  }
  return database;
}

const SourceLayer* DebugDatabase::layer_at(int stream, std::uint32_t offset) const {
  const auto found = streams_.at(stream).find(offset);
  const bool known = found != streams_[stream].end() && found->second.operator_index >= 0;
  return known ? &found->second : nullptr;
}

}  // namespace npusim::conformance
