// Text files as editors and spreadsheets save them.

#ifndef GEMCUT_LIB_PROBLEMS_TEXTFILE_H
#define GEMCUT_LIB_PROBLEMS_TEXTFILE_H

#include "gemcut/Problems/Reading.h"

namespace gemcut {

/// From UTF-8, UTF-16 or Latin-1, with or without a byte-order mark and with
/// any line ends, to UTF-8 with line feeds.
std::string decodeText(std::string_view bytes);

struct CsvRow {
  /// Where it starts, from 1.
  int64_t line = 0;
  /// Without quotes and surrounding space.
  std::vector<std::string> cells;
  /// The text ended inside a quoted cell.
  bool hasOpenQuote = false;
};

/// Leaves out rows whose cells are all empty.
std::vector<CsvRow> splitCsv(std::string_view text, char separator);

Request refusedRow(std::string_view fileName, int64_t line,
                   std::string_view text, std::string_view cause);

} // namespace gemcut

#endif // GEMCUT_LIB_PROBLEMS_TEXTFILE_H
