#include "tools/python/bindings/threads.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "conformance/bench/workers.h"
#include "sim/systemc/private_kernel.h"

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

// How long the interpreter's exit waits for calls that cannot be interrupted.
constexpr std::chrono::seconds kExitPatience{3};

std::atomic<int> native_calls = 0;
thread_local int own_native_calls = 0;
std::atomic<bool> exiting = false;
thread_local bool is_exiting_thread = false;
std::atomic<bool> abandoned_calls = false;
// Python runs signal handlers on its main thread alone. A worker that the library forks has another
// id, and must never ask for the GIL.
std::atomic<pid_t> main_thread = getpid();

[[noreturn]] void raise_system_exit() {
  PyErr_SetNone(PyExc_SystemExit);
  throw pybind11::error_already_set();
}

void poll_signals() {
  const auto now = std::chrono::steady_clock::now();
  if (signal_exception || now < next_signal_check) return;
  next_signal_check = now + kSignalCheckInterval;
  if (gettid() != main_thread) return;
  const pybind11::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) signal_exception.emplace();
}

void wait_for_native_calls() {
  is_exiting_thread = true;
  exiting = true;
  const pybind11::gil_scoped_release release;
  const auto end = std::chrono::steady_clock::now() + kExitPatience;
  while (native_calls > own_native_calls && std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  abandoned_calls = native_calls > own_native_calls;
}

// No other thread may hold a lock at a fork, as that thread is missing in the child.
void before_fork() {
  const pybind11::gil_scoped_release release;
  tensor_mutex().lock();
  sim::pause_kernels();
}

void after_fork(bool in_child) {
  sim::resume_kernels(in_child);
  if (!in_child) return tensor_mutex().unlock();
  new (&tensor_mutex()) std::recursive_mutex;
  native_calls = own_native_calls;
  main_thread = getpid();
}

}  // namespace

NativeCall::NativeCall() {
  if (must_leave()) raise_system_exit();
  ++own_native_calls;
  ++native_calls;
}

NativeCall::~NativeCall() {
  --native_calls;
  --own_native_calls;
}

bool must_leave() { return exiting && !is_exiting_thread; }

bool may_delete() { return !must_leave() && !abandoned_calls; }

void bind_process_hooks(pybind11::module_& module) {
  module.def("wait_for_native_calls", &wait_for_native_calls);
  module.def("before_fork", &before_fork);
  module.def("after_fork", &after_fork);
  module.def("end_with_parent", &conformance::end_with_parent);
}

WithoutGil::WithoutGil() : exceptions_(std::uncaught_exceptions()), thread_(PyEval_SaveThread()) {}

WithoutGil::~WithoutGil() noexcept(false) {  // NOLINT(bugprone-exception-escape)
  // The exit no longer waits for this call, and taking the GIL now would end the thread by force.
  while (abandoned_calls && !is_exiting_thread) pause();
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
    poll_signals();
    if (signal_exception || must_leave()) device_.interrupt();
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
  poll_signals();
  if (!signal_exception && !must_leave()) return;
  while (abandoned_calls && !is_exiting_thread) pause();
  const pybind11::gil_scoped_acquire acquire;
  if (restore_signal_exception()) throw pybind11::error_already_set();
}

bool restore_signal_exception() {
  auto exception = std::exchange(signal_exception, std::nullopt);
  if (exception) {
    exception->restore();
  } else if (must_leave()) {
    PyErr_SetNone(PyExc_SystemExit);
  }
  return exception || must_leave();
}

}  // namespace npusim::python
