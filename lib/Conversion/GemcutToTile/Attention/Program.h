// Writes the tile program of a gemcut.attend. Schedule/Attention.h has the
// words that it uses.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_ATTENTION_PROGRAM_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_ATTENTION_PROGRAM_H

#include "../TileBuilder.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Schedule/Attention.h"

#include "mlir/IR/IRMapping.h"

namespace gemcut::tile {

/// What the forward and the backward kernels share.
class AttentionProgram {
public:
  /// Starts a grid at the builder's insertion point, and moves inside.
  /// `buffers` maps tensors to the kernel's arguments.
  AttentionProgram(const mlir::ImplicitLocOpBuilder &outer,
                   const mlir::IRMapping &buffers,
                   const schedule::Attention &attention,
                   const schedule::AttentionTiling &tiling,
                   const target::Chip &chip);

  /// A block of the streamed side.
  struct Block {
    /// Its batch, and its first row.
    Number batch, at;
    /// What the score function takes.
    Values operands;
    /// By their inputs: copies of whole rows, and of the tile's columns.
    std::array<Value, ir::AttendOp::Lse> rows, columns;
  };

  /// The block at `at`. Where the tile holds keys, `sharer` picks the queries.
  Block blockAt(const Number &at, const Number &sharer = 0) const;
  /// An input with one column for each query, where the block meets the tile.
  Value loadByQuery(unsigned input, const Block &block);
  /// An accumulator for each of the attention's products.
  Values multiply(Block &block);
  /// Applies the score function and the masks to the first product. Backward, a
  /// function also gives its slope.
  Values score(const Block &block, Value product);
  /// Rounds an f32 to the type in which `accumulate` takes weights.
  Value roundWeight(Value weight);
  /// Adds the block's weighted rows to the accumulator of a result.
  Value accumulate(Block &block, unsigned result, Value weights, Value sum);
  Value zeros(unsigned result) {
    return builder.splat(0, tiling.rows, tiling.widths[result]);
  }
  /// `epilogue` gives an f32.
  void store(unsigned result, mlir::ValueRange inputs,
             mlir::function_ref<Value(mlir::ValueRange)> epilogue);
  /// Over `blocks` blocks from `at` on.
  Values loop(const Number &at, const Number &blocks, mlir::ValueRange inits,
              TileBuilder::Step body);

  Real real(Value element) { return {builder, element}; }
  /// Whether scores have passed a function, and so have their scale.
  bool hasFunction() const { return !op.getScore().empty(); }

  TileBuilder builder;
  const schedule::Attention &attention;
  const schedule::AttentionTiling &tiling;
  mutable ir::AttendOp op;
  GridOp grid;
  /// The first row of the tile's first block, and the number of its blocks.
  Number first, count;

private:
  // Blocks.cpp
  void startGrid();
  void findBlocks();
  Value mask(const Block &block, Value scores);
  Value applyFunction(const Block &block, Value product, Values &slope);
  /// The numbers of the tile's rows, and of the block's.
  Value heldNumbers() { return builder.iota(Axis::Rows, row, tiling.rows); }
  Value streamedNumbers(const Block &block) {
    return builder.iota(Axis::Cols, block.at, tiling.step);
  }
  /// Of a row of q, as an i32.
  Value positionOf(Value query);

  // Operands.cpp
  void holdRows();
  Value bufferOf(unsigned input) const {
    return buffers.lookup(op.getInputs()[input]);
  }
  Value load(unsigned input, const ir::View &view,
             llvm::ArrayRef<Number> origin, const ir::Triple &shape,
             const ir::Triple &covers);
  /// Of `rows` rows from `at` on. Its `columns` are a first one, a count, and
  /// what all copies of the input cover.
  struct Columns {
    Number first;
    int64_t count, covered;
  };
  CopyOp copy(unsigned input, const Number &batch, const Number &at,
              int64_t rows, const Columns &columns,
              const target::MatrixInstruction &user, int64_t stages,
              bool transposes = false);
  CopyOp copyHeld(size_t product, const Number &column, int64_t stages);
  CopyOp copyStreamed(const Block &block, size_t product, const Number &column);
  Value copySummed(Block &block, unsigned result);
  Value multiplyInChunks(const Block &block, size_t product);
  MmaOp mma(Value lhs, Value rhs, Value sum,
            const target::MatrixInstruction &instruction);

  const mlir::IRMapping &buffers;
  ir::Schedule schedule;
  bool convertsToBf16;
  /// The tile.
  Number batch, row, slice, columnTile;
  /// The streamed rows that exist, and those of them that the tile may use.
  Number length, limit;
  /// The band, for this tile's batch.
  std::optional<Number> low, high;
  /// A block that starts within so many rows from there on needs no mask.
  Number firstInner, innerRows;
  bool hasEdges = false;
  /// For each product, the held tile in chunks.
  llvm::SmallVector<Values, 2> held;
};

void buildForward(AttentionProgram &program);
void buildBackward(AttentionProgram &program);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_ATTENTION_PROGRAM_H
