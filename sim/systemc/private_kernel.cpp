#include "sim/systemc/private_kernel.h"

#include <systemc>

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

}  // namespace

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
  context_.reset();
}

}  // namespace npusim::sim
