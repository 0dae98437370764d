#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "driver/loader/bytes.h"
#include "driver/loader/open_file.h"
#include "model/pending_file.h"

namespace npusim::driver {
namespace {

namespace fs = std::filesystem;

Error read_failure(const std::string& path) {
  return Error(fmt::format("{}: cannot read it: {}", path, std::generic_category().message(errno)));
}

void check_file_limit(const std::string& path, std::uint64_t bytes, std::uint64_t limit) {
  if (bytes <= limit) return;
  throw Error(fmt::format("{}: the file is too large; the limit is {} bytes", path, limit));
}

}  // namespace

std::vector<std::uint8_t> read_file(const std::string& path, std::uint64_t limit) {
  std::error_code code;
  if (fs::is_directory(path, code)) throw Error(fmt::format("{}: is a folder, not a file", path));
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  if (!file) throw read_failure(path);
  // A pipe has no size, and is read until it ends.
  const std::uint64_t known_size = fs::is_regular_file(path, code) ? fs::file_size(path, code) : 0;
  check_file_limit(path, known_size, limit);
  std::vector<std::uint8_t> bytes(known_size + 1);
  std::size_t used = 0;
  while ((used += std::fread(&bytes[used], 1, bytes.size() - used, file.get())) == bytes.size()) {
    check_file_limit(path, used, limit);
    bytes.resize(std::min<std::uint64_t>(2 * used + 4096, limit + 1));
  }
  if (std::ferror(file.get()) != 0) throw read_failure(path);
  bytes.resize(used);
  if (has_magic(bytes, 0, "version https://git-lfs.")) {
    throw Error(
        fmt::format("{}: is a Git LFS pointer, not the file itself; run 'git lfs pull'", path));
  }
  return bytes;
}

std::string read_text_file(const std::string& path, std::uint64_t limit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::vector<std::uint8_t> bytes = read_file(path, limit);
  const std::size_t skipped = has_magic(bytes, 0, kByteOrderMark) ? kByteOrderMark.size() : 0;
  return std::string(as_text(bytes).substr(skipped));
}

void write_file(const std::string& path, std::span<const std::uint8_t> bytes) {
  PendingFile file(path);
  file.write(bytes);
  file.commit();
}

void write_file(const std::string& path, std::string_view text) {
  write_file(path, as_byte_span(text));
}

}  // namespace npusim::driver
