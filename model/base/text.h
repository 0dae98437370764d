// Pieces of plain-text summaries.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace npusim {

std::string grouped(std::uint64_t value);                         // "1,234,567"
std::string byte_size(std::uint64_t bytes);                       // "512 B", "1.2 MiB"
std::string duration_text(double seconds);                        // "41.2 us", "3.05 ms"
std::string percent(double share);                                // "42%"
std::string counted(std::uint64_t count, std::string_view noun);  // "1 case", "2 cases"
std::string short_list(const std::vector<std::string>& names);    // "a, b, c, d, e and 7 more"

// Lines indented by two spaces. `alignment` has '<' or '>' for each column.
std::string text_table(std::string_view alignment,
                       const std::vector<std::vector<std::string>>& rows);

}  // namespace npusim
