#pragma once

#include <npusim/model/config.h>
#include <npusim/model/error.h>
#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace npusim {

struct Profile;

// The registers that a stream was started with.
struct StreamSetup {
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;
  std::array<std::uint64_t, kRegionCount> region_bases = {};
  // Which AXI_LIMIT register applies: 0 and 1 are on port AXI0, 2 and 3 on AXI1. On a U85, 0 stands
  // for AXI_SRAM and 2 for AXI_EXT.
  int stream_limit = 0;
  std::array<int, kRegionCount> region_limits = {};
  std::array<std::uint32_t, 4> axi_limits = {};

  int stream_port() const { return stream_limit / 2; }
  int region_port(int region) const { return region_limits[region] / 2; }
};

// A value whose result the hardware leaves unknown. Each operation reports its lowest coordinate.
struct UndefinedResult {
  enum class Kind { AccumulatorOverflow, ShiftOutOfRange, DivisionByZero };
  Kind kind = Kind::AccumulatorOverflow;
  int y = 0;  // the OFM coordinate
  int x = 0;
  int c = 0;
  std::int64_t value = 0;  // the true sum, the shift count, or the dividend
};

// Sees what a host and a device do. Handlers must not throw or change the device; they may read
// its memory and call Device::interrupt().
class DeviceObserver {
 public:
  virtual ~DeviceObserver() = default;

  virtual void on_register_read(std::uint32_t /*offset*/, std::uint32_t /*value*/) {}
  virtual void on_register_write(std::uint32_t /*offset*/, std::uint32_t /*value*/) {}
  // After each Device::run_until_irq(), and each run_for() that ends early.
  virtual void on_wait_for_irq(bool /*raised*/) {}

  virtual void on_map(const Buffer& /*buffer*/) {}
  virtual void on_unmap(const Buffer& /*buffer*/) {}
  virtual void on_host_write(std::uint64_t /*address*/, std::span<const std::uint8_t> /*bytes*/) {}
  virtual void on_host_read(std::uint64_t /*address*/, std::span<const std::uint8_t> /*bytes*/) {}
  virtual void on_poison(ByteRange /*range*/) {}
  virtual void on_describe(DescriptorId /*id*/, const StorageDescriptor& /*descriptor*/) {}
  virtual void on_release(DescriptorId /*id*/, const StorageDescriptor& /*descriptor*/) {}

  virtual void on_stream_start(const StreamSetup& /*setup*/) {}
  // Every command, in program order, before it runs. Its addresses are not checked yet.
  virtual void on_issue(const Command& /*command*/) {}
  // A kernel operation or DMA has written its last byte. In timed mode the two queues interleave.
  virtual void on_complete(const Command& /*command*/) {}
  virtual void on_undefined_result(const KernelOperation& /*operation*/,
                                   const UndefinedResult& /*result*/) {}
  // The fault is null after STOP.
  virtual void on_stream_end(const Fault* /*fault*/) {}
  // Before on_complete() of an operation whose OFM is chained, and so never reaches memory. The
  // OFM's addresses count into `bytes`.
  virtual void on_chained_result(const KernelOperation& /*operation*/,
                                 std::span<const std::uint8_t> /*bytes*/) {}
};

// Eight seconds of a 500 MHz NPU.
inline constexpr std::uint64_t kDefaultCycleLimit = 4'000'000'000;

// An NPU with its memory, driven through the registers of <npusim/model/registers.h>.
class Device {
 public:
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const NpuConfig& config() const { return config_; }
  Memory& memory() { return memory_; }
  const Memory& memory() const { return memory_; }

  // Throw Error for an offset that is misaligned or outside the register block.
  std::uint32_t read32(std::uint32_t offset);
  void write32(std::uint32_t offset, std::uint32_t value);

  // Lets time pass until the IRQ line is high (true) or the device is idle (false). A stream that
  // needs more than `cycle_limit` cycles faults; fast mode counts a lower bound on them.
  bool run_until_irq(std::uint64_t cycle_limit = kDefaultCycleLimit);
  // Lets `cycles` pass, for a host that keeps time. The PMU counts them as idle if no stream runs.
  // It ends early when the stream raises the IRQ, and only then returns how many have passed. Fast
  // mode gets there in 0 cycles.
  std::optional<std::uint64_t> run_for(std::uint64_t cycles,
                                       std::uint64_t cycle_limit = kDefaultCycleLimit);
  virtual bool irq() const = 0;
  // What STATUS cannot say about the last stream's fault.
  virtual const std::optional<Fault>& fault() const = 0;
  // Where the last stream's cycles went. Null in fast mode.
  virtual const Profile* profile() const { return nullptr; }

  // Makes the running stream fault at its next command. Safe from any thread.
  void interrupt() { interrupted_ = true; }

  // An observer must be removed before it is destroyed.
  void add_observer(DeviceObserver& observer);
  void remove_observer(DeviceObserver& observer);

 protected:
  explicit Device(const NpuConfig& config);

  virtual std::uint32_t read_register(std::uint32_t offset) = 0;
  virtual void write_register(std::uint32_t offset, std::uint32_t value) = 0;
  virtual void run(std::uint64_t cycle_limit) = 0;
  // For run_for(). Unless it is overridden, streams take no time.
  virtual std::optional<std::uint64_t> run_bounded(std::uint64_t cycles, std::uint64_t cycle_limit);

  const std::vector<DeviceObserver*>& observers() const { return observers_; }
  const std::atomic<bool>& interrupted() const { return interrupted_; }

 private:
  NpuConfig config_;
  std::vector<DeviceObserver*> observers_;
  Memory memory_;
  std::atomic<bool> interrupted_ = false;
};

// Fast mode: runs each command to completion in stream order, and counts no cycles. Large
// operations are shared among `threads`, with the same bytes as one.
std::unique_ptr<Device> make_fast_device(const NpuConfig& config, int threads = 1);

}  // namespace npusim
