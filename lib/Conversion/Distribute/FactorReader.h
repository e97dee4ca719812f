// Loads a thread's runs of a factor, step by step along k, and applies its
// prologue.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_FACTORREADER_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_FACTORREADER_H

#include "Kernel.h"

namespace gemcut::distribute {

/// The runs of a factor that a thread reads in each step.
struct FactorRuns {
  struct Run {
    /// From `origin`.
    ir::Triple distance;
    /// Whether the run lies within the tile.
    Value active;
  };

  /// Its k counts from the start of the step.
  std::array<Index, 3> origin;
  ir::Group direction = ir::Cols;
  int64_t length = 1;
  SmallVector<Run> runs;
};

/// What the runs need of one tensor. A piece that several share is loaded once.
class Stream {
public:
  /// `runs` and `step` count the operand's own elements.
  Stream(Kernel &kernel, const schedule::Operand &operand,
         const GlobalTensor &tensor, const FactorRuns &runs, int64_t step);

  const FactorWalk &walk() const { return *walker; }
  int64_t pieceBytes() const { return width * elementBytes; }
  size_t pieceCount() const { return active.size(); }
  SmallVector<Access> accesses(ValueRange cursor) const;
  Values load(ArrayRef<Access> accesses) const;

  /// Of `all`, which has one value for each piece, those of `run`.
  Values piecesOf(ValueRange all, size_t run) const;
  /// A vector, or a scalar where the whole run has the same element.
  Value elementsOf(ValueRange loaded, size_t run) const;

private:
  Kernel &kernel;
  Type elementType;
  int64_t elementBytes, length;
  /// A piece has `width` elements, or one that stands for `repeats`.
  int64_t width = 1, repeats = 1;
  std::optional<FactorWalk> walker;
  Values active;
  SmallVector<SmallVector<size_t>> piecesOfRun;
};

class FactorReader {
public:
  /// Without a `type`, the runs are read as they are stored. With one, they
  /// pass the prologue and are widened to it.
  FactorReader(Kernel &kernel, unsigned factor, FactorRuns runs, Type type);

  /// A cursor is a list of values, for a loop to carry.
  Values start(const Index &k) const;
  Values advance(ValueRange cursor, Advance how = Advance::Step) const;
  int64_t stepsPerLap() const;
  Values load(ValueRange cursor) const;

  /// The factor's own tensor.
  const Stream &source() const { return streams.front(); }
  /// The vector of one run's elements, or without a `type` its pieces. What
  /// lies outside the view adds nothing to a sum.
  Values finish(ValueRange loaded, size_t run) const;

private:
  Kernel &kernel;
  const schedule::Factor &factor;
  Type type;
  ir::Group direction;
  int64_t length;
  /// Whether each piece's mask travels with the loaded values.
  bool carriesMasks;
  std::vector<Stream> streams;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_FACTORREADER_H
