#include "gemcut/Harness/Reference/Npy.h"

#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <cstring>

namespace gemcut {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// As in NumPy.
constexpr size_t mostAxes = 64;

/// What follows `key` in the header, which is a Python dictionary.
std::string_view valueOf(std::string_view header, std::string_view key) {
  size_t colon = header.find(':', header.find(concat("'", key, "'")));
  if (colon == std::string_view::npos)
    throwBadInput("the .npy header has no ", key);
  return trimSpace(header.substr(colon + 1));
}

std::string_view enclosed(std::string_view text, char open, char close,
                          std::string_view what) {
  size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos)
    throwBadInput("the .npy header has an unsupported ", what, ": ",
                  quote(text));
  return text.substr(1, end - 1);
}

int64_t itemBytes(std::string_view type) {
  if (type.starts_with('>'))
    throwBadInput("the array is big-endian");
  auto isAmong = [](char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  if (type.size() > 2 && isAmong(type[0], "<|=") && isAmong(type[1], "biufcV"))
    if (std::optional<int64_t> bytes = parseInteger(type.substr(2)); bytes > 0)
      return *bytes;
  throwBadInput("the array's type ", quote(type), " is not a number");
}

} // namespace

std::string npyTypeFor(ElementType type) {
  if (!isInteger(type))
    return type == ElementType::F64 ? "<f8" : "<f4";
  return concat(bytesOf(type) == 1 ? "|" : "<", isUnsigned(type) ? "u" : "i",
                bytesOf(type));
}

std::string npyPathFor(const std::string &folder, std::string name) {
  std::ranges::replace(name, '/', '_');
  return concat(folder, "/", name, ".npy");
}

NpyArray parseNpy(std::string_view bytes) {
  if (!bytes.starts_with(magic) || bytes.size() < 12)
    throwBadInput("this is no .npy file");
  int version = static_cast<uint8_t>(bytes[magic.size()]);
  if (version < 1 || version > 3)
    throwBadInput(".npy version ", version, " is not supported");
  size_t lengthBytes = version == 1 ? 2 : 4, length = 0;
  std::memcpy(&length, bytes.data() + magic.size() + 2, lengthBytes);
  bytes.remove_prefix(magic.size() + 2 + lengthBytes);
  if (length > bytes.size())
    throwBadInput("the .npy header is cut short");
  std::string_view header = bytes.substr(0, length);

  NpyArray array;
  array.type = enclosed(valueOf(header, "descr"), '\'', '\'', "type");
  int64_t expected = itemBytes(array.type);
  for (std::string_view piece :
       splitAt(enclosed(valueOf(header, "shape"), '(', ')', "shape"), ",")) {
    if (trimSpace(piece).empty())
      continue;
    int64_t size = parseInteger(trimSpace(piece)).value_or(-1);
    if (size < 0)
      throwBadInput("the .npy header has the size ", quote(piece));
    if (array.shape.size() == mostAxes)
      throwBadInput("the array has more than the limit of ", mostAxes, " axes");
    array.shape.push_back(size);
    expected = saturatingProduct(expected, size);
  }
  if (!valueOf(header, "fortran_order").starts_with("False"))
    throwBadInput("the array is in Fortran order; save "
                  "numpy.ascontiguousarray of it");
  array.data = bytes.substr(length);
  if (std::ssize(array.data) != expected)
    throwBadInput("the array has ", array.data.size(),
                  " bytes, and its shape needs ", expected);
  return array;
}

std::string formatNpy(const NpyArray &array) {
  std::string header =
      concat("{'descr': '", array.type, "', 'fortran_order': False, 'shape': (",
             joinNumbers(array.shape, ", "), array.shape.size() == 1 ? "," : "",
             "), }");
  // The data starts at a multiple of 64 bytes.
  header.append(63 - (magic.size() + 4 + header.size()) % 64, ' ') += '\n';
  return concat(magic, '\1', '\0', static_cast<char>(header.size() % 256),
                static_cast<char>(header.size() / 256), header, array.data);
}

} // namespace gemcut
