#include "tools/measure/calibration/csv_table.h"

#include <csv.h>
#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "model/base/user_text.h"

namespace npusim::timing {
namespace {

using Cells = std::vector<std::string>;

std::vector<Cells> split_rows(std::string text, char separator) {
  std::erase(text, '\r');
  std::vector<Cells> rows(1);
  const auto on_cell = [](void* data, std::size_t size, void* all) {
    const std::string_view cell(size == 0 ? "" : static_cast<const char*>(data), size);
    static_cast<std::vector<Cells>*>(all)->back().emplace_back(without_blanks(cell));
  };
  const auto on_row = [](int /*end*/, void* all) {
    static_cast<std::vector<Cells>*>(all)->emplace_back();
  };
  csv_parser parser = {};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &rows);
  csv_fini(&parser, on_cell, on_row, &rows);
  csv_free(&parser);
  return rows;
}

Cells column_names(Cells cells) {
  for (std::string& cell : cells) {
    cell = lower_cased(cell);
    std::ranges::replace_if(
        cell, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  }
  return cells;
}

CsvTable table_under(const std::vector<Cells>& rows, std::size_t header) {
  CsvTable table = {.columns = column_names(rows[header])};
  for (const std::string& column : table.columns) {
    if (column.empty() || std::ranges::count(table.columns, column) == 1) continue;
    throw Error(fmt::format("the header has the column '{:.40}' twice", column));
  }
  for (std::size_t i = header + 1; i < rows.size(); ++i) {
    CsvTable::Row row = {.number = i + 1};
    for (std::size_t cell = 0; cell < rows[i].size(); ++cell) {
      const std::string& text = rows[i][cell];
      if (text.empty()) continue;
      // An open quote takes in the rows after it.
      if (cell >= table.columns.size() || text.find('\n') != std::string::npos) {
        throw Error(fmt::format("row {}: '{:.40}' lies under no column, or has a line end in it",
                                row.number, text));
      }
      row.cells[table.columns[cell]] = text;
    }
    if (row.cells.empty()) continue;
    if (rows[i].size() < table.columns.size() && !table.columns[rows[i].size()].empty()) {
      throw Error(fmt::format("row {}: it has {} cells, and the header {}", row.number,
                              rows[i].size(), table.columns.size()));
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace

CsvTable parse_csv(std::string_view text, const std::string& key) {
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<Cells> rows = split_rows(std::string(text), separator);
    const auto header = std::ranges::find_if(rows, [&](const Cells& row) {
      return row.size() > 1 && std::ranges::count(column_names(row), key) > 0;
    });
    if (header != rows.end()) return table_under(rows, header - rows.begin());
  }
  throw Error(fmt::format("no row is a header with the column '{}'", key));
}

}  // namespace npusim::timing
