#include "sim/firmware/board.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cctype>

#include "model/base/text.h"
#include "model/core/family.h"

namespace npusim::sim::firmware {
namespace {

std::vector<Board> make_boards() {
  constexpr std::uint32_t kKiB = 1024;
  constexpr std::uint32_t kMiB = 1024 * kKiB;
  const Ram small_itcm = {"ITCM", 0, 32 * kKiB, false};
  const Ram small_dtcm = {"DTCM", 0x2000'0000, 32 * kKiB, false};
  const Ram large_isram = {"ISRAM", 0x2100'0000, 4 * kMiB};
  const Ram qspi = {"QSPI", 0x2800'0000, 8 * kMiB};
  const Ram ddr = {"DDR", kDdrAddress, 2048 * kMiB};

  const Board corstone_300 = {.name = "corstone-300",
                              .products = {"u55", "u65"},
                              .default_npu = "u55-128",
                              .memories = {{"ITCM", 0, 512 * kKiB, false},
                                           {"DTCM", 0x2000'0000, 512 * kKiB, false},
                                           {"SRAM", 0x0100'0000, kMiB},
                                           {"ISRAM", 0x2100'0000, 2 * kMiB},
                                           qspi,
                                           ddr},
                              .vector_table = 0x1000'0000,
                              .npu = 0x4810'2000,
                              .npu_irq = 56,
                              .adapters = 0x4810'3000,
                              .axi1_adapter_offset = 0x200,
                              .uart0 = 0x4930'3000};
  const Board corstone_310 = {
      .name = "corstone-310",
      .products = {"u55", "u65"},
      .default_npu = "u55-128",
      .cortex_m85 = true,
      .memories = {small_itcm, small_dtcm, {"SRAM", 0x0100'0000, 2 * kMiB}, large_isram, qspi, ddr},
      .vector_table = 0x1100'0000,
      .npu = 0x4000'4000,
      .npu_irq = 16,
      .uart0 = 0x4930'3000};
  const Board corstone_320 = {.name = "corstone-320",
                              .products = {"u85"},
                              .default_npu = "u85-256",
                              .cortex_m85 = true,
                              .memories = {small_itcm,
                                           small_dtcm,
                                           {"boot ROM", 0x0100'0000, 128 * kKiB},
                                           {"SRAM", 0x0200'0000, 2 * kMiB},
                                           large_isram,
                                           qspi,
                                           ddr},
                              .vector_table = 0x1100'0000,
                              .npu = 0x4000'4000,
                              .npu_irq = 16,
                              .adapters = 0x4000'6000,
                              .axi1_adapter_offset = 0x800,
                              .uart0 = 0x4820'3000,
                              .display = 0x4031'0000,
                              // The SCC and the FPGA's I/O block.
                              .mirrors = {{0x4820'0000, 0x4930'0000}, {0x4820'2000, 0x4930'2000}}};
  // Source: the kit gives it the map of the Corstone-320.
  Board corstone_315 = corstone_320;
  corstone_315.name = "corstone-315";
  corstone_315.products = {"u65"};
  corstone_315.default_npu = "u65-256";
  return {corstone_300, corstone_310, corstone_315, corstone_320};
}

}  // namespace

const Ram* Board::ram_at(std::uint64_t address) const {
  const std::uint64_t plain = non_secure(address);
  const auto found = std::ranges::find_if(memories, [&](const Ram& ram) {
    return ram.range().contains({plain, plain + 1});
  });
  return found == memories.end() ? nullptr : &*found;
}

std::string Board::memory_list() const {
  std::vector<std::string> parts;
  parts.reserve(memories.size());
  for (const Ram& ram : memories) {
    parts.push_back(fmt::format("{} at {:#x} ({})", ram.name, ram.address, byte_size(ram.bytes)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void Board::require_npu(const NpuConfig& config) const {
  if (std::ranges::count(products, facts_of(config).name) != 0) return;
  throw Error(fmt::format("the {} takes an ethos-{}, not {}", name,
                          fmt::join(products, " or an ethos-"), config.name()));
}

const Board& board_named(std::string_view name) {
  static const std::vector<Board> boards = make_boards();
  std::vector<std::string_view> names;
  for (const Board& board : boards) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    if (std::ranges::equal(board.name, name, {}, {}, lower)) return board;
    names.push_back(board.name);
  }
  throw Error(fmt::format("unknown board '{}'; use one of {}", name, fmt::join(names, ", ")));
}

}  // namespace npusim::sim::firmware
