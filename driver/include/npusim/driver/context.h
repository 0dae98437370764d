// Where tensors come from: a device, and an allocator over its memory.
#pragma once

#include <npusim/driver/tensor.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace npusim::driver {

class CallRecorder;

struct ContextOptions {
  std::optional<MemoryMode> memory_mode;           // the NPU's default if absent
  std::uint64_t cycle_limit = kDefaultCycleLimit;  // of each call
};

struct ContextStatistics {
  // Since the context was made.
  std::uint64_t streams = 0;
  std::uint64_t kernel_operations = 0;
  std::uint64_t dma_operations = 0;
  std::uint64_t cycles = 0;  // 0 in fast mode
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  // Now.
  std::uint64_t live_storages = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t reserved_bytes = 0;  // mapped for tensors, in use or not
};

// A handle, like Tensor. Every call has finished on the device when it returns. A context and its
// tensors are for one thread at a time.
class Context {
 public:
  explicit Context(std::shared_ptr<Device> device, const ContextOptions& options = {});
  // The device must outlive the context and its tensors.
  explicit Context(Device& device, const ContextOptions& options = {});

  Device& device() const;

  // Tensors are int8, uint8, int16, int32 or bool. The name, made up if empty, appears in errors,
  // findings and traces. Fresh elements hold Memory::kPoisonByte.
  Tensor empty(const Shape& shape, DataType type, std::optional<Quantizer> quantizer = {},
               std::string name = {}) const;
  Tensor empty_strided(const Shape& shape, const Shape& strides, DataType type,
                       std::optional<Quantizer> quantizer = {}, std::string name = {}) const;
  Tensor upload(const Array& codes, std::optional<Quantizer> quantizer = {},
                std::string name = {}) const;
  Tensor quantize(const Array& reals, const Quantizer& quantizer, DataType type,
                  std::string name = {}) const;

  ContextStatistics statistics() const;
  // The words of the newest stream, for disassemble().
  const std::vector<std::uint32_t>& last_stream() const;

  // Shows every later call to the recorder, or to none if it is null. Returns the one before.
  CallRecorder* set_recorder(CallRecorder* recorder) const;

  bool operator==(const Context&) const = default;

 private:
  friend struct TensorAccess;
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace npusim::driver
