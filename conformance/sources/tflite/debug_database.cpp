#include "conformance/sources/tflite/debug_database.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/model/stream.h>

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>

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

// By stream number and offset. An operator index of -1 stands for none.
using DebugQueues = std::map<int, std::map<std::uint32_t, SourceLayer>>;

DebugQueues read_queues(const pugi::xml_node& root) {
  const DebugTable source(root, "source");
  std::map<int, SourceLayer> layers;
  for (std::size_t row = 0; row < source.size(); ++row) {
    layers[source.number(row, "id")] = {source.number(row, "ext_key"),
                                        std::string(source.text(row, "operator").substr(0, 64))};
  }
  const DebugTable optimised(root, "optimised");
  std::map<int, int> origins;
  for (std::size_t row = 0; row < optimised.size(); ++row) {
    origins[optimised.number(row, "id")] = optimised.number(row, "source_id");
  }
  const DebugTable queue(root, "queue");
  DebugQueues queues;
  for (std::size_t row = 0; row < queue.size(); ++row) {
    const auto origin = origins.find(queue.number(row, "optimised_id"));
    const auto layer = origin == origins.end() ? layers.end() : layers.find(origin->second);
    queues[queue.number(row, "cmdstream_id")][queue.number(row, "offset")] =
        layer == layers.end() ? SourceLayer{-1, ""} : layer->second;
  }
  return queues;
}

bool lists_every_operation(const std::map<std::uint32_t, SourceLayer>& queue,
                           const std::vector<Command>& commands) {
  return std::ranges::all_of(commands, [&](const Command& command) {
    return !std::holds_alternative<KernelOperation>(command) || queue.contains(offset_of(command));
  });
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
  DebugQueues queues = read_queues(document.child("debug"));

  // The database numbers streams in the order of compilation, so they are told apart by content.
  DebugDatabase database;
  for (const driver::NpuStream& stream : model.streams) {
    const std::vector<Command> commands = decode_stream(model.config, stream.words);
    auto& layers = database.streams_.emplace_back();
    if (lists_every_operation({}, commands)) continue;
    const auto queue = std::ranges::find_if(
        queues, [&](const auto& entry) { return lists_every_operation(entry.second, commands); });
    if (queue == queues.end()) {
      throw Error(fmt::format(
          "the debug database does not describe {}; both must come from one run of Vela",
          model.source));
    }
    layers = std::move(queue->second);
    queues.erase(queue);
  }
  return database;
}

const SourceLayer* DebugDatabase::layer_at(int stream, std::uint32_t offset) const {
  const auto found = streams_.at(stream).find(offset);
  const bool known = found != streams_[stream].end() && found->second.operator_index >= 0;
  return known ? &found->second : nullptr;
}

}  // namespace npusim::conformance
