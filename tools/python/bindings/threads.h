// Running C++ beside Python's threads and signals.
//
// A running timed device holds SystemC's one lock and takes the GIL to check for signals. So
// whatever makes, drives or destroys a device must release the GIL first, or the two deadlock.
#pragma once

#include <npusim/model/device.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <mutex>
#include <vector>

namespace npusim::python {

// Marks a call that may let go of the GIL. The interpreter would end a daemon thread in the midst
// of one, which aborts the process. So at exit such calls are interrupted and waited for, and from
// then on they raise SystemExit, with which a thread ends quietly.
class NativeCall {
 public:
  NativeCall();
  ~NativeCall();
  NativeCall(const NativeCall&) = delete;
  NativeCall& operator=(const NativeCall&) = delete;
};

// Whether this thread must leave devices alone, since the interpreter is ending.
bool must_leave();

// Binds the hooks that the package calls at exit and around a fork.
void bind_process_hooks(pybind11::module_& module);

// Releases the GIL while it lives. If a signal handler raised in that time, and the call went on
// to succeed, the destructor throws the handler's exception.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil() noexcept(false);  // NOLINT(bugprone-exception-escape)
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  NativeCall call_;
  int exceptions_;
  PyThreadState* thread_;
};

// A context is for one thread at a time, yet any Python thread may use a tensor or drop the last
// reference to one. All of that happens under this one lock, which nobody waits for with the GIL.
class TensorLock {
 public:
  TensorLock();

 private:
  NativeCall call_;
  std::unique_lock<std::recursive_mutex> lock_;
};

// False if a thread may still be using devices while the process ends, which frees them anyway.
bool may_delete();

struct LockedDelete {
  template <typename T>
  void operator()(T* object) const {
    if (!may_delete()) return;
    const TensorLock lock;
    const pybind11::gil_scoped_release release;
    delete object;
  }
};

// A class whose objects keep a device alive.
template <typename T>
using LockedClass = pybind11::class_<T, std::unique_ptr<T, LockedDelete>>;
// For calls that only touch tensors, and for those that may also run the device.
using Locked = pybind11::call_guard<TensorLock>;
using OnDevice = pybind11::call_guard<TensorLock, WithoutGil>;
// For long calls that involve no tensor.
using Unlocked = pybind11::call_guard<WithoutGil>;

// Runs Python's signal handlers now and then while devices work, and interrupts the device if one
// raises. It must outlive the devices.
class SignalWatch {
 public:
  SignalWatch();
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  void watch(Device& device);

 private:
  class Observer;
  std::vector<std::unique_ptr<Observer>> observers_;
};

// Throws what a signal handler has raised, or raises now. It takes the GIL if need be, at most
// ten times a second.
void check_signals();

// Makes the exception that a signal handler raised, if any, Python's current one. For a thread that
// must leave, that is SystemExit.
bool restore_signal_exception();

}  // namespace npusim::python
