#include "gemcut/Support/Files.h"

#include "gemcut/Support/Text.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <unistd.h>

namespace gemcut {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<FILE, int (*)(FILE *)>;

std::error_code lastError() { return {errno, std::generic_category()}; }

std::error_code writeInPlace(const std::string &path, std::string_view text) {
  File file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file ||
      std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fclose(file.release()) != 0)
    return lastError();
  return {};
}

std::error_code replace(const fs::path &path, std::string_view text) {
  std::error_code error;
  if (path.has_parent_path())
    fs::create_directories(path.parent_path(), error);
  std::string draft = concat(path.string(), ".", gettid(), ".part");
  if (!error)
    error = writeInPlace(draft, text);
  if (!error)
    fs::rename(draft, path, error);
  if (error)
    std::remove(draft.c_str());
  return error;
}

} // namespace

std::string readFile(const std::string &path, size_t mostBytes) {
  File file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string contents, block(size_t{1} << 16, 0);
  auto requireWithinLimit = [&](uint64_t bytes) {
    if (bytes > mostBytes)
      throwBadInput(printable(path), " is larger than the limit of ", mostBytes,
                    " bytes");
  };
  std::error_code hasNoSize;
  if (uint64_t bytes = fs::file_size(path, hasNoSize); !hasNoSize)
    requireWithinLimit(bytes);
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    size_t count = std::fread(block.data(), 1, block.size(), file.get());
    requireWithinLimit(contents.size() + count);
    contents.append(block, 0, count);
  }
  if (!file || std::ferror(file.get())) {
    std::error_code error = lastError();
    throwBadInput("cannot read ", printable(path), ": ", error.message());
  }
  return contents;
}

void writeFile(const std::string &path, std::string_view contents) {
  std::error_code error, isMissing;
  // A rename would put a new file in the place of a device, a pipe or a link.
  if (fs::is_other(fs::status(path, isMissing)))
    error = writeInPlace(path, contents);
  else if (fs::path real = fs::canonical(path, isMissing); !isMissing)
    error = replace(real, contents);
  else
    error = replace(path, contents);
  if (error)
    throwBadInput("cannot write ", printable(path), ": ", error.message());
}

} // namespace gemcut
