#include "model/base/pending_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <npusim/model/error.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "model/base/file_ledger.h"

namespace npusim {
namespace {

constexpr int kMostLinkHops = 40;

bool is_open_as(const std::filesystem::path& path, int descriptor) {
  struct stat named = {};
  struct stat opened = {};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// Follows links, also to a file that is not there yet, but not those that stand for descriptors.
// Gives the descriptor's number in that case, or -1.
int follow_links(std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code code;
  for (int hop = 0; hop < kMostLinkHops && fs::is_symlink(path, code); ++hop) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", code)) {
      return static_cast<int>(std::strtol(path.filename().c_str(), nullptr, 10));
    }
    path = path.parent_path() / fs::read_symlink(path, code);
  }
  return -1;
}

// The descriptor that already writes to the path, or -1. Opening the path anew would lose that
// descriptor's place in the file.
int descriptor_behind(std::filesystem::path path) {
  if (const int named = follow_links(path); named >= 0) return named;
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_open_as(path, standard)) return standard;
  }
  return -1;
}

}  // namespace

bool is_stream_output(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || descriptor_behind(path) >= 0;
}

PendingFile::PendingFile(const std::filesystem::path& path, std::uint64_t limit_bytes)
    : path_(path), target_(path), limit_bytes_(limit_bytes) {
  namespace fs = std::filesystem;
  std::error_code code;
  if (fs::is_directory(path, code)) {
    throw write_failure(path, std::make_error_code(std::errc::is_a_directory));
  }
  if (is_stream_output(path)) {
    file_ = scratch_file();
    return;
  }
  check_output(path);
  follow_links(target_);
  if (target_.has_parent_path()) fs::create_directories(target_.parent_path(), code);
  static std::atomic<unsigned> serial = 0;
  partial_ = target_.parent_path() / fmt::format(".npusim-partial-{}-{}", getpid(), serial++);
  const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  // A nameless file gets its name through /proc.
  nameless_ = descriptor >= 0 && access(path_of_descriptor(descriptor).c_str(), F_OK) == 0;
  if (descriptor >= 0 && !nameless_) close(descriptor);
  file_.reset(nameless_ ? fdopen(descriptor, "w+b") : std::fopen(partial_.c_str(), "w+be"));
  if (!file_) fail();
}

PendingFile::~PendingFile() { unlink(); }

void PendingFile::unlink() {
  std::error_code ignored;
  if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
}

void PendingFile::fail() const { throw write_failure(path_, {errno, std::generic_category()}); }

void PendingFile::write(std::string_view text) {
  bytes_ += text.size();
  if (bytes_ > limit_bytes_) {
    throw Error(fmt::format("{}: the file would pass its limit of {} bytes; use a shorter run",
                            path_.string(), limit_bytes_));
  }
  if (text.empty()) return;
  if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) fail();
}

template <typename Take>
void PendingFile::read_back(const Take& take) {
  if (!file_ || std::fseek(file_.get(), 0, SEEK_SET) != 0) fail();
  std::vector<char> piece(1 << 16);
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file_.get())) {
    take(std::string_view(piece.data(), count));
  }
  if (std::ferror(file_.get()) != 0 || std::fseek(file_.get(), 0, SEEK_END) != 0) fail();
}

void PendingFile::append(PendingFile& other) {
  other.read_back([this](std::string_view piece) { write(piece); });
}

void PendingFile::send_to_stream() {
  const int descriptor = descriptor_behind(path_);
  const bool standard_output = is_open_as(path_, STDOUT_FILENO);
  std::fflush(stdout);
  const OpenFile stream(descriptor >= 0 ? fdopen(dup(descriptor), "wb")
                                        : std::fopen(path_.c_str(), "wbe"));
  if (!stream) fail();
  read_back([&](std::string_view piece) {
    if (standard_output && piece.find('\0') != std::string_view::npos) {
      note_binary_standard_output();
    }
    if (std::fwrite(piece.data(), 1, piece.size(), stream.get()) != piece.size()) fail();
  });
  if (std::fflush(stream.get()) != 0) fail();
}

void PendingFile::replace_target() {
  check_output(path_);
  const int descriptor = fileno(file_.get());
  if (struct stat old = {}; stat(target_.c_str(), &old) == 0) {
    // Only root may give a file away, and some file systems have no modes.
    if (fchown(descriptor, old.st_uid, old.st_gid) != 0) {
      std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
    }
    fchmod(descriptor, old.st_mode & ACCESSPERMS);
  }
  // A link cannot replace a file, so the rename still follows.
  if (nameless_) {
    unlink();
    if (linkat(AT_FDCWD, path_of_descriptor(descriptor).c_str(), AT_FDCWD, partial_.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      fail();
    }
  }
  if (std::fclose(file_.release()) != 0) fail();
  if (std::rename(partial_.c_str(), target_.c_str()) != 0) fail();
  partial_.clear();
  note_output(path_);
}

void PendingFile::commit() {
  if (!file_ || std::fflush(file_.get()) != 0) fail();
  partial_.empty() ? send_to_stream() : replace_target();
  file_.reset();
}

}  // namespace npusim
