#include "gemcut/Dialect/Gemcut/View.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

using namespace gemcut::ir;

namespace {

/// The definition of a view, with nothing clever.
std::optional<int64_t> offsetAt(const View &view, Triple index) {
  Integers digits(view.numDigits());
  for (Group group : allGroups) {
    for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
      digits[digit] = index[group] % view.extent(digit);
      index[group] /= view.extent(digit);
    }
  }
  int64_t offset = view.base;
  for (const Axis &axis : view.axes) {
    int64_t coordinate = std::inner_product(
        digits.begin(), digits.end(), axis.coefficients.begin(), axis.offset);
    if (coordinate < 0 || coordinate >= axis.size)
      return std::nullopt;
    offset += coordinate * axis.stride;
  }
  return offset;
}

void forEachIndex(const View &view, llvm::function_ref<void(Triple)> visit) {
  for (int64_t batch = 0; batch < view.size(Batch); ++batch)
    for (int64_t row = 0; row < view.size(Rows); ++row)
      for (int64_t col = 0; col < view.size(Cols); ++col)
        visit({batch, row, col});
}

/// A packed view, with some axes then shifted, mirrored, mixed or spread out.
View randomView(std::mt19937 &random) {
  auto pick = [&](std::initializer_list<int64_t> options) {
    return options.begin()[random() % options.size()];
  };
  std::array<Integers, 3> extents;
  for (Integers &sizes : extents)
    for (int64_t count = pick({0, 1, 1, 2}); count > 0; --count)
      sizes.push_back(pick({1, 2, 3, 4}));
  View view = View::packed(extents);
  view.alignment = pick({2, 4, 16, 16});
  for (Axis &axis : view.axes) {
    axis.offset = pick({0, 0, 0, 0, -1, -2, 2});
    axis.stride *= pick({1, 1, 1, 1, 0, 2});
    axis.coefficients[random() % view.numDigits()] +=
        pick({0, 0, 0, 0, -2, 1, 2});
  }
  return view;
}

void forRandomViews(llvm::function_ref<void(const View &)> check) {
  std::mt19937 random(1);
  for (int number = 0; number < 400 && !testing::Test::HasFailure(); ++number) {
    SCOPED_TRACE(number);
    check(randomView(random));
  }
}

/// The im2col matrix of x[2][8][channels], for 3 taps with a pad of one.
View im2col(int64_t channels) {
  return {{Integers{}, {2, 8}, {3, channels}},
          {{{1, 0, 0, 0}, 0, 2, 8 * channels},
           {{0, 1, 1, 0}, -1, 8, channels},
           {{0, 0, 0, 1}, 0, channels, 1}}};
}

TEST(View, RewritesKeepEveryElement) {
  forRandomViews([](const View &view) {
    View flat = view.flattened(), merged = view.withMergedDigits(Cols);
    View transposed = view.transposed(), batch = view.asBatch();
    int64_t number = 0;
    forEachIndex(view, [&](Triple index) {
      std::optional<int64_t> expected = offsetAt(view, index);
      EXPECT_EQ(offsetAt(flat, index), expected);
      EXPECT_EQ(offsetAt(merged, index), expected);
      EXPECT_EQ(offsetAt(transposed, {index[0], index[2], index[1]}), expected);
      EXPECT_EQ(offsetAt(batch, {number++, 0, 0}), expected);
    });
  });
}

TEST(View, WhatCoveringAddsIsOutOfBounds) {
  forRandomViews([](const View &view) {
    View covering = view.flattened().covering({1, 4, 3});
    EXPECT_GE(covering.size(Rows), (view.size(Rows) + 3) / 4 * 4);
    forEachIndex(covering, [&](Triple index) {
      bool inside =
          index[Rows] < view.size(Rows) && index[Cols] < view.size(Cols);
      EXPECT_EQ(offsetAt(covering, index),
                inside ? offsetAt(view, index) : std::nullopt);
    });
  });
}

TEST(View, VectorsAreContiguousAlignedAndMaskedAsOne) {
  int vectorised = 0;
  forRandomViews([&](const View &view) {
    int64_t width = view.flattened().vectorWidth(Cols, 2);
    vectorised += width > 1 ? 1 : 0;
    EXPECT_LE(2 * width, view.alignment);
    forEachIndex(view, [&](Triple index) {
      int64_t lane = index[Cols] % width;
      std::optional<int64_t> first =
          offsetAt(view, {index[0], index[1], index[2] - lane});
      EXPECT_EQ(first.value_or(0) % width, 0);
      EXPECT_EQ(offsetAt(view, index),
                first ? std::optional(*first + lane) : std::nullopt);
    });
  });
  EXPECT_GT(vectorised, 10);
}

TEST(View, ChannelsSetTheWidthOfAnIm2colLoad) {
  EXPECT_EQ(im2col(64).flattened().vectorWidth(Cols, 2), 8);
  EXPECT_EQ(im2col(12).flattened().vectorWidth(Cols, 2), 4);
  EXPECT_EQ(im2col(3).flattened().vectorWidth(Cols, 2), 1);
  EXPECT_EQ(im2col(64).flattened().vectorWidth(Rows, 2), 1);
}

TEST(View, APackedArrayFlattensToAMatrix) {
  View flat = View::packed({Integers{}, {2, 5, 7}, {3, 4}}).flattened();
  EXPECT_EQ(flat.extents, (std::array<Integers, 3>{{{1}, {70}, {12}}}));
}

} // namespace
