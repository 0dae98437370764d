// A run's cycles, added up by source layer.
#pragma once

#include <npusim/conformance/run.h>

#include <string>

#include "conformance/layers/layer_map.h"
#include "model/base/json.h"

namespace npusim::conformance {

// Names the result's operations, which must all be listed, and fills in its layers.
void add_layers(const LayerMap& map, RunResult& result);

// The costliest few, in whole lines. Empty without layers or cycles.
std::string layers_summary(const RunResult& result);
Json layers_json(const RunResult& result);

// At most `width` bytes: the start and the end, which is where long names differ.
std::string shortened_name(const std::string& name, std::size_t width = 56);

}  // namespace npusim::conformance
