// Which source layer each NPU operation works for.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "conformance/sources/tflite/debug_database.h"

namespace npusim::conformance {

struct LayerSources {
  std::string source;    // the model that went into the compiler
  std::string debug_db;  // Vela's
  std::uint64_t cycle_limit = 0;
};

class LayerMap {
 public:
  // Takes either file or both. Throws Error, also if one does not belong to the model.
  LayerMap(const driver::Model& model, const LayerSources& sources);

  // Of a kernel operation, and null if it is not known.
  const SourceLayer* layer_at(int stream, std::uint32_t offset) const;
  // Whether the layers' kinds and names are the source's own, rather than Vela's.
  bool has_source() const { return has_source_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void read_database(const driver::Model& model, const std::string& path);
  void read_source(const driver::Model& model, const LayerSources& sources);

  // For each stream, every kernel operation. An unknown layer has the operator index -1.
  std::vector<std::map<std::uint32_t, SourceLayer>> streams_;
  bool has_source_ = false;
  std::vector<std::string> notes_;
};

}  // namespace npusim::conformance
