// Random values from a counter, and their encodings in memory.

#ifndef GEMCUT_LIB_VERIFY_KERNELS_DATA_H
#define GEMCUT_LIB_VERIFY_KERNELS_DATA_H

#include "Job.h"

namespace gemcut::verify {

/// Vector registers on the host, and plain registers on a GPU.
template <typename Element, int Count>
using Lanes = Element __attribute__((ext_vector_type(Count)));

#if defined(__AMDGPU__) || defined(__NVPTX__)
#define GEMCUT_GLOBAL __attribute__((address_space(1)))
#else
#define GEMCUT_GLOBAL
#endif

template <typename Element>
GEMCUT_INLINE GEMCUT_GLOBAL Element &memoryAt(uint64_t address, int64_t index) {
  return reinterpret_cast<GEMCUT_GLOBAL Element *>(address)[index];
}

/// An element's counter is its stream's key plus this times its offset, so a
/// loop can advance counters by addition. It is 2^64 over the golden ratio.
constexpr uint64_t counterStep = 0x9e3779b97f4a7c15;

template <typename Word>
GEMCUT_INLINE Word scramble32(Word word) {
  word = (word ^ (word >> 16)) * 0x7feb352dU;
  word = (word ^ (word >> 15)) * 0x846ca68bU;
  return word ^ (word >> 16);
}

GEMCUT_INLINE uint64_t scramble64(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

/// The values at `counters`, and zero in lanes where `mask` is.
template <typename Real, int Count>
GEMCUT_INLINE Lanes<Real, Count> valuesAt(const Stream &stream,
                                          Lanes<uint64_t, Count> counters,
                                          Lanes<uint32_t, Count> mask) {
  using Words = Lanes<uint32_t, Count>;
  Words hash = scramble32(__builtin_convertvector(counters >> 32, Words));
  Words bits = ((hash & stream.randomBits) | stream.constantBits) & mask;
  auto values = __builtin_convertvector(
      __builtin_bit_cast(Lanes<float, Count>, bits), Lanes<Real, Count>);
  if constexpr (sizeof(Real) == 8) {
    using Wide = Lanes<uint64_t, Count>;
    if (stream.randomLowBits) {
      Words low = scramble32(hash) & stream.randomLowBits & mask;
      Wide wide = __builtin_bit_cast(Wide, values);
      wide |= __builtin_convertvector(low, Wide);
      values = __builtin_bit_cast(Lanes<Real, Count>, wide);
    }
  }
  return values;
}

template <typename Real>
GEMCUT_INLINE Real valueAt(const Stream &stream, int64_t offset) {
  uint64_t counter = stream.key + offset * counterStep;
  Stream lowered = stream;
  uint32_t mask = ~0U;
  if (stream.exponentMask) {
    auto choice = static_cast<uint32_t>(scramble64(counter));
    lowered.constantBits -= (choice & stream.exponentMask) << 23;
    mask = choice >> 29 ? mask : 0;
  }
  return valuesAt<Real, 1>(lowered, counter, mask)[0];
}

/// A stream's values are zeros and normal numbers that their storage holds
/// exactly.
GEMCUT_INLINE uint64_t encodedValueAt(Storage storage, const Stream &stream,
                                      int64_t offset) {
  if (storage == Storage::F64)
    return __builtin_bit_cast(uint64_t, valueAt<double>(stream, offset));
  auto value = valueAt<float>(stream, offset);
  auto bits = __builtin_bit_cast(uint32_t, value);
  if (bits == 0)
    return 0;
  switch (storage) {
  case Storage::F16:
    return (bits >> 31 << 15) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
  case Storage::BF16:
    return bits >> 16;
  case Storage::I8:
    return static_cast<int32_t>(value) & 0xff;
  case Storage::I32:
    return static_cast<uint32_t>(static_cast<int32_t>(value));
  default:
    return bits;
  }
}

GEMCUT_INLINE double decode(Storage storage, uint64_t bits) {
  auto word = static_cast<uint32_t>(bits);
  switch (storage) {
  case Storage::F16: {
    uint64_t wide = (bits >> 15 << 63) | ((bits & 0x7fff) << 42);
    if ((word & 0x7c00) == 0x7c00) // An infinity or a NaN.
      return __builtin_bit_cast(double, wide | (uint64_t{0x7ff} << 52));
    return __builtin_bit_cast(double, wide) * 0x1p1008;
  }
  case Storage::BF16:
    return __builtin_bit_cast(float, word << 16);
  case Storage::F32:
    return __builtin_bit_cast(float, word);
  case Storage::I8:
    return static_cast<int8_t>(word);
  case Storage::I32:
    return static_cast<int32_t>(word);
  default:
    return __builtin_bit_cast(double, bits);
  }
}

GEMCUT_INLINE uint64_t loadBits(const Region &region, int64_t offset) {
  switch (bytesOf(region.storage)) {
  case 1:
    return memoryAt<uint8_t>(region.address, offset);
  case 2:
    return memoryAt<uint16_t>(region.address, offset);
  case 4:
    return memoryAt<uint32_t>(region.address, offset);
  default:
    return memoryAt<uint64_t>(region.address, offset);
  }
}

GEMCUT_INLINE void storeBits(const Region &region, int64_t offset,
                             uint64_t bits) {
  switch (bytesOf(region.storage)) {
  case 1:
    memoryAt<uint8_t>(region.address, offset) = bits;
    break;
  case 2:
    memoryAt<uint16_t>(region.address, offset) = bits;
    break;
  case 4:
    memoryAt<uint32_t>(region.address, offset) = bits;
    break;
  default:
    memoryAt<uint64_t>(region.address, offset) = bits;
  }
}

/// Whether `offset` is neither in a guard band nor in a gap.
GEMCUT_INLINE bool isElement(const Region &region, int64_t offset) {
  if (offset < 0 || offset >= region.span)
    return false;
  if (region.axes == 0)
    return true;
  uint64_t rest = offset;
  for (uint32_t axis = 0; axis < region.axes; ++axis) {
    uint64_t index = rest / region.strides[axis];
    if (index >= static_cast<uint64_t>(region.sizes[axis]))
      return false;
    rest -= index * region.strides[axis];
  }
  return rest == 0;
}

GEMCUT_INLINE void paintItem(const Region &region, int64_t item) {
  int64_t offset = item - region.guardBefore;
  storeBits(region, offset,
            region.hasValues && isElement(region, offset)
                ? encodedValueAt(region.storage, region.stream, offset)
                : region.filler);
}

GEMCUT_INLINE void inspectItem(const Region &region, int64_t item,
                               Findings &findings) {
  int64_t offset = item - region.guardBefore;
  uint64_t bits = loadBits(region, offset), expected = region.filler;
  if (isElement(region, offset)) {
    if (region.isWritable) {
      findings.digest += scramble64(bits + item * counterStep);
      return;
    }
    expected = encodedValueAt(region.storage, region.stream, offset);
  }
  if (bits != expected)
    findings.addWrong(item);
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_KERNELS_DATA_H
