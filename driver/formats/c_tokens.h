// The pieces of C source that arrays are made of.
#pragma once

#include <npusim/driver/tflite.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace npusim::driver {

inline bool is_c_word_character(char c) {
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

struct ByteList {
  Bytes bytes;
  std::string problem;  // why it is not a whole list of bytes
  std::size_t problem_position = 0;
  bool is_string = false;
};

// Windows PowerShell saves `xxd -i model.tflite > model.cc` as UTF-16.
inline bool has_utf16_mark(std::string_view source) {
  return source.starts_with("\xFF\xFE") || source.starts_with("\xFE\xFF");
}

// A file's bytes as UTF-8 text. Throws Error.
std::string c_source_text(std::string_view source);

// In any of C's bases, with any suffix.
std::optional<std::int64_t> parse_c_integer(std::string_view word);

// Reads a string literal and those that follow it directly, without the final NUL.
ByteList read_string_literals(std::string_view literal, CTokens& tokens);

}  // namespace npusim::driver
