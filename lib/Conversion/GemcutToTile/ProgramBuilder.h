// Writes the tile program of a contraction.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_PROGRAMBUILDER_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_PROGRAMBUILDER_H

#include "Member.h"
#include "TileBuilder.h"

#include "mlir/IR/IRMapping.h"

namespace gemcut::tile {

/// A batch, a row and a column.
using Origin = std::array<Value, 3>;

class ProgramBuilder {
public:
  /// Starts a grid over the tiles of `member` at the builder's insertion point,
  /// and moves inside. `buffers` maps tensors to the kernel's arguments.
  ProgramBuilder(const mlir::ImplicitLocOpBuilder &outer,
                 mlir::IRMapping buffers, const Member &member);

  /// Each writes the whole program. The grid's member is the second of gated
  /// GEMMs, and the first of a chain.
  void buildContraction();
  void buildGated(const Member &first, unsigned sharedSide);
  void buildChain(const Member &second);

  GridOp grid;

private:
  Value argument(unsigned number) {
    return grid.getBody()->getArgument(number);
  }
  Origin origin() { return {argument(0), argument(1), argument(2)}; }
  Value constant(int64_t number);
  Value zeros(const Member &member);
  /// Returns what `body` last gave. It gets the loop's index, and what the step
  /// before gave.
  Values loop(ir::Loop form, Value first, Value count, int64_t step,
              mlir::ValueRange inits,
              mlir::function_ref<Values(Value, mlir::ValueRange)> body);

  struct Operand {
    Value tile;
    /// For the instruction. May be null.
    Value scales;
    /// The prologue's, where the step applies them to its sums or to unpacked
    /// codes.
    Values inputs;
    /// Of an operand in pieces, the first of which is `tile`.
    Values pieces;
  };
  /// For the tile of the member's result at `at`, or for one of its
  /// columnParts.
  Operand copy(const Member &member, unsigned side, const Origin &at, Value k);
  /// Of an input of the prologue that stays the same for the step: one element
  /// for each row of the sums, for each column, or for all.
  Value loadForStep(const Member &member, unsigned side, unsigned number,
                    Origin at);
  Value stageForStep(const Member &member, unsigned number, const Origin &at);
  /// Brings the left operand's codes and staged inputs into registers.
  Operand receive(const Member &member, Operand left);
  Value dequantize(const Member &member, Value codes, mlir::ValueRange inputs);
  Value addScaled(Value accumulator, Value sums, mlir::ValueRange scales);
  /// Sums that are scaled take the registers of any `spent` ones, and become
  /// those.
  Value multiply(const Member &member, const Operand &lhs, const Operand &rhs,
                 Value accumulator, Value *spent = nullptr);
  Value multiplyPieces(const Member &member, const Operand &lhs,
                       const Operand &rhs, Value accumulator, Value &spent);
  MmaOp createMma(const Member &member, const Operand &lhs, const Operand &rhs,
                  Value start);
  /// A gemcut.prologue, or a buffer.
  Value sourceOf(Value operand);
  ir::ViewAttr viewOf(const Member &member, unsigned operand);
  struct Sources {
    Values buffers;
    llvm::SmallVector<mlir::Attribute> views;
    ir::Integers covers;
  };
  Sources listSources(const Member &member);
  Value accumulate(const Origin &at);
  Value contractDirectly();
  /// Where workgroups share k, moves into a reduce_k and returns its total.
  Value addParts(Value accumulator);
  Value recompute(Value accumulator);
  Value clearOverhang(Value tile, Value column, int64_t columns);

  /// These two run the member's epilogue. `map` gives its results as tiles.
  Values map(const Member &member, const Origin &at, Value accumulator);
  void store(const Member &member, const Origin &at,
             mlir::ValueRange accumulators, Value prefetched = {});
  /// Stores those of `map` that do not stay on chip.
  void storeResults(const Member &member, const Origin &at,
                    mlir::ValueRange results);
  /// Null where the member has nothing to load early.
  Value prefetch(const Member &member);
  Value load(const Member &member, const Origin &at,
             const schedule::Operand &operand, LayoutAttr layout);
  StoreOp createStore(const Member &member, const Origin &at,
                      mlir::ValueRange inputs,
                      llvm::ArrayRef<schedule::Operand> operands,
                      Value prefetched = {});

  TileBuilder builder;
  mlir::IRMapping buffers;
  const Member &own;
};

/// How the threads of a direct schedule hold its tile.
LayoutAttr directLayout(const Member &member);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_PROGRAMBUILDER_H
