#include "driver/formats/c_array.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"
#include "model/base/user_text.h"

namespace npusim::driver {
namespace {

bool is_c_word_character(char c) {
  return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

// Splits C source into words, quoted literals and single characters, without comments and
// preprocessor lines.
class CTokens {
 public:
  explicit CTokens(std::string_view source) : source_(source) {}

  // Empty at the end.
  std::string_view next() {
    skip_blanks();
    if (position_ >= source_.size()) return {};
    const std::size_t begin = position_;
    const char first = source_[position_++];
    if (is_c_word_character(first)) {
      while (position_ < source_.size() && is_c_word_character(source_[position_])) ++position_;
    } else if (first == '"') {
      skip_past('"');
    }
    return source_.substr(begin, position_ - begin);
  }

  std::string_view peek() const { return CTokens(*this).next(); }
  std::size_t position() const { return position_; }

 private:
  // Moves past the next `end` that no backslash escapes.
  void skip_past(char end) {
    while (position_ < source_.size() && source_[position_] != end) {
      const bool escape = source_[position_++] == '\\';
      if (escape) position_ += source_.substr(position_).starts_with("\r\n") ? 2 : 1;
    }
    position_ = std::min(position_ + 1, source_.size());
  }

  void skip_blanks() {
    while (position_ < source_.size()) {
      const std::string_view rest = source_.substr(position_);
      if (static_cast<unsigned char>(rest[0]) <= ' ' || rest[0] == '\\') {
        ++position_;
      } else if (rest[0] == '#' || rest.starts_with("//")) {
        skip_past('\n');
      } else if (rest.starts_with("/*")) {
        const std::size_t end = rest.find("*/", 2);
        position_ += end == std::string_view::npos ? rest.size() : end + 2;
      } else {
        return;
      }
    }
  }

  std::string_view source_;
  std::size_t position_ = 0;
};

std::optional<int> parse_c_integer(std::string_view word) {
  while (!word.empty() && ((word.back() | 0x20) == 'u' || (word.back() | 0x20) == 'l')) {
    word.remove_suffix(1);
  }
  int base = word.starts_with('0') ? 8 : 10;
  if (word.size() > 2 && word[0] == '0' && ((word[1] | 0x20) == 'x' || (word[1] | 0x20) == 'b')) {
    base = (word[1] | 0x20) == 'x' ? 16 : 2;
    word.remove_prefix(2);
  }
  int value = 0;
  const char* end = word.data() + word.size();
  const auto result = std::from_chars(word.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

// Windows PowerShell saves `xxd -i model.tflite > model.cc` as UTF-16.
bool has_utf16_mark(std::string_view source) {
  return source.starts_with("\xFF\xFE") || source.starts_with("\xFE\xFF");
}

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

struct ByteList {
  Bytes bytes;
  std::string problem;  // why it is not a whole list of bytes
  std::size_t problem_position = 0;
  bool is_string = false;
};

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

// Reads a string literal and those that follow it directly, without the final NUL.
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

// Reads what follows an opening brace, as far as it is a list of bytes. A nested brace starts anew.
ByteList read_braced_list(CTokens& tokens) {
  ByteList list;
  const auto stop = [&](std::string problem) {
    list.problem_position = tokens.position();
    list.problem = tokens.peek().empty() ? "the array is cut off before its closing brace"
                                         : std::move(problem);
    return std::move(list);
  };
  bool wants_value = true;
  for (std::string_view token = tokens.next(); token != "}"; token = tokens.next()) {
    if (token.starts_with('"') && list.bytes.empty()) return read_string_literals(token, tokens);
    if (token == "{") {
      list.bytes.clear();
      wants_value = true;
    } else if (!wants_value) {
      if (token != ",") return stop(fmt::format("a comma is missing before '{:.20}'", token));
      wants_value = true;
    } else {
      const int sign = token == "-" ? -1 : 1;
      if (sign < 0) token = tokens.next();
      const std::optional<int> value = parse_c_integer(token);
      if (!value || *value > (sign < 0 ? 128 : 255)) {
        return stop(fmt::format("'{:.20}' is not a byte", token));
      }
      list.bytes.push_back(static_cast<std::uint8_t>(sign * *value));
      wants_value = false;
    }
  }
  return list;
}

}  // namespace

bool looks_like_c_source(ByteSpan file) {
  const std::string_view text = as_text(file);
  if (file_kind(file) != FileKind::Unknown) return false;
  if (has_utf16_mark(text)) return true;
  return text.substr(0, 4096).find('\0') == std::string_view::npos &&
         text.find_first_of("{\"") != std::string_view::npos;
}

Bytes parse_c_array(std::string_view source) {
  const std::string text =
      plain_text(has_utf16_mark(source) ? utf8_of_utf16(std::string(source)) : source);
  CTokens tokens(text);
  ByteList best;
  int models = 0;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    const bool literal = token.starts_with('"');
    if (token != "{" && !literal) continue;
    ByteList list = literal ? read_string_literals(token, tokens) : read_braced_list(tokens);
    const bool is_model = file_kind(list.bytes) != FileKind::Unknown;
    models += is_model ? 1 : 0;
    // A string without a zero byte is ordinary text.
    if (!is_model && list.is_string && std::ranges::count(list.bytes, 0) == 0) continue;
    if (is_model || (models == 0 && list.bytes.size() > best.bytes.size())) best = std::move(list);
  }
  if (models > 1) {
    throw Error(fmt::format("the source holds {} models; keep one array in the file", models));
  }
  if (best.bytes.empty()) throw OtherKindOfFile("not a model: the text holds no C array of bytes");
  if (best.problem.empty()) return std::move(best.bytes);
  const auto line = 1 + std::ranges::count(text.substr(0, best.problem_position), '\n');
  const std::string problem = fmt::format("line {}: {}", line, best.problem);
  if (models == 0) throw OtherKindOfFile(problem);
  throw Error(problem);
}

}  // namespace npusim::driver
