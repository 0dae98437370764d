#include "tools/cli/argument_checks.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <cctype>
#include <vector>

#include "conformance/report/verdict_files.h"

namespace npusim::cli {
namespace {

// Not "-" and not a negative number.
bool looks_like_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

}  // namespace

void refuse_lost_values(std::span<const std::string> words,
                        const std::function<bool(const std::string&)>& takes_value) {
  for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const std::string& word = words[i];
    if (word.empty()) throw Error("an argument is empty; is a variable not set?");
    if (!looks_like_flag(word)) continue;
    const std::size_t equals = word.find('=');
    const std::string flag = word.substr(0, equals);
    const bool has_next = equals == std::string::npos && i + 1 < words.size() && takes_value(flag);
    if (equals == word.size() - 1 || (has_next && words[i + 1].empty())) {
      throw Error(
          fmt::format("{} needs a value, and got an empty one; is a variable not set?", flag));
    }
    if (has_next && looks_like_flag(words[++i])) {
      throw Error(fmt::format(
          "{0} needs a value, and {1} follows it. If that is the value, write {0}{2}{1}", flag,
          words[i], flag.starts_with("--") ? "=" : ""));
    }
  }
}

void withdraw_named_verdicts(std::span<const std::string> words, std::string_view why) {
  std::vector<std::string> paths;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    const std::string flag = words[i].substr(0, equals);
    if (flag != "--report" && flag != "--junit" && flag != "--html") continue;
    if (equals != std::string::npos) {
      paths.push_back(words[i].substr(equals + 1));
    } else if (i + 1 < words.size()) {
      paths.push_back(words[i + 1]);
    }
  }
  if (!paths.empty()) conformance::withdraw_verdicts(words[0], paths, why);
}

}  // namespace npusim::cli
