// What keeps a command from destroying its own files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "model/base/bytes.h"

namespace npusim {

// While one lives, the readers and writers of model/base tell it of each file that this thread
// uses. A file that was read is then not replaced, and none is written twice, whichever option
// named it. A ledger that is opened inside another shares its inputs.
class FileLedger {
 public:
  // Apart is for a file that is meant to be read and then replaced.
  enum class Nesting { Shared, Apart };

  explicit FileLedger(Nesting nesting = Nesting::Shared);
  ~FileLedger();
  FileLedger(const FileLedger&) = delete;
  FileLedger& operator=(const FileLedger&) = delete;

  // Brings the refusal of a clash forward, to before the work. An empty path is passed over.
  void will_write(const std::string& path);
  // The most that one member of an archive may unpack to.
  void limit_unpacking(std::uint64_t bytes);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

// These do nothing without a ledger. The first two throw Error for a clash.
void note_input(const std::filesystem::path& path);
void check_output(const std::filesystem::path& path);
void note_output(const std::filesystem::path& path);
bool is_input(const std::filesystem::path& path);
std::uint64_t unpacking_limit();

// A file that is not text went to standard output, so nothing else may follow it there.
void note_binary_standard_output();
bool standard_output_is_binary();

// Notes an input, and gives a path at which it can be opened again and again, and sought in. For a
// pipe or a device that is a nameless copy, which lasts as long as the outermost ledger. The copy
// ends just after the size that `limit` gives for the first 128 KiB. Needs a ledger.
std::string seekable_input(const std::string& path,
                           const std::function<std::uint64_t(ByteSpan start)>& limit);

}  // namespace npusim
