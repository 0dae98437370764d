// What the hardware orders by itself, and what a stream must order with waits and BLOCKDEP. The
// sanitizer checks streams by these rules, and the code generator writes streams by them.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/core/byte_set.h"

namespace npusim {

// The bytes that a command touches for one purpose.
struct Operand {
  // clang-format off
  enum class Role {
    Ifm, Ifm2, Weights, Scales, Table, DmaSource, Ofm, Buffers, DmaDestination, DmaIndex,
  };
  // clang-format on
  Role role = Role::Ifm;
  bool shram = false;
  ByteSet bytes;

  bool written() const {
    switch (role) {
      case Role::Ofm:
      case Role::Buffers:
      case Role::DmaDestination:
        return true;
      case Role::Ifm:
      case Role::Ifm2:
      case Role::Weights:
      case Role::Scales:
      case Role::Table:
      case Role::DmaSource:
      case Role::DmaIndex:
        break;
    }
    return false;
  }
};
std::string_view to_string(Operand::Role role);  // "IFM", "scale records"

// Everything that a command touches, at resolved addresses: regions that do not alias need bases
// that lie apart.
struct Footprint {
  Footprint(const NpuConfig& config, const KernelOperation& op);
  explicit Footprint(const DmaOperation& dma);

  const Operand* find(Operand::Role role) const;

  Wait::Queue queue;
  std::uint32_t offset;
  std::string_view name;  // "conv", "dma"
  std::vector<Operand> operands;
  bool continues_chain = false;  // so it and the command before count as one
};

// A command that shares bytes with an earlier one, and the weakest wait that orders them.
struct Hazard {
  Wait wait;
  std::uint32_t earlier_offset = 0;
  std::string_view earlier_name;
  Operand::Role earlier_role = Operand::Role::Ofm;
  Operand::Role later_role = Operand::Role::Ifm;
  ByteRange bytes;
  bool shram = false;
};

// The commands that may still be running, as far as program order tells.
class InFlight {
 public:
  explicit InFlight(const NpuConfig& config);

  // What `next` would race with. Call it again after the wait: there may be one for each queue.
  // Feature maps between kernel operations are left to BLOCKDEP.
  std::optional<Hazard> hazard(const Footprint& next) const;
  void issue(Footprint next);
  void wait(const Wait& wait);
  void drain();
  // Whether the last kernel operation may be unfinished, so that BLOCKDEP matters.
  bool kernel_running() const { return !kernels_.empty(); }

 private:
  int kernel_limit_;
  int dma_limit_;
  bool dmas_run_in_order_;
  std::vector<Footprint> kernels_;  // oldest first
  std::vector<Footprint> dmas_;
};

// Why a BLOCKDEP above `safe` would let an operation start too early.
struct BlockHazard {
  int safe = 0;
  Operand::Role role = Operand::Role::Ifm;  // of the later operation; Buffers overrun a table
  ByteRange bytes;
};

// How finely the hardware cuts a block into jobs is not fully known. Vela's Python core counts on a
// job for each 8x8 part of a large kernel, and for each 8 channels of a 32-bit REDUCE_SUM. A
// checker has to allow that, and a code generator had better not rely on it.
enum class JobExtent { Largest, Smallest };

// A family's part in these rules.
class OrderingRules {
 public:
  virtual ~OrderingRules() = default;

  virtual int kernels_in_flight() const = 0;
  virtual int max_block_dependency() const = 0;
  // If not, a DMA_WAIT must stand between two that share a written byte.
  virtual bool dmas_run_in_order() const { return true; }
  // The elements of the IFM or IFM2 that an operation's job reads. Empty past its last job.
  virtual Box job_input(const NpuConfig& config, const KernelOperation& op, Operand::Role role,
                        int job, JobExtent extent) const = 0;
};

// For consecutive kernel operations. Empty if every BLOCKDEP up to `limit` is safe.
std::optional<BlockHazard> block_hazard(const NpuConfig& config, const KernelOperation& earlier,
                                        const KernelOperation& later, int limit, JobExtent extent);
// The largest BLOCKDEP that is safe for them.
int max_block_dependency(const NpuConfig& config, const KernelOperation& earlier,
                         const KernelOperation& later);

}  // namespace npusim
