// What `vela --enable-debug-db` writes: which source operator each command came from.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::conformance {

struct SourceLayer {
  int operator_index = 0;  // in the uncompiled model
  std::string kind;        // in Vela's words: "Conv2D"
  std::string name;        // of its result, where the database has it
};

class DebugDatabase {
 public:
  // Both take either Vela core's form. They throw Error for a malformed database, and for one that
  // was not written together with the model.
  static DebugDatabase load(const std::string& path, const driver::Model& model);
  static DebugDatabase parse(std::string_view xml, const driver::Model& model);

  // `stream` indexes Model::streams. Null for a command that Vela added on its own, or left out.
  const SourceLayer* layer_at(int stream, std::uint32_t offset) const;

 private:
  std::vector<std::map<std::uint32_t, SourceLayer>> streams_;
};

}  // namespace npusim::conformance
