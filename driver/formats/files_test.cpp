#include <gtest/gtest.h>
#include <npusim/driver/files.h>

#include "driver/formats/test_support.h"
#include "model/base/pending_file.h"

namespace npusim::driver::files_test {
namespace {

namespace fs = std::filesystem;
using test::mentions;
using test::refusal_of;

TEST(Files, NamesWhyAFileCannotBeRead) {
  const test::TemporaryFolder folder;
  EXPECT_THAT(refusal_of([&] { read_file(folder / "absent"); }),
              mentions("absent", "No such file"));
  EXPECT_THAT(refusal_of([&] { read_file(folder.path()); }), mentions("is a folder"));
  const std::string pointer =
      folder.write("a", "version https://git-lfs.github.com/spec/v1\nsize 9\n");
  EXPECT_THAT(refusal_of([&] { read_file(pointer); }), mentions("Git LFS", "git lfs pull"));
}

TEST(Files, RefusesAFileOverTheLimit) {
  const test::TemporaryFolder folder;
  const std::string path = folder.write("sparse", "12345");
  EXPECT_EQ(read_file(path, 5).size(), 5);
  EXPECT_THAT(refusal_of([&] { read_file(path, 4); }), mentions("too large"));
  fs::resize_file(path, kMaxFileBytes + 1);
  EXPECT_THAT(refusal_of([&] { read_file(path); }), mentions("too large"));
  EXPECT_THAT(refusal_of([] { read_file("/dev/zero", 100'000); }), mentions("too large"));
}

TEST(Files, DropsAByteOrderMark) {
  const test::TemporaryFolder folder;
  EXPECT_EQ(read_text_file(folder.write("a/b/c.txt", "\xEF\xBB\xBFtext")), "text");
}

TEST(Files, AnUnfinishedWriteLeavesTheOldFileAndNothingElse) {
  const test::TemporaryFolder folder;
  const std::string path = folder.write("kept", "old");
  PendingFile(path).write("new");
  EXPECT_THAT(refusal_of([&] { write_file(path + "/below", "x"); }),
              mentions("kept/below", "cannot write"));
  EXPECT_EQ(read_text_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, WritesThroughASymbolicLink) {
  const test::TemporaryFolder folder;
  fs::create_symlink(folder.write("target", "old"), folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_text_file(folder / "target"), "new");
}

}  // namespace
}  // namespace npusim::driver::files_test
