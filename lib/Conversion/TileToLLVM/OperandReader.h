// Loads a thread's runs of an operand, step by step along k, and applies its
// prologue.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_OPERANDREADER_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_OPERANDREADER_H

#include "Kernel.h"

#include "gemcut/Dialect/Tile/Transforms/Accesses.h"

namespace gemcut::lowering {

/// The runs of an operand that a thread reads in each step.
struct OperandRuns {
  struct Run {
    /// From `origin`.
    ir::Triple distance;
    /// Whether the run lies within the tile.
    Value active;
    OperandWalk::Carry carry;
  };

  /// Its k counts from the start of the step.
  std::array<Index, 3> origin;
  ir::Group direction = ir::Cols;
  int64_t length = 1;
  SmallVector<Run, 0> runs;
  /// As in GlobalTensor, unless the reader needs the masks.
  bool masksByOffset = false;
};

/// An operand in global memory, with the fields of the op that reads it.
struct Input {
  static Input of(Kernel &kernel, tile::CursorOp op);
  /// Of a tile.direct or a tile.recompute.
  template <typename Op>
  static Input of(Op op, unsigned number) {
    return {tile::sourceOf(op, op.getSources()[number],
                           ir::viewsIn(op.getViews())[number]),
            tile::tripleOf(op.getCovers(), number),
            llvm::is_contained(op.getOverflows().value_or(ArrayRef<int64_t>()),
                               number)};
  }

  /// Where a tile that starts at `origin` does in the view, which has `planes`
  /// for each index along `group`.
  Origin withPlanes(Origin origin, ir::Group group, int64_t planes) const;
  /// The same for operand `number` of a contraction, at its tile's `origin` and
  /// `k`.
  Origin originFor(const schedule::Window &window, unsigned number,
                   const Origin &origin, const Index &k) const;

  GlobalTensor tensor(Kernel &kernel) const;

  schedule::MatrixOperand operand;
  ir::Triple covers;
  bool overflows = false;
  /// A copy's `until` and `gather`.
  std::optional<std::pair<ir::Group, Index>> end;
  std::optional<schedule::Operand> indices;
};

/// What the runs need of one tensor. A piece that several share is loaded once.
class Stream {
public:
  /// `runs` and `step` count the operand's own elements. Unless it `isPadded`
  /// with zeros that count, runs share what the view broadcasts.
  Stream(Kernel &kernel, const schedule::Operand &operand,
         const GlobalTensor &tensor, const OperandRuns &runs, int64_t step,
         bool isPadded);

  const OperandWalk &walk() const { return *walker; }
  int64_t pieceBytes() const { return width * elementBytes; }
  size_t pieceCount() const { return active.size(); }
  SmallVector<Access> accesses(ValueRange cursor) const;
  Access access(ValueRange cursor, size_t piece) const;
  Values load(ArrayRef<Access> accesses) const;

  /// The numbers of the pieces of `run`, which are equally long.
  ArrayRef<size_t> numbersOf(size_t run) const { return piecesOfRun[run]; }
  size_t runCount() const { return piecesOfRun.size(); }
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
  std::optional<OperandWalk> walker;
  Values active;
  SmallVector<SmallVector<size_t>> piecesOfRun;
};

class OperandReader {
public:
  /// Without a `type`, the runs are read as they are stored. With one, they
  /// pass the prologue and are widened to it. A step moves `step` along k.
  OperandReader(Kernel &kernel, Input input, OperandRuns runs, int64_t step,
                Type type, ir::Combiner combiner = ir::Combiner::Add);

  /// A cursor is a list of values, for a loop to carry.
  Values start(const Index &k) const;
  Values advance(ValueRange cursor, Advance how = Advance::Step) const;
  int64_t stepsPerLap() const;
  Values load(ValueRange cursor) const;
  /// Those of the operand's own tensor. A gather loads its indices for them.
  SmallVector<Access> accesses(ValueRange cursor) const;
  bool gathers() const { return input.indices.has_value(); }

  const schedule::MatrixOperand &operand() const { return input.operand; }
  /// The operand's own tensor.
  const Stream &source() const { return streams.front(); }
  /// The vector of one run's elements, or without a `type` its pieces. What
  /// lies outside the view adds nothing to a sum.
  Values finish(ValueRange loaded, size_t run) const;

private:
  Kernel &kernel;
  Input input;
  ir::Combiner combiner;
  Type type;
  ir::Group direction;
  int64_t length;
  /// Whether each piece's mask travels with the loaded values.
  bool carriesMasks;
  /// The source, and then the prologue's operands or a gather's indices.
  std::vector<Stream> streams;
  /// What a prologue's indices hold, where they are the same for all of k.
  Values fixedIndices;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_OPERANDREADER_H
