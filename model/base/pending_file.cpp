#include "model/base/pending_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <npusim/model/error.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <utility>

namespace npusim {
namespace {

std::string path_of_descriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

}  // namespace

PendingFile::PendingFile(const std::filesystem::path& path, std::uint64_t limit_bytes)
    : path_(path), target_(path), limit_bytes_(limit_bytes) {
  namespace fs = std::filesystem;
  std::error_code code;
  if (fs::is_directory(path, code)) fail(std::make_error_code(std::errc::is_a_directory));
  if (!fs::is_other(path, code)) {
    if (fs::is_symlink(path, code)) target_ = fs::weakly_canonical(path, code);
    if (target_.has_parent_path()) fs::create_directories(target_.parent_path(), code);
    static std::atomic<unsigned> serial = 0;
    partial_ = target_.parent_path() / fmt::format(".npusim-partial-{}-{}", getpid(), serial++);
    const fs::path folder = target_.has_parent_path() ? target_.parent_path() : ".";
    nameless_ = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  }
  if (nameless_ >= 0) {
    file_.open(path_of_descriptor(nameless_), std::ios::binary | std::ios::in | std::ios::out);
    if (file_) return;
    close(std::exchange(nameless_, -1));
  }
  file_.open(partial_.empty() ? target_ : partial_,
             std::ios::binary | std::ios::out | std::ios::trunc |
                 (partial_.empty() ? std::ios::out : std::ios::in));
  if (!file_) fail({errno, std::generic_category()});
}

PendingFile::~PendingFile() {
  unlink();
  if (nameless_ >= 0) close(nameless_);
}

void PendingFile::unlink() {
  std::error_code ignored;
  if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
}

void PendingFile::fail(std::error_code code) const {
  throw Error(fmt::format("{}: cannot write it: {}", path_.string(), code.message()));
}

void PendingFile::write(std::string_view text) {
  bytes_ += text.size();
  if (bytes_ > limit_bytes_) {
    throw Error(fmt::format("{}: the file would pass its limit of {} bytes; use a shorter run",
                            path_.string(), limit_bytes_));
  }
  if (!file_.write(text.data(), std::ssize(text))) fail({errno, std::generic_category()});
}

void PendingFile::append(PendingFile& other) {
  std::streambuf& source = *other.file_.rdbuf();
  if (source.pubseekpos(0) != 0) other.fail({errno, std::generic_category()});
  std::array<char, 1 << 16> piece = {};
  while (const std::size_t count = source.sgetn(piece.data(), piece.size())) {
    write(std::string_view(piece.data(), count));
  }
  source.pubseekoff(0, std::ios::end);
}

void PendingFile::commit() {
  file_.close();
  if (!file_) fail({errno, std::generic_category()});
  // A link cannot replace a file, so the rename still follows.
  if (nameless_ >= 0 && !partial_.empty()) {
    unlink();
    if (linkat(AT_FDCWD, path_of_descriptor(nameless_).c_str(), AT_FDCWD, partial_.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      fail({errno, std::generic_category()});
    }
  }
  std::error_code code;
  if (!partial_.empty()) std::filesystem::rename(partial_, target_, code);
  if (code) fail(code);
  partial_.clear();
}

}  // namespace npusim
