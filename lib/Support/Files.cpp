#include "gemcut/Support/Files.h"

#include "gemcut/Support/Text.h"

#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <linux/limits.h>
#include <memory>
#include <random>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <tuple>
#include <unistd.h>

namespace gemcut {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<FILE, int (*)(FILE *)>;

std::error_code lastError() { return {errno, std::generic_category()}; }

void requireWritten(const std::string &path, std::error_code error) {
  if (error)
    throwBadInput("cannot write ", printable(path), ": ", error.message());
}

std::error_code writeAndClose(File file, std::string_view text, bool syncs) {
  if (!file ||
      std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fflush(file.get()) != 0 ||
      (syncs && fsync(fileno(file.get())) != 0) ||
      std::fclose(file.release()) != 0)
    return lastError();
  return {};
}

/// Unlike fs::canonical, this follows a link to a file that is not there yet.
fs::path followLinks(fs::path path) {
  constexpr int mostLinks = 40;
  std::error_code isNoLink;
  for (int link = 0; link < mostLinks; ++link) {
    fs::path next = fs::read_symlink(path, isNoLink);
    if (isNoLink)
      break;
    path = path.parent_path() / next;
  }
  return path;
}

/// Failures are ignored: only root may give a file away, and some file systems
/// have no owners or modes.
void copyPermissions(const std::string &from, const struct stat &status,
                     int descriptor) {
  if (fchown(descriptor, status.st_uid, status.st_gid) != 0)
    std::ignore = fchown(descriptor, -1, status.st_gid);
  constexpr const char *accessList = "system.posix_acl_access";
  std::string entries(XATTR_SIZE_MAX, 0);
  if (ssize_t bytes =
          getxattr(from.c_str(), accessList, entries.data(), entries.size());
      bytes > 0)
    fsetxattr(descriptor, accessList, entries.data(), bytes, 0);
  else
    fremovexattr(descriptor, accessList);
  fchmod(descriptor, status.st_mode & ALLPERMS);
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
  if (uint64_t bytes = fs::file_size(path, hasNoSize); !hasNoSize) {
    requireWithinLimit(bytes);
    contents.reserve(bytes);
  }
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

Draft::Draft(std::string given, std::string_view contents)
    : path(std::move(given)), target(followLinks(path)) {
  std::error_code error;
  fs::path folder = fs::path(target).parent_path();
  if (!folder.empty())
    fs::create_directories(folder, error);
  requireWritten(path, error);
  struct stat original = {};
  bool replaces = stat(target.c_str(), &original) == 0;
  if (!replaces && errno != ENOENT)
    requireWritten(path, lastError());
  if (replaces && !S_ISREG(original.st_mode))
    throwBadInput("cannot write ", printable(path), ": ",
                  S_ISDIR(original.st_mode) ? "Is a directory"
                                            : "it is not a regular file");

  // Containers that share a folder may have the same process numbers.
  std::random_device random;
  temporary = concat(target, ".", random(), random(), ".part");
  int descriptor =
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
           replaces ? 0600 : 0666);
  if (descriptor < 0)
    requireWritten(path, lastError());
  if (replaces)
    copyPermissions(target, original, descriptor);
  // After a power cut, a rename could otherwise outlast the contents.
  error = writeAndClose({fdopen(descriptor, "wb"), std::fclose}, contents,
                        /*syncs=*/replaces);
  if (error)
    unlink(temporary.c_str());
  requireWritten(path, error);
}

Draft::~Draft() {
  if (!temporary.empty())
    unlink(temporary.c_str());
}

void Draft::removeOriginal() const {
  if (unlink(target.c_str()) != 0 && errno != ENOENT)
    requireWritten(path, lastError());
}

void Draft::replaceOriginal() {
  if (std::rename(temporary.c_str(), target.c_str()) != 0)
    requireWritten(path, lastError());
  temporary.clear();
}

void writeFile(const std::string &path, std::string_view contents) {
  std::error_code isMissing;
  if (!fs::is_other(fs::status(path, isMissing)))
    return Draft(path, contents).replaceOriginal();
  requireWritten(path,
                 writeAndClose({std::fopen(path.c_str(), "wb"), std::fclose},
                               contents, /*syncs=*/false));
}

} // namespace gemcut
