// Bank conflicts, against the measurements that docs/inspect.md cites.

#include "Profiler.h"
#include "gemcut/Support/Text.h"

namespace gemcut::test {
namespace {

class Banks : public ChipTest {
protected:
  uint64_t conflictsOf(const std::string &kernel,
                       const std::vector<int> &addresses) {
    return profiler.run(kernel, line(1, lanes()), profiler.bench.put(addresses))
        .profile->lds.conflicts;
  }

  uint64_t conflictsAtStride(const std::string &kernel, int stride) {
    std::vector<int> addresses(lanes());
    for (unsigned lane = 0; lane < lanes(); ++lane)
      addresses[lane] = int(lane) * stride;
    return conflictsOf(kernel, addresses);
  }

  /// An x for each four lanes whose first conflicts with lane `other`.
  std::string rivalsOf(const std::string &kernel, unsigned other) {
    std::string marks;
    for (unsigned lane = 0; lane < lanes(); lane += 4) {
      std::vector<int> addresses(lanes(), -1);
      addresses[lane] = 0;
      addresses[other] = 256;
      marks += conflictsOf(kernel, addresses) ? 'x' : '.';
    }
    return marks;
  }

  std::string byChip(const std::string &cdna3, const std::string &cdna4,
                     const std::string &rdna3, const std::string &rdna4) const {
    return GetParam() == "gfx950"    ? cdna4
           : GetParam() == "gfx1100" ? rdna3
           : GetParam() == "gfx1201" ? rdna4
                                     : cdna3;
  }

  Profiler profiler{"Banks", GetParam()};
};
INSTANTIATE_TEST_SUITE_P(, Banks, eachFamily(), nameOfChip);

TEST_P(Banks, OnlyLanesOfOnePhaseConflict) {
  EXPECT_EQ(
      rivalsOf("reads4", 1),
      byChip("xxxxxxxx........", "xxxxxxxxxxxxxxxx", "xxxxxxxx", "xxxxxxxx"));
  EXPECT_EQ(
      rivalsOf("reads8", 1),
      byChip("xxxx............", "xxxxxxxx........", "xxxx....", "xxxx...."));
  EXPECT_EQ(
      rivalsOf("reads16", 1),
      byChip("x....x..........", "x..x.xx.........", "x....x..", "xx......"));
  EXPECT_EQ(
      rivalsOf("reads16", 9),
      byChip("..x....x........", ".xx.x..x........", "..x....x", "..xx...."));
  EXPECT_EQ(rivalsOf("writes16", 1),
            std::string("xx").append(lanes() / 4 - 2, '.'));
}

TEST_P(Banks, NeighboursDoNotConflict) {
  for (int bytes : {4, 8, 16})
    for (const char *access : {"reads", "writes"})
      EXPECT_EQ(conflictsAtStride(concat(access, bytes), bytes), 0U)
          << access << bytes;
}

TEST_P(Banks, OneWordIsBroadcastButUpdatedInTurn) {
  EXPECT_EQ(conflictsAtStride("reads4", 0), 0U);
  EXPECT_EQ(conflictsAtStride("updates4", 0), lanes() / 32 * 31);
}

using BanksOfMi300 = Banks;
INSTANTIATE_TEST_SUITE_P(, BanksOfMi300, testing::Values("gfx942"), nameOfChip);

TEST_P(BanksOfMi300, MatchThePublishedCounter) {
  struct Reading {
    int bytes, stride;
    uint64_t conflictsOf64Reads;
  };
  for (auto [bytes, stride, conflicts] : {Reading{4, 8, 128},
                                          {4, 32, 896},
                                          {4, 256, 3968},
                                          {8, 16, 256},
                                          {8, 64, 1792},
                                          {8, 128, 3840},
                                          {16, 32, 512},
                                          {16, 64, 1536},
                                          {16, 128, 3584}})
    EXPECT_EQ(64 * conflictsAtStride(concat("reads", bytes), stride), conflicts)
        << bytes << " at " << stride;
}

} // namespace
} // namespace gemcut::test
