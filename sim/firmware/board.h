// The Corstone boards, as data. Source: Arm's ML evaluation kit and ethos-u-core-platform.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/memory.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::sim::firmware {

// Below DDR, everything also answers at its address plus this.
inline constexpr std::uint32_t kSecureAlias = 0x1000'0000;
inline constexpr std::uint32_t kDdrAddress = 0x6000'0000;
inline constexpr std::uint32_t kWindowBytes = 0x1000;
inline constexpr int kUartCount = 3;

constexpr std::uint64_t non_secure(std::uint64_t address) {
  return address < kDdrAddress ? address & ~std::uint64_t{kSecureAlias} : address;
}

struct Ram {
  std::string_view name;
  std::uint32_t address = 0;
  std::uint32_t bytes = 0;
  bool npu_reaches = true;

  ByteRange range() const { return {address, std::uint64_t{address} + bytes}; }
};

// Addresses are the non-secure ones, except that of the vector table.
struct Board {
  // A device of QEMU's board that this one has at another address.
  struct Mirror {
    std::uint32_t address = 0;
    std::uint32_t qemu_address = 0;
  };

  std::string_view name;
  std::vector<std::string_view> products;  // the NPUs that it takes: "u55"
  std::string_view default_npu;
  bool cortex_m85 = false;
  std::vector<Ram> memories;  // ITCM and DTCM come first
  std::uint32_t vector_table = 0;
  std::uint32_t npu = 0;
  int npu_irq = 0;
  // A window with a timing adapter every 0x200 bytes. The first is for AXI0.
  std::optional<std::uint32_t> adapters;
  std::uint32_t axi1_adapter_offset = 0;
  std::uint32_t uart0 = 0;  // the others follow, a window apart
  std::optional<std::uint32_t> display;
  std::vector<Mirror> mirrors;

  // The memory that holds the address under either alias, or null.
  const Ram* ram_at(std::uint64_t address) const;
  // "ITCM at 0x0 (512 KiB), ..."
  std::string memory_list() const;
  // Throws Error if the board does not come with this NPU.
  void require_npu(const NpuConfig& config) const;
};

// Takes "corstone-300", in any letter case. Throws Error.
const Board& board_named(std::string_view name);

}  // namespace npusim::sim::firmware
