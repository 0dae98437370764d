#include "conformance/layers/layer_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "model/base/text.h"
#include "model/core/geometry.h"

namespace npusim::conformance {
namespace {

constexpr std::size_t kCostliestLayers = 5;

void add_to_layer(LayerRow& layer, const OperationRow& row) {
  ++layer.operations;
  if (!row.profile) {
    layer.macs += useful_macs(std::get<KernelOperation>(row.command));
    return;
  }
  layer.macs += row.profile->macs;
  layer.cycles += row.profile->cycles;
  std::ranges::transform(layer.stall_cycles, row.profile->stall_cycles, layer.stall_cycles.begin(),
                         std::plus());
}

double share_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// As for an operation: the largest, or none under 2% of the cycles.
StallCause main_stall_of(const LayerRow& layer) {
  const auto* largest = std::max_element(layer.stall_cycles.begin() + 1, layer.stall_cycles.end());
  if (share_of(*largest, layer.cycles) < 0.02) return StallCause::None;
  return static_cast<StallCause>(largest - layer.stall_cycles.begin());
}

double layer_mac_use(const LayerRow& layer, const NpuConfig& config) {
  return share_of(layer.macs, layer.cycles) / config.macs;
}

}  // namespace

void add_layers(const LayerMap& map, RunResult& result) {
  const SourceLayer unknown = {-1, "", "(no known layer)"};
  std::map<std::tuple<int, std::string, std::string>, int> places;
  for (OperationRow& row : result.operations) {
    const SourceLayer* known = map.layer_at(row.stream, offset_of(row.command));
    const SourceLayer& layer = known != nullptr ? *known : unknown;
    const std::string numbered = fmt::format("{} #{}", layer.kind, layer.operator_index);
    const std::string& name = layer.name.empty() ? numbered : layer.name;
    if (known != nullptr) row.name = map.has_source() ? name : numbered;
    if (row.is_dma()) continue;
    const auto [place, is_new] = places.try_emplace({layer.operator_index, layer.kind, name},
                                                    static_cast<int>(result.layers.size()));
    if (is_new) result.layers.push_back({layer.operator_index, layer.kind, name});
    row.layer = place->second;
    add_to_layer(result.layers[row.layer], row);
  }
  result.notes.insert(result.notes.end(), map.notes().begin(), map.notes().end());
}

std::string layers_summary(const RunResult& result) {
  if (result.layers.empty() || !result.total) return {};
  std::vector<LayerRow> ranked = result.layers;
  std::ranges::stable_sort(ranked, std::greater(), &LayerRow::cycles);
  ranked.resize(std::min(ranked.size(), kCostliestLayers));
  std::vector<std::vector<std::string>> rows = {
      {"operator", "kind", "operations", "cycles", "share", "MAC use", "stall", "name"}};
  for (const LayerRow& layer : ranked) {
    const StallCause stall = main_stall_of(layer);
    const double stalled =
        share_of(layer.stall_cycles[static_cast<std::size_t>(stall)], layer.cycles);
    rows.push_back({layer.operator_index < 0 ? "-" : std::to_string(layer.operator_index),
                    layer.kind, grouped(layer.operations), grouped(layer.cycles),
                    percent(share_of(layer.cycles, result.total->active_cycles)),
                    layer.macs > 0 ? percent(layer_mac_use(layer, result.config)) : "-",
                    stall == StallCause::None
                        ? "none"
                        : fmt::format("{} {}", to_string(stall), percent(stalled)),
                    shortened_name(layer.name)});
  }
  return fmt::format("costliest of {}:\n{}", counted(result.layers.size(), "layer"),
                     text_table("><>>>><<", rows));
}

Json layers_json(const RunResult& result) {
  Json list = Json::array();
  for (const LayerRow& layer : result.layers) {
    Json& entry = list.emplace_back();
    entry["operator"] = layer.operator_index < 0 ? Json() : Json(layer.operator_index);
    entry["kind"] = layer.kind;
    entry["name"] = layer.name;
    entry["operations"] = layer.operations;
    entry["macs"] = layer.macs;
    if (!result.total) continue;
    entry["cycles"] = layer.cycles;
    entry["mac_use"] = layer_mac_use(layer, result.config);
    entry["stall_cause"] = to_string(main_stall_of(layer));
  }
  return list;
}

std::string shortened_name(const std::string& name, std::size_t width) {
  if (name.size() <= width) return name;
  // TensorFlow's converter lists what it fused, and the layer's own result comes first.
  const std::size_t first_end = name.find(';');
  if (first_end != std::string::npos && first_end > 0)
    return shortened_name(name.substr(0, first_end), width);
  const auto continues_letter = [&](std::size_t at) { return (name[at] & 0xC0) == 0x80; };
  std::size_t head = width / 4;
  std::size_t tail = name.size() - (width - head - 3);
  while (head > 0 && continues_letter(head)) --head;
  while (tail < name.size() && continues_letter(tail)) ++tail;
  return name.substr(0, head) + "..." + name.substr(tail);
}

}  // namespace npusim::conformance
