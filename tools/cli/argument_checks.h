// What holds for the words of every command, whichever options it has.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace npusim::cli {

// Throws Error for an empty word or value, and for a flag in the place of a value. Both come from a
// shell variable that is not set. The words follow the command's name.
void refuse_lost_values(std::span<const std::string> words,
                        const std::function<bool(const std::string& flag)>& takes_value);

// For a command line that was refused: withdraws the older verdicts in the files that it names.
void withdraw_named_verdicts(std::span<const std::string> words, std::string_view why);

}  // namespace npusim::cli
