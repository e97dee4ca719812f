#include "TextFile.h"

#include "gemcut/Support/Text.h"

#include <algorithm>
#include <bit>
#include <istream>

namespace gemcut {
namespace {

constexpr auto isAscii = [](char byte) { return (byte & 0x80) == 0; };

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
    if (length == 0) {
      length = std::ranges::find_if_not(bytes, isAscii) - bytes.begin();
      text += bytes.substr(0, length);
    } else if (length >= 2 && length <= 4 && length <= bytes.size() &&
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

Encoding encodingOf(std::string_view bytes) {
  if (bytes.size() < 2)
    return Encoding::Bytes;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0)
    return Encoding::Utf16Little;
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0)
    return Encoding::Utf16Big;
  return Encoding::Bytes;
}

/// Leaves an encoding of bytes as it is.
std::string narrow(std::string_view bytes, Encoding encoding) {
  if (encoding == Encoding::Bytes)
    return std::string(bytes);
  return fromUtf16(bytes, encoding == Encoding::Utf16Big);
}

std::string normalise(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> replacements[] = {
      {"\r\r\n", "\n"},      {"\r\n", "\n"},
      {"\r", "\n"},          {"\xef\xbb\xbf", ""}, // A byte-order mark.
      {"\xc2\xa0", " "},     // A space that does not break.
      {"\xe2\x80\xaf", " "}, // A narrow one.
      {"\xe2\x88\x92", "-"}, // A minus sign.
      {"\x1a", ""}};         // DOS's end of file.
  std::string utf8 = fromBytes(bytes), text;
  text.reserve(utf8.size());
  for (std::string_view rest = utf8; !rest.empty();) {
    const auto *found = std::ranges::find_if(
        replacements, [&](auto &pair) { return rest.starts_with(pair.first); });
    if (found != std::end(replacements)) {
      text += found->second;
      rest.remove_prefix(found->first.size());
      continue;
    }
    const auto *end = std::find_if(rest.begin() + 1, rest.end(), [](char byte) {
      return !isAscii(byte) || byte == '\r' || byte == '\x1a';
    });
    text.append(rest.begin(), end);
    rest = {end, rest.end()};
  }
  return text;
}

} // namespace

std::string decodeText(std::string_view bytes) {
  return normalise(narrow(bytes, encodingOf(bytes)));
}

LineReader::LineReader(std::istream &stream, std::string_view fileName)
    : stream(stream), fileName(printable(fileName)) {}

void LineReader::readBlock() {
  std::string block(size_t{1} << 16, 0);
  stream.read(block.data(), std::ssize(block));
  block.resize(stream.gcount());
  if (stream.bad())
    throwBadInput("cannot read ", fileName, ": ",
                  std::generic_category().message(errno));
  if (bytesRead == 0)
    encoding = encodingOf(block);
  bytesRead += block.size();
  if (bytesRead > mostLogBytes)
    throwBadInput(fileName, " is larger than the limit of ", mostLogBytes,
                  " bytes");
  // Keep the two halves of a surrogate pair together.
  if (stream && encoding != Encoding::Bytes &&
      (block[block.size() - 1 - (encoding == Encoding::Utf16Big)] & 0xfc) ==
          0xd8)
    for (char byte = 0; block.size() % 4 != 2 && stream.get(byte);)
      block += byte;
  undecoded += narrow(block, encoding);
  if (bytesRead <= mostShapeListBytes)
    kept += block;
  else
    kept = std::string();

  size_t end = undecoded.size();
  if (stream) {
    end = undecoded.rfind('\n') + 1;
    // A carriage return ends a line unless a line feed may yet follow it.
    if (end == 0)
      end = undecoded.rfind('\r', undecoded.size() - 3) + 1;
  }
  decoded = normalise(std::string_view(undecoded).substr(0, end));
  undecoded.erase(0, end);
  position = 0;
}

std::optional<std::string_view> LineReader::next() {
  while (position >= decoded.size()) {
    if (!stream)
      return std::nullopt;
    requireShort(undecoded, number + 1);
    readBlock();
  }
  std::string_view rest = std::string_view(decoded).substr(position);
  std::string_view line = rest.substr(0, rest.find('\n'));
  position += line.size() + 1;
  requireShort(line, ++number);
  return line;
}

void LineReader::requireShort(std::string_view line, int64_t first) const {
  if (line.size() > mostLineBytes)
    throwBadInput(fileName, ":", first,
                  ": the line is longer than the limit of ", mostLineBytes,
                  " bytes");
}

void requireFewProblems(size_t count, std::string_view fileName) {
  if (count > mostProblems)
    throwBadInput(printable(fileName), " has more than the limit of ",
                  mostProblems, " problems");
}

Request refusedRow(std::string_view fileName, int64_t line,
                   std::string_view text, std::string_view cause) {
  Request request;
  request.refusal = concat(printable(fileName), ":", line, ": ", cause);
  constexpr size_t mostShown = 1000;
  request.refusedText = text.substr(0, mostShown);
  return request;
}

} // namespace gemcut
