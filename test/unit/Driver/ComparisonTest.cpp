#include "gemcut/Driver/Comparison.h"
#include "Samples.h"
#include "gemcut/Support/Text.h"

#include <gmock/gmock.h>

using namespace gemcut;
using testing::StartsWith;

namespace {

using enum Result::Status;

Result amax(int m, double microseconds, Result::Status status = Pass) {
  Result result = timed(concat("amax --n 1 --m ", m), 1, microseconds, 0);
  result.status = status;
  return result;
}

Comparison compare(const std::vector<Result> &before,
                   const std::vector<Result> &after) {
  return compareResults(before, after, 0.03);
}

TEST(Comparison, ListsChangesWorstFirstWhateverTheOrder) {
  Comparison comparison =
      compare({amax(1, 10), amax(2, 10), amax(3, 10), amax(4, 10), amax(5, 10),
               amax(6, 1, Refused), amax(7, 1)},
              {amax(8, 1), amax(6, 1), amax(5, 10), amax(4, 1, Fail),
               amax(3, 40), amax(2, 20), amax(1, 1.25)});
  std::string tail = " --n 1 --type f16\n";
  EXPECT_EQ(
      comparison.text,
      "change   old       new       new/old  target  name  problem\n"
      "broken   10.00 us  fail      -        sm_90   -     amax --m 4" +
          tail +
          "slower   10.00 us  40.00 us  4.00x    sm_90   -     amax --m 3" +
          tail +
          "slower   10.00 us  20.00 us  2.00x    sm_90   -     amax --m 2" +
          tail +
          "removed  1.00 us   -         -        sm_90   -     amax --m 7" +
          tail +
          "added    -         1.00 us   -        sm_90   -     amax --m 8" +
          tail +
          "mended   refused   1.00 us   -        sm_90   -     amax --m 6" +
          tail +
          "faster   10.00 us  1.25 us   0.12x    sm_90   -     amax --m 1" +
          tail +
          "\n1 broken, 2 slower, 1 removed, 1 added, 1 mended, 1 faster, 1 "
          "unchanged\n"
          "sm_90: new time over old: 1.000x (geometric mean of 4)\n");
  EXPECT_EQ(comparison.broken, 1);
}

TEST(Comparison, NoiseIsTheFloorOrTheSpreads) {
  EXPECT_THAT(compare({amax(1, 100)}, {amax(1, 102.9)}).text,
              StartsWith("1 unchanged"));
  Result later = amax(1, 110);
  EXPECT_THAT(compare({amax(1, 100)}, {later}).text, StartsWith("change"));
  later.time->spread = 0.1;
  EXPECT_THAT(compare({amax(1, 100)}, {later}).text, StartsWith("1 unchanged"));
}

TEST(Comparison, PairsRepeatsInOrder) {
  std::vector<Result> results = {amax(1, 1), amax(1, 2), amax(1, 4)};
  EXPECT_THAT(compare(results, results).text, StartsWith("3 unchanged"));
}

TEST(Comparison, NeverWeighsAnEstimateAgainstAMeasurement) {
  Result simulated = amax(1, 1);
  simulated.device = "sim";
  simulated.time.reset();
  simulated.estimatedUs = 1;
  EXPECT_EQ(compare({simulated}, {amax(1, 50)}).text,
            "1 unchanged\n1 ran on another kind of device, so their times are "
            "not compared\n");
}

} // namespace
