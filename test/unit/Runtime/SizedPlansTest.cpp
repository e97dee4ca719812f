#include "gemcut/Runtime/SizedPlans.h"
#include "TestSupport.h"

#include <thread>

namespace gemcut {
namespace {

using Sizes = std::vector<int64_t>;

/// One launch, whose grid is its two sizes.
Plan planOfGrid() {
  Plan plan{.target = "sm_90",
            .binaries = {{"kernels.ptx"}},
            .launches = {{.kernel = "k"}}};
  plan.dynamic = {.hints = {1, 1},
                  .requirements = {Formula::parse("s0 <= 100")},
                  .variants = {1},
                  .launches = {{.fields = {{"grid[0]", Formula::size(0)},
                                           {"grid[1]", Formula::size(1)}}}}};
  return plan;
}

TEST(SizedPlans, KeepsEachSetOfSizesApart) {
  Plan plan = planOfGrid();
  SizedPlans plans(plan);
  auto first = plans.at(Sizes{3, 5});
  EXPECT_EQ(first->plan.launches[0].grid, (Dim3{3, 5, 1}));
  EXPECT_EQ(plans.at(Sizes{3, 6})->plan.launches[0].grid, (Dim3{3, 6, 1}));
  EXPECT_EQ(plans.at(Sizes{3, 5}), first);
}

TEST(SizedPlans, ForgetsTheOldestButNotUnderItsUser) {
  Plan plan = planOfGrid();
  SizedPlans plans(plan, /*capacity=*/2);
  auto oldest = plans.at(Sizes{9, 1});
  auto second = plans.at(Sizes{1, 1});
  plans.at(Sizes{2, 1});
  EXPECT_EQ(plans.at(Sizes{1, 1}), second);
  auto again = plans.at(Sizes{9, 1});
  EXPECT_NE(again, oldest);
  EXPECT_EQ(again->plan, oldest->plan);
}

TEST(SizedPlans, RefusesBadSizesEveryTime) {
  Plan plan = planOfGrid();
  SizedPlans plans(plan);
  plans.at(Sizes{3, 5});
  for (int time = 0; time < 2; ++time) {
    expectError([&] { plans.at(Sizes{3}); }, ErrorKind::BadInput,
                "takes 2 sizes, not 1");
    expectError([&] { plans.at(Sizes{101, 1}); }, ErrorKind::BadInput,
                "s0 <= 100");
    expectError([&] { plans.at(Sizes{1, 0}); }, ErrorKind::BadInput,
                "launches[0].grid must not be empty");
  }
}

TEST(SizedPlans, ServesThreadsThatEvictEachOther) {
  Plan plan = planOfGrid();
  SizedPlans plans(plan, /*capacity=*/3);
  std::vector<std::jthread> threads;
  for (uint32_t thread = 1; thread <= 4; ++thread)
    threads.emplace_back([&plans, thread] {
      for (uint32_t run = 0; run < 5000; ++run) {
        Dim3 grid = {run % 7 + 1, thread, 1};
        ASSERT_EQ(plans.at(Sizes{grid[0], grid[1]})->plan.launches[0].grid,
                  grid);
      }
    });
}

} // namespace
} // namespace gemcut
