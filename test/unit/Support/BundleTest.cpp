#include "gemcut/Support/Bundle.h"

#include "gemcut/Support/Error.h"

#include <gtest/gtest.h>

namespace gemcut {
namespace {

using namespace std::string_view_literals;

const std::vector<std::string_view> parts = {"one", "", "\0\xff\n"sv};

TEST(Bundle, ReadsBackItsParts) {
  std::string bytes = packBundle("kind 1", parts);
  EXPECT_EQ(unpackBundle("kind 1", bytes, 3), parts);
}

TEST(Bundle, KeepsItsFormat) {
  EXPECT_EQ(packBundle("k", {"ab"}), "k\n\2\0\0\0\0\0\0\0ab"
                                     "\x61\x07\xb7\x62\xde\x7b\xda\xe5"sv);
}

TEST(Bundle, RefusesAnotherKindAndTooFewParts) {
  std::string bytes = packBundle("kind 12", parts);
  EXPECT_THROW(unpackBundle("kind 1", bytes, 3), Error);
  EXPECT_THROW(unpackBundle("kind 12", bytes, 4), Error);
}

TEST(Bundle, RefusesEveryCutAndEveryFlippedBit) {
  std::string bytes = packBundle("kind 1", parts);
  for (size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_THROW(unpackBundle("kind 1", bytes.substr(0, at), 0), Error) << at;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes;
      damaged[at] ^= 1 << bit;
      EXPECT_THROW(unpackBundle("kind 1", damaged, 0), Error) << at;
    }
  }
}

} // namespace
} // namespace gemcut
