#include "gemcut/Dialect/Gemcut/View.h"

#include <gtest/gtest.h>

#include <random>

using namespace gemcut::ir;

namespace {

/// The definition of a view, with nothing clever.
std::optional<int64_t> offsetAt(const View &view, Triple index) {
  Integers digits(view.numDigits());
  for (Group group : allGroups) {
    for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
      digits[digit] = index[group] % view.extent(digit).staticValue();
      index[group] /= view.extent(digit).staticValue();
    }
  }
  int64_t offset = view.base.staticValue();
  for (const Axis &axis : view.axes) {
    int64_t coordinate = axis.offset.staticValue();
    for (auto [digit, coefficient] : llvm::zip(digits, axis.coefficients))
      coordinate += digit * coefficient.staticValue();
    if (coordinate < 0 || coordinate >= axis.size.staticValue())
      return std::nullopt;
    offset += coordinate * axis.stride.staticValue();
  }
  return offset;
}

int64_t sizeOf(const View &view, Group group) {
  return view.size(group).staticValue();
}

void forEachIndex(const View &view, llvm::function_ref<void(Triple)> visit) {
  for (int64_t batch = 0; batch < sizeOf(view, Batch); ++batch)
    for (int64_t row = 0; row < sizeOf(view, Rows); ++row)
      for (int64_t col = 0; col < sizeOf(view, Cols); ++col)
        visit({batch, row, col});
}

/// A packed view, with some axes then shifted, mirrored, mixed or spread out.
View randomView(std::mt19937 &random, bool hasSymbols) {
  auto pick = [&](std::initializer_list<int64_t> options) {
    return options.begin()[random() % options.size()];
  };
  auto symbol = [&] {
    return hasSymbols && random() % 2 == 0
               ? Size::symbol(gemcut::Formula::size(pick({0, 1})))
               : 1;
  };
  std::array<Sizes, 3> extents;
  for (Sizes &sizes : extents)
    for (int64_t count = pick({0, 1, 1, 2}); count > 0; --count) {
      Size size = symbol();
      sizes.push_back(size *
                      (size.isStatic() ? pick({1, 2, 3, 4}) : pick({1, 2})));
    }
  View view = View::packed(extents);
  view.alignment = pick({2, 4, 16, 16});
  for (Axis &axis : view.axes) {
    axis.offset = symbol();
    axis.offset = axis.offset * pick({0, 0, 0, 0, -1, -2, 2});
    axis.stride *= pick({1, 1, 1, 1, 0, 2});
    Size &coefficient = axis.coefficients[random() % view.numDigits()];
    coefficient = coefficient.staticValue() + pick({0, 0, 0, 0, -2, 1, 2});
  }
  return view;
}

/// Gives a view's symbols their values, once it has been analysed.
using Fix = llvm::function_ref<View(const View &)>;

void forRandomViews(llvm::function_ref<void(const View &, Fix)> check) {
  std::mt19937 random(1);
  for (int number = 0; number < 800 && !testing::Test::HasFailure(); ++number) {
    SCOPED_TRACE(number);
    Integers sizes = {1 + number / 2 % 3, 1 + number / 6 % 3};
    check(randomView(random, number % 2 != 0), [&](const View &view) {
      return view.withSymbols([&](const gemcut::Formula &symbol) {
        return symbol.evaluate(sizes);
      });
    });
  }
}

/// The im2col matrix of x[2][8][channels], for 3 taps with a pad of one.
View im2col(int64_t channels) {
  return {{Sizes{}, {2, 8}, {3, channels}},
          {{{1, 0, 0, 0}, 0, 2, 8 * channels},
           {{0, 1, 1, 0}, -1, 8, channels},
           {{0, 0, 0, 1}, 0, channels, 1}}};
}

TEST(View, CuttingDigitsKeepsEveryElement) {
  View view = im2col(12), split = view;
  split.splitDigit(split.innerDigit(Cols), 4);
  EXPECT_EQ(split.extents[Cols], (Sizes{3, 3, 4}));
  EXPECT_EQ(view.withDigits(Cols, {3, 3, 4}), split);
  forEachIndex(view, [&](Triple index) {
    EXPECT_EQ(offsetAt(split, index), offsetAt(view, index));
  });
  // A digit of 9 would take in parts of two.
  EXPECT_EQ(view.withDigits(Cols, {4, 9}), std::nullopt);
}

TEST(View, AMovedDigitIsTheLastOfItsGroup) {
  View view = im2col(4), moved = view;
  moved.moveDigit(moved.firstDigit(Cols), Rows);
  forEachIndex(view, [&](Triple index) {
    auto [batch, row, col] = index;
    EXPECT_EQ(offsetAt(moved, {batch, row * 3 + col / 4, col % 4}),
              offsetAt(view, index));
  });
}

TEST(View, RewritesKeepEveryElement) {
  forRandomViews([](const View &given, Fix fix) {
    View view = fix(given), flat = fix(given.flattened());
    View merged = fix(given.withMergedDigits(Cols));
    View transposed = fix(given.transposed()), batch = fix(given.asBatch());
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
  forRandomViews([](const View &given, Fix fix) {
    View view = fix(given),
         covering = fix(given.flattened().covering({1, 4, 3}));
    EXPECT_GE(sizeOf(covering, Rows), (sizeOf(view, Rows) + 3) / 4 * 4);
    forEachIndex(covering, [&](Triple index) {
      bool inside =
          index[Rows] < sizeOf(view, Rows) && index[Cols] < sizeOf(view, Cols);
      EXPECT_EQ(offsetAt(covering, index),
                inside ? offsetAt(view, index) : std::nullopt);
    });
  });
}

TEST(View, VectorsAreContiguousAlignedAndMaskedAsOne) {
  int vectorised = 0;
  forRandomViews([&](const View &given, Fix fix) {
    View view = fix(given);
    int64_t width = given.flattened().vectorWidth(Cols, 2);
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
  View flat = View::packed({Sizes{}, {2, 5, 7}, {3, 4}}).flattened();
  EXPECT_EQ(flat.extents, (std::array<Sizes, 3>{{{1}, {70}, {12}}}));
}

} // namespace
