#include "driver/formats/c_tokens.h"

#include <iconv.h>
#include <npusim/model/error.h>

#include <charconv>
#include <utility>

#include "model/base/parse_number.h"
#include "model/base/user_text.h"

namespace npusim::driver {
namespace {

std::string utf8_of_utf16(std::string source) {
  std::string text(2 * source.size(), '\0');
  char* from = source.data();
  char* to = text.data();
  std::size_t unread = source.size();
  std::size_t room = text.size();
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread > 0) throw Error("it cannot be read as UTF-16 text; save it as UTF-8");
  text.resize(text.size() - room);
  return text;
}

// Takes the escape that follows a backslash off the text. Absent if it stands for no byte.
std::optional<std::uint8_t> take_c_escape(std::string_view& text) {
  constexpr std::string_view kLetters = "abtnvfr";  // the codes from 7 up
  const char first = text.front();
  const bool hex = first == 'x';
  if (!hex && (first < '0' || first > '7')) {
    text.remove_prefix(1);
    if (kLetters.find(first) != std::string_view::npos) return 7 + kLetters.find(first);
    if (std::string_view("\\'\"?").find(first) != std::string_view::npos) return first;
    return std::nullopt;
  }
  const std::string_view digits = hex ? text.substr(1) : text.substr(0, 3);
  std::uint8_t byte = 0;
  const auto parsed =
      std::from_chars(digits.data(), digits.data() + digits.size(), byte, hex ? 16 : 8);
  text.remove_prefix(parsed.ptr - text.data());
  return parsed.ec == std::errc() ? std::optional(byte) : std::nullopt;
}

}  // namespace

std::string c_source_text(std::string_view source) {
  return plain_text(has_utf16_mark(source) ? utf8_of_utf16(std::string(source)) : source);
}

std::optional<std::int64_t> parse_c_integer(std::string_view word) {
  while (!word.empty() && ((word.back() | 0x20) == 'u' || (word.back() | 0x20) == 'l')) {
    word.remove_suffix(1);
  }
  int base = word.starts_with('0') ? 8 : 10;
  if (word.size() > 2 && word[0] == '0' && ((word[1] | 0x20) == 'x' || (word[1] | 0x20) == 'b')) {
    base = (word[1] | 0x20) == 'x' ? 16 : 2;
    word.remove_prefix(2);
  }
  return parse_as<std::int64_t>(word, base);
}

ByteList read_string_literals(std::string_view literal, CTokens& tokens) {
  ByteList list = {.is_string = true};
  const auto stop = [&](std::string problem) {
    list.problem_position = tokens.position();
    list.problem = std::move(problem);
    return std::move(list);
  };
  for (;; literal = tokens.next()) {
    for (literal.remove_prefix(1); literal.size() > 1;) {
      const char letter = literal.front();
      literal.remove_prefix(1);
      if (letter != '\\') {
        list.bytes.push_back(letter);
      } else if (literal.starts_with('\n') || literal.starts_with("\r\n")) {
        literal.remove_prefix(literal.find('\n') + 1);
      } else if (const std::optional<std::uint8_t> byte = take_c_escape(literal)) {
        list.bytes.push_back(*byte);
      } else {
        return stop("an escape in the string is not a byte");
      }
    }
    if (tokens.peek().empty()) return stop("the string is cut off before its semicolon");
    if (!tokens.peek().starts_with('"')) return list;
  }
}

}  // namespace npusim::driver
