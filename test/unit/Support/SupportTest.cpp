#include "gemcut/Support/Files.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"

#include <gtest/gtest.h>

#include <atomic>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

using namespace gemcut;

namespace {

TEST(Text, ConcatSpellsNumbersShortly) {
  EXPECT_EQ(concat("k=", int64_t{-7}, ' ', 0.1, ' ', 2.0), "k=-7 0.1 2");
}

TEST(Text, NumbersAreTakenWholeOrNotAtAll) {
  EXPECT_EQ(parseInteger("+12"), 12);
  EXPECT_EQ(parseReal("-1.5e2"), -150.0);
  for (const char *text : {"", "1x", " 1", "1.0", "+-1", "9223372036854775808"})
    EXPECT_FALSE(parseInteger(text)) << text;
}

TEST(Text, UsersTextStaysText) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(shellWord("tile=64x64,stages=2"), "tile=64x64,stages=2");
  EXPECT_EQ(shellWord("a $b 'c"), R"('a $b '"'"'c')");
}

TEST(Files, WritesIntoNewFoldersAndReadsBack) {
  std::string path = testing::TempDir() + "gemcut-support-test/inner/file";
  std::string contents(100000, '\0');
  writeFile(path, contents);
  EXPECT_EQ(readFile(path), contents);
  EXPECT_THROW(readFile(path, 99999), Error);
  EXPECT_THROW(writeFile(path + "/below-a-file", ""), Error);
  EXPECT_THROW(readFile(testing::TempDir()), Error);
  std::remove(path.c_str());
  EXPECT_THROW(readFile(path), Error);
}

TEST(Files, WritesThroughLinksAndIntoPipes) {
  namespace fs = std::filesystem;
  std::string folder = concat(testing::TempDir(), "gemcut-links-", getpid());
  writeFile(folder + "/file", "old");
  fs::create_symlink("file", folder + "/link");
  writeFile(folder + "/link", "new");
  EXPECT_EQ(readFile(folder + "/file"), "new");

  std::string pipe = folder + "/pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  writeFile(pipe, "text");
  std::string received(4, 0);
  EXPECT_EQ(read(reader, received.data(), received.size()), 4);
  EXPECT_EQ(received, "text");
  close(reader);
  fs::remove_all(folder);
}

TEST(Parallel, VisitsEachIndexOnce) {
  std::vector<std::atomic<int>> visits(1000);
  parallelFor(visits.size(), 4, [&](uint64_t i) { ++visits[i]; });
  for (const std::atomic<int> &count : visits)
    ASSERT_EQ(count, 1);
}

TEST(Parallel, PassesAnExceptionOn) {
  auto body = [](uint64_t i) {
    if (i == 57)
      throwBadInput("planted");
  };
  EXPECT_THROW(parallelFor(100, 4, body), Error);
}

} // namespace
