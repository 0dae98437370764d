#pragma once

#include <npusim/model/sanitizer.h>

#include <cstdint>
#include <string>
#include <vector>

#include "model/core/hazards.h"
#include "model/sanitizer/range_map.h"

namespace npusim {

// Whether the range lies in a descriptor of the role Scratch.
bool lies_in_arena(const Memory& memory, ByteRange range);

// A stream's inputs and outputs share an arena's addresses with tensors that have no descriptor.
// An input lives until the stream first writes over it, and an output from the write that lasts.
class ArenaTenants {
 public:
  explicit ArenaTenants(const Memory& memory) : memory_(memory) {}

  void start_stream();
  // Call it after the command's checks.
  void run(const Footprint& footprint);

  // False for an output too, since only the stream's end tells which write lasts.
  bool is_live(DescriptorId id) const;
  // At the stream's end: the output that one of the finding's commands gave its bytes, or null.
  const std::string* output_concerned(const Finding& finding) const;

 private:
  struct Tenant {
    DescriptorId id = 0;
    std::string name;
    ByteRange range;
    bool is_output = false;
    bool live = false;
  };

  const Memory& memory_;
  std::vector<Tenant> tenants_;
  RangeMap<std::uint32_t> last_writers_;  // the commands' offsets, for the bounds of their writes
};

}  // namespace npusim
