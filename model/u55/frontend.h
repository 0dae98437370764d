#pragma once

#include <npusim/model/device.h>

#include <array>
#include <cstdint>
#include <span>

#include "model/core/frontend.h"
#include "model/u55/command_table.h"

namespace npusim::u55 {

class Frontend final : public npusim::Frontend {
 public:
  explicit Frontend(const NpuConfig& config) : config_(config) {}

  void start(const StreamSetup& setup, std::span<const std::uint8_t> stream) override;
  void resume(const StreamSetup& setup, std::span<const std::uint8_t> stream) override;
  const Command& next() override;
  std::uint32_t read_offset() const override { return read_offset_; }
  std::uint32_t bytes_parsed() const override { return bytes_parsed_; }
  void reset() override { registers_ = {}; }

 private:
  void decode_action(std::uint16_t code, std::uint16_t parameter);

  NpuConfig config_;
  StreamSetup setup_;
  std::span<const std::uint8_t> stream_;
  std::uint32_t read_offset_ = 0;
  std::uint32_t bytes_parsed_ = 0;
  isa::SetRegisters registers_;
  Command command_;
};

}  // namespace npusim::u55
