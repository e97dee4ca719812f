#include "gemcut/Support/Files.h"

#include "gemcut/Support/Text.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <unistd.h>

namespace gemcut {
namespace {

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
  if (uint64_t bytes = std::filesystem::file_size(path, hasNoSize); !hasNoSize)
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
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::path folder = fs::path(path).parent_path(); !folder.empty())
    fs::create_directories(folder, error);
  std::string draft = concat(path, ".", getpid(), ".part");
  if (!error)
    error = writeInPlace(draft, contents);
  if (!error)
    fs::rename(draft, path, error);
  if (error) {
    std::remove(draft.c_str());
    throwBadInput("cannot write ", printable(path), ": ", error.message());
  }
}

} // namespace gemcut
