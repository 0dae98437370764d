// Where the sanitizer is silent about a removed wait, the wait must be shown to be needless. The
// proof uses none of the sanitizer's code: it lists the pairs of commands that only that wait
// ordered, and checks byte by byte that neither touches what the other writes. Such commands
// commute, so no schedule can change the output.
#include <fmt/format.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>
#include <npusim/model/stream.h>

#include <algorithm>
#include <deque>
#include <set>

#include "conformance/sources/tflite/host_executor.h"
#include "tools/measure/experiments/experiments.h"

namespace npusim::experiments {
namespace {

using CommandPair = std::pair<std::size_t, std::size_t>;  // indices, the earlier first

// The pairs that may run at once if the wait at `skipped` is left out. DMAs keep their order.
std::set<CommandPair> unordered_pairs(const NpuConfig& config, const std::vector<Command>& commands,
                                      std::size_t skipped) {
  std::set<CommandPair> pairs;
  std::deque<std::size_t> kernels;
  std::deque<std::size_t> dmas;
  const auto keep = [](std::deque<std::size_t>& queue, int count) {
    while (std::ssize(queue) > count) queue.pop_front();
  };
  for (std::size_t i = 0; i < commands.size(); ++i) {
    if (const auto* wait = std::get_if<Wait>(&commands[i]); wait != nullptr && i != skipped) {
      keep(wait->queue == Wait::Queue::Dma ? dmas : kernels, wait->outstanding);
    } else if (std::holds_alternative<DmaOperation>(commands[i])) {
      keep(dmas, config.dmas_in_flight - 1);
      for (const std::size_t kernel : kernels) pairs.emplace(kernel, i);
      dmas.push_back(i);
    } else if (std::holds_alternative<KernelOperation>(commands[i])) {
      keep(kernels, 1);
      for (const std::size_t dma : dmas) pairs.emplace(dma, i);
      for (const std::size_t kernel : kernels) pairs.emplace(kernel, i);
      kernels.push_back(i);
    }
  }
  return pairs;
}

// Every byte of a command, by region; SHRAM comes after the regions.
class TouchedBytes {
 public:
  TouchedBytes(const NpuConfig& config, const Command& command) {
    if (const auto* dma = std::get_if<DmaOperation>(&command)) {
      add(*dma, dma->source, kRead);
      add(*dma, dma->destination, kWritten);
      return;
    }
    const auto& op = std::get<KernelOperation>(command);
    add(op.ifm, kRead);
    if (op.reads_ifm2()) add(op.ifm2, kRead);
    add(op.ofm, kWritten);
    for (int core = 0; has_weights(op.kind) && core < op.cores; ++core) {
      for (const RegionSpan& span : {op.weights[core], op.scales[core]}) {
        add(span.region.index, span.offset, span.bytes, kRead);
      }
    }
    add(kRegionCount, config.table_address(op.activation.table), op.table_bytes(), kRead);
    const bool takes_all = config.shram_kib == 16 && !op.uses_table();
    add(kRegionCount, 0, takes_all ? config.shram_bytes() : config.table_address(0), kWritten);
  }

  // Kernel operations write memory in order, and never ahead of an earlier one's reads.
  bool commutes_with(const TouchedBytes& other, bool both_kernels) const {
    for (std::size_t region = 0; region < marks_.size(); ++region) {
      const std::vector<std::uint8_t>& a = marks_[region];
      const std::vector<std::uint8_t>& b = other.marks_[region];
      for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
        const bool read_after_write = (a[i] & kWritten) != 0 && (b[i] & kRead) != 0;
        const bool write_after_read = (a[i] & kRead) != 0 && (b[i] & kWritten) != 0;
        const bool both_write = (a[i] & b[i] & kWritten) != 0;
        if (read_after_write || (write_after_read && (!both_kernels || region == kRegionCount)) ||
            (both_write && !both_kernels)) {
          return false;
        }
      }
    }
    return true;
  }

 private:
  static constexpr std::uint8_t kRead = 1;
  static constexpr std::uint8_t kWritten = 2;

  void add(int region, std::uint64_t offset, std::uint64_t bytes, std::uint8_t mark) {
    std::vector<std::uint8_t>& marks = marks_.at(region);
    if (marks.size() < offset + bytes) marks.resize(offset + bytes);
    for (std::uint64_t i = 0; i < bytes; ++i) marks[offset + i] |= mark;
  }
  void add(const FeatureMap& map, std::uint8_t mark) {
    for (int y = 0; y < map.shape.height; ++y) {
      for (int x = 0; x < map.shape.width; ++x) {
        for (int c = 0; c < map.shape.depth; ++c) {
          add(map.region.index, map.address(y, x, c), element_bytes(map.type), mark);
        }
      }
    }
  }
  void add(const DmaOperation& dma, const DmaSide& side, std::uint8_t mark) {
    for (int run = 0; run < dma.planes * dma.rows; ++run) {
      add(side.shram ? kRegionCount : side.region.index,
          dma.run_address(side, run / dma.rows, run % dma.rows), dma.bytes, mark);
    }
  }

