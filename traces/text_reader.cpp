#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <istream>
#include <map>
#include <sstream>
#include <vector>

#include "model/base/bytes.h"
#include "model/base/errors.h"
#include "model/core/family.h"
#include "traces/memory_image.h"
#include "traces/text_form.h"
#include "traces/text_line.h"

namespace npusim::traces {
namespace {

constexpr std::size_t kMaxLineBytes = 3 << 20;  // room for the largest image as hex=
constexpr std::uint64_t kMaxImageWordBytes = 64;

std::uint32_t take_word32(TextLine& line, std::string_view what) {
  return static_cast<std::uint32_t>(line.number(what, UINT32_MAX));
}

std::uint32_t take_register(TextLine& line, const NpuConfig& config) {
  const RegisterMap& registers = registers_of(config);
  const std::string word = line.word("the register");
  if (const RegisterSpec* spec = registers.find(word)) return spec->offset;
  if (word.empty() || std::isdigit(static_cast<unsigned char>(word[0])) == 0) {
    throw Error(fmt::format("unknown register {:?}; give its offset", word.substr(0, 40)));
  }
  return static_cast<std::uint32_t>(
      parse_number(word, "the register's offset", registers.layout().block_bytes - 4));
}

DescribeEvent take_descriptor(TextLine& line) {
  DescribeEvent event = {line.number("the id"), {}};
  StorageDescriptor& descriptor = event.descriptor;
  descriptor.range.begin = line.number("the address");
  descriptor.range.end = descriptor.range.begin + line.number("the size");
  descriptor.name = line.word("the name");
  if (const auto name = line.option("role")) parse_name(*name, descriptor.role);
  if (const auto name = line.option("type")) parse_name(*name, descriptor.type);
  if (const auto name = line.option("format")) parse_name(*name, descriptor.format);
  descriptor.shape = line.shape_option("shape");
  descriptor.padded_shape = line.shape_option("padded_shape");
  descriptor.strides = line.shape_option("strides");
  return event;
}

StreamEndEvent take_stream_end(TextLine& line) {
  StreamEndEvent event;
  if (const auto name = line.option("fault")) {
    parse_name(*name, event.fault.emplace());
    event.offset = static_cast<std::uint32_t>(line.number_option("offset", UINT32_MAX).value_or(0));
  }
  event.cycles = line.number_option("cycles");
  return event;
}

// A braced list is evaluated from left to right, which is the order of the words.
Event take_event(const std::string& command, TextLine& line, const NpuConfig& config) {
  if (command == "map") {
    return MapEvent{line.number("the address"), line.number("the size"),
                    line.has_word() ? line.word("the name") : "memory"};
  }
  if (command == "unmap") return UnmapEvent{line.number("the address")};
  if (command == "poison") return PoisonEvent{line.number("the address"), line.number("the size")};
  if (command == "describe") return take_descriptor(line);
  if (command == "release") return ReleaseEvent{line.number("the id")};
  if (command == "read") {
    return PollEvent{take_register(line, config),
                     line.has_word() ? take_word32(line, "the value") : 0, 0};
  }
  if (command == "poll") {
    return PollEvent{take_register(line, config), take_word32(line, "the value"),
                     line.has_word() ? take_word32(line, "the mask") : UINT32_MAX};
  }
  if (command == "wait_irq") return WaitEvent{true};
  if (command == "wait_idle") return WaitEvent{false};
  if (command == "result") {
    return ResultEvent{take_word32(line, "the offset"), line.word("the operation"),
                       line.number("the hash"), line.number_option("start"),
                       line.number_option("end")};
  }
  if (command == "stream_end") return take_stream_end(line);
  throw Error(fmt::format(
      "unknown command {:?}; use map, unmap, load, stream, compare, poison, describe, release, "
      "write, read, poll, wait_irq, wait_idle, result, stream_end or end",
      command.substr(0, 40)));
}

// "01ff" as the image "01 ff".
std::unique_ptr<std::istream> inline_image(const std::string& digits) {
  // Each pair is a byte in memory order, and "0x" would be a byte of unknown value.
  if (digits.size() > 2 && (digits.starts_with("0x") || digits.starts_with("0X"))) {
    throw Error("hex= takes the bytes in memory order, without 0x; write an unknown byte as xx");
  }
  if (digits.size() % 2 != 0) throw Error("hex= needs two digits for each byte");
  std::string image;
  for (std::size_t i = 0; i < digits.size(); i += 2) image += digits.substr(i, 2) + ' ';
  return std::make_unique<std::istringstream>(image);
}

class TextReader final : public EventReader {
 public:
  TextReader(std::istream& input, ImageOpener open_image)
      : input_(input), open_image_(std::move(open_image)) {
    with_place([&] {
      TextLine version = header_line(kTextMagic, "npusim-trace 1");
      const std::uint64_t number = version.number("the version");
      if (number != kListingVersion) require_known_version(number);
      version.finish();
      TextLine npu = header_line("npu", "npu ethos-u55-128");
      config_ = NpuConfig::from_name(npu.word("the NPU").substr(0, 40));
      npu.finish();
    });
  }

  const NpuConfig& config() const override { return config_; }
  std::string place() const override { return fmt::format("line {}", line_number_); }

  std::optional<Event> next() override {
    std::optional<Event> event;
    with_place([&] {
      while (!event && !ended_) event = image_ ? next_piece() : next_command();
      if (event) validate(*event);
    });
    return event;
  }

 private:
  struct Image {
    std::unique_ptr<MemoryImageReader> reader;
    std::string name;
    bool compared = false;
    std::uint64_t address = 0;
    std::optional<std::uint64_t> stated_bytes;
    std::uint64_t bytes = 0;
  };

