#include "model/u55/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "model/core/address_space.h"
#include "model/core/family.h"
#include "model/core/geometry.h"
#include "model/core/validation.h"
#include "model/u55/jobs.h"

namespace npusim::u55 {
namespace {

void validate_writable(const NpuConfig& config, const StreamSetup& setup, int region,
                       AxiChannel channel) {
  if (facts_of(config).writes_external_memory || setup.region_port(region) == 0) return;
  throw DeviceFault(
      {.kind = FaultKind::BusError,
       .cause = fmt::format("write to region {}, which is on AXI1, and the U55 only reads there; "
                            "use the memory mode that the model was compiled for",
                            region),
       .axi_port = 1,
       .axi_channel = static_cast<int>(channel)});
}

void validate_weights(const KernelOperation& op) {
  if (op.ofm_scale) reject_command("a convolution with the global OFM scale is not modelled");
  if (element_bytes(op.ifm.type) == 4) reject_command("a convolution cannot read a 32-bit IFM");
  if (op.block.depth < std::min(op.cores, op.ofm.shape.depth)) {
    reject_command("an OFM block of one channel cannot be shared by two cores");
  }
  for (int core = 0; core < std::min(op.cores, op.ofm.shape.depth); ++core) {
    require_aligned("weight", "base", op.weights[core].offset, 16);
    require_aligned("weight", "length", op.weights[core].bytes, 16);
  }
}

void validate_activation(const KernelOperation& op) {
  const DataType range = op.output_range();
  if (op.uses_table()) {
    const bool by_byte = element_bytes(range) == 1 && element_bytes(op.ofm.type) != 2;
    const bool interpolated = range == DataType::Int16 && op.ofm.type == DataType::Int16;
    if (!by_byte && !interpolated) {
      reject_command(fmt::format("a table from {} to {} is not modelled", to_string(range),
                                 to_string(op.ofm.type)));
    }
    if (256 * op.activation.table + op.table_bytes() > 2048) {
      reject_command(fmt::format("table {} of {} bytes runs past the end of SHRAM",
                                 op.activation.table, op.table_bytes()));
    }
  } else if (op.activation.function != Activation::Function::Clamp && range != DataType::Int16) {
    reject_command(fmt::format("the hardware tanh and sigmoid are modelled for int16, not {}",
                               to_string(range)));
  }
}

void validate_dma_side(const NpuConfig& config, const DmaOperation& dma, const DmaSide& side,
                       std::string_view name) {
  if (side.dimensions > facts_of(config).dma_dimensions) {
    reject_command("the U55 has no 2D or 3D DMA");
  }
  if (facts_of(config).dma_alignment > 1 || side.shram) {
    require_aligned(name, "address", side.offset, 16);
  }
  // Between regions a U55 should have such a length too, but Vela 4.4 emits others.
  if (side.shram) require_aligned("DMA", "length", dma.bytes, 16);
  if (side.shram && dma.total_bytes() > 0) {
    const ByteRange range = bounds(dma, side);
    if (range.empty() || range.end > static_cast<std::uint64_t>(config.shram_bytes())) {
      reject_command(fmt::format("{} bytes {:#x} to {:#x} lie outside the {} KiB of SHRAM", name,
                                 range.begin, range.end, config.shram_kib));
    }
  }
}

}  // namespace

void validate(const NpuConfig& config, const StreamSetup& setup, const KernelOperation& op) {
  if (op.cores > config.cores) {
    reject_command(fmt::format("PARALLEL_MODE asks for two cores, and {} has one", config.name()));
  }
  if (is_binary(op.kind) && element_bytes(op.ifm.type) != element_bytes(op.ifm2.type)) {
    reject_command(fmt::format("the IFM is {} and IFM2 is {}, but their sizes must be equal",
                               to_string(op.ifm.type), to_string(op.ifm2.type)));
  }
  validate_sizes(op, kMaxBlock);
  if (has_weights(op.kind)) validate_weights(op);
  validate_activation(op);
  validate_alignment("IFM", op.ifm);
  if (op.reads_ifm2()) validate_alignment("IFM2", op.ifm2);
  validate_alignment("OFM", op.ofm);
  validate_writable(config, setup, op.ofm.region.index, AxiChannel::Ofm);
}

void validate(const NpuConfig& config, const StreamSetup& setup, const DmaOperation& dma) {
  // Keeps the arithmetic on addresses inside 64 bits.
  const double reach =
      (static_cast<double>(dma.bytes) + std::abs(static_cast<double>(dma.row_skip))) * dma.rows *
      dma.planes;
  if (reach > 0x1p56) reject_command("the DMA reaches beyond the address space");
  validate_dma_side(config, dma, dma.source, "DMA source");
  validate_dma_side(config, dma, dma.destination, "DMA destination");
  if (!dma.destination.shram) {
    validate_writable(config, setup, dma.destination.region.index, AxiChannel::DmaWrite);
  }
}

}  // namespace npusim::u55
