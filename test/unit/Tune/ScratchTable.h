// The path of a table, in a folder that goes away with the test.

#ifndef GEMCUT_TEST_UNIT_TUNE_SCRATCHTABLE_H
#define GEMCUT_TEST_UNIT_TUNE_SCRATCHTABLE_H

#include <gmock/gmock.h>

#include <filesystem>
#include <unistd.h>

struct ScratchTable : testing::Test {
  ~ScratchTable() override { std::filesystem::remove_all(folder); }

  const std::string folder =
      testing::TempDir() + "gemcut-tune-" + std::to_string(getpid());
  const std::string path = folder + "/table.txt";
};

#endif // GEMCUT_TEST_UNIT_TUNE_SCRATCHTABLE_H
