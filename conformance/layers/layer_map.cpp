#include "conformance/layers/layer_map.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "conformance/layers/attribution.h"
#include "conformance/sources/language.h"
#include "conformance/verify/delegates.h"
#include "conformance/verify/layers.h"
#include "driver/formats/formats.h"
#include "driver/formats/region_use.h"
#include "model/base/errors.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

using StreamLayers = std::map<std::uint32_t, SourceLayer>;

std::int64_t count_unknown(const StreamLayers& layers) {
  return std::ranges::count_if(layers,
                               [](const auto& entry) { return entry.second.operator_index < 0; });
}

}  // namespace

LayerMap::LayerMap(const driver::Model& model, const LayerSources& sources)
    : streams_(model.streams.size()), has_source_(!sources.source.empty()) {
  for (int stream = 0; stream < std::ssize(streams_); ++stream) {
    driver::for_each_operation(model, stream, [&](const Command& command) {
      if (std::holds_alternative<KernelOperation>(command))
        streams_[stream][offset_of(command)] = {-1};
    });
  }
  if (!sources.debug_db.empty()) read_database(model, sources.debug_db);
  if (has_source_) read_source(model, sources);
  std::int64_t unknown = 0;
  for (const StreamLayers& layers : streams_) unknown += count_unknown(layers);
  if (unknown == 0) return;
  notes_.push_back(has_source_ ? fmt::format("no layer of {} was found for {}", sources.source,
                                             counted(unknown, "operation"))
                               : fmt::format("the debug database gives no layer for {}; {} can",
                                             counted(unknown, "operation"), option("source")));
}

const SourceLayer* LayerMap::layer_at(int stream, std::uint32_t offset) const {
  const auto found = streams_.at(stream).find(offset);
  return found != streams_[stream].end() && found->second.operator_index >= 0 ? &found->second
                                                                              : nullptr;
}

void LayerMap::read_database(const driver::Model& model, const std::string& path) {
  const DebugDatabase database = DebugDatabase::load(path, model);
  for (int stream = 0; stream < std::ssize(streams_); ++stream) {
    for (auto& [offset, layer] : streams_[stream]) {
      if (const SourceLayer* recorded = database.layer_at(stream, offset)) layer = *recorded;
    }
  }
}

// What the database says stands, under the source's names, and the values settle the rest.
void LayerMap::read_source(const driver::Model& model, const LayerSources& sources) {
  const driver::tflite::Graph source = signature_like(load_source(sources.source), model);
  std::optional<int> delegate;
  if (model.format == driver::ModelFormat::ExecuTorch) {
    delegate = delegate_for_source(source, model, std::nullopt);
  }
  const driver::Model compiled =
      with_source_interface(source, delegate ? driver::stream_alone(model, *delegate) : model);
  const auto layer_of = [&](int index) {
    return SourceLayer{index, source.operators[index].name, layer_name(source, index)};
  };
  // The database numbers the operators of each subgraph from 0, without saying which it means.
  const bool branches =
      std::ranges::count(model.steps, driver::Step::Unit::Jump, &driver::Step::unit) > 0;
  std::int64_t unknown = 0;
  for (int stream = 0; stream < std::ssize(streams_); ++stream) {
    if (delegate.value_or(stream) != stream) continue;
    for (auto& [offset, layer] : streams_[stream]) {
      const int index = layer.operator_index;
      const bool usable = !branches && index >= 0 && index < std::ssize(source.operators);
      layer = usable ? layer_of(index) : SourceLayer{-1};
    }
    unknown += count_unknown(streams_[stream]);
  }
  if (unknown == 0) return;
  const std::vector<Attribution> found = with_context(
      sources.source, [&] { return attribute_operations(source, compiled, sources.cycle_limit); });
  for (const Attribution& one : found) {
    SourceLayer& layer = streams_[delegate.value_or(one.stream)][one.offset];
    if (layer.operator_index < 0) layer = layer_of(one.layer);
  }
}

}  // namespace npusim::conformance
