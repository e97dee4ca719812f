// A workgroup's LDS, and the check for races in it.
//
// Waves run one after another, each as far as the next barrier. An access only
// sets bits in a map of the bytes that the running wave used. When the wave
// stops, that map is compared with those of the waves before it. The maps name
// no instruction, so the workgroup runs again with the byte in question
// watched.

#ifndef GEMCUT_SIMULATOR_LDS_H
#define GEMCUT_SIMULATOR_LDS_H

#include "Program.h"
#include "gemcut/Simulator/SimulatorDevice.h"

namespace gemcut::sim {

struct LdsAccess {
  uint32_t address, bytes;
  AccessKind kind;
  unsigned wave;
  uint32_t instruction;
};

class Lds {
public:
  Lds(uint32_t bytes, HostVectors host);

  const uint32_t bytes;
  /// A lane that depends on a skipped workgroup has stored to it.
  bool tainted = false;

  std::byte *data() { return reinterpret_cast<std::byte *>(contents.data()); }
  /// Prepares it for a new workgroup.
  void reset();

  /// Checks the bounds of one lane's access, and records it. Throws Trap.
  void record(Wave &wave, const Op &op, unsigned lane, uint32_t address);
  /// Whether a wave's accesses may skip record(), and go straight into mapOf().
  bool canRecordQuickly(const Wave &wave) const;
  /// One bit for each byte that the running wave has used in this way.
  uint8_t *mapOf(AccessKind kind) {
    own[int(kind)].isUsed = true;
    return reinterpret_cast<uint8_t *>(own[int(kind)].bits.data());
  }

  /// Before and after a wave runs. Returns a byte on which it raced.
  void beginTurn(const Wave &wave);
  std::optional<uint32_t> endTurn();
  /// Every wave has reached the barrier.
  void passBarrier();

  /// Keeps each wave's accesses to a byte from now on.
  void watch(uint32_t address) { watched = address; }

  /// Two accesses to the watched byte that race, the earlier one first.
  std::optional<std::pair<LdsAccess, LdsAccess>> findWatchedRace() const;

private:
  struct ByteMap {
    std::vector<uint64_t> bits;
    bool isUsed = false;
    void clear();
  };
  static constexpr int kinds = 3;
  void mark(const LdsAccess &access);

  const HostVectors host;
  std::vector<uint32_t> contents;
  ByteMap own[kinds], earlier[kinds];
  /// Accesses between the halves of a split barrier belong to both sides of it.
  std::vector<LdsAccess> straddling, carriedOver;
  std::optional<uint32_t> watched;
  std::vector<LdsAccess> watchedAccesses;
};

} // namespace gemcut::sim

#endif // GEMCUT_SIMULATOR_LDS_H
