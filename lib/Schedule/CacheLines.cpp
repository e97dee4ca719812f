#include "CacheLines.h"

#include "CostModel.h"
#include "Planners.h"

#include <numeric>

using namespace gemcut::ir;

namespace gemcut::schedule {

CacheLines::CacheLines(const Operand &operand, int64_t lineBytes)
    : elementBytes(operand.elementBytes), lineBytes(lineBytes) {
  const View &flat = operand.flat;
  for (Group group : allGroups) {
    int64_t below = 1;
    for (unsigned digit : llvm::reverse(flat.digitsOf(group))) {
      int64_t extent = std::max<int64_t>(flat.extent(digit).estimate(), 1);
      int64_t stride =
          std::abs(flat.axes[masksOf(operand) + digit].stride.estimate());
      if (stride > 0 && extent > 1)
        digits.push_back({group, extent, stride * elementBytes, below});
      below *= extent;
    }
  }
  llvm::sort(digits, [](const Digit &left, const Digit &right) {
    return left.stride < right.stride;
  });
}

/// The box is runs of `span` bytes. The outermost `count` of them lie `pitch`
/// apart, and the whole of that repeats `copies` times.
double CacheLines::bytesOf(const Triple &box) const {
  double span = real(elementBytes), count = 1, pitch = 0, copies = 1;
  int64_t alignment = lineBytes;
  for (const Digit &digit : digits) {
    int64_t taken = std::clamp<int64_t>(ceilDiv(box[digit.group], digit.below),
                                        1, digit.extent);
    double stride = real(digit.stride), reach = real(taken - 1) * stride;
    if (pitch == 0 && stride <= std::max(span, real(lineBytes))) {
      span += reach;
      if (taken < digit.extent)
        alignment = std::gcd(alignment, taken * digit.stride);
      continue;
    }
    alignment = std::gcd(alignment, digit.stride);
    if (stride < pitch * count) {
      count += reach / pitch;
    } else if (taken > 1) {
      copies *= std::exchange(count, real(taken));
      pitch = stride;
    }
  }
  auto unit = real(alignment);
  return copies * count *
         (std::ceil(span / unit) * unit + real(lineBytes) - unit);
}

} // namespace gemcut::schedule
