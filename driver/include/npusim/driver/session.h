// Runs a compiled model on a device.
#pragma once

#include <npusim/driver/model.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace npusim::driver {

// Runs the operators that the compiler left to the CPU.
class HostExecutor {
 public:
  virtual ~HostExecutor() = default;

  // Called once for each CPU operator, before any run. Throws Error, with the operator's name, if
  // it is not supported.
  virtual void prepare(const tflite::Graph& graph, int operator_index) = 0;
  // Gets one array per input of the operator, constants included, and null for an absent one. It
  // may change variable tensors only. Returns one array per output, as the graph describes it.
  virtual std::vector<Array> run(const tflite::Graph& graph, int operator_index,
                                 std::span<Array* const> inputs) = 0;
};

// What becomes of a CPU operator that the host executor refuses to prepare.
enum class CpuMode {
  Run,   // the session is refused
  Skip,  // it is passed over, and so is every CPU operator that depends on it
};

inline constexpr std::uint64_t kDefaultLoopLimit = 10'000;

struct SessionOptions {
  std::shared_ptr<HostExecutor> host;        // needed by a model with CPU operators
  std::optional<MemoryMode> memory_mode;     // default: the model's, or else the NPU's
  std::optional<std::uint64_t> arena_bytes;  // what the target can spare; default: what is needed
  std::uint64_t cycle_limit = kDefaultCycleLimit;  // of each stream
  // Makes scratch memory count as unwritten before each run, for a sanitizer or a recorder.
  bool poison_scratch = false;
  // Get the index into Model::steps. After an NPU step, Device::profile() is that stream's.
  std::function<void(int step)> before_step;
  std::function<void(int step)> after_step;
  CpuMode cpu = CpuMode::Run;
  std::uint64_t loop_limit = kDefaultLoopLimit;  // backward jumps in one inference
};

// Owns the model's buffers in the device's memory. The model and the device must outlive it, and
// observers that want to see the buffers must be added first.
class Session {
 public:
  // Throws Error for another NPU, too small an arena or an unsupported CPU operator.
  Session(const Model& model, Device& device, SessionOptions options = {});
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // One inference. Inputs have the model's types and element counts. Throws Error or DeviceFault.
  std::vector<Array> run(std::span<const Array> inputs);
  // Gives the variable tensors, which persist between runs, their initial values.
  void reset();

  // A tensor's present value. Others reuse its bytes once its last reader has run.
  Array read_tensor(int index) const;
  // False if its present value depends on a skipped operator, and so means nothing.
  bool is_known(int tensor) const;
  // The graph's operators that CpuMode::Skip passes over because the executor refused them.
  const std::vector<int>& skipped_operators() const;
  // The address of each region, 0 if it is unbound.
  std::array<std::uint64_t, kRegionCount> region_bases(int stream) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace npusim::driver
