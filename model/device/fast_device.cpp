#include <fmt/format.h>
#include <npusim/model/device.h>

#include <utility>

#include "model/core/family.h"
#include "model/core/limits.h"
#include "model/core/register_file.h"
#include "model/datapath/datapath.h"
#include "model/device/kernel_runner.h"

namespace npusim {
namespace {

constexpr int kMostThreads = 256;

class FastDevice final : public Device {
 public:
  FastDevice(const NpuConfig& config, int threads)
      : Device(config),
        family_(family_of(config)),
        registers_(config),
        frontend_(family_.make_frontend(config)),
        datapath_(config),
        address_space_(memory(), setup_),
        runner_(family_.weights(), threads) {}

  bool irq() const override { return registers_.irq(); }
  const std::optional<Fault>& fault() const override { return registers_.fault(); }

 private:
  using Request = RegisterFile::Request;

  std::uint32_t read_register(std::uint32_t offset) override { return registers_.read(offset); }

  void write_register(std::uint32_t offset, std::uint32_t value) override {
    const Request request = registers_.write(offset, value);
    if (request == Request::Reset) {
      frontend_->reset();
      datapath_.reset();
    }
    if (request != Request::None) pending_ = request;
  }

  void run(std::uint64_t cycle_limit) override {
    if (!registers_.running()) return;
    try {
      open_stream();
      // An IRQ command lets the host in while the stream is still running.
      while (registers_.running() && !step(cycle_limit)) {
      }
    } catch (const DeviceFault& error) {
      registers_.fail(error.fault());
    } catch (...) {
      runner_.wait();
      throw;
    }
    runner_.wait();
    registers_.set_result_flag(datapath_.result_flag());
    if (registers_.running()) return;
    const Fault* ending = fault() ? &*fault() : nullptr;
    for (DeviceObserver* observer : observers()) observer->on_stream_end(ending);
  }

  // The host may have unmapped the stream since the last call, so it is resolved each time.
  void open_stream() {
    const Request request = std::exchange(pending_, Request::None);
    if (request != Request::None) {
      setup_ = registers_.setup();
      cycles_ = 0;
      for (DeviceObserver* observer : observers()) observer->on_stream_start(setup_);
    }
    const std::span<const std::uint8_t> stream(
        address_space_.resolve(
            {.what = "command stream", .range = {setup_.address, setup_.address + setup_.bytes}}),
        setup_.bytes);
    request == Request::Start ? frontend_->start(setup_, stream)
                              : frontend_->resume(setup_, stream);
  }

  // Runs one command, and returns whether it raised the IRQ.
  bool step(std::uint64_t cycle_limit) {
    if (registers_.stop_requested()) {
      registers_.stop(0);
      return true;
    }
    const Command& command = frontend_->next();
    registers_.set_read_offset(frontend_->read_offset());
    try {
      if (interrupted()) throw interrupted_fault();
      cycles_ += family_.minimum_cycles(config(), command);
      if (cycles_ > cycle_limit) throw cycle_limit_fault(cycle_limit);
      if (const auto* dma = std::get_if<DmaOperation>(&command); dma != nullptr && dma->index) {
        runner_.wait();
        frontend_->read_indices(address_space_);
      }
      for (DeviceObserver* observer : observers()) observer->on_issue(command);
      if (const auto* signal = std::get_if<Signal>(&command)) return obey(*signal, cycle_limit);
      execute(command);
      return false;
    } catch (const DeviceFault& error) {
      throw DeviceFault(located(error.fault(), command));
    }
  }

  bool obey(const Signal& signal, std::uint64_t cycle_limit) {
    if (signal.kind == Signal::Kind::Branch) {
      runner_.wait();
      frontend_->branch(signal, datapath_.result_flag(), cycle_limit);
      registers_.set_read_offset(frontend_->read_offset());
      return false;
    }
    if (signal.kind == Signal::Kind::Stop) registers_.stop(signal.mask);
    if (signal.kind == Signal::Kind::Irq) registers_.raise_irq(signal.mask);
    if (signal.kind == Signal::Kind::PmuMask) registers_.pmu().mask(signal.mask);
    return signal.kind != Signal::Kind::PmuMask;
  }

  void execute(const Command& command) {
    runner_.wait_before(command);
    if (const auto* op = std::get_if<KernelOperation>(&command)) {
      const Kernel kernel = datapath_.prepare(*op, address_space_);
      // Observers must see each result before the next command.
      if (observers().empty() && runner_.try_in_background(kernel)) return;
      if (const auto undefined = runner_.run(kernel)) {
        for (DeviceObserver* observer : observers()) observer->on_undefined_result(*op, *undefined);
      }
      if (op->ofm.storage == MapStorage::Chain) {
        for (DeviceObserver* observer : observers()) {
          observer->on_chained_result(*op, kernel.chained_result());
        }
      }
    } else if (const auto* dma = std::get_if<DmaOperation>(&command)) {
      datapath_.transfer(*dma, address_space_);
    } else {
      return;  // a wait finds everything finished
    }
    for (DeviceObserver* observer : observers()) observer->on_complete(command);
  }

  const Family& family_;
  RegisterFile registers_;
  std::unique_ptr<Frontend> frontend_;
  Datapath datapath_;
  StreamSetup setup_;
  MemoryAddressSpace address_space_;
  KernelRunner runner_;
  Request pending_ = Request::None;
  std::uint64_t cycles_ = 0;  // a lower bound, for the limit alone
};

}  // namespace

std::unique_ptr<Device> make_fast_device(const NpuConfig& config, int threads) {
  if (threads < 1 || threads > kMostThreads) {
    throw Error(fmt::format("the number of threads is {}; use 1 to {}", threads, kMostThreads));
  }
  return std::make_unique<FastDevice>(config, threads);
}

}  // namespace npusim
