// Proves the checks for missing waits with planted faults.

#include "Bench.h"

namespace gemcut::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Waits : public ChipTest {
protected:
  std::string faultOf(const std::string &kernel) {
    return errorOf(ErrorKind::Fault,
                   [&] { bench.launch(kernel, line(2, 2 * lanes()), data); });
  }

  /// The fault names the instruction that is too early, then the unfinished
  /// one.
  void expectCaught(const std::string &pair, const std::string &early,
                    const std::string &unfinished) {
    EXPECT_EQ(faultOf(pair + "Right"), "no error");
    EXPECT_THAT(faultOf(pair + "Wrong"),
                ContainsRegex("'" + early + "[^']*': missing wait: [^']*'" +
                              unfinished));
  }

  Bench bench{compiled("Waits", GetParam())};
  DeviceAddress data = bench.device->allocate(4);
};
INSTANTIATE_TEST_SUITE_P(, Waits, eachFamily(), nameOfChip);

constexpr const char *ldsRead = "ds_(read|load)",
                     *ldsWrite = "ds_(write|store)";

TEST_P(Waits, GlobalLoadsFinishInOrder) {
  expectCaught("load", "v_mov", "global_load_[a-z0-9]+ v20");
  expectCaught("laterLoad", "v_mov", "global_load_[a-z0-9]+ v21");
  expectCaught("nextIteration", "v_mov", "global_load");
}

TEST_P(Waits, ALoadMayLandOnALaterResult) {
  expectCaught("overwrite", "v_mov", "global_load");
  expectCaught("otherQueue", ldsRead, "global_load");
  EXPECT_THAT(faultOf("loadsTwice"),
              HasSubstr(GetParam() == "gfx1201" ? "missing wait" : "no error"));
}

TEST_P(Waits, OnlyCdnaCountsStoresWithLoads) {
  EXPECT_THAT(faultOf("countsOnStore"),
              HasSubstr(isRdna() ? "missing wait" : "no error"));
}

TEST_P(Waits, LdsHasItsOwnCounter) {
  expectCaught("ldsRead", "v_mov", ldsRead);
  expectCaught("permute", "v_mov", "ds_bpermute");
  if (GetParam() == "gfx1201")
    expectCaught("both", "v_mov", ldsRead);
}

TEST_P(Waits, AFullCounterHoldsTheWave) {
  if (GetParam() != "gfx1201")
    expectCaught("fullCounter", "v_mov", "global_load_[a-z0-9]+ v20");
  if (isRdna())
    return;
  expectCaught("fullLdsCounter", "v_mov", ldsRead);
  expectCaught("fullBeforeBarrier", ldsRead, ldsWrite);
}

TEST_P(Waits, ScalarLoadsFinishInAnyOrder) {
  expectCaught("scalarLoad", "v_mov", "s_load");
  expectCaught("ldsBehindScalar", "v_mov", ldsRead);
}

TEST_P(Waits, ABarrierOrdersOnlyFinishedAccesses) {
  expectCaught("storeBeforeBarrier", ldsRead, ldsWrite);
  expectCaught("readBeforeBarrier", ldsWrite, ldsRead);
}

using DirectWaits = Waits;
INSTANTIATE_TEST_SUITE_P(, DirectWaits,
                         testing::Values("gfx90a", "gfx942", "gfx950"),
                         nameOfChip);

TEST_P(DirectWaits, LoadsToLdsCountAsGlobalLoads) {
  expectCaught("direct", ldsRead, "global_load");
  expectCaught("directBeforeBarrier", ldsRead, "global_load");
}

} // namespace
} // namespace gemcut::test
