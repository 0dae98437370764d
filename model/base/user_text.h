// Text as users save and type it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace npusim {

// Throws Error, with the encoding's name, if the start of a file is not that of UTF-8 text.
void require_utf8(std::string_view start);
// A file's text without a byte-order mark. Lines that end in CR alone get LF. Throws as above.
std::string plain_text(std::string_view file);

std::string lower_cased(std::string_view text);
std::string_view without_blanks(std::string_view text);  // at its ends

// Decimal, or hexadecimal after 0x.
std::optional<std::uint64_t> parse_whole_number(std::string_view text);
// "2048", "0x800", "2KiB", "1.5 MiB", "4G". Throws Error, which names `what`.
std::uint64_t parse_byte_size(std::string_view what, std::string_view text);

}  // namespace npusim
