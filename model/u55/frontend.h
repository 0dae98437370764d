#pragma once

#include <npusim/model/device.h>

#include <cstdint>

#include "model/core/frontend.h"
#include "model/u55/command_table.h"

namespace npusim::u55 {

class Frontend final : public npusim::Frontend {
 public:
  explicit Frontend(const NpuConfig& npu) : npusim::Frontend(npu, isa::kCommandSet) {}

 private:
  void decode_action(npusim::isa::CodedValue action, std::uint32_t offset,
                     Command& command) override;
};

}  // namespace npusim::u55
