// The part of a Verilated unit that does not depend on its ports.
#pragma once

#include <verilated.h>
#include <verilated_save.h>
#include <verilated_vcd_c.h>

#include <memory>
#include <string>

#include "abi.h"

namespace npusim::rtl_abi {

class Instance {
 public:
  explicit Instance(std::uint32_t seed);
  virtual ~Instance();

  static void destroy(void* instance);
  static const char* tick(void* instance, const std::uint32_t* inputs, std::uint32_t* outputs,
                          std::uint64_t time);
  static void trace(void* instance, Sink sink);
  static void flush(void* instance);
  static void save(void* instance, Sink sink);
  static void restore(void* instance, const char* bytes, std::size_t count);

 protected:
  VerilatedContext* context() { return &context_; }

 private:
  struct Waves;
  class Saver;

  virtual void settle(const std::uint32_t* inputs, std::uint32_t* outputs) = 0;
  virtual void rise() = 0;
  virtual void attach(VerilatedVcdC& vcd) = 0;
  virtual void write_state(VerilatedSerialize& /*stream*/) {}
  virtual void read_state(VerilatedDeserialize& /*stream*/) {}
  virtual void end() = 0;

  VerilatedContext context_;
  std::unique_ptr<Waves> waves_;
  std::unique_ptr<Saver> saver_;
  std::string failure_;
};

}  // namespace npusim::rtl_abi
