// Runs a source model on the reference and its compiled form on a device, and names the first layer
// whose result differs.
#pragma once

#include <npusim/driver/model.h>
#include <npusim/driver/tflite.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/diff/mismatch.h"

namespace npusim::conformance {

struct VerifyOptions {
  std::string source_name = "the source model";  // for messages
  std::string debug_database;                    // a path, or empty
  std::string dump_folder;                       // gets every layer of both sides, unless empty
  std::uint64_t cycle_limit = kDefaultCycleLimit;
};

// What wrote a value.
struct Writer {
  std::string kind;                     // "conv", or "cpu"; empty if nothing did
  int stream = 0;                       // these two for the NPU
  std::optional<std::uint32_t> offset;  // bytes into the stream
};

struct LayerMismatch {
  std::vector<int> operators;      // the layer and what was fused with it, in the source model
  std::vector<std::string> kinds;  // of each: "CONV_2D"
  std::string name;                // of the tensor that was compared
  Mismatch mismatch;
  Writer writer;                 // of the first wrong value
  std::string known_difference;  // empty if no cause is known
};

// One result of one source operator.
struct LayerOutcome {
  enum class Status {
    Equal,
    Differs,
    Unseen,  // the device holds it nowhere, so it is checked through the layers after it
  };
  int operator_index = 0;
  std::string kind;
  std::string name;
  Status status = Status::Equal;
  bool partial = false;  // the device left out some elements
  std::string file;      // its name in each half of a dump
};

struct Verification {
  std::string npu;
  int streams = 0;
  // In the source's order. Each was found with the device's values for the ones before it.
  std::vector<LayerMismatch> mismatches;
  bool stopped_early = false;  // there may be more
  std::vector<LayerOutcome> layers;
  int outputs = 0;
  int differing_outputs = 0;
  std::vector<std::string> notes;

  bool matched() const { return mismatches.empty(); }
  std::string message() const;  // whole lines
  std::string report_json() const;
};

// Throws Error, also for a compiled model and for an operator that the reference lacks.
driver::tflite::Graph load_source(const std::string& path);

// The compiled model with the source's types, shapes and scales on its inputs and outputs, since
// some formats lack them. Throws Error if the two cannot be the same network.
driver::Model with_source_interface(const driver::tflite::Graph& source, driver::Model compiled);

// The inputs have the source's types. Throws Error or DeviceFault.
Verification verify(const driver::tflite::Graph& source, const driver::Model& compiled,
                    Device& device, std::span<const Array> inputs,
                    const VerifyOptions& options = {});

}  // namespace npusim::conformance
