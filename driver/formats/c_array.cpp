#include "driver/formats/c_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"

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

// Windows PowerShell saves `xxd -i model.tflite > model.cc` as UTF-16. Only its ASCII matters here.
constexpr std::string_view kUtf16Mark = "\xFF\xFE";

std::string ascii_of_utf16(std::string_view source) {
  std::string text;
  for (std::size_t i = kUtf16Mark.size(); i + 1 < source.size(); i += 2) {
    text += source[i + 1] == 0 ? source[i] : '?';
  }
  return text;
}

struct BracedList {
  Bytes bytes;
  std::string problem;  // why it is not a whole list of bytes
  std::size_t problem_position = 0;
};

// Reads what follows an opening brace, as far as it is a list of bytes. A nested brace starts anew.
BracedList read_braced_list(CTokens& tokens) {
  BracedList list;
  const auto stop = [&](std::string problem) {
    list.problem_position = tokens.position();
    list.problem = tokens.next().empty() ? "the array is cut off before its closing brace"
                                         : std::move(problem);
    return std::move(list);
  };
  bool wants_value = true;
  for (std::string_view token = tokens.next(); token != "}"; token = tokens.next()) {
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
  return file_kind(file) == FileKind::Unknown &&
         (text.starts_with(kUtf16Mark) ||
          text.substr(0, 4096).find('\0') == std::string_view::npos) &&
         text.find('{') != std::string_view::npos && text.find('[') != std::string_view::npos;
}

Bytes parse_c_array(std::string_view source) {
  const std::string ascii = source.starts_with(kUtf16Mark) ? ascii_of_utf16(source) : "";
  if (!ascii.empty()) source = ascii;
  CTokens tokens(source);
  BracedList best;
  int models = 0;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token != "{") continue;
    BracedList list = read_braced_list(tokens);
    const bool is_model = file_kind(list.bytes) != FileKind::Unknown;
    models += is_model ? 1 : 0;
    if (is_model || (models == 0 && list.bytes.size() > best.bytes.size())) best = std::move(list);
  }
  if (models > 1) {
    throw Error(fmt::format("the source holds {} models; keep one array in the file", models));
  }
  if (best.bytes.empty()) throw OtherKindOfFile("not a model: the text holds no C array of bytes");
  if (!best.problem.empty()) {
    const auto line = 1 + std::ranges::count(source.substr(0, best.problem_position), '\n');
    throw Error(fmt::format("line {}: {}", line, best.problem));
  }
  return std::move(best.bytes);
}

}  // namespace npusim::driver
