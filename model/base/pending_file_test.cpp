#include "model/base/pending_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iterator>
#include <string>

namespace npusim::pending_file_test {

namespace fs = std::filesystem;

class PendingFiles : public ::testing::Test {
 protected:
  PendingFiles() { fs::create_directories(folder_); }
  ~PendingFiles() override { fs::remove_all(folder_); }

  std::ptrdiff_t entries() const { return std::distance(fs::directory_iterator(folder_), {}); }
  std::string text() const {
    std::ifstream file(path_);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  fs::path folder_ = fs::temp_directory_path() / ("pending-files-" + std::to_string(getpid()));
  fs::path path_ = folder_ / "result";
};

TEST_F(PendingFiles, ReplaceTheOldFileOnlyOnCommit) {
  std::ofstream(path_) << "old";
  PendingFile(path_).write("abandoned");
  EXPECT_EQ(text(), "old");
  PendingFile file(path_);
  file.write("new");
  EXPECT_EQ(text(), "old");
  file.commit();
  EXPECT_EQ(text(), "new");
  EXPECT_EQ(entries(), 1);
}

TEST_F(PendingFiles, AKilledProcessLeavesNothing) {
  const int probe = open(folder_.c_str(), O_TMPFILE | O_RDWR, 0600);
  if (probe < 0) GTEST_SKIP() << "the file system has no nameless files";
  close(probe);
  const auto write_and_die = [&] {
    PendingFile file(path_);
    file.write("half");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(entries(), 0);
}

}  // namespace npusim::pending_file_test
