#pragma once

#include <memory>
#include <mutex>

namespace sc_core {
class sc_simcontext;
}

namespace npusim::sim {

// Call these around fork(), in both processes. The first waits until no other thread is inside a
// kernel, since that thread would be missing in the child.
void pause_kernels();
void resume_kernels(bool in_child);

// A SystemC kernel of one's own. The standard allows one per process, elaborated once, so this uses
// an internal of the Accellera library: the pointer to the current simulation context.
class PrivateKernel {
 public:
  PrivateKernel();
  // Its modules must be gone.
  ~PrivateKernel();
  PrivateKernel(const PrivateKernel&) = delete;
  PrivateKernel& operator=(const PrivateKernel&) = delete;

  // While one lives, SystemC's calls go to this kernel, and other threads wait for their turn.
  class Scope {
   public:
    explicit Scope(const PrivateKernel& kernel) : Scope(kernel.context_.get()) {}
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    friend class PrivateKernel;
    explicit Scope(sc_core::sc_simcontext* context);

    std::lock_guard<std::recursive_mutex> lock_;
    sc_core::sc_simcontext* outer_;
  };

 private:
  std::unique_ptr<sc_core::sc_simcontext> context_;
};

}  // namespace npusim::sim
