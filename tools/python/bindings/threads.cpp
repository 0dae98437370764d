#include "tools/python/bindings/threads.h"

#include <chrono>
#include <exception>
#include <optional>
#include <utility>

namespace npusim::python {
namespace {

// Taking the GIL from a busy thread costs about 5 ms.
constexpr std::chrono::milliseconds kSignalCheckInterval{100};

thread_local std::optional<pybind11::error_already_set> signal_exception;
thread_local std::chrono::steady_clock::time_point next_signal_check;

std::recursive_mutex& tensor_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

}  // namespace

WithoutGil::WithoutGil() : exceptions_(std::uncaught_exceptions()), thread_(PyEval_SaveThread()) {}

WithoutGil::~WithoutGil() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  PyEval_RestoreThread(thread_);
  if (std::uncaught_exceptions() == exceptions_ && restore_signal_exception()) {
    throw pybind11::error_already_set();
  }
}

TensorLock::TensorLock() : lock_(tensor_mutex(), std::try_to_lock) {
  if (lock_) return;
  const pybind11::gil_scoped_release release;
  lock_.lock();
}

class SignalWatch::Observer final : public DeviceObserver {
 public:
  explicit Observer(Device& device) : device_(device) {}

  void on_issue(const Command& /*command*/) override {
    const auto now = std::chrono::steady_clock::now();
    if (!signal_exception && now >= next_signal_check) {
      next_signal_check = now + kSignalCheckInterval;
      const pybind11::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() != 0) signal_exception.emplace();
    }
    if (signal_exception) device_.interrupt();
  }

 private:
  Device& device_;
};

SignalWatch::SignalWatch() = default;
SignalWatch::~SignalWatch() = default;

void SignalWatch::watch(Device& device) {
  device.add_observer(*observers_.emplace_back(std::make_unique<Observer>(device)));
}

void check_signals() {
  const pybind11::gil_scoped_acquire acquire;
  if (restore_signal_exception() || PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

bool restore_signal_exception() {
  auto exception = std::exchange(signal_exception, std::nullopt);
  if (exception) exception->restore();
  return exception.has_value();
}

}  // namespace npusim::python
