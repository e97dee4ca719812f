#include "gemcut/Support/Bundle.h"

#include "gemcut/Support/Text.h"

namespace gemcut {
namespace {

constexpr size_t numberBytes = 8;

void appendNumber(std::string &bytes, uint64_t number) {
  for (size_t i = 0; i < numberBytes; ++i)
    bytes += static_cast<char>(number >> 8 * i);
}

uint64_t readNumber(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < numberBytes; ++i)
    number |= uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
  return number;
}

} // namespace

uint64_t checksumOf(std::string_view bytes) {
  uint64_t sum = 0xcbf29ce484222325;
  for (char byte : bytes)
    sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return sum;
}

std::string packBundle(std::string_view kind,
                       const std::vector<std::string_view> &parts) {
  std::string bytes = concat(kind, "\n");
  size_t size = bytes.size() + numberBytes;
  for (std::string_view part : parts)
    size += numberBytes + part.size();
  bytes.reserve(size);
  for (std::string_view part : parts) {
    appendNumber(bytes, part.size());
    bytes += part;
  }
  appendNumber(bytes, checksumOf(bytes));
  return bytes;
}

std::vector<std::string_view> unpackBundle(std::string_view kind,
                                           std::string_view bytes,
                                           size_t fewestParts) {
  std::string heading = concat(kind, "\n");
  if (!bytes.starts_with(heading))
    throwBadInput("the data does not start with ", quote(kind));
  auto require = [&](bool holds) {
    if (!holds)
      throwBadInput("the data of ", quote(kind), " is damaged or cut short");
  };
  require(bytes.size() >= heading.size() + numberBytes);
  std::string_view rest = bytes.substr(0, bytes.size() - numberBytes);
  require(checksumOf(rest) == readNumber(bytes.substr(rest.size())));
  rest.remove_prefix(heading.size());

  std::vector<std::string_view> parts;
  while (!rest.empty()) {
    require(rest.size() >= numberBytes &&
            readNumber(rest) <= rest.size() - numberBytes);
    parts.push_back(rest.substr(numberBytes, readNumber(rest)));
    rest.remove_prefix(numberBytes + parts.back().size());
  }
  require(parts.size() >= fewestParts);
  return parts;
}

} // namespace gemcut
