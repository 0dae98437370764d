#include "model/debugger/snapshot_log.h"

#include <npusim/model/registers.h>

#include <algorithm>
#include <span>
#include <utility>

namespace npusim {

void SnapshotLog::detach() {
  if (device_ != nullptr) std::exchange(device_, nullptr)->remove_observer(*this);
}

void SnapshotLog::on_register_write(std::uint32_t offset, std::uint32_t /*value*/) {
  was_reset_ |= offset == reg::RESET;
}

void SnapshotLog::on_stream_start(const StreamSetup& setup) {
  const Memory& memory = device_->memory();
  LoggedStream stream = {setup, std::exchange(was_reset_, false), {}, memory.descriptors()};
  const std::span earlier =
      streams_.empty() ? std::span<LoggedStream::Image>() : std::span(streams_.back().images);
  for (const Buffer& buffer : memory.buffers()) {
    const std::span<const std::uint8_t> now(memory.find(buffer.range), buffer.range.size());
    const auto same = std::ranges::find_if(earlier, [&](const LoggedStream::Image& image) {
      return image.buffer.range == buffer.range && std::ranges::equal(*image.bytes, now);
    });
    if (same == earlier.end()) bytes_ += now.size();
    if (is_full()) return;
    stream.images.push_back(
        {buffer, same != earlier.end()
                     ? same->bytes
                     : std::make_shared<std::vector<std::uint8_t>>(now.begin(), now.end())});
  }
  streams_.push_back(std::move(stream));
}

}  // namespace npusim
