// Lanes, lines and banks are all related by XOR. So a phase is free of
// conflicts if no XOR of its moves leads back to the bank that it started from,
// and a short search finds the skew that sees to it.

#include "SwizzledTile.h"

#include "Program.h"

using namespace mlir;

namespace gemcut::distribute {
namespace {

using Skew = SwizzledTile::Skew;

constexpr int64_t unitBytes = 16, unitBits = 3, rowBytes = 128;

/// The lowest bit of a line's number that selects among rows of 128 bytes.
int64_t firstRowBit(int64_t swizzleBytes) {
  return llvm::Log2_64(rowBytes / swizzleBytes);
}

Skew plainSkew(int64_t swizzleBytes) {
  Skew skew = {};
  int64_t first = firstRowBit(swizzleBytes);
  for (int64_t bit = first; bit < unitBits; ++bit)
    skew[bit] = int64_t{1} << (bit - first);
  return skew;
}

class SkewSearch {
public:
  SkewSearch(const SwizzledTile &tile, ArrayRef<SharedPhase> phases);

  /// Reaches past 128 bytes only where it must.
  std::optional<Skew> run() {
    for (reach = rowBytes; reach <= bankBytes; reach *= 2)
      if (extend(firstBit))
        return skew;
    return std::nullopt;
  }

private:
  /// Two accesses of a phase, by the bits in which they differ.
  struct Pair {
    int64_t line, offset, bankBits;
  };

  bool meets(const Pair &pair) const;
  bool extend(size_t bit);

  size_t firstBit;
  /// The bytes within which units may trade places, and the most that helps.
  int64_t reach = rowBytes, bankBytes = rowBytes;
  Skew skew = {};
  /// By the last bit of the skew on which they depend.
  std::array<SmallVector<Pair>, Skew().size()> pairs;
  int64_t usedBits = 0;
};

SkewSearch::SkewSearch(const SwizzledTile &tile, ArrayRef<SharedPhase> phases)
    : firstBit(firstRowBit(tile.swizzleBytes)) {
  for (const SharedPhase &phase : phases) {
    bankBytes = std::max(bankBytes, phase.bankBytes);
    for (unsigned subset = 1; subset < 1U << phase.moves.size(); ++subset) {
      int64_t line = 0, byte = 0;
      for (auto [number, move] : llvm::enumerate(phase.moves)) {
        if ((subset >> number & 1) == 0)
          continue;
        line ^= move.line;
        byte ^= move.byte;
      }
      int64_t offset =
          (byte / tile.swizzleBytes * tile.lines + line) * tile.swizzleBytes +
          byte % tile.swizzleBytes;
      line &= (int64_t{1} << skew.size()) - (int64_t{1} << firstBit);
      if (line == 0)
        continue;
      usedBits |= line;
      pairs[llvm::Log2_64(line)].push_back(
          {line, offset, phase.bankBytes - phase.bytes});
    }
  }
}

bool SkewSearch::meets(const Pair &pair) const {
  int64_t offset = pair.offset;
  for (auto [bit, units] : llvm::enumerate(skew))
    offset ^= (pair.line >> bit & 1) * units * unitBytes;
  return (offset & pair.bankBits) == 0;
}

/// Zeros come first: each bit that is used may double a thread's addresses.
bool SkewSearch::extend(size_t bit) {
  if (bit == skew.size())
    return true;
  // Reaching further changes the first bit, so nothing may depend on that.
  bool isFixed = bit == firstBit && reach > rowBytes;
  int64_t choices = (usedBits >> bit & 1) && !isFixed ? reach / unitBytes : 1;
  for (int64_t units : llvm::seq(choices)) {
    skew[bit] = units;
    if (llvm::none_of(pairs[bit],
                      [&](const Pair &pair) { return meets(pair); }) &&
        extend(bit + 1))
      return true;
  }
  return false;
}

/// Bits that move by the same distance are taken as one field.
Index applySkew(Skew skew, const Index &line) {
  std::optional<Index> result;
  for (size_t from : llvm::seq(skew.size())) {
    while (skew[from] != 0) {
      int64_t place = skew[from] & -skew[from], size = 1;
      for (size_t bit = from; bit < skew.size() && (skew[bit] & place * size);
           ++bit, size *= 2)
        skew[bit] ^= place * size;
      Index field = line / (int64_t{1} << from) % size * place;
      result = result ? *result ^ field : field;
    }
  }
  return result.value_or(0);
}

} // namespace

SwizzledTile SwizzledTile::of(tile::RingType ring,
                              ArrayRef<SharedPhase> phases) {
  SwizzledTile tile{ring.getKMajor() ? ring.getRows() : ring.getDepth(),
                    ring.getSwizzleBytes()};
  for (; ring.getSkewed() && !tile.skew && !phases.empty();
       phases = phases.drop_back())
    tile.skew = SkewSearch(tile, phases).run();
  return tile;
}

Index SwizzledTile::offsetOf(const Index &line, int64_t further,
                             const Index &byte) const {
  Skew used = skew.value_or(plainSkew(swizzleBytes));
  int64_t period = 8;
  for (auto [bit, units] : llvm::enumerate(used))
    if (units != 0)
      period = std::max(period, int64_t{2} << bit);
  Index near = line + further % period;
  Index flipped = applySkew(used, near) * unitBytes;
  Index panel = byte / swizzleBytes * panelBytes();
  if (!skew)
    return panel + (byte % swizzleBytes ^ flipped) +
           (line + further) * swizzleBytes;
  // Short lines may also trade places within their row of banks.
  int64_t inside = *llvm::max_element(used) * unitBytes < swizzleBytes
                       ? 0
                       : further % period;
  // The XOR comes last, since LLVM would repeat an addition in the k loop.
  return ((panel + (line + inside) * swizzleBytes + byte % swizzleBytes) ^
          flipped) +
         (further - inside) * swizzleBytes;
}

/// The XOR changes no bit that it depends on, so it undoes itself.
std::pair<Index, Index> SwizzledTile::placeAt(const Index &offset) const {
  Index plain = offset ^ applySkew(skew.value_or(plainSkew(swizzleBytes)),
                                   offset / swizzleBytes % lines) *
                             unitBytes;
  return {plain / swizzleBytes % lines,
          plain / panelBytes() * swizzleBytes + plain % swizzleBytes};
}

} // namespace gemcut::distribute