  std::array<std::vector<std::uint8_t>, kRegionCount + 1> marks_;
};

bool provably_needless(const NpuConfig& config, const std::vector<Command>& commands,
                       std::size_t wait) {
  const std::set<CommandPair> before = unordered_pairs(config, commands, commands.size());
  return std::ranges::all_of(unordered_pairs(config, commands, wait), [&](const CommandPair& pair) {
    const Command& earlier = commands[pair.first];
    const Command& later = commands[pair.second];
    const auto* op = std::get_if<KernelOperation>(&later);
    const bool both_kernels = op != nullptr && std::holds_alternative<KernelOperation>(earlier);
    if (before.contains(pair) || (both_kernels && op->block_dependency == 0)) return true;
    return TouchedBytes(config, earlier).commutes_with(TouchedBytes(config, later), both_kernels);
  });
}

// Runs a model with words left out of one stream. The device is kept for its decoded weights.
class WaitRemover {
 public:
  explicit WaitRemover(const Subject& subject)
      : subject_(subject), device_(make_fast_device(subject.model->config)) {}

  bool reports(std::size_t stream, const std::vector<std::uint32_t>& offsets) {
    std::vector<std::uint32_t>& words = subject_.model->streams[stream].words;
    const std::vector<std::uint32_t> original = words;
    for (auto offset = offsets.rbegin(); offset != offsets.rend(); ++offset) {
      words.erase(words.begin() + *offset / 4);
    }
    const Sanitizer sanitizer(*device_);
    driver::Session(*subject_.model, *device_, {.host = conformance::make_host_executor()})
        .run(subject_.inputs);
    words = original;
    return !sanitizer.findings().empty();
  }

 private:
  const Subject& subject_;
  std::unique_ptr<Device> device_;
};

struct WaitTally {
  int streams = 0;
  int noisy = 0;  // with all their waits
  int with_dma_waits = 0;
  int reported_without_dma_waits = 0;
  int with_waits = 0;
  int reported = 0;
  int needless = 0;
  int missed = 0;
};

void try_stream(const Subject& subject, std::size_t stream, WaitRemover& remover,
                WaitTally& tally) {
  const NpuConfig& config = subject.model->config;
  const std::vector<Command> commands = decode_stream(config, subject.model->streams[stream].words);
  const auto fail = [&](const std::string& what) {
    fmt::print("FAIL {}, stream {}: {}\n", subject.path, stream, what);
  };
  ++tally.streams;
  if (remover.reports(stream, {})) {
    ++tally.noisy;
    return fail("there are findings with every wait in place");
  }

  std::vector<std::uint32_t> dma_waits;
  bool any = false;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const auto* wait = std::get_if<Wait>(&commands[i]);
    if (wait == nullptr) continue;
    any = true;
    if (wait->queue == Wait::Queue::Dma) dma_waits.push_back(wait->offset);
    if (remover.reports(stream, {wait->offset})) {
      ++tally.reported;
    } else if (provably_needless(config, commands, i)) {
      ++tally.needless;
    } else {
      ++tally.missed;
      fail(fmt::format("no finding without the {} at {:#x}", kind_name(commands[i]), wait->offset));
    }
  }
  tally.with_waits += any;
  if (dma_waits.empty()) return;
  ++tally.with_dma_waits;
  if (!remover.reports(stream, dma_waits)) return fail("no finding without any DMA_WAIT");
  ++tally.reported_without_dma_waits;
}

}  // namespace

bool remove_waits(std::span<const std::string> files) {
  WaitTally tally;
  for (const std::string& file : files) {
    const Subject subject(file);
    WaitRemover remover(subject);
    for (std::size_t i = 0; i < subject.model->streams.size(); ++i)
      try_stream(subject, i, remover, tally);
  }
  fmt::print("as compiled: {} of {} streams have findings\n", tally.noisy, tally.streams);
  fmt::print("all DMA waits removed: {} of the {} streams that had one are reported\n",
             tally.reported_without_dma_waits, tally.with_dma_waits);
  fmt::print("one wait removed, in {} streams: {} reported, {} proven needless, {} missed\n",
             tally.with_waits, tally.reported, tally.needless, tally.missed);
  return tally.noisy == 0 && tally.missed == 0 &&
         tally.reported_without_dma_waits == tally.with_dma_waits;
}

}  // namespace npusim::experiments