  template <typename Action>
  void with_place(Action action) {
    try {
      action();
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", place(), error.what()));
    }
  }

  std::optional<std::string> next_text() {
    constexpr int kEnd = std::istream::traits_type::eof();
    std::streambuf& input = *input_.rdbuf();
    if (input.sgetc() == kEnd) return std::nullopt;
    ++line_number_;
    std::string text;
    for (int letter = input.sbumpc(); letter != '\n' && letter != kEnd; letter = input.sbumpc()) {
      if (letter == '\r' && input.sgetc() != '\n' && input.sgetc() != '\r') break;
      if (text.size() == kMaxLineBytes) throw Error("the line is longer than 3 MiB");
      text += static_cast<char>(letter);
    }
    if (line_number_ == 1 && text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    return text;
  }

  // The next line that has a command.
  std::optional<TextLine> next_line() {
    while (const std::optional<std::string> text = next_text()) {
      TextLine line(*text);
      if (line.has_word()) return line;
      line.finish();
    }
    return std::nullopt;
  }

  TextLine header_line(std::string_view command, std::string_view example) {
    std::optional<TextLine> line = next_line();
    if (!line || line->word("the command") != command) {
      throw Error(fmt::format("a trace needs a line such as '{}' here", example));
    }
    return *line;
  }

  std::optional<Event> next_command() {
    std::optional<TextLine> line = next_line();
    if (!line) throw Error("the trace is cut off: its last line must be 'end'");
    const std::string command = line->word("the command");
    std::optional<Event> event;
    if (command == "end") {
      ended_ = true;
    } else if (command == "load" || command == "compare") {
      open_image(*line, command == "compare");
    } else if (command == "stream") {
      event = read_listing(line->number("the address", 1ULL << 40));
    } else if (command == "write") {
      event = take_write(*line);
    } else {
      event = take_event(command, *line, config_);
    }
    line->finish();
    if (ended_ && next_line()) throw Error("the trace goes on after 'end'");
    return event;
  }

  WriteEvent take_write(TextLine& line) {
    WriteEvent write = {take_register(line, config_), 0};
    const std::string value = line.word("the value");
    if (value != "auto") {
      write.value = static_cast<std::uint32_t>(parse_number(value, "the value", UINT32_MAX));
    } else if (write.offset == reg::QSIZE && listed_bytes_.contains(registers_.address())) {
      write.value = listed_bytes_[registers_.address()];
    } else {
      throw Error("'auto' is for QSIZE, once QBASE has the address of an earlier 'stream'");
    }
    registers_.see(write);
    return write;
  }

  LoadEvent read_listing(std::uint64_t address) {
    LoadEvent load = {address, {}};
    for (;;) {
      const std::optional<std::string> text = next_text();
      if (!text) throw Error("the trace is cut off: a listing must end with 'end_stream'");
      std::string first;
      std::istringstream(*text) >> first;
      if (first == "end_stream") break;
      std::vector<std::uint32_t> words;
      family_of(config_).commands().assemble_line(
          std::string_view(*text).substr(0, text->find("//")), words);
      const auto bytes = as_byte_span(words);
      load.bytes.insert(load.bytes.end(), bytes.begin(), bytes.end());
      if (load.bytes.size() > kMaxImageBytes)
        throw Error("a listing holds at most 1 MiB of commands");
    }
    if (load.bytes.empty()) throw Error("the listing holds no command");
    listed_bytes_[address] = static_cast<std::uint32_t>(load.bytes.size());
    return load;
  }

  void open_image(TextLine& line, bool compared) {
    Image image = {.compared = compared, .address = line.number("the address", 1ULL << 40)};
    image.stated_bytes = line.number_option("bytes");
    if (const std::optional<std::string> digits = line.option("hex")) {
      image.name = "hex=";
      image.reader = std::make_unique<MemoryImageReader>(inline_image(*digits), 1);
    } else {
      image.name = line.word("the image");
      const std::uint64_t width = line.number_option("width", kMaxImageWordBytes).value_or(1);
      if (width == 0) throw Error("width must be at least 1 byte");
      image.reader = std::make_unique<MemoryImageReader>(open_image_(image.name), width);
    }
    image_ = std::move(image);
  }

  std::optional<Event> next_piece() {
    try {
      if (std::optional<MemoryImageReader::Piece> piece = image_->reader->next()) {
        image_->bytes += piece->bytes.size();
        const std::uint64_t address = image_->address + piece->offset;
        if (image_->compared) return CompareEvent{address, std::move(piece->bytes)};
        return LoadEvent{address, std::move(piece->bytes)};
      }
      if (image_->stated_bytes ? image_->bytes != *image_->stated_bytes : image_->bytes == 0) {
        throw Error(fmt::format("it holds {} bytes{}", image_->bytes,
                                image_->stated_bytes
                                    ? fmt::format(", but the trace says {}", *image_->stated_bytes)
                                    : ""));
      }
    } catch (const Error& error) {
      throw Error(fmt::format("image {}: {}", image_->name, error.what()));
    }
    image_.reset();
    return std::nullopt;
  }

  std::istream& input_;
  ImageOpener open_image_;
  NpuConfig config_;
  std::uint64_t line_number_ = 0;
  std::optional<Image> image_;
  StreamRegisters registers_;
  std::map<std::uint64_t, std::uint32_t> listed_bytes_;  // by address
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<EventReader> make_text_reader(std::istream& input, ImageOpener open_image) {
  return std::make_unique<TextReader>(input, std::move(open_image));
}

}  // namespace npusim::traces
