#include "traces/binary_form.h"

#include <fmt/format.h>
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <istream>
#include <utility>

#include "model/base/pending_file.h"
#include "model/base/unaligned.h"
#include "traces/event_codec.h"

namespace npusim::traces {
namespace {

constexpr std::size_t kFileHeaderBytes = 16;  // magic, version, CONFIG
constexpr std::size_t kChunkHeaderBytes = 8;  // stored size, decompressed size
constexpr std::size_t kChecksumBytes = 8;
// Long enough to hold several inferences, whose repeats then cost little time and room.
constexpr std::size_t kChunkTargetBytes = 960 << 10;
constexpr std::size_t kMaxChunkBytes = 2 << 20;
static_assert(kChunkTargetBytes + kMaxImageBytes < kMaxChunkBytes);
// Most of a trace is encoded weights, which no level shrinks. A long recording only has its repeats
// taken out, since entropy coding would take several times as long as the inferences.
constexpr int kFirstChunkLevel = 1;
constexpr int kLaterChunkLevel = -1;

// Each checksum is seeded with the one before, so chunks cannot be dropped or swapped unseen.
std::uint64_t chained_checksum(std::span<const std::uint8_t> bytes, std::uint64_t previous) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), previous);
}

class BinaryWriter final : public EventWriter {
 public:
  BinaryWriter(const std::filesystem::path& path, const NpuConfig& config)
      : file_(path, kMaxTraceBytes) {
    if (!compressor_) throw std::bad_alloc();
    std::array<std::uint8_t, kFileHeaderBytes> header = {};
    std::ranges::copy(kBinaryMagic, header.begin());
    store_unaligned(&header[8], kFormatVersion);
    store_unaligned(&header[12], config.config_word());
    write_checked(header);
  }

  void write(const Event& event) override {
    encode_event(event, events_);
    if (events_.size() >= kChunkTargetBytes) write_chunk();
  }

  void finish() override {
    if (!events_.empty()) write_chunk();
    write_checked(std::array<std::uint8_t, kChunkHeaderBytes>{});
    file_.commit();
  }

 private:
  void write_checked(std::span<const std::uint8_t> bytes) {
    std::array<std::uint8_t, kChecksumBytes> checksum = {};
    checksum_ = chained_checksum(bytes, checksum_);
    store_unaligned(checksum.data(), checksum_);
    file_.write(bytes);
    file_.write(checksum);
  }

  void write_chunk() {
    const std::size_t room = ZSTD_compressBound(events_.size());
    chunk_.resize(std::max(chunk_.size(), kChunkHeaderBytes + room));
    const std::size_t stored =
        ZSTD_compressCCtx(compressor_.get(), &chunk_[kChunkHeaderBytes], room, events_.data(),
                          events_.size(), std::exchange(level_, kLaterChunkLevel));
    if (ZSTD_isError(stored) != 0) {
      throw Error(fmt::format("cannot compress the trace: {}", ZSTD_getErrorName(stored)));
    }
    store_unaligned(chunk_.data(), static_cast<std::uint32_t>(stored));
    store_unaligned(&chunk_[4], static_cast<std::uint32_t>(events_.size()));
    write_checked({chunk_.data(), kChunkHeaderBytes + stored});
    events_.clear();
  }

  PendingFile file_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> compressor_{ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx};
  std::vector<std::uint8_t> events_;
  std::vector<std::uint8_t> chunk_;
  std::uint64_t checksum_ = 0;
  int level_ = kFirstChunkLevel;
};

class BinaryReader final : public EventReader {
 public:
  explicit BinaryReader(std::istream& input) : input_(input) {
    read(kFileHeaderBytes);
    if (!std::equal(kBinaryMagic.begin(), kBinaryMagic.end(),
                    reinterpret_cast<const char*>(chunk_.data()))) {
      throw Error("the trace is damaged in bytes 0..7: it does not start as a trace does");
    }
    verify_checksum();
    require_known_version(load_unaligned<std::uint32_t>(&chunk_[8]));
    config_ = NpuConfig::from_config_word(load_unaligned<std::uint32_t>(&chunk_[12]));
  }

  const NpuConfig& config() const override { return config_; }
  std::string place() const override { return fmt::format("event {}", count_ - 1); }

  std::optional<Event> next() override {
    if (unread_.empty() && !ended_) read_chunk();
    if (ended_) return std::nullopt;
    try {
      Event event = decode_event(unread_);
      ++count_;
      return event;
    } catch (const Error& error) {
      damaged(error.what());
    }
  }

 private:
  [[noreturn]] void damaged(std::string_view cause) const {
    throw Error(fmt::format("the trace is damaged in bytes {}..{}, after {} good events: {}",
                            chunk_begin_, position_ - 1, count_, cause));
  }

  void read(std::size_t count) {
    const std::size_t used = chunk_.size();
    chunk_.resize(used + count);
    input_.read(reinterpret_cast<char*>(chunk_.data() + used), static_cast<std::streamsize>(count));
    position_ += input_.gcount();
    if (static_cast<std::size_t>(input_.gcount()) == count) return;
    throw Error(fmt::format(
        "the trace is cut off at byte {}, after {} good events (the part that starts at byte {} "
        "needs at least {} more)",
        position_, count_, chunk_begin_, count - input_.gcount()));
  }

  void verify_checksum() {
    checksum_ = chained_checksum(chunk_, checksum_);
    read(kChecksumBytes);
    if (load_unaligned<std::uint64_t>(&chunk_[chunk_.size() - kChecksumBytes]) != checksum_) {
      damaged("the checksum does not match");
    }
  }

  void read_chunk() {
    chunk_begin_ = position_;
    chunk_.clear();
    read(kChunkHeaderBytes);
    const auto stored = load_unaligned<std::uint32_t>(chunk_.data());
    const auto size = load_unaligned<std::uint32_t>(&chunk_[4]);
    if (size > kMaxChunkBytes || stored > ZSTD_compressBound(size) ||
        (size == 0) != (stored == 0)) {
      damaged("the chunk's sizes are impossible");
    }
    read(stored);
    verify_checksum();
    if (size == 0) {
      ended_ = true;
      if (input_.peek() == std::istream::traits_type::eof()) return;
      throw Error(fmt::format("the trace ends at byte {}, but the file goes on", position_));
    }
    events_.resize(size);
    if (ZSTD_decompress(events_.data(), size, &chunk_[kChunkHeaderBytes], stored) != size) {
      damaged("the chunk does not decompress");
    }
    unread_ = events_;
  }

  std::istream& input_;
  NpuConfig config_;
  std::vector<std::uint8_t> chunk_;
  std::vector<std::uint8_t> events_;
  std::span<const std::uint8_t> unread_;
  std::uint64_t position_ = 0;
  std::uint64_t chunk_begin_ = 0;
  std::uint64_t checksum_ = 0;
  std::uint64_t count_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<EventWriter> make_binary_writer(const std::filesystem::path& path,
                                                const NpuConfig& config) {
  return std::make_unique<BinaryWriter>(path, config);
}

std::unique_ptr<EventReader> make_binary_reader(std::istream& input) {
  return std::make_unique<BinaryReader>(input);
}

}  // namespace npusim::traces
