#include "sim/rtl/pending_file.h"

#include <fmt/format.h>
#include <npusim/model/error.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace npusim::sim::cosim {

PendingFile::PendingFile(const std::string& path) : path_(path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error(fmt::format("cannot write {}: it is not a regular file", path));
  }
  static std::atomic<unsigned> serial = 0;
  temporary_ = fmt::format("{}.{}-{}.partial", path, getpid(), serial++);
  stream_.open(temporary_, std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
  if (!stream_) throw Error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

PendingFile::~PendingFile() { unlink(); }

void PendingFile::unlink() { std::remove(temporary_.c_str()); }

void PendingFile::write(std::string_view text) {
  stream_.write(text.data(), static_cast<std::streamsize>(text.size()));
}

void PendingFile::append(PendingFile& other) {
  const std::streamoff expected_end = stream_.tellp() + std::streamoff{other.stream_.tellp()};
  if (other.stream_.tellp() > 0 && other.stream_.seekg(0)) stream_ << other.stream_.rdbuf();
  if (!other.stream_ || stream_.tellp() != expected_end) stream_.setstate(std::ios::failbit);
}

void PendingFile::commit() {
  stream_.close();
  if (!stream_) throw Error(fmt::format("cannot write all of {}; is the disk full?", path_));
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    throw Error(fmt::format("cannot write {}: {}", path_, std::strerror(errno)));
  }
}

}  // namespace npusim::sim::cosim
