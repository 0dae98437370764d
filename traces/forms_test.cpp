#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xxhash.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "traces/event_codec.h"
#include "traces/replayer.h"
#include "traces/trace_file.h"

namespace npusim::traces::forms_test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kHeader = "npusim-trace 1\nnpu u55-128\n";

std::string file_bytes(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::unique_ptr<EventReader> reader_of(std::istream& input, const std::string& image) {
  return make_reader(
      input, [image](const std::string&) { return std::make_unique<std::istringstream>(image); });
}

std::vector<Event> events_of(const std::string& file, const std::string& image = "") {
  std::istringstream input(file);
  const std::unique_ptr<EventReader> reader = reader_of(input, image);
  std::vector<Event> events;
  while (std::optional<Event> event = reader->next()) events.push_back(std::move(*event));
  return events;
}

std::string refusal(const std::string& file, const std::string& image = "") {
  try {
    events_of(file, image);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

std::string text(const std::string& body) { return kHeader + body + "\nend\n"; }

std::vector<Event> one_of_each() {
  const StorageDescriptor descriptor = {"a \"b\"\n# \\ é=",
                                        {16, 48},
                                        StorageDescriptor::Role::Output,
                                        DataType::Int16,
                                        StorageFormat::Nhcwb16,
                                        {1, 3},
                                        {1, 16},
                                        {-16, 1}};
  return {MapEvent{0xFF'0000'0000, 64, ""},
          UnmapEvent{16},
          PoisonEvent{16, 3},
          DescribeEvent{7, descriptor},
          ReleaseEvent{7},
          WriteEvent{8, UINT32_MAX},
          PollEvent{4, 2, 3},
          PollEvent{0x188, 99, 0},
          WaitEvent{true},
          WaitEvent{false},
          ResultEvent{4, "max-pool", UINT64_MAX, 0, 9},
          ResultEvent{8, "dma", 1},
          StreamEndEvent{FaultKind::BusError, 12, 5},
          StreamEndEvent{}};
}

TEST(TraceForms, BothKeepEveryField) {
  for (const Event& event : one_of_each()) {
    EXPECT_THAT(events_of(text(event_text(NpuConfig(), event))), ElementsAre(event))
        << event_text(NpuConfig(), event);
    std::vector<std::uint8_t> bytes;
    encode_event(event, bytes);
    std::span<const std::uint8_t> rest = bytes;
    EXPECT_EQ(decode_event(rest), event);
    EXPECT_TRUE(rest.empty());
    rest = std::span(bytes).first(bytes.size() - 1);
    EXPECT_THROW(decode_event(rest), Error);
  }
}

TEST(BinaryForm, RefusesEveryCutAndEveryChangedByteWithItsPlace) {
  const std::string whole = file_bytes("traces/recorded/vela_race-u55-128.trace");
  ASSERT_EQ(refusal(whole), "accepted");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (at > 0) {
      ASSERT_THAT(refusal(whole.substr(0, at)), HasSubstr("cut off at byte " + std::to_string(at)));
    }
    std::string changed = whole;
    changed[at] ^= static_cast<char>(1 << at % 8);
    ASSERT_THAT(refusal(changed),
                ::testing::AnyOf(HasSubstr("damaged in bytes"), HasSubstr("starts at byte")))
        << at;
  }
  EXPECT_THAT(refusal(whole + '\0'), HasSubstr("the file goes on"));
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
  EXPECT_THAT(refusal("version https://git-lfs.github.com/spec/v1"), HasSubstr("git lfs pull"));
}

TEST(BinaryForm, RefusesALaterVersionByName) {
  std::string file = file_bytes("traces/recorded/digits-u55-128.trace");
  file[8] = 2;
  const std::uint64_t checksum = XXH3_64bits(file.data(), 16);
  std::memcpy(&file[16], &checksum, sizeof checksum);
  EXPECT_THAT(refusal(file), HasSubstr("format version 2"));
  EXPECT_THAT(refusal("npusim-trace 3\n"), HasSubstr("newer npusim"));
}

TEST(TextForm, TakesWhatEditorsAndLogsWrite) {
  EXPECT_THAT(events_of("\xEF\xBB\xBF# log\r\n\r\nnpusim-trace 1\r\nnpu Ethos-U65-512\r\n"
                        "\twrite BASEP2_HI 0X1f // high\r\npoll STATUS 2\r\nend"),
              ElementsAre(WriteEvent{0x94, 31}, PollEvent{4, 2, UINT32_MAX}));
}

TEST(TextForm, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"wirte 8 1", "unknown command \"wirte\""},
      {"write CMD", "the value is missing"},
      {"write CMD 1 2", "one word too many"},
      {"write GO 1", "unknown register"},
      {"write CMD 0x100000000", "up to 0xffffffff"},
      {"write CMD -1", "must be a number"},
      {"write CMD 00000010", "0x and hexadecimal"},
      {"map 16 16 \"a", "does not end"},
      {"map 16 0xffffffffffffffff", "address space"},
      {"describe 1 16 4 x role=king", "unknown role"},
      {"wait_irq soon=1", "unknown option \"soon\""},
      {"load 16 hex=123", "two digits"},
      {"load 16 a.hex", "holds 0 bytes"},
      {"load 16 hex=0102 bytes=3", "the trace says 3"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(refusal(text(line)), ::testing::AllOf(StartsWith("line 3: "), HasSubstr(cause)));
  }
  EXPECT_THAT(refusal(std::string(kHeader) + "wait_irq\n"), HasSubstr("cut off"));
  EXPECT_THAT(refusal(text("end")), HasSubstr("goes on after"));
}

TEST(MemoryImages, HaveAddressesCommentsWideWordsAndUnknownDigits) {
  EXPECT_THAT(
      events_of(text("load 0x100 a.hex width=2"), "// head\n12_34 /* a\nb */5\n@8 ABxx x 01//\n"),
      ElementsAre(LoadEvent{0x100, {0x34, 0x12, 5, 0}}, LoadEvent{0x111, {0xAB}},
                  LoadEvent{0x114, {1, 0}}));
  EXPECT_THAT(refusal(text("load 16 a.hex"), "00\n\ndeadbeef"),
              HasSubstr("image a.hex: line 3: deadbeef is wider"));
  EXPECT_THAT(refusal(text("load 16 a.hex width=4"), "0x12"), HasSubstr("no hexadecimal word"));
  EXPECT_THAT(refusal(text("load 16 a.hex"), "00 /*"), HasSubstr("does not end"));
}

ReplayResult replay_text(const std::string& file) {
  std::istringstream input(file);
  const auto reader =
      reader_of(input, file_bytes("traces/recorded/board_log.txt.images/stream.hex"));
  return replay_events(*reader, *make_fast_device(reader->config()), {});
}

std::string board_log_with(const std::string& old_text, const std::string& new_text) {
  std::string log = file_bytes("traces/recorded/board_log.txt");
  return log.replace(log.find(old_text), old_text.size(), new_text);
}

TEST(Replay, ChecksABoardsLog) {
  EXPECT_FALSE(replay_text(board_log_with("wait_irq", "")).difference) << "a poll lets time pass";
  EXPECT_THAT(replay_text(board_log_with("060708", "060709")).difference.value().message,
              HasSubstr("line 18: 1 of the 8 bytes at 0x20000810 differ; first, byte 0x20000817"));
  EXPECT_THAT(replay_text(board_log_with("0x22 0x37", "0x26 0x37")).difference.value().message,
              HasSubstr("STATUS stays"));
  EXPECT_THAT(replay_text(board_log_with("write CMD 1", "")).difference.value().message,
              HasSubstr("idle"));
  EXPECT_THROW(replay_text(board_log_with("write BASEP1 0x20000800", "")), DeviceFault);
  EXPECT_THROW(replay_text(board_log_with("0x1000", "0x100")), Error);
}

}  // namespace npusim::traces::forms_test
