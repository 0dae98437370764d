// verify() on models that are already loaded.
#pragma once

#include <npusim/conformance/verify.h>
#include <npusim/driver/model.h>
#include <npusim/driver/tflite.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/sources/language.h"

namespace npusim::conformance {

struct LayerOptions {
  std::string source_name = "the source model";  // for messages
  std::string debug_database;                    // a path, or empty
  std::string dump_folder;                       // gets every layer of both sides, unless empty
  std::uint64_t cycle_limit = kDefaultCycleLimit;
};

// The compiled model with the source's types, shapes and scales on its inputs and outputs, since
// some formats lack them. Throws Error if the two cannot be the same network.
driver::Model with_source_interface(const driver::tflite::Graph& source, driver::Model compiled);

// The inputs have the source's types. Throws Error or DeviceFault.
Verification compare_layers(const driver::tflite::Graph& source, const driver::Model& compiled,
                            Device& device, std::span<const Array> inputs,
                            const LayerOptions& options = {});

}  // namespace npusim::conformance
