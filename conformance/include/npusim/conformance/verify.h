// Runs a source model on the reference and its compiled form on a device, and names the first layer
// whose result differs.
#pragma once

#include <npusim/conformance/mismatch.h>
#include <npusim/driver/model.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace npusim::conformance {

struct VerifyOptions {
  std::string source;  // the file that went into the compiler
  std::string compiled;
  // One for each input, as files or as arrays. Without either, they are random.
  std::vector<std::string> inputs;
  std::vector<Array> input_arrays;
  std::uint64_t seed = 1;
  std::string debug_db;  // Vela's, to help tell alike layers apart
  std::uint64_t cycle_limit = kDefaultCycleLimit;

  // Files to write.
  std::string dump;  // a folder, for every layer of both sides
  std::string report;

  std::function<void(Device&)> on_device;  // as in DeviceOptions

  driver::LoadOptions load;
  // Which of a program's delegates a TOSA source is for. Default: the only one that fits.
  std::optional<int> delegate;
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
  Writer writer;                   // of the first wrong value
  std::string known_difference;    // empty if no cause is known
  std::vector<std::string> nodes;  // the PyTorch nodes behind the operators, if the source has them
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
  std::string node;      // in PyTorch, if the source has it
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
  std::vector<std::string> notes;        // where the reference and TFLite may part
  std::vector<std::string> input_notes;  // what was assumed about the files and inputs
  std::string language = "TFLite";       // of the source

  bool passed() const { return mismatches.empty(); }
  std::string summary() const;  // whole lines
  std::string report_json() const;
};

// Throws Error or DeviceFault.
Verification verify(const VerifyOptions& options);

}  // namespace npusim::conformance
