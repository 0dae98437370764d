#include "traces/memory_image.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <istream>

#include "traces/event.h"

namespace npusim::traces {
namespace {

constexpr std::size_t kMaxImageTokenLength = 256;
constexpr int kEndOfImage = std::istream::traits_type::eof();

}  // namespace

std::string to_memory_image(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  text.reserve(3 * bytes.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    text += kDigits[bytes[i] >> 4];
    text += kDigits[bytes[i] & 15];
    text += i % 16 == 15 || i + 1 == bytes.size() ? '\n' : ' ';
  }
  return text;
}

MemoryImageReader::MemoryImageReader(std::unique_ptr<std::istream> input, int word_bytes)
    : input_(std::move(input)), word_bytes_(word_bytes) {}

MemoryImageReader::~MemoryImageReader() = default;

void MemoryImageReader::fail(const std::string& cause) const {
  throw Error(fmt::format("line {}: {}", line_, cause));
}

void MemoryImageReader::skip_comment() {
  std::streambuf& input = *input_->rdbuf();
  const int opener = input.snextc();
  if (opener == '/') {
    while (input.sgetc() != '\n' && input.sgetc() != '\r' && input.sgetc() != kEndOfImage) {
      input.sbumpc();
    }
    return;
  }
  if (opener != '*') fail("a '/' starts no comment");
  input.sbumpc();
  for (int previous = 0, letter = 0; previous != '*' || letter != '/';) {
    previous = letter;
    letter = input.sbumpc();
    if (letter == kEndOfImage) fail("a comment does not end");
    line_ += letter == '\n';
  }
}

std::string MemoryImageReader::next_token() {
  std::streambuf& input = *input_->rdbuf();
  std::string token;
  for (int letter = input.sgetc(); letter != kEndOfImage; letter = input.sgetc()) {
    const bool separates = letter == '/' || std::isspace(letter) != 0;
    if (separates && !token.empty()) break;
    if (letter == '/') {
      skip_comment();
      continue;
    }
    input.sbumpc();
    line_ += letter == '\n';
    if (!separates && letter != '_') token += static_cast<char>(std::tolower(letter));
    if (token.size() > kMaxImageTokenLength) fail("this is no hexadecimal word");
  }
  return token;
}

bool MemoryImageReader::read_word() {
  std::string token = next_token();
  for (; token.starts_with('@'); token = next_token()) {
    std::uint64_t word = 0;
    const char* end = token.data() + token.size();
    const auto parsed = std::from_chars(token.data() + 1, end, word, 16);
    if (parsed.ec != std::errc() || parsed.ptr != end || word >> 40 != 0) {
      fail(fmt::format("{:?} is no address", token));
    }
    offset_ = word * word_bytes_;
  }
  if (token.empty()) return false;
  if (token.find_first_not_of("0123456789abcdefxz") != std::string::npos ||
      (token.size() > 2 && token.starts_with("0x") &&
       (std::ssize(token) != 2 * word_bytes_ || token.find('x', 2) == std::string::npos))) {
    fail(fmt::format("{:?} is no hexadecimal word", token.substr(0, 40)));
  }
  if (std::ssize(token) > 2 * word_bytes_) {
    fail(fmt::format("{} is wider than the image's words of {} bytes; add width={} to the command",
                     token, word_bytes_, (token.size() + 1) / 2));
  }
  token.insert(0, 2 * word_bytes_ - token.size(), token[0] >= 'x' ? 'x' : '0');
  for (const char* digits = token.data(); *digits != '\0'; digits += 2) {
    std::uint8_t byte = 0;
    const bool known = std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    word_.push_back(known ? std::optional(byte) : std::nullopt);
  }
  return true;
}

std::optional<MemoryImageReader::Piece> MemoryImageReader::next() {
  Piece piece;
  while (piece.bytes.size() < kMaxImageBytes && (!word_.empty() || read_word())) {
    if (const std::optional<std::uint8_t> byte = word_.back()) {
      if (piece.bytes.empty()) piece.offset = offset_;
      if (offset_ != piece.offset + piece.bytes.size()) break;
      piece.bytes.push_back(*byte);
    }
    word_.pop_back();
    ++offset_;
  }
  if (piece.bytes.empty()) return std::nullopt;
  return piece;
}

}  // namespace npusim::traces
