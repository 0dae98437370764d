// Any stream runs to STOP or faults, and survives the listing. The first word chooses the NPU, and
// region 0 holds the input itself, so that it can carry weights.
#include <npusim/model/device.h>
#include <npusim/model/registers.h>
#include <npusim/model/stream.h>

#include <cstdlib>
#include <cstring>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace reg = npusim::reg;
  constexpr std::uint64_t kArenaBytes = 1 << 16;
  constexpr std::uint64_t kCycleLimit = 20'000;
  if (size < 8) return 0;
  std::vector<std::uint32_t> words(size / 4 - 1);
  std::memcpy(words.data(), data + 4, 4 * words.size());
  if (data[1] == 0xFF && npusim::assemble(npusim::disassemble(words)) != words) std::abort();

  const auto configs = npusim::NpuConfig::all();
  const auto device = npusim::make_fast_device(configs[data[0] % configs.size()]);
  npusim::Memory& memory = device->memory();
  const std::uint64_t stream = memory.map("input", size - 4);
  memory.write(stream, {data + 4, size - 4});
  device->write32(reg::QBASE, stream);
  device->write32(reg::QSIZE, 4 * words.size());
  device->write32(reg::BASEP(0), stream);
  const std::uint64_t arena = memory.map("arena", kArenaBytes);
  memory.write(arena, {data, std::min<std::size_t>(size, kArenaBytes)});
  for (const int region : {1, 2}) device->write32(reg::BASEP(region), arena);
  device->write32(reg::CMD, reg::cmd::kRun);
  while (device->read32(reg::STATUS) & reg::status::kRunning) {
    if (!device->run_until_irq(kCycleLimit)) std::abort();
  }
  return 0;
}
