#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "model/base/pending_file.h"
#include "sim/rtl/plugin/abi.h"

namespace npusim::sim::cosim {

// One VCD file from the VCD text of several units, each of which may have a Verilator runtime of
// its own. The units must deliver their changes in the order of time.
class Waveform {
 public:
  explicit Waveform(const std::string& path);  // throws Error

  // The unit's signals go under a top-level scope of this name.
  rtl_abi::Sink add_unit(const std::string& name);
  // Drops whatever the units send afterwards. Throws Error.
  void commit();

 private:
  struct Source {
    Waveform* waveform;
    std::string name;
    char tag;  // makes the unit's identifier codes unique
    bool in_header = true;
    int depth = 0;
    std::string partial_line;
  };

  static void receive(void* context, const char* bytes, std::size_t count);
  void add_text(Source& source, std::string_view more);
  void add_declaration(Source& source, std::string_view line);

  PendingFile file_;
  PendingFile changes_;  // kept apart, since a unit may join late
  std::deque<Source> sources_;
  bool committed_ = false;
  std::string failure_;  // kept for commit(), as no exception may pass through a unit
};

}  // namespace npusim::sim::cosim
