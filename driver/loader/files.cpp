#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "driver/loader/bytes.h"

namespace npusim::driver {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

std::error_code last_system_error() { return {errno, std::generic_category()}; }

Error file_error(const std::string& path, std::string_view action, std::error_code code) {
  return Error(fmt::format("{}: cannot {} it: {}", path, action, code.message()));
}

void check_file_limit(const std::string& path, std::uint64_t bytes, std::uint64_t limit) {
  if (bytes <= limit) return;
  throw Error(fmt::format("{}: the file is too large; the limit is {} bytes", path, limit));
}

std::error_code write_bytes(const fs::path& path, ByteSpan bytes) {
  const OpenFile file(std::fopen(path.c_str(), "wb"));
  const bool written =
      file && (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1) &&
      std::fflush(file.get()) == 0;
  return written ? std::error_code() : last_system_error();
}

}  // namespace

std::vector<std::uint8_t> read_file(const std::string& path, std::uint64_t limit) {
  std::error_code code;
  if (fs::is_directory(path, code)) throw Error(fmt::format("{}: is a folder, not a file", path));
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  if (!file) throw file_error(path, "read", last_system_error());
  // A pipe has no size, and is read until it ends.
  const std::uint64_t known_size = fs::is_regular_file(path, code) ? fs::file_size(path, code) : 0;
  check_file_limit(path, known_size, limit);
  std::vector<std::uint8_t> bytes(known_size + 1);
  std::size_t used = 0;
  while ((used += std::fread(&bytes[used], 1, bytes.size() - used, file.get())) == bytes.size()) {
    check_file_limit(path, used, limit);
    bytes.resize(std::min<std::uint64_t>(2 * used + 4096, limit + 1));
  }
  if (std::ferror(file.get()) != 0) throw file_error(path, "read", last_system_error());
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
  std::error_code code;
  // Renaming would replace a pipe or a device such as /dev/stdout.
  if (fs::is_other(path, code)) {
    if ((code = write_bytes(path, bytes))) throw file_error(path, "write", code);
    return;
  }
  const fs::path target =
      fs::is_symlink(path, code) ? fs::weakly_canonical(path, code) : fs::path(path);
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), code);
  static std::atomic<unsigned> serial = 0;
  const fs::path partial = target.parent_path() / fmt::format(".npusim-{}-{}", getpid(), serial++);
  code = write_bytes(partial, bytes);
  if (!code) fs::rename(partial, target, code);
  if (code) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw file_error(path, "write", code);
  }
}

void write_file(const std::string& path, std::string_view text) {
  write_file(path, as_byte_span(text));
}

}  // namespace npusim::driver
