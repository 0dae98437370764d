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
#include "driver/loader/whole_file.h"

namespace npusim::driver {
namespace {

namespace fs = std::filesystem;

std::error_code last_system_error() { return {errno, std::generic_category()}; }

Error file_error(const std::string& path, std::string_view action, std::error_code code) {
  return Error(fmt::format("{}: cannot {} it: {}", path, action, code.message()));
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

WholeFileWriter::WholeFileWriter(const std::string& path) : path_(path), target_(path) {
  std::error_code ignored;
  // Renaming would replace a pipe or a device such as /dev/stdout, so those are written in place.
  if (!fs::is_other(path, ignored)) {
    if (fs::is_symlink(path, ignored)) target_ = fs::weakly_canonical(path, ignored);
    const fs::path folder = fs::path(target_).parent_path();
    if (!folder.empty()) fs::create_directories(folder, ignored);
    static std::atomic<unsigned> serial = 0;
    partial_ = folder / fmt::format(".npusim-{}-{}", getpid(), serial++);
  }
  file_.reset(std::fopen((partial_.empty() ? target_ : partial_).c_str(), "wb"));
  if (!file_) throw file_error(path_, "write", last_system_error());
}

WholeFileWriter::~WholeFileWriter() {
  if (!partial_.empty()) std::remove(partial_.c_str());
}

void WholeFileWriter::append(ByteSpan bytes) {
  if (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1) return;
  throw file_error(path_, "write", last_system_error());
}

void WholeFileWriter::commit() {
  if (std::fclose(file_.release()) != 0 ||
      (!partial_.empty() && std::rename(partial_.c_str(), target_.c_str()) != 0)) {
    throw file_error(path_, "write", last_system_error());
  }
  partial_.clear();
}

void write_file(const std::string& path, std::span<const std::uint8_t> bytes) {
  WholeFileWriter writer(path);
  writer.append(bytes);
  writer.commit();
}

void write_file(const std::string& path, std::string_view text) {
  write_file(path, as_byte_span(text));
}

}  // namespace npusim::driver
