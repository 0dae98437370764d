#pragma once

#include <npusim/sim/timed_device.h>

#include <filesystem>
#include <functional>
#include <string>
#include <systemc>

#include "model/base/pending_file.h"

namespace npusim::sim {

// The inside of Waves. SystemC writes only to a file of its own making, so that goes into a scratch
// folder, and is copied at the end.
class WaveFile {
 public:
  explicit WaveFile(const std::string& path);
  ~WaveFile();
  WaveFile(const WaveFile&) = delete;
  WaveFile& operator=(const WaveFile&) = delete;

  static WaveFile& of(Waves& waves) { return *waves.file_; }

  // For the one device that writes it, inside that device's kernel. `stop` must enter that kernel
  // and call detach(). Throws Error.
  sc_core::sc_trace_file* attach(std::function<void()> stop);
  void detach();
  void commit();

 private:
  std::string path_;
  PendingFile file_;
  std::filesystem::path scratch_;  // a folder; empty until a device is attached
  sc_core::sc_trace_file* trace_ = nullptr;
  std::function<void()> stop_;
  bool committed_ = false;
};

}  // namespace npusim::sim
