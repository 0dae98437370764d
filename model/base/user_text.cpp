#include "model/base/user_text.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cmath>

#include "model/base/parse_number.h"

namespace npusim {

void require_utf8(std::string_view start) {
  // In UTF-16 and UTF-32, nearly all text has zero bytes, with a byte-order mark or without.
  if (start.substr(0, 64).find('\0') == std::string_view::npos) return;
  throw Error(
      "it is not UTF-8 text. If it is UTF-16, as PowerShell's > and \"Unicode\" in editors write, "
      "save it as UTF-8");
}

std::string plain_text(std::string_view file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  require_utf8(file);
  std::string text(file.substr(file.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  for (std::size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n' && text[at + 1] != '\r') text[at] = '\n';
  }
  return text;
}

std::string lower_cased(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::optional<std::uint64_t> parse_whole_number(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  return parse_as<std::uint64_t>(text.substr(hex ? 2 : 0), hex ? 16 : 10);
}

std::uint64_t parse_byte_size(std::string_view what, std::string_view text) {
  if (const std::optional<std::uint64_t> bytes = parse_whole_number(text)) return *bytes;
  const std::size_t split = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = lower_cased(without_blanks(text.substr(split)));
  const std::size_t prefix =
      unit.empty() ? std::string_view::npos : std::string_view("bkmgt").find(unit[0]);
  const std::optional<double> amount = parse_as<double>(text.substr(0, split));
  if (amount && prefix != std::string_view::npos) {
    const std::string_view rest = std::string_view(unit).substr(1);
    const double bytes = std::ldexp(*amount, 10 * static_cast<int>(prefix));
    const bool known = rest.empty() || (prefix > 0 && (rest == "i" || rest == "ib"));
    if (known && bytes < 0x1p53) return static_cast<std::uint64_t>(bytes);
    if (prefix > 0 && rest == "b") {
      throw Error(fmt::format(
          "{} is '{}', which may count in 1000s or in 1024s; write {}{}iB, or give the bytes", what,
          text, text.substr(0, split), " KMGT"[prefix]));
    }
  }
  throw Error(fmt::format("{} takes a whole number of bytes, or a size such as 2KiB, not '{}'",
                          what, text));
}

}  // namespace npusim
