#include "model/base/files.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "model/base/bytes.h"
#include "model/base/pending_file.h"

namespace npusim {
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

std::vector<std::uint8_t> read_bytes(const std::string& path, std::uint64_t limit,
                                     const std::string& folder) {
  const fs::path located = fs::path(folder) / path;
  std::error_code code;
  if (fs::is_directory(located, code))
    throw Error(fmt::format("{}: is a folder, not a file", path));
  const OpenFile file(std::fopen(located.c_str(), "rb"));
  if (!file) throw read_failure(path);
  // A pipe has no size, and is read until it ends.
  const std::uint64_t known_size =
      fs::is_regular_file(located, code) ? fs::file_size(located, code) : 0;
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

std::string read_text(const std::string& path, std::uint64_t limit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::vector<std::uint8_t> bytes = read_bytes(path, limit);
  const std::size_t skipped = has_magic(bytes, 0, kByteOrderMark) ? kByteOrderMark.size() : 0;
  return std::string(as_text(bytes).substr(skipped));
}

void write_whole(const std::string& path, std::string_view contents) {
  PendingFile file(path);
  file.write(contents);
  file.commit();
}

void refuse_overwriting(std::span<const std::string> read, std::span<const std::string> written) {
  for (const std::string& output : written) {
    for (const std::string& input : read) {
      std::error_code ignored;
      if (!fs::equivalent(output, input, ignored)) continue;
      throw Error(fmt::format("{}: this run reads it, so it cannot also be an output", output));
    }
  }
}

}  // namespace npusim
