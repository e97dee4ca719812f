#include "gemcut/Support/Nesting.h"
#include "gemcut/Support/Error.h"

#include <gtest/gtest.h>

using namespace gemcut;

namespace {

bool isShallow(const std::string &piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i)
    text += piece;
  try {
    requireShallow(text, "f");
    return true;
  } catch (const Error &) {
    return false;
  }
}

TEST(Nesting, EveryBracketAndSignCounts) {
  for (const char *piece : {"(", "[", "{", "tuple<", "- "}) {
    EXPECT_TRUE(isShallow(piece, mostNesting)) << piece;
    EXPECT_FALSE(isShallow(piece, mostNesting + 1)) << piece;
  }
}

TEST(Nesting, SoDoTheOperatorsOfOneExpression) {
  for (const char *piece : {"d0 + ", "d0 * ", "d0 - ", "d0 mod 3 floordiv "}) {
    std::string chain;
    for (int i = 0; i < 60; ++i)
      chain += piece;
    EXPECT_TRUE(isShallow("(" + chain + "1, " + chain + "1)", 100)) << piece;
    EXPECT_FALSE(isShallow("(" + chain, 4)) << piece;
    EXPECT_FALSE(isShallow("[" + chain + "(1) + " + chain + chain + chain, 1))
        << piece;
  }
}

TEST(Nesting, WhatClosesNothingHidesNothing) {
  for (const char *piece : {"[\"]\",", "[\"\\\"]\",", "[ // ]\n", "a<() -> "})
    EXPECT_FALSE(isShallow(piece, 1000)) << piece;
}

TEST(Nesting, LengthIsNoDepth) {
  for (const char *piece :
       {"f(%a: tensor<2xf16>) -> i1 { [-1] }", "set<(d) : (d <= 1, d >= 0)>",
        "// ----- (\n", "\"{\""})
    EXPECT_TRUE(isShallow(piece, 1000)) << piece;
}

} // namespace
