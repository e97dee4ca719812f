// A folder for one test's files.

#ifndef GEMCUT_TEST_UNIT_SUPPORT_TEMPORARYFOLDER_H
#define GEMCUT_TEST_UNIT_SUPPORT_TEMPORARYFOLDER_H

#include <cstdlib>
#include <filesystem>
#include <gtest/gtest.h>

namespace gemcut {

class TemporaryFolder {
public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  std::string operator/(const std::string &name) const { return path / name; }

private:
  std::string pattern = testing::TempDir() + "gemcut-XXXXXX";

public:
  const std::filesystem::path path = mkdtemp(pattern.data());
};

} // namespace gemcut

#endif // GEMCUT_TEST_UNIT_SUPPORT_TEMPORARYFOLDER_H
