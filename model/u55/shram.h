// How an operation's blocks use the shared RAM, in banks of 1 KiB.
#pragma once

#include <npusim/model/operation.h>

#include <optional>
#include <string>

#include "model/core/family.h"
#include "model/u55/jobs.h"

namespace npusim::u55 {

inline constexpr int kShramBankBytes = 1024;
inline constexpr int kFirstIfmBank = 2;  // after the output buffers
inline constexpr int kTableBanks = 2;

// The banks that each pair of buffers needs, before rounding to the configuration's granules.
struct ShramDemand {
  int ifm = 0;
  int ifm2 = 0;
  int accumulators = 0;
};

// On 16 KiB parts an operation without a table may use the table banks, and so destroys the tables.
bool destroys_tables(const NpuConfig& config, const KernelOperation& op);
// The bank after the last one that the operation's buffers may use.
int end_of_buffers(const NpuConfig& config, const KernelOperation& op);
// The IFM elements that one job holds in SHRAM.
Shape3 ifm_block(const NpuConfig& config, const KernelOperation& op);
ShramDemand shram_demand(const NpuConfig& config, const KernelOperation& op);

// A layout for op.block with Vela's granules, or none if the block does not fit.
std::optional<ShramLayout> allocate_shram(const NpuConfig& config, const KernelOperation& op);
// Why op.shram cannot hold op.block, or nothing if it can. Granules are not enforced.
std::optional<std::string> shram_problem(const NpuConfig& config, const KernelOperation& op);

const OnChipMemory& shram();

}  // namespace npusim::u55
