#include "model/sanitizer/table_state.h"

#include <fmt/format.h>

#include <algorithm>

namespace npusim {
namespace {

// The entries that values within the clamp can select.
ByteRange reachable_table_bytes(const KernelOperation& op, std::uint64_t begin) {
  if (op.activation.function != Activation::Function::Table) {
    return {begin, begin + op.table_bytes()};  // tanh and sigmoid come before the clamp
  }
  const DataType range = op.output_range();
  const int index_shift = element_bytes(range) == 1 ? 0 : 7;
  const std::int64_t entry_bytes = op.table_bytes() / (index_shift == 0 ? 256 : 512);
  const auto entry = [&](std::int64_t value) {
    return (std::clamp(value, min_value(range), max_value(range)) - min_value(range)) >>
           index_shift;
  };
  const auto [low, high] = std::minmax(op.activation.min, op.activation.max);
  return {begin + entry(low) * entry_bytes, begin + (entry(high) + 1) * entry_bytes};
}

}  // namespace

TableState::TableState(const NpuConfig& config, FindingLog& log)
    : config_(config),
      on_chip_(family_of(config).on_chip()),
      log_(log),
      loaded_(on_chip_.all_tables(config), false),
      on_first_core_only_(loaded_.range(), false) {}

void TableState::reset() {
  loaded_.assign(loaded_.range(), false);
  destroyers_.erase(loaded_.range());
}

void TableState::run(const KernelOperation& op) {
  if (on_chip_.buffers(config_, op).overlaps(loaded_.range())) {
    loaded_.for_each_run(loaded_.range(), true, [&](ByteRange run) {
      destroyers_.assign(run, {to_string(op.kind), op.offset});
    });
    loaded_.assign(loaded_.range(), false);
  }
  if (!op.uses_table()) return;
  const ByteRange table = on_chip_.table(config_, op);
  const ByteRange used = reachable_table_bytes(op, table.begin);
  const std::optional<ByteRange> missing = loaded_.first_run(used, false);
  if (!missing) return check_cores(op, used);

  Finding finding = {
      .kind = FindingKind::TableNotLoaded,
      .offset = op.offset,
      .bytes = *missing,
      .shram = true,
      .problem = fmt::format("{} uses table {}, which ", command_at(to_string(op.kind), op.offset),
                             op.activation.table),
      .fix = fmt::format("copy its {} bytes to SHRAM {:#x} with a DMA first", op.table_bytes(),
                         table.begin)};
  if (const Destroyer* destroyer = destroyers_.find(missing->begin)) {
    finding.kind = FindingKind::TableDestroyed;
    finding.other_offset = destroyer->offset;
    finding.problem += fmt::format(
        "{} destroyed: with 16 KiB of SHRAM, an operation without a table uses the table banks",
        command_at(destroyer->name, destroyer->offset));
    finding.fix = "load the table again after that operation";
  } else {
    finding.problem += "no DMA has filled with written bytes";
  }
  log_.add(std::move(finding));
}

void TableState::check_cores(const KernelOperation& op, ByteRange used) {
  if (op.cores == 1) return;
  const std::optional<ByteRange> missing = on_first_core_only_.first_run(used, true);
  if (!missing) return;
  log_.add({.kind = FindingKind::UndefinedOperation,
            .offset = op.offset,
            .bytes = *missing,
            .shram = true,
            .problem = fmt::format("{} runs on two cores, and the DMA of its table left out core 1",
                                   command_at(to_string(op.kind), op.offset)),
            .fix = "put 3 in the region field of that DMA's DMA0_DST_REGION"});
}

void TableState::run(const DmaOperation& dma, const Footprint& footprint,
                     const WrittenBytes& written) {
  if (!dma.destination.shram) return;
  footprint.find(Operand::Role::DmaDestination)->bytes.for_each_run([&](ByteRange run) {
    loaded_.assign(run, true);
    on_first_core_only_.assign(run, (dma.destination.core_mask & 2) == 0);
    destroyers_.erase(run);
  });
  if (dma.source.shram || dma.total_bytes() > on_chip_.bytes(config_)) {
    return;
  }
  for (int run = 0; dma.bytes != 0 && run < dma.planes * dma.rows; ++run) {
    const std::uint64_t from = dma.run_address(dma.source, run / dma.rows, run % dma.rows);
    const std::uint64_t shift =
        dma.run_address(dma.destination, run / dma.rows, run % dma.rows) - from;
    ByteRange rest = {from, from + dma.bytes};
    while (const std::optional<ByteRange> gap = written.first_undefined(rest)) {
      loaded_.assign({gap->begin + shift, gap->end + shift}, false);
      rest.begin = gap->end;
    }
  }
}

}  // namespace npusim
