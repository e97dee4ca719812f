#include "Host.h"

#include "Attention.h"
#include "Elementwise.h"
#include "Totals.h"

namespace gemcut::verify {
namespace {

#ifdef __x86_64__
__attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif
void sumItems(Kernel kernel, const Job &job, int64_t begin, int64_t end) {
  for (int64_t item = begin; item < end; ++item) {
    if (kernel == Kernel::SumInF32)
      sumItem<float, hostTile.rows, hostTile.columns>(job, item);
    else
      sumItem<double, hostTile.rows, hostTile.columns>(job, item);
  }
}

} // namespace

Findings runOnHost(Kernel kernel, const Job &sharedJob, int64_t begin,
                   int64_t end) {
  // No store can alias a copy, so its fields stay in registers.
  const Job job = sharedJob;
  Findings findings;
  auto forEachItem = [&](auto body) {
    for (int64_t item = begin; item < end; ++item)
      body(item);
  };
  switch (kernel) {
  case Kernel::Paint:
    forEachItem([&](int64_t item) { paintItem(job.region, item); });
    break;
  case Kernel::Inspect:
    forEachItem([&](int64_t item) { inspectItem(job.region, item, findings); });
    break;
  case Kernel::SumInF32:
  case Kernel::SumInF64:
    sumItems(kernel, sharedJob, begin, end);
    break;
  case Kernel::Compare:
    forEachItem(
        [&](int64_t item) { compareItem(job, hostTile, item, findings); });
    break;
  case Kernel::TotalResults:
    forEachItem([&](int64_t item) { totalResultsItem(job, hostTile, item); });
    break;
  case Kernel::TotalLines:
    forEachItem([&](int64_t item) { totalLinesItem(job, item); });
    break;
  case Kernel::Attend:
    forEachItem([&](int64_t item) { attendItem(job, item, findings); });
    break;
  case Kernel::CompareNormalization:
  case Kernel::CompareKronecker:
    forEachItem([&](int64_t item) {
      judge(job.region, item, rightResultsOnHost(kernel, job, item), findings);
    });
  }
  return findings;
}

void visitHostTile(Kernel sumKernel, Job job, int64_t tile,
                   const std::function<void(int64_t, Interval)> &visit) {
  double sums[hostTile.rows * hostTile.columns];
  job.run = {tile, 1, 1, termsOf(job.contraction),
             reinterpret_cast<uint64_t>(sums)};
  sumItems(sumKernel, job, 0, 1);
  for (int row = 0; row < hostTile.rows; ++row)
    visitRow(job, hostTile, row, 0, hostTile.columns,
             [&](int64_t offset, Interval results) {
               visit(offset, roundTo(job.tolerance.output, results));
             });
}

Interval rightResultsOnHost(Kernel kernel, const Job &job, int64_t offset) {
  return kernel == Kernel::CompareNormalization ? rightNormalized(job, offset)
                                                : rightKronecker(job, offset);
}

void visitAttended(const Attention &done, int64_t item,
                   const std::function<void(int64_t, Interval)> &visit) {
  AttentionItem(done, item).visitResults(visit);
}

double decodeOnHost(Storage storage, const void *first, int64_t offset) {
  int64_t start = offset * storage.bits;
  uint64_t bits = 0;
  __builtin_memcpy(&bits, static_cast<const char *>(first) + start / 8,
                   divideUp(start % 8 + storage.bits, 8));
  return decode(storage, bits >> start % 8 & ~0ULL >> (64 - storage.bits));
}

double valueOnHost(const Stream &stream, int64_t offset) {
  return valueAt<double>(stream, offset);
}

bool isElementOnHost(const Region &region, int64_t offset) {
  return isElement(region, offset);
}

} // namespace gemcut::verify
