// The parts of planTiling, one for each kind of kernel.

#ifndef GEMCUT_LIB_SCHEDULE_PLANNERS_H
#define GEMCUT_LIB_SCHEDULE_PLANNERS_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

inline constexpr int64_t mostThreads = 1024, mostRegisters = 256;
inline constexpr int64_t cacheLineBytes = 128;

/// A shorter loop would not repay the longer start of an interleaved one. A
/// step of several taps has more MMAs to hide its stores behind.
inline bool repaysInterleaving(int64_t steps, int64_t taps) {
  return steps >= (taps > 1 ? 3 : 4);
}

inline llvm::Error illegal(const llvm::Twine &why) {
  return llvm::createStringError(why);
}

inline int64_t registersFor(int64_t elements, int64_t elementBytes) {
  return ceilDiv(elements * elementBytes, 4);
}

/// The bounds that each piece of `operand` is checked against.
inline int64_t masksOf(const Operand &operand) {
  return llvm::size(operand.flat.axes) - operand.flat.numDigits();
}

/// Registers for a thread's share of a tile on its way to shared memory: the
/// data, and the addresses of its pieces.
int64_t registersInFlight(const MatrixOperand &operand, const ir::Triple &tile,
                          int64_t threads);

llvm::Error planDirect(const Contraction &contraction,
                       const ir::Schedule &schedule, const target::Chip &chip,
                       Tiling &tiling);
/// For these three, `tiling` has its instruction, its types, and the room for
/// rings and accumulators.
llvm::Error planStaged(const Contraction &contraction,
                       const ir::Schedule &schedule, const target::Chip &chip,
                       Tiling &tiling);
llvm::Error planWarpRoles(const Contraction &contraction,
                          const ir::Schedule &schedule,
                          const target::Chip &chip, Tiling &tiling);
llvm::Error planDoubleRoles(const Contraction &contraction,
                            const ir::Schedule &schedule,
                            const target::Chip &chip, Tiling &tiling);
/// Whether `loads=dma` gives the instruction, which reads registers, a producer
/// warp.
bool canFeedByTma(const target::MatrixInstruction &instruction,
                  const target::Chip &chip);
/// For a `tiling` that is otherwise complete: stream-K, and a `kcluster` whose
/// workgroups form no cluster.
llvm::Error planSharedK(const Contraction &contraction,
                        const ir::Schedule &schedule, const target::Chip &chip,
                        Tiling &tiling);

/// Whether a filter slides over the view, so that its rows share elements.
bool isImage(const ir::View &view);
/// Whether it is an image whose columns are its pixels, as in backward-weight.
/// Of two digits that slide along each other, the taps are the shorter.
bool hasTapsInRows(const ir::View &view);

/// The numbers of the axes that `digit` moves.
llvm::SmallVector<unsigned, 4> axesThatUse(const ir::View &view,
                                           unsigned digit);

/// The block scales that a lane gets with one load. A repacking can interleave
/// those of four fragments and two rounds.
int64_t scalesPerLoad(const Operand &scales, const ir::Schedule &schedule,
                      const Tiling &tiling, unsigned side);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_PLANNERS_H
