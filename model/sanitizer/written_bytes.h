#pragma once

#include <npusim/model/sanitizer.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "model/core/hazards.h"
#include "model/sanitizer/byte_flags.h"
#include "model/sanitizer/dependence.h"
#include "model/sanitizer/finding_log.h"
#include "model/sanitizer/range_map.h"

namespace npusim {

// Tracks which bytes hold a defined value. Reading an undefined byte only makes the outputs that
// depend on it undefined; the read becomes a finding when one of those reaches a result.
class WrittenBytes {
 public:
  WrittenBytes(const NpuConfig& config, const Memory& memory, FindingLog& log);

  void map(ByteRange buffer);
  void unmap(ByteRange buffer);
  void define(ByteRange range);
  void undefine(ByteRange range);
  void host_read(ByteRange range);

  // These take commands whose operands are all mapped.
  void run(const KernelOperation& op, const Footprint& footprint);
  void run(const DmaOperation& dma, const Footprint& footprint);
  void branch_on_last_result();
  void start_stream(const StreamSetup& setup);
  void end_stream();

  std::optional<ByteRange> first_undefined(ByteRange range) const;

 private:
  // The read that an undefined value stems from.
  struct Origin {
    Finding finding;
    bool copied = false;  // by a DMA, which may well move padding along
  };
  using OriginPointer = std::shared_ptr<const Origin>;

  // What a mark stands for: a run of undefined input bytes.
  struct Source {
    ByteRange bytes;
    Operand::Role role;
    OriginPointer origin;
  };

  const ByteFlags* flags_at(std::uint64_t address) const;
  ByteFlags* flags_at(std::uint64_t address);
  std::optional<ByteRange> first_undefined(const ByteSet& bytes) const;
  void define(const ByteSet& bytes);
  void taint(ByteRange range, const OriginPointer& origin);

  void check_parameters(const KernelOperation& op);
  Source source_of(ByteRange bytes, Operand::Role role) const;
  Marks mark_undefined(const FeatureMap& map, Operand::Role role,
                       std::vector<Source>& sources) const;
  OriginPointer origin_of(const KernelOperation& op, const Source& source) const;
  void assign_origins(const KernelOperation& op, const Marks& marks, std::vector<Source>& sources);
  void taint_outputs(const KernelOperation& op, const Marks& marks,
                     const std::vector<Source>& sources);
  bool is_result(ByteRange range, const Origin& origin) const;

  // What the last operation passed on outside memory, through a chain or its accumulators.
  struct Carried {
    Marks marks;
    std::vector<Source> sources;
  };

  Carried carried_;
  OriginPointer condition_origin_;  // if the last OFM was one undefined element
  const NpuConfig& config_;
  const Memory& memory_;
  FindingLog& log_;
  std::map<std::uint64_t, ByteFlags> buffers_;  // by end
  RangeMap<OriginPointer> origins_;             // means nothing where a byte is defined
};

}  // namespace npusim
