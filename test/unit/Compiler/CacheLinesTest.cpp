#include "Schedule/CacheLines.h"

#include "mlir/IR/BuiltinTypes.h"

#include <gtest/gtest.h>

namespace gemcut::schedule {
namespace {

double linesOf(const ir::View &view, const ir::Triple &box) {
  mlir::MLIRContext context;
  return CacheLines(Operand(view, mlir::Float16Type::get(&context)), 128)
      .linesOf(box);
}

ir::View matrix(int64_t rows, int64_t columns) {
  return ir::View::packed({ir::Sizes{1}, {rows}, {columns}});
}

TEST(CacheLines, AShortRunTakesAWholeLine) {
  EXPECT_EQ(linesOf(matrix(512, 4096), {1, 128, 64}), 128);
  EXPECT_EQ(linesOf(matrix(512, 4096), {1, 128, 16}), 128);
  EXPECT_EQ(linesOf(matrix(512, 4096), {1, 128, 128}), 256);
}

TEST(CacheLines, ShortRowsShareLines) {
  EXPECT_EQ(linesOf(matrix(512, 16), {1, 128, 16}), 32);
}

TEST(CacheLines, AnOddPitchStraddlesThem) {
  // Only one row in 64 starts a line.
  EXPECT_EQ(linesOf(matrix(512, 4097), {1, 64, 64}), 2 * 64 - 1);
}

TEST(CacheLines, ABoxEndsWithItsOperand) {
  EXPECT_EQ(linesOf(matrix(4, 4096), {1, 16, 64}), 4);
}

TEST(CacheLines, TapsMeetTheSameLines) {
  // Pixel p and tap s read input p + s, of 64 channels out of 256.
  ir::View view{.extents = {ir::Sizes{}, {100}, {3, 64}}};
  view.axes.push_back({{1, 1, 0}, 0, 102, 256});
  view.axes.push_back({{0, 0, 1}, 0, 64, 1});
  EXPECT_EQ(linesOf(view, {1, 10, 64}), 10);
  EXPECT_EQ(linesOf(view, {1, 10, 192}), 12);
}

} // namespace
} // namespace gemcut::schedule
