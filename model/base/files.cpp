#include "model/base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <npusim/model/error.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "model/base/bytes.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/pending_file.h"
#include "model/base/user_text.h"

namespace npusim {
namespace {

namespace fs = std::filesystem;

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
  note_input(located);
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
  const std::vector<std::uint8_t> bytes = read_bytes(path, limit);
  return with_context(path, [&] { return plain_text(as_text(bytes)); });
}

std::vector<std::uint8_t> read_start(const std::string& path, std::size_t count) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  std::vector<std::uint8_t> start(count);
  start.resize(file ? std::fread(start.data(), 1, count, file.get()) : 0);
  return start;
}

void write_whole(const std::string& path, std::string_view contents) {
  PendingFile file(path);
  file.write(contents);
  file.commit();
}

void update_whole(const std::string& path, const std::function<std::string()>& update) {
  // The lock is on the folder, since the file itself is replaced. Some network file systems have no
  // such lock, and the update goes ahead there without one.
  std::error_code ignored;
  const fs::path folder = fs::weakly_canonical(fs::absolute(path, ignored), ignored).parent_path();
  fs::create_directories(folder, ignored);
  const OpenFile lock(std::fopen(folder.c_str(), "re"));
  while (lock && flock(fileno(lock.get()), LOCK_EX) != 0 && errno == EINTR) {
  }
  const std::string contents = [&] {
    const FileLedger reading(FileLedger::Nesting::Apart);
    return update();
  }();
  const FileLedger writing(FileLedger::Nesting::Apart);
  write_whole(path, contents);
}

OpenFile scratch_file() {
  std::error_code ignored;
  const fs::path folder = fs::temp_directory_path(ignored);
  std::string name = folder / "npusim-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw write_failure(folder, {errno, std::generic_category()});
  fs::remove(name, ignored);
  return OpenFile(fdopen(descriptor, "w+b"));
}

std::string path_of_descriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

Error read_failure(const std::string& path) {
  return Error(fmt::format("{}: cannot read it: {}", path, std::generic_category().message(errno)));
}

Error write_failure(const std::string& path, std::error_code code) {
  return Error(fmt::format("{}: cannot write it: {}", path, code.message()));
}

}  // namespace npusim
