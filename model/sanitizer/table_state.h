#pragma once

#include <cstdint>

#include "model/core/family.h"
#include "model/sanitizer/byte_flags.h"
#include "model/sanitizer/finding_log.h"
#include "model/sanitizer/written_bytes.h"

namespace npusim {

// Tracks which bytes of SHRAM's table banks hold what a DMA put there.
class TableState {
 public:
  TableState(const NpuConfig& config, FindingLog& log);

  void reset();
  void run(const KernelOperation& op);
  void run(const DmaOperation& dma, const Footprint& footprint, const WrittenBytes& written);

 private:
  struct Destroyer {
    std::string_view name;
    std::uint32_t offset = 0;
  };

  void check_cores(const KernelOperation& op, ByteRange used);

  const NpuConfig& config_;
  const OnChipMemory& on_chip_;
  FindingLog& log_;
  ByteFlags loaded_;
  ByteFlags on_first_core_only_;
  RangeMap<Destroyer> destroyers_;  // means nothing where a byte is loaded
};

}  // namespace npusim
