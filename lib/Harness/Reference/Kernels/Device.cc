// The entry points on a GPU of the kernels that every trial needs, and of those
// for problems. CMakeLists.txt builds this file once for each chip.

#include "Elementwise.h"
#include "Attention.h"
#include "Entry.h"
#include "Totals.h"

using namespace gemcut::verify;

namespace {

template <typename Real>
GEMCUT_INLINE void sum(const Job &job, Share share) {
  forEachItem(share, [&](int64_t item, Findings &) {
    sumItem<Real, deviceTile.rows, deviceTile.columns>(job, item);
  });
}

} // namespace

KERNEL verifyPaint(Job job, Share share) {
  forEachItem(share,
              [&](int64_t item, Findings &) { paintItem(job.region, item); });
}

KERNEL verifyInspect(Job job, Share share) {
  forEachItem(share, [&](int64_t item, Findings &found) {
    inspectItem(job.region, item, found);
  });
}

KERNEL verifySumInF32(Job job, Share share) { sum<float>(job, share); }

KERNEL verifySumInF64(Job job, Share share) { sum<double>(job, share); }

KERNEL verifyCompare(Job job, Share share) {
  forEachItem(share, [&](int64_t item, Findings &found) {
    compareItem(job, deviceTile, item, found);
  });
}

KERNEL verifyTotalResults(Job job, Share share) {
  forEachItem(share, [&](int64_t item, Findings &) {
    totalResultsItem(job, deviceTile, item);
  });
}

KERNEL verifyTotalLines(Job job, Share share) {
  forEachItem(share,
              [&](int64_t item, Findings &) { totalLinesItem(job, item); });
}

KERNEL verifyCompareNormalization(Job job, Share share) {
  forEachItem(share, [&](int64_t item, Findings &found) {
    judge(job.region, item, rightNormalized(job, item), found);
  });
}

KERNEL verifyCompareKronecker(Job job, Share share) {
  forEachItem(share, [&](int64_t item, Findings &found) {
    judge(job.region, item, rightKronecker(job, item), found);
  });
}

KERNEL verifyAttend(Job job, Share share) {
  forEachItem(share,
              [&](int64_t item, Findings &found) { attendItem(job, item, found); });
}

/// Merges many threads' findings into those of fewer, in place.
KERNEL verifyMerge(Share share) {
  forEachItem(share, [&](int64_t item, Findings &found) {
    auto &slot = memoryAt<Findings>(share.findings, item);
    found.add({slot.wrong, slot.checked, slot.firstWrong, slot.digest});
  });
}
