#include "traces/pending_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "traces/event.h"

namespace npusim::traces {

PendingFile::PendingFile(const std::filesystem::path& path) : path_(path), target_(path) {
  namespace fs = std::filesystem;
  std::error_code code;
  if (fs::is_directory(path, code)) fail(std::make_error_code(std::errc::is_a_directory));
  if (!fs::is_other(path, code)) {
    if (fs::is_symlink(path, code)) target_ = fs::weakly_canonical(path, code);
    if (target_.has_parent_path()) fs::create_directories(target_.parent_path(), code);
    static std::atomic<unsigned> serial = 0;
    partial_ = target_.parent_path() / fmt::format(".npusim-trace-{}-{}", getpid(), serial++);
  }
  file_.open(partial_.empty() ? target_ : partial_, std::ios::binary);
  if (!file_) fail({errno, std::generic_category()});
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
}

void PendingFile::fail(std::error_code code) const {
  throw Error(fmt::format("{}: cannot write it: {}", path_.string(), code.message()));
}

void PendingFile::write(std::string_view text) {
  bytes_ += text.size();
  if (bytes_ > kMaxTraceBytes) {
    throw Error(fmt::format("{}: the trace would pass the limit of {} bytes; record a shorter run",
                            path_.string(), kMaxTraceBytes));
  }
  if (!file_.write(text.data(), std::ssize(text))) fail({errno, std::generic_category()});
}

void PendingFile::commit() {
  file_.close();
  if (!file_) fail({errno, std::generic_category()});
  std::error_code code;
  if (!partial_.empty()) std::filesystem::rename(partial_, target_, code);
  if (code) fail(code);
  partial_.clear();
}

}  // namespace npusim::traces
