#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace npusim::traces {

// In double quotes, with \xNN for what could end the text or the line.
std::string quoted_text(std::string_view text);
// Decimal, or hexadecimal after 0x. Throws Error.
std::uint64_t parse_number(std::string_view text, std::string_view what, std::uint64_t limit);

// One line of the text form: words, then key=value options. Each is taken once. Throws Error.
class TextLine {
 public:
  explicit TextLine(std::string_view line);

  bool has_word() const { return !words_.empty(); }
  std::string word(std::string_view what);
  std::uint64_t number(std::string_view what, std::uint64_t limit = UINT64_MAX);
  std::optional<std::string> option(const std::string& key);
  std::optional<std::uint64_t> number_option(const std::string& key,
                                             std::uint64_t limit = UINT64_MAX);
  Shape shape_option(const std::string& key);
  // Refuses whatever has not been taken.
  void finish() const;

 private:
  std::deque<std::string> words_;
  std::map<std::string, std::string> options_;
};

}  // namespace npusim::traces
