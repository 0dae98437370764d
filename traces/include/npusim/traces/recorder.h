#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace npusim::traces {

struct RecorderOptions {
  // If false, the trace holds nothing that the device computed, and a replay checks only what
  // Recorder::expect() was given.
  bool results = true;
};

// Writes all that a host does with a device, and what the device computes, to one trace file. It
// must not outlive the device. It may start whenever no stream is running: what memory holds by
// then goes into the trace, so starting before memory is mapped is cheapest.
class Recorder {
 public:
  // Throws Error if the file cannot be created.
  Recorder(Device& device, const std::filesystem::path& path, const RecorderOptions& options = {});
  // Without finish(), leaves no file.
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Makes a replay compare memory with these bytes at this point, whatever it holds now.
  void expect(std::uint64_t address, std::span<const std::uint8_t> bytes);
  // Stops recording, and puts the whole file in place. Throws Error if any write failed.
  void finish();

 private:
  class Observer;
  std::unique_ptr<Observer> observer_;
};

}  // namespace npusim::traces
