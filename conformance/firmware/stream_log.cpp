#include "conformance/firmware/stream_log.h"

#include <fmt/format.h>

#include <vector>

#include "driver/formats/region_use.h"
#include "model/base/text.h"
#include "model/core/family.h"

namespace npusim::conformance {
namespace {

// Whether the limits of the bus are those that npusim's own driver sets.
bool has_usual_bus_limits(const NpuConfig& config, const StreamSetup& setup) {
  const RegisterMap& registers = registers_of(config);
  std::vector<std::uint32_t> words(registers.layout().block_bytes / 4);
  for (const auto& [offset, value] : registers.layout().driver_settings) words[offset / 4] = value;
  StreamSetup usual;
  registers.read_routes(words, usual);
  return usual.axi_limits == setup.axi_limits;
}

}  // namespace

StreamLog::StreamLog(Device& device, const sim::firmware::Board& board,
                     const sim::firmware::Image& image, RunResult& result)
    : StreamTally(device, result), board_(board), image_(image), run_(result) {}

void StreamLog::on_stream_start(const StreamSetup& setup) {
  if (run_.streams == 0 && run_.total && !has_usual_bus_limits(device_.config(), setup)) {
    run_.notes.emplace_back(
        "the firmware sets other bus limits than npusim's driver, so a run of the model alone may "
        "count other cycles");
  }
  StreamTally::on_stream_start(setup);
}

std::string StreamLog::explain_bus_error(const Fault& fault) const {
  const ByteRange stream = {setup_.address, setup_.address + setup_.bytes};
  if (device_.memory().find(stream) == nullptr) {
    return explain_place("The command stream", stream.begin);
  }
  const auto command = issued_.find(fault.offset);
  if (command == issued_.end()) return {};
  for (const driver::RegionAccess& access : driver::region_accesses(command->second)) {
    if (device_.memory().find(access.offsets) != nullptr) continue;
    return explain_place(
        access.region == 1 ? std::string("The arena") : fmt::format("Region {}", access.region),
        setup_.region_bases[access.region]);
  }
  return {};
}

std::string StreamLog::explain_place(std::string_view what, std::uint64_t base) const {
  if (base == 0) return {};  // it is unset, rather than meant for the ITCM
  const sim::firmware::Ram* ram = board_.ram_at(base);
  if (ram == nullptr) {
    return fmt::format(". {} is at {:#x}, where the {} has no memory", what, base, board_.name);
  }
  const sim::firmware::Symbol* symbol = image_.symbol_at(base);
  const std::string subject =
      fmt::format("{}{} at {:#x}", what,
                  symbol == nullptr ? "" : fmt::format(" '{}'", symbol->readable_name()), base);
  if (ram->npu_reaches) {
    return fmt::format(". {} does not fit in the {} of {}", subject, byte_size(ram->bytes),
                       ram->name);
  }
  return fmt::format(". {} is in {}, which the NPU cannot reach; link it into SRAM or DDR", subject,
                     ram->name);
}

}  // namespace npusim::conformance
