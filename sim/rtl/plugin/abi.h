// What npusim sees of a Verilated module. Only plain data and functions cross it, so a plug-in may
// come from another compiler or Verilator than npusim did. Any change needs a new version.
#pragma once

#include <cstddef>
#include <cstdint>

namespace npusim::rtl_abi {

inline constexpr std::uint32_t kVersion = 1;
// A function without arguments that returns const Plugin*.
inline constexpr const char* kEntryName = "npusim_rtl_plugin";

// All inputs but the clock form one frame of 32-bit words, and all outputs another. Each port
// starts a new word, lowest bits first.
struct Port {
  const char* name;
  std::uint32_t bits;
  std::uint32_t is_output;
  std::uint32_t word;
};

struct Sink {
  void (*write)(void* context, const char* bytes, std::size_t count);
  void* context;
};

struct Module {
  const Port* ports;
  std::uint32_t port_count;
  std::uint32_t input_words;
  std::uint32_t output_words;

  // Registers start with random bits from the seed.
  void* (*create)(std::uint32_t seed);
  void (*destroy)(void* instance);
  // Applies the inputs, samples the outputs, and then raises the clock. `time` counts cycles.
  // Returns null, or the text of a failed assertion.
  const char* (*tick)(void* instance, const std::uint32_t* inputs, std::uint32_t* outputs,
                      std::uint64_t time);
  // Sends VCD text to the sink from now on, ten time units a cycle. Once for an instance.
  void (*trace)(void* instance, Sink sink);
  void (*flush)(void* instance);
  // Copy the whole state out and in. Both are null in a build for coverage.
  void (*save)(void* instance, Sink sink);
  void (*restore)(void* instance, const char* bytes, std::size_t count);
};

struct Plugin {
  std::uint32_t version;
  std::uint32_t module_count;  // one for each set of parameters
  const char* unit;
  const Module* modules;
};

}  // namespace npusim::rtl_abi
