// libFuzzer target for both trace readers, the image reader and the replayer.
#include <npusim/model/sanitizer.h>

#include <cstddef>
#include <cstdint>
#include <sstream>

#include "traces/event_codec.h"
#include "traces/replayer.h"
#include "traces/trace_file.h"

namespace npusim::traces {
namespace {

// Mutations do not get past the checksums, so the input is also read as a chunk's contents.
class BareEventReader final : public EventReader {
 public:
  explicit BareEventReader(std::span<const std::uint8_t> bytes)
      : config_(NpuConfig::all()[bytes.size() % NpuConfig::all().size()]), bytes_(bytes) {}

  const NpuConfig& config() const override { return config_; }
  std::string place() const override { return ""; }
  std::optional<Event> next() override {
    if (bytes_.empty()) return std::nullopt;
    return decode_event(bytes_);
  }

 private:
  NpuConfig config_;
  std::span<const std::uint8_t> bytes_;
};

template <typename MakeReader>
void replay_fuzzed(MakeReader make) {
  try {
    const std::unique_ptr<EventReader> reader = make();
    const std::unique_ptr<Device> device = make_fast_device(reader->config());
    device->memory().set_limit(4 << 20);
    const Sanitizer sanitizer(*device);
    replay_events(*reader, *device, {.cycle_limit = 100'000});
  } catch (const Error&) {
    return;
  } catch (const DeviceFault&) {
    return;
  }
}

}  // namespace
}  // namespace npusim::traces

// What follows the first NUL of a text trace stands for each of its image files.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace traces = npusim::traces;
  const std::string file(data, data + size);
  const std::size_t split = file.starts_with('\x89') ? size : std::min(file.find('\0'), size);
  std::istringstream input(file.substr(0, split));
  traces::replay_fuzzed([&] {
    return traces::make_reader(input, [&](const std::string& /*name*/) {
      return std::make_unique<std::istringstream>(file.substr(std::min(split + 1, size)));
    });
  });
  traces::replay_fuzzed(
      [&] { return std::make_unique<traces::BareEventReader>(std::span(data, size)); });
  return 0;
}
