#include <npusim/driver/files.h>

#include "driver/formats/c_declarations.h"
#include "model/base/bytes.h"
#include "model/base/files.h"

namespace npusim::driver {

std::vector<std::uint8_t> read_file(const std::string& path, std::uint64_t limit) {
  if (std::optional<Bytes> array = read_named_array(path)) return std::move(*array);
  return read_bytes(path, limit);
}

std::string read_text_file(const std::string& path, std::uint64_t limit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::vector<std::uint8_t> bytes = read_bytes(path, limit);
  return std::string(
      as_text(bytes).substr(has_magic(bytes, 0, kByteOrderMark) ? kByteOrderMark.size() : 0));
}

void write_file(const std::string& path, std::span<const std::uint8_t> bytes) {
  write_whole(path, as_text(bytes));
}

void write_file(const std::string& path, std::string_view text) { write_whole(path, text); }

}  // namespace npusim::driver
