// All that differs between NPU families. Code outside a family's folder asks here, and never tests
// which product it has. The calls are made once for each command or stream, not for each element.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/command_set.h"
#include "model/core/frontend.h"
#include "model/core/hazards.h"
#include "model/core/register_map.h"
#include "model/core/weight_source.h"

namespace npusim {

// What all configurations of one product have in common.
struct ProductFacts {
  std::string_view name;  // "u55"
  // The bits of CONFIG that name the product, and the newest architecture that it runs.
  std::uint32_t number = 0;
  std::uint32_t architecture_major = 0;
  std::uint32_t architecture_minor = 0;
  std::uint32_t payload_id = 0;  // the architecture that Vela asks for in a payload
  MemoryMode default_memory_mode = MemoryMode::SharedSram;
  bool writes_external_memory = true;  // through AXI1
  int dma_alignment = 1;   // of both addresses and the length of a DMA between regions, in bytes
  int dma_dimensions = 1;  // the most that a side may have
  bool has_indexed_dma = false;
  bool multiplies_matrices = false;  // OpKind::MatMul
  bool transposes = false;           // FeatureMap::axis_order, and OpKind::NoPool for 32 bits
};

// What is wrong with a command, in words for a finding.
struct CommandProblem {
  std::string problem;
  std::string fix;
};
using BufferProblem = CommandProblem;

// The memory inside the NPU that a stream can address: its lookup tables, and on some families the
// buffers of operations. Ranges are bytes of that memory.
class OnChipMemory {
 public:
  virtual ~OnChipMemory() = default;

  virtual std::uint64_t bytes(const NpuConfig& config) const = 0;
  virtual ByteRange all_tables(const NpuConfig& config) const = 0;
  // The operation's own table; empty, but at a valid address, if it has none.
  virtual ByteRange table(const NpuConfig& config, const KernelOperation& op) const = 0;
  // What the operation's buffers may fill. A table in there is destroyed.
  virtual ByteRange buffers(const NpuConfig& config, const KernelOperation& op) const = 0;
  virtual std::optional<BufferProblem> buffer_problem(const NpuConfig& config,
                                                      const KernelOperation& op) const = 0;
};

class Family {
 public:
  virtual ~Family() = default;

  virtual std::span<const NpuConfig> configs() const = 0;
  virtual const ProductFacts& facts(const NpuConfig& config) const = 0;
  virtual std::uint32_t config_word(const NpuConfig& config) const = 0;

  virtual const isa::CommandSet& commands() const = 0;
  virtual std::unique_ptr<Frontend> make_frontend(const NpuConfig& config) const = 0;
  // Every SET command that the command depends on, and then its action. Throws Error if a value
  // does not fit its register.
  virtual std::vector<isa::CodedValue> encode(const NpuConfig& config,
                                              const Command& command) const = 0;
  // Throws the DeviceFault that the front end would give for the command.
  virtual void validate(const NpuConfig& config, const StreamSetup& setup,
                        const Command& command) const = 0;
  // Why the hardware has no defined result for a command that passes validate(). Each problem
  // continues a sentence such as "the add at 0x1c".
  virtual std::vector<CommandProblem> undefined(const NpuConfig& /*config*/,
                                                const Command& /*command*/) const {
    return {};
  }
  // What a user should know about a stream that runs: where it leaves the hardware's limits, and
  // what the model does there.
  virtual std::vector<std::string> notes(const NpuConfig& /*config*/,
                                         std::span<const std::uint32_t> /*words*/) const {
    return {};
  }
  // Throws Error for a payload that is this family's, but whose CONFIG word says otherwise.
  virtual void check_payload(std::uint32_t /*config_word*/,
                             std::span<const std::uint32_t> /*words*/) const {}
  // No system runs the command in fewer cycles. Both modes use it to refuse endless work at once.
  virtual std::uint64_t minimum_cycles(const NpuConfig& config, const Command& command) const = 0;

  virtual const RegisterMap& registers(const NpuConfig& config) const = 0;
  virtual const WeightSource& weights() const = 0;
  virtual const OnChipMemory& on_chip() const = 0;
  virtual const OrderingRules& ordering() const = 0;
};

// The registry, in model/families.cpp.
std::span<const Family* const> families();
const Family& family_of(const NpuConfig& config);

inline const ProductFacts& facts_of(const NpuConfig& config) {
  return family_of(config).facts(config);
}

inline const RegisterMap& registers_of(const NpuConfig& config) {
  return family_of(config).registers(config);
}

// The configuration that a driver payload's CONFIG and ID words ask for. Throws Error.
NpuConfig config_of_payload(std::uint32_t config_word, std::uint32_t id);

}  // namespace npusim
