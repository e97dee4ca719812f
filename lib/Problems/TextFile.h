// Text files as editors and spreadsheets save them.

#ifndef GEMCUT_LIB_PROBLEMS_TEXTFILE_H
#define GEMCUT_LIB_PROBLEMS_TEXTFILE_H

#include "gemcut/Problems/Reading.h"

namespace gemcut {

/// From UTF-8, UTF-16 or Latin-1, with or without a byte-order mark and with
/// any line ends, to UTF-8 with line feeds.
std::string decodeText(std::string_view bytes);

enum class Encoding { Bytes, Utf16Little, Utf16Big };

/// Decodes a stream as decodeText does, and holds only a little of it.
class LineReader {
public:
  LineReader(std::istream &stream, std::string_view fileName);

  /// Without its end; valid until the next call.
  std::optional<std::string_view> next();
  /// Of that line, from 1.
  int64_t lineNumber() const { return number; }
  /// Throws if `line`, which starts at the line `first`, is over the limit.
  void requireShort(std::string_view line, int64_t first) const;

private:
  void readBlock();

  std::istream &stream;
  std::string fileName;
  Encoding encoding = Encoding::Bytes;
  /// Whole lines, and the start of the next.
  std::string decoded, undecoded;
  size_t position = 0;
  uint64_t bytesRead = 0;
  int64_t number = 0;
};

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

void requireFewProblems(size_t count, std::string_view fileName);

Request refusedRow(std::string_view fileName, int64_t line,
                   std::string_view text, std::string_view cause);

} // namespace gemcut

#endif // GEMCUT_LIB_PROBLEMS_TEXTFILE_H
