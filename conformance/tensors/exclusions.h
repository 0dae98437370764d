#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace npusim::conformance {

// Globs for the files and folders that a user leaves out on purpose.
class Exclusions {
 public:
  // Throws Error for an empty glob.
  explicit Exclusions(const std::vector<std::string>& globs = {});

  // A glob matches an entry's name, or its path from any folder between `root` and it. One with a
  // slash may also match the whole path. A `*` matches slashes too.
  bool matches(const std::filesystem::path& entry, const std::filesystem::path& root);

  std::int64_t matched() const { return matched_; }
  // One for each glob that has matched nothing.
  std::vector<std::string> notes() const;

 private:
  struct Glob {
    std::string text;
    bool used = false;
  };

  std::vector<Glob> globs_;
  std::int64_t matched_ = 0;
};

}  // namespace npusim::conformance
