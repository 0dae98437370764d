#include "model/base/file_ledger.h"

#include <fmt/format.h>
#include <npusim/model/error.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "model/base/files.h"
#include "model/base/pending_file.h"

namespace npusim {

// The device, the inode and the time of the last change, since a new file may get an old inode.
using FileIdentity = std::tuple<dev_t, ino_t, time_t, long>;

struct FileLedger::State {
  State* previous = nullptr;  // on this thread
  State* outer = nullptr;     // the same, unless this one is apart
  State* root = this;

  std::set<std::filesystem::path> planned;
  std::map<FileIdentity, std::string> doomed;  // the planned files that exist
  std::set<std::filesystem::path> written;
  std::uint64_t unpacking_limit = UINT64_MAX;

  // Of the root alone.
  std::set<FileIdentity> inputs;
  std::set<FileIdentity> products;  // reading one of these back makes it no input
  std::map<std::pair<dev_t, ino_t>, OpenFile> copies;
  bool binary_standard_output = false;
};

namespace {

thread_local FileLedger::State* current_ledger = nullptr;

// Of a regular file.
std::optional<FileIdentity> identity_of(const std::filesystem::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::filesystem::path real_place(const std::filesystem::path& path) {
  std::error_code code;
  const auto place = std::filesystem::weakly_canonical(std::filesystem::absolute(path, code), code);
  return code ? path : place;
}

Error read_and_written(const std::filesystem::path& path) {
  return Error(
      fmt::format("{}: this run reads it, so it cannot also be an output; it would be overwritten",
                  path.string()));
}

Error written_twice(const std::filesystem::path& path) {
  return Error(fmt::format("{}: it is named twice, and would be overwritten", path.string()));
}

OpenFile copy_of_stream(const std::string& path,
                        const std::function<std::uint64_t(ByteSpan)>& limit) {
  const OpenFile source(std::fopen(path.c_str(), "rb"));
  if (!source) throw read_failure(path);
  OpenFile copy = scratch_file();
  std::vector<std::uint8_t> piece(128 << 10);
  std::optional<std::uint64_t> most;
  for (std::uint64_t copied = 0; copied <= most.value_or(0);) {
    const std::size_t count = std::fread(piece.data(), 1, piece.size(), source.get());
    if (count == 0) break;
    if (!most) most = limit({piece.data(), count});
    if (std::fwrite(piece.data(), 1, count, copy.get()) != count) throw read_failure(path);
    copied += count;
  }
  if (std::ferror(source.get()) != 0 || std::fflush(copy.get()) != 0) throw read_failure(path);
  return copy;
}

}  // namespace

FileLedger::FileLedger(Nesting nesting) : state_(std::make_unique<State>()) {
  state_->previous = current_ledger;
  if (current_ledger != nullptr && nesting == Nesting::Shared) {
    state_->outer = current_ledger;
    state_->root = current_ledger->root;
    state_->unpacking_limit = current_ledger->unpacking_limit;
  }
  current_ledger = state_.get();
}

FileLedger::~FileLedger() {
  if (current_ledger == state_.get()) current_ledger = state_->previous;
}

void FileLedger::will_write(const std::string& path) {
  if (path.empty() || is_stream_output(path)) return;
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw write_failure(path, std::make_error_code(std::errc::is_a_directory));
  }
  if (is_input(path)) throw read_and_written(path);
  if (!state_->planned.insert(real_place(path)).second) throw written_twice(path);
  if (const auto identity = identity_of(path)) state_->doomed.emplace(*identity, path);
}

void FileLedger::limit_unpacking(std::uint64_t bytes) { state_->unpacking_limit = bytes; }

void note_input(const std::filesystem::path& path) {
  if (current_ledger == nullptr) return;
  const std::optional<FileIdentity> identity = identity_of(path);
  if (!identity || current_ledger->root->products.contains(*identity)) return;
  current_ledger->root->inputs.insert(*identity);
  for (const FileLedger::State* each = current_ledger; each != nullptr; each = each->outer) {
    const auto found = each->doomed.find(*identity);
    if (found != each->doomed.end()) throw read_and_written(found->second);
  }
}

bool is_input(const std::filesystem::path& path) {
  if (current_ledger == nullptr) return false;
  const std::optional<FileIdentity> identity = identity_of(path);
  return identity && current_ledger->root->inputs.contains(*identity);
}

void check_output(const std::filesystem::path& path) {
  if (current_ledger == nullptr) return;
  if (is_input(path)) throw read_and_written(path);
  if (current_ledger->written.contains(real_place(path))) throw written_twice(path);
}

void note_output(const std::filesystem::path& path) {
  if (current_ledger == nullptr) return;
  current_ledger->written.insert(real_place(path));
  if (const auto identity = identity_of(path)) current_ledger->root->products.insert(*identity);
}

std::uint64_t unpacking_limit() {
  return current_ledger == nullptr ? UINT64_MAX : current_ledger->unpacking_limit;
}

void note_binary_standard_output() {
  if (current_ledger != nullptr) current_ledger->root->binary_standard_output = true;
}

bool standard_output_is_binary() {
  return current_ledger != nullptr && current_ledger->root->binary_standard_output;
}

std::string seekable_input(const std::string& path,
                           const std::function<std::uint64_t(ByteSpan)>& limit) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) throw read_failure(path);
  if (S_ISDIR(status.st_mode)) throw Error(fmt::format("{}: is a folder, not a file", path));
  note_input(path);
  if (S_ISREG(status.st_mode)) return path;
  OpenFile& copy = current_ledger->root->copies[{status.st_dev, status.st_ino}];
  if (!copy) copy = copy_of_stream(path, limit);
  return path_of_descriptor(fileno(copy.get()));
}

}  // namespace npusim
