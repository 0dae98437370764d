#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/core/hazards.h"
#include "model/sanitizer/byte_flags.h"
#include "model/sanitizer/finding_log.h"
#include "model/sanitizer/range_map.h"

namespace npusim {

// Checks accesses against the storage descriptors.
class StorageChecks {
 public:
  StorageChecks(const Memory& memory, FindingLog& log) : memory_(memory), log_(log) {}

  void map(ByteRange buffer);
  void describe(const StorageDescriptor& descriptor) { freed_.erase(descriptor.range); }
  void release(const StorageDescriptor& descriptor) {
    freed_.assign(descriptor.range, descriptor.name);
  }

  void start_stream(const StreamSetup& setup);
  // Takes any command, also one that is about to fault. `op` is null for a DMA.
  void check_bounds(const Footprint& footprint, const KernelOperation* op);
  // Takes a command whose operands are all mapped.
  void check_write(const Footprint& footprint, const KernelOperation* op);
  void end_stream(std::uint32_t stop_offset);

 private:
  struct Writer {
    std::string_view name;
    std::uint32_t offset = 0;
    std::optional<DataType> type;  // none for a DMA
    bool computes = false;         // rather than copies
    ByteRange bounds;
  };

  struct Output {
    StorageDescriptor descriptor;
    bool in_arena = false;
    ByteFlags written;
    std::optional<Writer> last_writer;
  };

  const StorageDescriptor* holder(ByteRange range) const;
  void forget_read_writers(const Footprint& footprint);
  void track_unread(const Footprint& footprint, const Writer& writer);
  // The last write that went neither to a later command nor to a result.
  std::optional<Writer> lost_write() const;
  void report_stray(const Footprint& footprint, const Operand& operand, ByteRange range);
  void report_type(const Writer& writer, const StorageDescriptor& descriptor, ByteRange bytes);
  void report_unwritten(const Output& output, std::uint32_t stop_offset);

  const Memory& memory_;
  FindingLog& log_;
  RangeMap<std::string> freed_;
  ByteRange stream_;
  std::vector<Output> outputs_;  // and an arena's tensors, which may be outputs of a later stream
  std::vector<Output> unfinished_;  // those tensors, with what earlier streams wrote of them
  std::vector<Writer> unread_;      // the newest writers whose bytes nothing has read since
};

}  // namespace npusim
