#include "traces/text_line.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <charconv>

#include "model/base/user_text.h"

namespace npusim::traces {
namespace {

constexpr std::string_view kBlanks = " \t\r";

std::string shown_word(std::string_view word) { return fmt::format("{:?}", word.substr(0, 40)); }

// Takes a quoted text off the front of the line.
std::string take_quoted_text(std::string_view& line) {
  std::string text;
  for (line.remove_prefix(1); !line.starts_with('"');) {
    if (line.empty()) throw Error("a quoted text does not end");
    if (line[0] != '\\') {
      text += line[0];
      line.remove_prefix(1);
      continue;
    }
    std::uint8_t byte = 0;
    if (line.size() < 4 || line[1] != 'x' ||
        std::from_chars(line.data() + 2, line.data() + 4, byte, 16).ptr != line.data() + 4) {
      throw Error(R"(the only escape in a quoted text is \xNN)");
    }
    text += static_cast<char>(byte);
    line.remove_prefix(4);
  }
  line.remove_prefix(1);
  return text;
}

}  // namespace

std::string quoted_text(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char letter : text) {
    if (letter < ' ' || letter == '"' || letter == '\\' || letter == 0x7F) {
      result += fmt::format("\\x{:02x}", letter);
    } else {
      result += static_cast<char>(letter);
    }
  }
  return result + '"';
}

std::uint64_t parse_number(std::string_view text, std::string_view what, std::uint64_t limit) {
  const std::optional<std::uint64_t> value = parse_whole_number(text);
  // A log's 00000010 is most likely hexadecimal, and must not pass for ten.
  const bool ambiguous = text.starts_with('0') && text.find_first_of("xX") != 1 && value > 9U;
  if (!value || *value > limit || ambiguous) {
    throw Error(
        fmt::format("{} is {}, but must be a number up to {:#x}: decimal, or 0x and hexadecimal",
                    what, shown_word(text), limit));
  }
  return *value;
}

TextLine::TextLine(std::string_view line) {
  for (;;) {
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    if (line.empty() || line[0] == '#' || line.starts_with("//")) return;
    if (line[0] == '"') {
      words_.push_back(take_quoted_text(line));
      continue;
    }
    const std::string_view word = line.substr(0, line.find_first_of(kBlanks));
    line.remove_prefix(word.size());
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos) {
      words_.emplace_back(word);
    } else if (!options_.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      throw Error(fmt::format("option {} is given twice", shown_word(word.substr(0, equals))));
    }
  }
}

std::string TextLine::word(std::string_view what) {
  if (words_.empty()) throw Error(fmt::format("{} is missing", what));
  std::string first = std::move(words_.front());
  words_.pop_front();
  return first;
}

std::uint64_t TextLine::number(std::string_view what, std::uint64_t limit) {
  return parse_number(word(what), what, limit);
}

std::optional<std::string> TextLine::option(const std::string& key) {
  auto entry = options_.extract(key);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

std::optional<std::uint64_t> TextLine::number_option(const std::string& key, std::uint64_t limit) {
  const std::optional<std::string> text = option(key);
  return text ? std::optional(parse_number(*text, key, limit)) : std::nullopt;
}

Shape TextLine::shape_option(const std::string& key) {
  const std::string list = option(key).value_or("");
  Shape shape;
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.find(','));
    const bool negative = item.starts_with('-');
    const auto size =
        static_cast<std::int64_t>(parse_number(item.substr(negative), key, INT64_MAX));
    shape.push_back(negative ? -size : size);
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
  }
  return shape;
}

void TextLine::finish() const {
  if (!words_.empty()) throw Error(fmt::format("{} is one word too many", shown_word(words_[0])));
  if (!options_.empty()) {
    throw Error(fmt::format("unknown option {}", shown_word(options_.begin()->first)));
  }
}

}  // namespace npusim::traces
