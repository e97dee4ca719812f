// The verifier's number formats against llvm::APFloat, on every code point.

#include "Formats.h"
#include "Kernels/Numbers.h"
#include "ModelMemory.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

using namespace gemcut;
using namespace gemcut::verify;

namespace {

struct Formats : testing::TestWithParam<ElementType> {
  ElementType type = GetParam();
  Storage storage = storageOf(type);
  uint64_t codes = uint64_t{1} << bitsOf(type);

  std::set<double> finiteValues() const {
    std::set<double> values;
    for (uint64_t code = 0; code < codes; ++code)
      if (double value = valueOfCode(type, code); std::isfinite(value))
        values.insert(value);
    return values;
  }
};

TEST_P(Formats, DecodeAndEncodeEachCode) {
  for (uint64_t code = 0; code < codes; ++code) {
    double right = valueOfCode(type, code), value = decode(storage, code);
    ASSERT_EQ(std::isnan(value), std::isnan(right)) << code;
    if (std::isnan(right))
      continue;
    ASSERT_EQ(value, right) << code;
    if (std::isfinite(right))
      ASSERT_EQ(encode(storage, right), right == 0 ? 0 : code);
  }
  EXPECT_EQ(formatOf(type).highest, *finiteValues().rbegin());
}

struct Roundings : Formats {};

TEST_P(Roundings, AtAndBesideEachTie) {
  std::set<double> values = finiteValues();
  // One step more at each end, and far beyond.
  double top = *values.rbegin();
  for (double beyond : {2 * top - *std::next(values.rbegin()), 1e300})
    values.insert({beyond, -beyond});
  Grid grid = gridOf(type);
  for (auto high = values.begin(), low = high++; high != values.end();
       low = high++) {
    double tie = (*low + *high) / 2;
    for (double value : {*low, std::nextafter(tie, *low), tie,
                         std::nextafter(tie, *high), *high})
      ASSERT_EQ(roundTo(grid, value), rounded(type, value)) << value;
  }
}

TEST_P(Formats, FillersAreNaNWhereThereIsOne) {
  bool hasNaN = false;
  for (uint64_t code = 0; code < codes; ++code)
    hasNaN |= std::isnan(valueOfCode(type, code));
  for (bool isOutput : {false, true})
    EXPECT_EQ(std::isnan(valueOfCode(type, fillerOf(storage, isOutput))),
              hasNaN);
}

using enum ElementType;
INSTANTIATE_TEST_SUITE_P(UpTo16Bits, Formats,
                         testing::Values(F16, BF16, I8, E4M3, E5M2, E4M3FNUZ,
                                         E5M2FNUZ, FP6, BF6, FP4, E8M0),
                         [](const auto &info) {
                           return std::string(toString(info.param));
                         });
INSTANTIATE_TEST_SUITE_P(UpTo16Bits, Roundings,
                         testing::Values(F16, BF16, I8, E4M3, E5M2, E4M3FNUZ,
                                         E5M2FNUZ, FP6, BF6, FP4),
                         [](const auto &info) {
                           return std::string(toString(info.param));
                         });

} // namespace
