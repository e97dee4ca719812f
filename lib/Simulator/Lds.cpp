#include "Lds.h"

#include "Lanes.h"
#include "Wave.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut::sim {

/// The maps' lengths are multiples of this many words.
constexpr size_t mapGranule = 32;

static bool conflict(AccessKind a, AccessKind b) {
  return a != b || a == AccessKind::Store;
}

GEMCUT_INLINE static bool intersect(const uint64_t *a, const uint64_t *b,
                                    size_t words) {
  uint64_t common = 0;
  GEMCUT_VECTORIZE
  for (size_t i = 0; i < words; ++i)
    common |= a[i] & b[i];
  return common != 0;
}

GEMCUT_INLINE static void moveBits(uint64_t *from, uint64_t *to, size_t words) {
  GEMCUT_VECTORIZE
  for (size_t i = 0; i < words; ++i)
    to[i] |= std::exchange(from[i], 0);
}

Lds::Lds(uint32_t bytes, HostVectors host)
    : bytes(bytes), host(host), contents((bytes + 3) / 4) {
  size_t words = (bytes + 64 * mapGranule - 1) / (64 * mapGranule) * mapGranule;
  for (int kind = 0; kind < kinds; ++kind) {
    own[kind].bits.resize(words);
    earlier[kind].bits.resize(words);
  }
}

void Lds::ByteMap::clear() {
  if (std::exchange(isUsed, false))
    std::fill(bits.begin(), bits.end(), 0);
}

void Lds::reset() {
  std::fill(contents.begin(), contents.end(), poison);
  tainted = false;
  for (ByteMap &map : own)
    map.clear();
  straddling.clear();
  passBarrier();
}

bool Lds::canRecordQuickly(const Wave &wave) const {
  return !watched && !wave.signalled && !tainted && !wave.tainted;
}

void Lds::record(Wave &wave, const Op &op, unsigned lane, uint32_t address) {
  if (uint64_t{address} + op.bytes > bytes)
    throw Trap(concat("access outside LDS: lane ", lane, " ", verbOf(op.access),
                      " ", op.bytes, " bytes at ", address,
                      ", and the workgroup has ", bytes));
  if (op.access != AccessKind::Load && (wave.tainted >> lane & 1))
    tainted = true;
  if (op.access != AccessKind::Store && tainted)
    wave.tainted |= uint64_t{1} << lane;
  LdsAccess access{address, op.bytes, op.access, wave.index, op.instruction};
  mark(access);
  if (wave.signalled)
    straddling.push_back(access);
}

void Lds::mark(const LdsAccess &access) {
  uint8_t *map = mapOf(access.kind);
  for (uint32_t at = access.address; at < access.address + access.bytes; ++at)
    map[at / 8] |= 1 << at % 8;
  if (watched && *watched - access.address < access.bytes &&
      std::none_of(
          watchedAccesses.begin(), watchedAccesses.end(),
          [&](const LdsAccess &seen) {
            return seen.wave == access.wave && seen.kind == access.kind;
          }))
    watchedAccesses.push_back(access);
}

void Lds::beginTurn(const Wave &wave) {
  for (const LdsAccess &access : carriedOver)
    if (access.wave == wave.index)
      mark(access);
}

std::optional<uint32_t> Lds::endTurn() {
  size_t words = own[0].bits.size();
  for (int mine = 0; mine < kinds; ++mine) {
    for (int theirs = 0; own[mine].isUsed && theirs < kinds; ++theirs) {
      const uint64_t *a = own[mine].bits.data(),
                     *b = earlier[theirs].bits.data();
      if (!earlier[theirs].isUsed ||
          !conflict(AccessKind(mine), AccessKind(theirs)) ||
          !clonesOf<intersect>[host](a, b, words))
        continue;
      size_t word = 0;
      while (!(a[word] & b[word]))
        ++word;
      return 64 * word + std::countr_zero(a[word] & b[word]);
    }
  }
  for (int kind = 0; kind < kinds; ++kind) {
    if (!own[kind].isUsed)
      continue;
    if (earlier[kind].isUsed)
      clonesOf<moveBits>[host](own[kind].bits.data(), earlier[kind].bits.data(),
                               words);
    else
      std::swap(own[kind], earlier[kind]);
    own[kind].isUsed = false;
  }
  return std::nullopt;
}

void Lds::passBarrier() {
  for (ByteMap &map : earlier)
    map.clear();
  carriedOver = std::exchange(straddling, {});
  watchedAccesses.clear();
}

std::optional<std::pair<LdsAccess, LdsAccess>> Lds::findWatchedRace() const {
  for (const LdsAccess &second : watchedAccesses)
    for (const LdsAccess &first : watchedAccesses)
      if (first.wave < second.wave && conflict(first.kind, second.kind))
        return std::pair(first, second);
  return std::nullopt;
}

} // namespace gemcut::sim
