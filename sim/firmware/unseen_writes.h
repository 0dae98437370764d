#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "model/core/hazards.h"

namespace npusim::sim {

// Nothing for a command that touches no memory.
std::optional<Footprint> footprint_of(const NpuConfig& config, const Command& command);

// A CPU writes borrowed memory behind the observers' backs. This shows them, as the host's writes,
// each page that a stream is about to touch and that they do not know as it is now. It must be made
// before those observers, so that it hears of each command first, and must not outlive the device.
class UnseenWrites final : public DeviceObserver {
 public:
  explicit UnseenWrites(Device& device);
  ~UnseenWrites() override;
  UnseenWrites(const UnseenWrites&) = delete;
  UnseenWrites& operator=(const UnseenWrites&) = delete;

  void on_stream_start(const StreamSetup& setup) override;
  void on_issue(const Command& command) override;
  void on_wait_for_irq(bool /*raised*/) override { ++turn_; }

 private:
  struct Page {
    std::uint64_t turn = 0;           // in which it was last looked at
    std::optional<std::size_t> hash;  // of what the observers know; none once the NPU writes it
  };

  void show(ByteRange range, bool written);

  Device& device_;
  // Counts the times that the CPU has handed over to the NPU. Within a turn, a page changes only
  // through commands that the observers see.
  std::uint64_t turn_ = 0;
  std::unordered_map<std::uint64_t, Page> pages_;  // by first address
};

}  // namespace npusim::sim
