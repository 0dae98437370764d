// For tests that work with files.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <npusim/driver/files.h>
#include <npusim/model/error.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace npusim::test {

// A path in the golden suite.
inline std::string golden(const std::string& path) { return "conformance/golden/cases/" + path; }

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "npusim-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make " + path_);
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Writes text, bytes or an Array, and returns the file's path.
  template <typename Content>
  std::string write(const std::string& name, const Content& content) const {
    if constexpr (std::is_same_v<Content, Array>) {
      driver::write_npy(*this / name, content);
    } else {
      driver::write_file(*this / name, content);
    }
    return *this / name;
  }

 private:
  std::string path_;
};

// The message of the Error that the action throws.
template <typename Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

template <typename... Parts>
auto mentions(const Parts&... parts) {
  return ::testing::AllOf(::testing::HasSubstr(parts)...);
}

}  // namespace npusim::test
