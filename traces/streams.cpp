#include "traces/streams.h"

#include <npusim/traces/replay.h>

#include <cstring>
#include <set>
#include <utility>
#include <vector>

#include "model/base/errors.h"
#include "traces/trace_file.h"

namespace npusim::traces {

std::optional<ByteRange> StreamRegisters::see(const WriteEvent& write) {
  if (write.offset == reg::RESET) *this = {};
  if (write.offset == reg::QBASE) low_ = write.value;
  if (write.offset == reg::QBASE + 4) high_ = write.value;
  if (write.offset == reg::QSIZE) bytes_ = write.value;
  const bool runs = write.offset == reg::CMD && (write.value & reg::cmd::kRun) != 0;
  if (!runs || bytes_ == 0 || bytes_ % 4 != 0) return std::nullopt;
  return ByteRange{address(), address() + bytes_};
}

StreamPlaces find_stream_loads(const std::filesystem::path& path) {
  struct Load {
    std::uint64_t event;
    ByteRange range;
  };
  std::map<std::uint64_t, Load> newest;  // by address
  StreamPlaces places;
  StreamRegisters registers;
  TraceFile trace(path);
  for (std::uint64_t index = 0; const std::optional<Event> event = trace.next(); ++index) {
    if (const auto* load = std::get_if<LoadEvent>(&*event)) {
      const ByteRange range = {load->address, load->address + load->bytes.size()};
      newest.erase(newest.lower_bound(range.begin), newest.lower_bound(range.end));
      newest[range.begin] = {index, range};
    }
    const auto* write = std::get_if<WriteEvent>(&*event);
    const std::optional<ByteRange> stream = write != nullptr ? registers.see(*write) : std::nullopt;
    if (!stream) continue;
    auto holder = newest.upper_bound(stream->begin);
    if (holder != newest.begin() && (--holder)->second.range.contains(*stream)) {
      places.emplace(holder->second.event, *stream);
    }
  }
  return places;
}

std::vector<std::vector<std::uint32_t>> trace_streams(const std::filesystem::path& path) {
  TraceFile trace(path);
  const std::vector<DeviceObserver*> no_observers;
  Memory memory(trace.config().address_bits, no_observers);
  StreamRegisters registers;
  std::vector<std::vector<std::uint32_t>> streams;
  std::set<std::vector<std::uint32_t>> seen;
  const auto follow = [&](const Event& event) {
    if (const auto* map = std::get_if<MapEvent>(&event)) {
      memory.map_at(map->name, map->address, map->bytes);
    } else if (const auto* unmap = std::get_if<UnmapEvent>(&event)) {
      memory.unmap(unmap->address);
    } else if (const auto* load = std::get_if<LoadEvent>(&event)) {
      memory.write(load->address, load->bytes);
    } else if (const auto* write = std::get_if<WriteEvent>(&event)) {
      const std::optional<ByteRange> stream = registers.see(*write);
      const std::uint8_t* bytes = stream ? memory.find(*stream) : nullptr;
      if (bytes == nullptr) return;
      std::vector<std::uint32_t> words(stream->size() / 4);
      std::memcpy(words.data(), bytes, stream->size());
      if (seen.insert(words).second) streams.push_back(std::move(words));
    }
  };
  while (const std::optional<Event> event = trace.next()) {
    with_context(trace.place(), [&] { follow(*event); });
  }
  return streams;
}

}  // namespace npusim::traces
