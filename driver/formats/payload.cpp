#include "driver/formats/payload.h"

#include <optional>

#include "model/core/family.h"

namespace npusim::driver {
namespace {

constexpr std::string_view kPayloadName = "the driver payload";

NpuConfig read_target(ByteReader& reader) {
  const auto config = reader.read<std::uint32_t>();
  return config_of_payload(config, reader.read<std::uint32_t>());
}

Payload parse_cop1(ByteReader& reader) {
  enum Action { kConfig = 1, kStream = 2, kNop = 5 };
  std::optional<ByteReader> target;
  std::vector<std::uint32_t> words;
  while (reader.remaining() > 0) {
    const auto word = reader.read<std::uint32_t>();
    const std::uint32_t action = word & 0xFF;
    if (action == kConfig) {
      target.emplace(reader.take(8), kPayloadName);
    } else if (action == kStream && words.empty()) {
      const std::uint64_t count = (word >> 8 & 0xFF) << 16 | word >> 16;
      words = read_stream_words(reader.take(4 * count));
    } else if (action == kStream) {
      throw Error("the driver payload holds more than one command stream");
    } else if (action != kNop && word != 0) {
      throw Error(fmt::format("the driver payload has the unknown action {}", action));
    }
  }
  if (!target) throw Error("the driver payload does not say which NPU it is for");
  if (words.empty()) throw Error("the driver payload holds no command stream");
  const auto config_word = ByteReader(*target).read<std::uint32_t>();
  for (const Family* family : families()) family->check_payload(config_word, words);
  return {read_target(*target), std::move(words)};
}

Payload parse_cop2(ByteReader& reader) {
  constexpr std::uint32_t kStreamEntry = 1;
  constexpr std::uint32_t kLocalAddressing = 2;
  const auto major = reader.read<std::uint16_t>();
  const auto minor = reader.read<std::uint16_t>();
  if (major != 1) throw Error(fmt::format("COP2 version {}.{} is not supported", major, minor));
  ByteReader entries(reader.take(reader.read<std::uint64_t>()), kPayloadName);
  const auto type = entries.read<std::uint32_t>();
  if (type != kStreamEntry) {
    throw Error(fmt::format("the driver payload has the unknown entry type {}", type));
  }
  ByteReader entry(entries.take(entries.read<std::uint32_t>()), kPayloadName);
  if (entries.remaining() > 0) throw Error("the driver payload holds more than one entry");

  ByteReader metadata(entry.take(entry.read<std::uint32_t>()), kPayloadName);
  if (as_text(metadata.take(4)) != "VEUM") throw Error("the driver payload has no metadata");
  metadata.take(8);  // its version and length
  Payload payload{read_target(metadata)};
  payload.separate_io_regions = (metadata.read<std::uint32_t>() & kLocalAddressing) != 0;
  payload.words = read_stream_words(entry.take(entry.remaining()));
  return payload;
}

}  // namespace

std::vector<std::uint32_t> read_stream_words(ByteSpan bytes) {
  if (bytes.empty() || bytes.size() % 4 != 0 || bytes.size() > kMaxStreamBytes) {
    throw Error(fmt::format("a command stream cannot be {} bytes long", bytes.size()));
  }
  std::vector<std::uint32_t> words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

Payload parse_payload(ByteSpan bytes) {
  ByteReader reader(bytes, kPayloadName);
  const std::string_view magic = as_text(reader.take(4));
  if (magic == "COP1") return parse_cop1(reader);
  if (magic == "COP2") return parse_cop2(reader);
  throw Error("the driver payload starts with neither COP1 nor COP2");
}

}  // namespace npusim::driver
