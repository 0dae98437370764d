#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sim/firmware/descriptor.h"
#include "sim/firmware/shim/protocol.h"

namespace npusim::sim::firmware {

struct QemuOptions {
  bool cortex_m85 = false;
  bool semihosting = false;
  std::string command_line;  // that semihosting gives the firmware
  std::string directory;     // that its relative paths start from
};

// A child that is killed when this object, or the thread that made it, ends in any way.
class ChildProcess {
 public:
  // The child gets the `shared` descriptors, and no input.
  ChildProcess(const std::vector<std::string>& command, const std::vector<int>& shared,
               const std::string& directory);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  int output_pipe() const { return output_.get(); }
  // What it has written to either standard stream since the last call.
  std::string take_output();
  // Waits for its end, and returns the status of waitpid().
  int wait();

 private:
  Descriptor output_;
  pid_t id_ = -1;
};

// qemu-system-arm with the shim in it, which is the board's CPU. NPUSIM_QEMU names another program.
class Qemu {
 public:
  // Returns while the shim waits for the reply to kShimReady. Throws Error if there is no QEMU, or
  // if it does not fit the shim.
  Qemu(const ShimSetup& setup, const QemuOptions& options);

  // Nothing if QEMU has only written output, has ended, or has been quiet for a tenth of a second.
  std::optional<ShimEvent> next_event();
  bool ended() const { return ended_; }
  // What it has written before the last event.
  std::string take_output();
  // Once it has ended: its exit code, or nothing if a signal ended it.
  std::optional<int> exit_code();

  // Each event needs one reply, and until then the CPU can be looked at.
  void reply(const ShimReply& reply);
  std::uint32_t read_word(std::uint32_t address);
  std::string register_dump();

 private:
  [[noreturn]] void refuse();
  std::string ask(ShimAction action, std::uint32_t value);

  std::string program_;
  Descriptor socket_;
  std::optional<ChildProcess> process_;
  std::string output_;
  bool ended_ = false;
};

}  // namespace npusim::sim::firmware
