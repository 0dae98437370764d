#include "sim/firmware/image.h"

#include <elf.h>
#include <gmock/gmock.h>

#include <cstddef>
#include <cstring>
#include <random>

#include "sim/firmware/board_memory.h"

namespace npusim::sim::firmware::image_test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// A whole ELF file, with a vector table at 0x10000000 and one function.
struct SmallElf {
  Elf32_Ehdr header = {.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB},
                       .e_type = ET_EXEC,
                       .e_machine = EM_ARM,
                       .e_entry = 0x1000'0009,
                       .e_phoff = offsetof(SmallElf, segment),
                       .e_shoff = offsetof(SmallElf, sections),
                       .e_phentsize = sizeof(Elf32_Phdr),
                       .e_phnum = 1,
                       .e_shentsize = sizeof(Elf32_Shdr),
                       .e_shnum = 2};
  Elf32_Phdr segment = {.p_type = PT_LOAD,
                        .p_offset = offsetof(SmallElf, code),
                        .p_vaddr = 0x3000'0000,
                        .p_paddr = 0x1000'0000,
                        .p_filesz = 16};
  std::uint32_t code[4] = {0x3000'8000, 0x1000'0009};
  Elf32_Sym symbol = {.st_value = 0x1000'0009, .st_size = 8, .st_info = STT_FUNC};
  char names[12] = "_Z5startv";
  Elf32_Shdr sections[2] = {
      {.sh_type = SHT_SYMTAB,
       .sh_offset = offsetof(SmallElf, symbol),
       .sh_size = sizeof(Elf32_Sym),
       .sh_link = 1,
       .sh_entsize = sizeof(Elf32_Sym)},
      {.sh_type = SHT_STRTAB, .sh_offset = offsetof(SmallElf, names), .sh_size = 12}};

  std::vector<std::uint8_t> bytes() const {
    std::vector<std::uint8_t> file(sizeof *this);
    std::memcpy(file.data(), this, file.size());
    return file;
  }
};

Image from_text(std::string_view text) { return Image({text.begin(), text.end()}); }

TEST(FirmwareImage, LoadsByPhysicalAddressAndNamesPlacesUnderBothAliases) {
  const Image image(SmallElf().bytes());
  BoardMemory memory(board_named("Corstone-300"));
  memory.load("a.elf", image);
  EXPECT_EQ(memory.word(0), 0x3000'8000U);
  EXPECT_EQ(memory.word(0x3000'0000), 0U);
  EXPECT_EQ(memory.find_vector_table(image), 0x1000'0000U);
  EXPECT_EQ(image.place(0x1000'0008), "0x10000008 (start())");
  EXPECT_EQ(image.place(0xA), "0xa (start()+0x2)");
  EXPECT_EQ(image.place(0x10), "0x10");
}

TEST(FirmwareImage, EveryCutIsRefusedAndNoChangeReadsOutside) {
  const std::vector<std::uint8_t> whole = SmallElf().bytes();
  for (auto end = whole.begin(); end != whole.end(); ++end) {
    EXPECT_THROW(Image({whole.begin(), end}), Error);
  }
  std::minstd_rand random(1);
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::uint8_t> file = whole;
    for (int i = 0; i < 3; ++i) file[random() % file.size()] = random() % 2 ? 0xFF : random();
    try {
      const Image image(file);
      for (const Image::Segment& segment : image.segments()) {
        ASSERT_LE(segment.offset + segment.bytes, file.size());
        ASSERT_FALSE(image.place(segment.address + 8).empty());
      }
    } catch (const Error&) {
      continue;
    }
  }
}

TEST(FirmwareImage, NamesWhatItIsNot) {
  SmallElf other_cpu;
  other_cpu.header.e_machine = EM_386;
  EXPECT_THAT([&] { Image{other_cpu.bytes()}; }, ThrowsMessage<Error>(HasSubstr("Arm CPU")));
  SmallElf object;
  object.header.e_type = ET_REL;
  EXPECT_THAT([&] { Image{object.bytes()}; }, ThrowsMessage<Error>(HasSubstr("not a linked")));
  EXPECT_THAT([] { from_text("text"); }, ThrowsMessage<Error>(HasSubstr("neither an ELF")));
}

TEST(FirmwareImage, ReadsIntelHex) {
  const std::string data = ":020000041000EA\r\n:020010000102EB\r\n\r\n:0100120003EA\r\n";
  const Image image = from_text(data + ":00000001FF");
  ASSERT_EQ(image.segments().size(), 1U);
  EXPECT_EQ(image.segments()[0].address, 0x1000'0010U);
  const ByteSpan bytes = image.bytes_of(image.segments()[0]);
  EXPECT_THAT(std::vector(bytes.begin(), bytes.end()), ElementsAre(1, 2, 3));
  EXPECT_THAT([&] { from_text(data); }, ThrowsMessage<Error>(HasSubstr("no end record")));
  EXPECT_THAT([&] { from_text(data + ":0100130003EA"); },
              ThrowsMessage<Error>(HasSubstr("line 5: its checksum")));
}

TEST(BoardMemory, RefusesWhatDoesNotFit) {
  BoardMemory memory(board_named("corstone-310"));
  const std::vector<std::uint8_t> bytes(16, 7);
  const auto refusal = [&](std::uint64_t address, std::string_view cause) {
    EXPECT_THAT([&] { memory.load("b", address, bytes); },
                ThrowsMessage<Error>(HasSubstr(std::string(cause))));
  };
  memory.load("a", 0x2100'0000, bytes);
  refusal(0x3100'000F, "overlap a");
  refusal(0x2000'7FF8, "8 bytes past the 32");
  refusal(0x4000'4000, "has no memory at 0x40004000");
  refusal(0xDFFF'FFFF, "past");
  EXPECT_THAT([&] { memory.find_vector_table(Image(SmallElf().bytes())); },
              ThrowsMessage<Error>(HasSubstr("no vector table at 0x11000000")));
}

}  // namespace npusim::sim::firmware::image_test
