// Turns a Verilated class into a Module. The build generates its `Ports`: the class, the table of
// ports, and two functions that copy the frames.
#pragma once

#if VM_COVERAGE
#include <unistd.h>
#include <verilated_cov.h>

#include <cstdlib>
#endif

#include <cstring>
#include <iterator>

#include "runtime.h"

namespace npusim::rtl_abi {

template <typename Signal>
void load_port(Signal& signal, const std::uint32_t* words) {
  if constexpr (sizeof(Signal) < sizeof(*words)) {
    signal = static_cast<Signal>(*words);
  } else {
    std::memcpy(static_cast<void*>(&signal), words, sizeof(Signal));
  }
}

template <typename Signal>
void store_port(const Signal& signal, std::uint32_t* words) {
  if constexpr (sizeof(Signal) < sizeof(*words)) {
    *words = signal;
  } else {
    std::memcpy(words, &signal, sizeof(Signal));
  }
}

template <typename Ports>
class VerilatedInstance final : public Instance {
 public:
  explicit VerilatedInstance(std::uint32_t seed) : Instance(seed), model_(context(), "TOP") {}

  static void* create(std::uint32_t seed) {
    return static_cast<Instance*>(new VerilatedInstance(seed));
  }

 private:
  void settle(const std::uint32_t* inputs, std::uint32_t* outputs) override {
    Ports::load(model_, inputs);
    model_.clk = 0;
    model_.eval();
    Ports::store(model_, outputs);
  }
  void rise() override {
    model_.clk = 1;
    model_.eval();
  }
  void attach(VerilatedVcdC& vcd) override { model_.trace(&vcd, 99); }

#if VM_COVERAGE
  void end() override {
    model_.final();
    const char* directory = std::getenv("NPUSIM_RTL_COVERAGE");
    if (directory == nullptr) return;
    std::string file = std::string(directory) + "/coverage-XXXXXX.dat";
    const int descriptor = mkstemps(file.data(), 4);
    if (descriptor < 0) return std::perror(directory);
    close(descriptor);
    context()->coveragep()->write(file.c_str());
  }
#else
  void end() override { model_.final(); }
  void write_state(VerilatedSerialize& stream) override { stream << model_; }
  void read_state(VerilatedDeserialize& stream) override { stream >> model_; }
#endif

  typename Ports::Model model_;
};

template <typename Ports>
constexpr Module make_module() {
  return {Ports::kPorts,
          static_cast<std::uint32_t>(std::size(Ports::kPorts)),
          Ports::kInputWords,
          Ports::kOutputWords,
          VerilatedInstance<Ports>::create,
          Instance::destroy,
          Instance::tick,
          Instance::trace,
          Instance::flush,
          VM_COVERAGE ? nullptr : Instance::save,
          VM_COVERAGE ? nullptr : Instance::restore};
}

}  // namespace npusim::rtl_abi
