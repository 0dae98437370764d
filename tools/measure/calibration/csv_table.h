// A table as a spreadsheet saves it.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::timing {

struct CsvTable {
  struct Row {
    std::size_t number = 0;                    // as a spreadsheet counts it
    std::map<std::string, std::string> cells;  // by column, without the empty ones
  };

  std::vector<std::string> columns;  // in lower case, with _ for blanks and dashes
  std::vector<Row> rows;
};

// The header is the first row that has the column `key` among others, with commas, semicolons, tabs
// or bars between them. Rows above it, and empty rows, are passed over. Throws Error.
CsvTable parse_csv(std::string_view text, const std::string& key);

}  // namespace npusim::timing
