#include "TextFile.h"

#include "gemcut/Support/Text.h"

#include <algorithm>
#include <bit>

namespace gemcut {
namespace {

void appendUtf8(std::string &text, uint32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xff80 >> following) | (code >> (6 * following)));
  while (following-- > 0)
    text += static_cast<char>(0x80 | ((code >> (6 * following)) & 0x3f));
}

std::string fromUtf16(std::string_view bytes, bool bigEndian) {
  auto unit = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(bytes[at + bigEndian]) |
           static_cast<uint8_t>(bytes[at + !bigEndian]) << 8;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < bytes.size() &&
        unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    appendUtf8(text, code);
  }
  return text;
}

/// Keeps UTF-8 sequences, and takes every other byte as Latin-1.
std::string fromBytes(std::string_view bytes) {
  auto leadingOnes = [](char byte) -> size_t {
    return std::countl_one(static_cast<uint8_t>(byte));
  };
  std::string text;
  while (!bytes.empty()) {
    size_t length = leadingOnes(bytes[0]);
    if (length >= 2 && length <= 4 && length <= bytes.size() &&
        std::ranges::all_of(bytes.substr(1, length - 1), [&](char byte) {
          return leadingOnes(byte) == 1;
        })) {
      text += bytes.substr(0, length);
    } else {
      length = 1;
      appendUtf8(text, static_cast<uint8_t>(bytes[0]));
    }
    bytes.remove_prefix(length);
  }
  return text;
}

std::string toUtf8(std::string_view bytes) {
  if (bytes.size() >= 2) {
    if (bytes.starts_with("\xff\xfe") || bytes[1] == 0)
      return fromUtf16(bytes, false);
    if (bytes.starts_with("\xfe\xff") || bytes[0] == 0)
      return fromUtf16(bytes, true);
  }
  return fromBytes(bytes);
}

} // namespace

std::string decodeText(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> replacements[] = {
      {"\r\r\n", "\n"},      {"\r\n", "\n"},
      {"\r", "\n"},          {"\xef\xbb\xbf", ""}, // A byte-order mark.
      {"\xc2\xa0", " "},     // A space that does not break.
      {"\xe2\x80\xaf", " "}, // A narrow one.
      {"\xe2\x88\x92", "-"}, // A minus sign.
      {"\x1a", ""}};         // DOS's end of file.
  std::string utf8 = toUtf8(bytes), text;
  text.reserve(utf8.size());
  for (std::string_view rest = utf8; !rest.empty();) {
    const auto *found = std::ranges::find_if(replacements, [&](auto &pair) {
      return rest[0] == pair.first[0] && rest.starts_with(pair.first);
    });
    bool replaced = found != std::end(replacements);
    text += replaced ? found->second : rest.substr(0, 1);
    rest.remove_prefix(replaced ? found->first.size() : 1);
  }
  return text;
}

std::vector<CsvRow> splitCsv(std::string_view text, char separator) {
  std::vector<CsvRow> rows;
  CsvRow row{1};
  std::string cell;
  int64_t line = 1;
  auto endCell = [&] {
    row.cells.emplace_back(trimSpace(cell));
    cell.clear();
  };
  auto endRow = [&] {
    endCell();
    if (std::ranges::count(row.cells, "") != std::ssize(row.cells))
      rows.push_back(std::move(row));
    row = {line};
  };
  for (size_t at = 0; at < text.size(); ++at) {
    char letter = text[at];
    line += letter == '\n';
    if (row.hasOpenQuote) {
      if (letter != '"')
        cell += letter;
      else if (text.substr(at).starts_with("\"\""))
        cell += text[++at];
      else
        row.hasOpenQuote = false;
    } else if (letter == separator) {
      endCell();
    } else if (letter == '\n') {
      endRow();
    } else if (letter == '"' && cell.empty()) {
      row.hasOpenQuote = true;
    } else if (letter != ' ' || !cell.empty()) {
      cell += letter;
    }
  }
  endRow();
  return rows;
}

Request refusedRow(std::string_view fileName, int64_t line,
                   std::string_view text, std::string_view cause) {
  Request request;
  request.refusal = concat(printable(fileName), ":", line, ": ", cause);
  request.refusedText = text;
  return request;
}

} // namespace gemcut
