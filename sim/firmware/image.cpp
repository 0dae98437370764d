#include "sim/firmware/image.h"

#include <cxxabi.h>
#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

#include "model/base/errors.h"
#include "sim/firmware/board.h"

namespace npusim::sim::firmware {
namespace {

constexpr std::size_t kMaxSymbolLetters = 256;

ByteSpan elf_part(ByteSpan file, std::uint64_t offset, std::uint64_t bytes, std::string_view what) {
  if (offset <= file.size() && bytes <= file.size() - offset) return file.subspan(offset, bytes);
  throw Error(fmt::format("the ELF file is cut off or damaged: {} would end at byte {} of {}", what,
                          offset + bytes, file.size()));
}

template <typename Entry>
std::vector<Entry> elf_table(ByteSpan file, std::uint64_t offset, std::uint64_t count,
                             std::uint64_t entry_bytes, std::string_view what) {
  if (count != 0 && entry_bytes != sizeof(Entry)) {
    throw Error(fmt::format("the ELF file is damaged: {} has entries of {} bytes, not {}", what,
                            entry_bytes, sizeof(Entry)));
  }
  ByteReader reader(elf_part(file, offset, count * sizeof(Entry), what), what);
  std::vector<Entry> entries(count);
  for (Entry& entry : entries) entry = reader.read<Entry>();
  return entries;
}

std::vector<Symbol> elf_symbols(ByteSpan file, const Elf32_Ehdr& header) {
  const auto sections = elf_table<Elf32_Shdr>(file, header.e_shoff, header.e_shnum,
                                              header.e_shentsize, "its table of sections");
  const auto table = std::ranges::find(sections, Elf32_Word{SHT_SYMTAB}, &Elf32_Shdr::sh_type);
  if (table == sections.end()) return {};
  if (table->sh_link >= sections.size()) {
    throw Error("the ELF file is damaged: its symbols have no section of names");
  }
  const Elf32_Shdr& strings = sections[table->sh_link];
  const std::string_view names =
      as_text(elf_part(file, strings.sh_offset, strings.sh_size, "its symbols' names"));
  std::vector<Symbol> symbols;
  for (const Elf32_Sym& symbol :
       elf_table<Elf32_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf32_Sym),
                            table->sh_entsize, "its table of symbols")) {
    const bool is_function = ELF32_ST_TYPE(symbol.st_info) == STT_FUNC;
    if (!is_function && ELF32_ST_TYPE(symbol.st_info) != STT_OBJECT) continue;
    if (symbol.st_size == 0 || symbol.st_name >= names.size()) continue;
    const std::string_view name = names.substr(symbol.st_name, kMaxSymbolLetters);
    // The lowest bit of a function's address only says that it is Thumb code.
    symbols.push_back({std::string(name.substr(0, name.find('\0'))),
                       is_function ? symbol.st_value & ~1U : symbol.st_value, symbol.st_size,
                       is_function});
  }
  return symbols;
}

// The bytes of a line of Intel HEX: a count, two of address, a type, the data and a checksum.
std::vector<std::uint8_t> hex_record(std::string_view line) {
  std::vector<std::uint8_t> record(line.size() / 2);
  bool good = line.starts_with(':') && line.size() % 2 == 1 && record.size() >= 5;
  for (std::size_t i = 0; good && i < record.size(); ++i) {
    const char* digits = &line[1 + 2 * i];
    good = std::from_chars(digits, digits + 2, record[i], 16).ptr == digits + 2;
  }
  if (!good || record.size() != record[0] + 5U) throw Error("it is no record of Intel HEX");
  if (std::accumulate(record.begin(), record.end(), 0) % 256 != 0) {
    throw Error("its checksum is wrong");
  }
  return record;
}

}  // namespace

std::string Symbol::readable_name() const {
  // Any other name could be taken for that of a type.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

Image::Image(std::vector<std::uint8_t> file) : bytes_(std::move(file)) {
  if (has_magic(bytes_, 0, ELFMAG)) {
    read_elf();
  } else if (has_magic(bytes_, 0, ":")) {
    read_hex();
  } else {
    throw Error("it is neither an ELF file nor Intel HEX");
  }
  if (segments_.empty()) throw Error("it has nothing to load");
}

void Image::read_elf() {
  const auto header = elf_table<Elf32_Ehdr>(bytes_, 0, 1, sizeof(Elf32_Ehdr), "its header")[0];
  if (header.e_ident[EI_CLASS] != ELFCLASS32 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_machine != EM_ARM) {
    throw Error("the ELF file is not for a 32-bit, little-endian Arm CPU");
  }
  if (header.e_type != ET_EXEC) throw Error("the ELF file is not a linked program");
  entry_ = header.e_entry;
  for (const Elf32_Phdr& segment : elf_table<Elf32_Phdr>(
           bytes_, header.e_phoff, header.e_phnum, header.e_phentsize, "its table of segments")) {
    if (segment.p_type != PT_LOAD || segment.p_filesz == 0) continue;
    elf_part(bytes_, segment.p_offset, segment.p_filesz, "a segment");
    segments_.push_back({segment.p_paddr, segment.p_offset, segment.p_filesz});
  }
  symbols_ = elf_symbols(bytes_, header);
}

void Image::read_hex() {
  enum Type { kData, kEnd, kSegmentBase, kSegmentStart, kLinearBase, kLinearStart };
  const std::vector<std::uint8_t> file = std::exchange(bytes_, {});
  std::string_view rest = as_text(file);
  std::uint32_t base = 0;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view whole = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), whole.size() + 1));
    const std::string_view line = whole.substr(0, whole.find_last_not_of(" \t\r") + 1);
    if (line.empty()) continue;
    const std::vector<std::uint8_t> record =
        with_context(fmt::format("line {}", number), [&] { return hex_record(line); });
    const ByteSpan data = ByteSpan(record).subspan(4, record[0]);
    std::uint32_t value = 0;
    for (const std::uint8_t byte : data) value = value << 8 | byte;
    const int type = record[3];
    if (type > kLinearStart) throw Error(fmt::format("line {}: unknown type {}", number, type));
    if (type == kEnd) return;
    if (type == kSegmentBase || type == kLinearBase) base = value << (type == kLinearBase ? 16 : 4);
    if (type == kLinearStart) entry_ = value;
    if (type != kData || data.empty()) continue;
    const std::uint32_t address = base + (record[1] << 8 | record[2]);
    if (segments_.empty() || segments_.back().address + segments_.back().bytes != address) {
      segments_.push_back({address, bytes_.size(), 0});
    }
    segments_.back().bytes += data.size();
    bytes_.insert(bytes_.end(), data.begin(), data.end());
  }
  throw Error("the HEX file is cut off: it has no end record");
}

const Symbol* Image::symbol_at(std::uint64_t address) const {
  const Symbol* smallest = nullptr;
  for (const Symbol& symbol : symbols_) {
    if (non_secure(address) - non_secure(symbol.address) >= symbol.bytes) continue;
    if (smallest == nullptr || symbol.bytes < smallest->bytes) smallest = &symbol;
  }
  return smallest;
}

std::string Image::place(std::uint64_t address) const {
  const Symbol* symbol = symbol_at(address);
  if (symbol == nullptr) return fmt::format("{:#x}", address);
  const std::uint64_t offset = non_secure(address) - non_secure(symbol->address);
  return fmt::format("{:#x} ({}{})", address, symbol->readable_name(),
                     offset == 0 ? "" : fmt::format("+{:#x}", offset));
}

}  // namespace npusim::sim::firmware
