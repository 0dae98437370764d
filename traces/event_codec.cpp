#include "traces/event_codec.h"

#include <fmt/format.h>

#include <concepts>
#include <limits>
#include <type_traits>

namespace npusim::traces {
namespace {

// The stored fields of each event, in order. `Archive` is the encoder or the decoder.
template <typename Archive, typename E>
void transfer_fields(Archive& field, E& e) {
  using Type = std::remove_const_t<E>;
  const auto fields = [&](auto&... values) { (field(values), ...); };
  if constexpr (std::same_as<Type, MapEvent>) {
    fields(e.address, e.bytes, e.name);
  } else if constexpr (std::same_as<Type, UnmapEvent>) {
    fields(e.address);
  } else if constexpr (std::same_as<Type, DescribeEvent>) {
    auto& d = e.descriptor;
    fields(e.id, d.range.begin, d.range.end, d.name, d.role, d.type, d.format, d.shape,
           d.padded_shape, d.strides);
  } else if constexpr (std::same_as<Type, ReleaseEvent>) {
    fields(e.id);
  } else if constexpr (std::same_as<Type, WriteEvent>) {
    fields(e.offset, e.value);
  } else if constexpr (std::same_as<Type, PollEvent>) {
    fields(e.offset, e.value, e.mask);
  } else if constexpr (std::same_as<Type, WaitEvent>) {
    fields(e.raised);
  } else if constexpr (std::same_as<Type, ResultEvent>) {
    fields(e.offset, e.kind, e.hash, e.start, e.end);
  } else if constexpr (std::same_as<Type, StreamEndEvent>) {
    fields(e.fault, e.offset, e.cycles);
  } else {
    fields(e.address, e.bytes);
  }
}

class FieldEncoder {
 public:
  explicit FieldEncoder(std::vector<std::uint8_t>& bytes) : bytes_(bytes) {}

  template <typename T>
  void operator()(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      (*this)(name_of(value));
    } else if constexpr (std::integral<T>) {
      auto rest = static_cast<std::uint64_t>(value);
      for (; rest >= 0x80; rest >>= 7) bytes_.push_back(static_cast<std::uint8_t>(rest | 0x80));
      bytes_.push_back(static_cast<std::uint8_t>(rest));
    } else if constexpr (requires { value.has_value(); }) {
      (*this)(value.has_value());
      if (value) (*this)(*value);
    } else if constexpr (std::same_as<T, Shape>) {
      (*this)(value.size());
      for (const std::int64_t size : value) (*this)(size);
    } else {
      (*this)(value.size());
      bytes_.insert(bytes_.end(), value.begin(), value.end());
    }
  }

 private:
  std::vector<std::uint8_t>& bytes_;
};

class FieldDecoder {
 public:
  explicit FieldDecoder(std::span<const std::uint8_t>& bytes) : bytes_(bytes) {}

  std::uint64_t number(std::uint64_t limit) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint8_t byte = take(1)[0];
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte >= 0x80) continue;
      if (value > limit)
        throw Error(fmt::format("a field holds {}; its limit is {}", value, limit));
      return value;
    }
    throw Error("a number does not end");
  }

  template <typename T>
  void operator()(T& value) {
    if constexpr (std::is_enum_v<T>) {
      std::string name;
      (*this)(name);
      parse_name(name, value);
    } else if constexpr (std::integral<T>) {
      value = static_cast<T>(
          number(std::is_signed_v<T> ? UINT64_MAX : std::uint64_t{std::numeric_limits<T>::max()}));
    } else if constexpr (requires { value.has_value(); }) {
      if (number(1) != 0) (*this)(value.emplace());
    } else if constexpr (std::same_as<T, Shape>) {
      value.resize(number(2 * kMaxRank));
      for (std::int64_t& size : value) (*this)(size);
    } else {
      const std::span<const std::uint8_t> content = take(number(kMaxImageBytes));
      value.assign(content.begin(), content.end());
    }
  }

 private:
  std::span<const std::uint8_t> take(std::uint64_t count) {
    if (count > bytes_.size()) throw Error("the event runs past the end of its chunk");
    const std::span<const std::uint8_t> taken = bytes_.first(count);
    bytes_ = bytes_.subspan(count);
    return taken;
  }

  std::span<const std::uint8_t>& bytes_;
};

template <std::size_t Index = 0>
Event empty_event(std::uint64_t index) {
  if constexpr (Index == std::variant_size_v<Event>) {
    throw Error(fmt::format("unknown event type {}", index));
  } else {
    return index == Index ? Event(std::in_place_index<Index>) : empty_event<Index + 1>(index);
  }
}

}  // namespace

void encode_event(const Event& event, std::vector<std::uint8_t>& bytes) {
  FieldEncoder encoder(bytes);
  encoder(event.index());
  std::visit([&](const auto& alternative) { transfer_fields(encoder, alternative); }, event);
}

Event decode_event(std::span<const std::uint8_t>& bytes) {
  FieldDecoder decoder(bytes);
  Event event = empty_event(decoder.number(UINT64_MAX));
  std::visit([&](auto& alternative) { transfer_fields(decoder, alternative); }, event);
  validate(event);
  return event;
}

}  // namespace npusim::traces
