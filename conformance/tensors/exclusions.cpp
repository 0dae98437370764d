#include "conformance/tensors/exclusions.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include "model/base/errors.h"

namespace npusim::conformance {
namespace {

std::string plain_path(const std::filesystem::path& path) {
  std::string text = path.lexically_normal();
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

bool glob_matches(const std::string& glob, const std::string& whole, const std::string& below) {
  const auto is = [&](const char* text) {
    return glob == text || fnmatch(glob.c_str(), text, 0) == 0;
  };
  if (glob.find('/') != std::string::npos && is(whole.c_str())) return true;
  for (std::size_t start = 0;; ++start) {
    if (is(below.c_str() + start)) return true;
    start = below.find('/', start);
    if (start == std::string::npos) return false;
  }
}

}  // namespace

Exclusions::Exclusions(const std::vector<std::string>& globs) {
  for (const std::string& glob : globs) {
    if (glob.empty()) throw Error(option("exclude") + " needs a glob, and got an empty one");
    globs_.push_back({plain_path(glob)});
  }
}

bool Exclusions::matches(const std::filesystem::path& entry, const std::filesystem::path& root) {
  if (globs_.empty()) return false;
  const std::string whole = plain_path(entry);
  const std::string below = plain_path(entry.lexically_relative(root));
  bool found = false;
  for (Glob& glob : globs_) {
    if (!glob_matches(glob.text, whole, below)) continue;
    glob.used = true;
    found = true;
  }
  matched_ += found ? 1 : 0;
  return found;
}

std::vector<std::string> Exclusions::notes() const {
  std::vector<std::string> notes;
  for (const Glob& glob : globs_) {
    if (!glob.used)
      notes.push_back(fmt::format("{} matches nothing", option("exclude", glob.text)));
  }
  return notes;
}

}  // namespace npusim::conformance
