#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace npusim {

struct Shape3 {
  int height = 1;
  int width = 1;
  int depth = 1;

  std::int64_t elements() const { return std::int64_t{height} * width * depth; }
  bool operator==(const Shape3&) const = default;
};

enum class Product { U55, U65, U85 };

inline constexpr int kRegionCount = 8;

// One of the hardware configurations.
struct NpuConfig {
  Product product = Product::U55;
  int macs = 128;  // of all cores together
  int cores = 1;
  int shram_kib = 24;              // of each core; a stream addresses only the tables of a U85
  Shape3 micro_block = {1, 2, 8};  // on a U85, each operation picks one of several
  int dmas_in_flight = 1;
  int address_bits = 32;
  int axi_beat_bytes = 8;

  // Takes "ethos-u55-128" or "U55-128", in any letter case. Throws Error.
  static NpuConfig from_name(std::string_view name);
  // Takes the CONFIG register, as a driver payload states it. Throws Error.
  static NpuConfig from_config_word(std::uint32_t word);
  static std::span<const NpuConfig> all();

  std::string name() const;  // "ethos-u55-128"
  std::uint32_t config_word() const;
  int shram_bytes() const { return shram_kib * 1024; }
  // The SHRAM byte at which lookup table `index` starts.
  int table_address(int index) const { return (shram_kib - 2) * 1024 + 256 * index; }

  bool operator==(const NpuConfig&) const = default;
};

// Where the stream and regions 0 to 2 live, as in Vela's memory modes.
enum class MemoryMode { SharedSram, DedicatedSram, SramOnly };

// Takes "shared-sram" or Vela's "Shared_Sram". Throws Error.
MemoryMode memory_mode_from_name(std::string_view name);
std::string_view to_string(MemoryMode mode);
MemoryMode default_memory_mode(const NpuConfig& config);

}  // namespace npusim
