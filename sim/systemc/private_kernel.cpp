#include "sim/systemc/private_kernel.h"

#include <sysc/kernel/sc_cor.h>

#include <new>
#include <systemc>
#include <utility>

// The SystemC library needs this symbol to load, even in a program with a main() of its own. A
// platform's sc_main() takes its place.
extern "C" __attribute__((weak, visibility("default"))) int sc_main(int /*argc*/, char** /*argv*/) {
  return 1;
}

namespace npusim::sim {
namespace {

std::recursive_mutex& kernel_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

// An explicit instantiation may name a private member, which is the only way to reach this one.
sc_core::sc_cor_pkg*& coroutine_package(sc_core::sc_simcontext& context);
template <auto Member>
struct PackageAccess {
  friend sc_core::sc_cor_pkg*& coroutine_package(sc_core::sc_simcontext& context) {
    return context.*Member;
  }
};
template struct PackageAccess<&sc_core::sc_simcontext::m_cor_pkg>;

}  // namespace

void pause_kernels() { kernel_mutex().lock(); }

void resume_kernels(bool in_child) {
  if (!in_child) return kernel_mutex().unlock();
  // The child's thread has another id, so it cannot unlock what its parent locked.
  new (&kernel_mutex()) std::recursive_mutex;
}

PrivateKernel::Scope::Scope(sc_core::sc_simcontext* context)
    : lock_(kernel_mutex()), outer_(sc_core::sc_get_curr_simcontext()) {
  if (context != nullptr) sc_core::sc_curr_simcontext = context;
}

PrivateKernel::Scope::~Scope() { sc_core::sc_curr_simcontext = outer_; }

PrivateKernel::PrivateKernel() {
  const Scope scope(nullptr);
  context_ = std::make_unique<sc_core::sc_simcontext>();
}

PrivateKernel::~PrivateKernel() {
  const Scope scope(*this);
  // The kernel frees a cancelled notification only when it looks for the next one.
  sc_core::sc_pending_activity_at_future_time(context_.get());
  // SystemC 3.0 deletes its coroutine package before the threads, whose destructors use it.
  const std::unique_ptr<sc_core::sc_cor_pkg> package(
      std::exchange(coroutine_package(*context_), nullptr));
  context_.reset();
}

}  // namespace npusim::sim
