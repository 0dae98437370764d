#pragma once

#include <npusim/model/sanitizer.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/sanitizer/arena_tenants.h"

namespace npusim {

// "the conv at 0x1c"
std::string command_at(std::string_view name, std::uint32_t offset);

// Collects findings in program order, whichever order they are noticed in.
class FindingLog {
 public:
  explicit FindingLog(const Memory& memory) : memory_(memory), tenants_(memory) {}

  // Whose bytes are whose, which decides the tensor that a finding names.
  ArenaTenants& tenants() { return tenants_; }

  // Fills in the stream and, unless it is set, the tensor.
  Finding complete(Finding finding) const;
  void add(Finding finding) { add_completed(complete(std::move(finding))); }
  void add_completed(Finding finding);
  // A timed device issues commands ahead of the one that faults. Their findings are forgotten.
  void end_stream(const Fault* fault);
  // From here on, a higher offset need not be later, so a fault makes it forget nothing.
  void note_loop() { has_looped_ = true; }

  const std::vector<Finding>& findings() const { return findings_; }
  std::vector<Finding> take();
  std::uint64_t dropped() const { return dropped_; }

 private:
  const Memory& memory_;
  ArenaTenants tenants_;
  std::vector<Finding> findings_;
  int stream_ = 0;
  bool has_looped_ = false;
  std::uint64_t dropped_ = 0;
};

}  // namespace npusim
