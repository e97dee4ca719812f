#include "Host.h"

#include "Compare.h"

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
  if (kernel == Kernel::Paint)
    for (int64_t item = begin; item < end; ++item)
      paintItem(job.region, item);
  else if (kernel == Kernel::Inspect)
    for (int64_t item = begin; item < end; ++item)
      inspectItem(job.region, item, findings);
  else if (kernel == Kernel::Compare)
    for (int64_t item = begin; item < end; ++item)
      compareItem(job, hostTile, item, findings);
  else
    sumItems(kernel, sharedJob, begin, end);
  return findings;
}

void visitHostTile(Kernel sumKernel, Job job, int64_t tile,
                   const std::function<void(int64_t, Interval)> &visit) {
  double sums[hostTile.rows * hostTile.columns];
  job.run = {tile, 1, 1, termsOf(job.contraction),
             reinterpret_cast<uint64_t>(sums)};
  sumItems(sumKernel, job, 0, 1);
  for (int row = 0; row < hostTile.rows; ++row)
    visitRow(job, hostTile, row, std::cref(visit));
}

double decodeOnHost(Storage storage, const void *element) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, element, bytesOf(storage));
  return decode(storage, bits);
}

bool isElementOnHost(const Region &region, int64_t offset) {
  return isElement(region, offset);
}

} // namespace gemcut::verify
