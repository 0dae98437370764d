#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace npusim {

// All that a stream needs to run again.
struct LoggedStream {
  struct Image {
    Buffer buffer;
    std::shared_ptr<const std::vector<std::uint8_t>> bytes;  // shared while a buffer is unchanged
  };

  StreamSetup setup;
  bool after_reset = false;
  std::vector<Image> images;
  std::map<DescriptorId, StorageDescriptor> descriptors;
};

class SnapshotLog final : public DeviceObserver {
 public:
  static constexpr std::uint64_t kMostBytes = std::uint64_t{2} << 30;

  explicit SnapshotLog(Device& device) : device_(&device) { device.add_observer(*this); }
  ~SnapshotLog() override { detach(); }
  SnapshotLog(const SnapshotLog&) = delete;
  SnapshotLog& operator=(const SnapshotLog&) = delete;

  void detach();
  const std::vector<LoggedStream>& streams() const { return streams_; }
  // Whether later streams were left out, as their copies would take more than kMostBytes.
  bool is_full() const { return bytes_ > kMostBytes; }

  void on_register_write(std::uint32_t offset, std::uint32_t value) override;
  void on_stream_start(const StreamSetup& setup) override;

 private:
  Device* device_;
  std::vector<LoggedStream> streams_;
  std::uint64_t bytes_ = 0;
  bool was_reset_ = false;
};

}  // namespace npusim
