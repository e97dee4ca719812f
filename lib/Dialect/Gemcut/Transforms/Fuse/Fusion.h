// The ways in which elementwise ops and reductions join contractions. Each
// leaves the ops that it has absorbed dead, and may throw Error or Refusal.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_FUSE_FUSION_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_FUSE_FUSION_H

#include "Expression.h"

#include "gemcut/Support/Error.h"

namespace gemcut::fusion {

/// Blames another op than the one that is being visited.
struct Refusal : Error {
  Refusal(mlir::Location location, const std::string &message)
      : Error(ErrorKind::BadInput, message), location(location) {}

  mlir::Location location;
};

/// A space whose dimensions are each one digit of a view.
class Space {
public:
  Space(mlir::Operation *op, const std::array<Dimensions, 3> &groups,
        llvm::ArrayRef<ir::Size> sizes);

  ir::View viewOf(const Read &read) const;

private:
  ir::View blank;
  Dimensions digits;
};

/// The dimensions of the space that `read` has, by falling stride.
Dimensions byStride(const Read &read);

/// Adds a contraction of no operands, in which `expression` computes the
/// outputs of `parts`.
ir::ContractOp createElementwise(mlir::Operation *before,
                                 ir::ContractionParts parts,
                                 const Expression &expression,
                                 const Space &space);

/// Gives reductions whose results flow back into their rows, as in a softmax,
/// one contraction with the ops around them, where a workgroup can hold a row.
void fuseRowReductions(mlir::Block &block);

/// Moves the ops behind `host`, which reads only stored tensors and prologues,
/// into its epilogue. Returns the op that takes its place.
ir::ContractOp fuseEpilogue(ir::ContractOp host);

/// Makes the ops that compute an operand its prologue, if they can be one.
bool fusePrologue(ir::ContractOp op, unsigned operand);

/// Gives `value`, with its op's other results, a contraction of its own.
void store(mlir::OpResult value);
/// The same, for an `expression` that is empty and has a placement.
ir::ContractOp store(mlir::OpResult value, Expression &expression);
/// Leaves no gemcut.lookup outside a contraction.
void fuseLookups(mlir::Block &block);
/// Reports each op that no kernel can run.
mlir::LogicalResult checkOps(mlir::Block &block);
/// Gives a reduction that no epilogue took a contraction of its own, and
/// returns that.
ir::ContractOp reduceAlone(const LoopNest &nest);

/// Replaces the reduction `nest` by one of `operand`, if there is one, whose
/// totals `output` places.
ir::ContractOp
finishReduction(const LoopNest &nest,
                llvm::ArrayRef<ir::ContractionParts::Input> operand,
                const ir::View &output);

/// `view` finds elements of a `tensor` whose dimensions are those of the space.
/// Gives the view that finds the matching ones of `read`, with every mask, or
/// nothing where the axes are not the dimensions.
std::optional<ir::View> redirect(ir::View view, mlir::Type tensor,
                                 const Read &read);
/// Drops the masks that guard no address. Without them, a broadcast input is
/// loaded once for many elements.
ir::View withoutMasks(ir::View view);

/// Whether a buffer can hold the elements of `tensor`.
bool hasStorableElements(mlir::Value tensor);
/// Throws unless a kernel can write `tensor`.
void requireStorable(mlir::Value tensor);

/// Leaves the epilogues and prologues of `block` only the arithmetic that GPUs
/// have instructions for, and verifies them.
mlir::LogicalResult expandMath(mlir::Block &block);

/// The argument that the op behind `value` updates in place, or null.
mlir::Value destinationOf(const Read &value, const Expression &expression);
/// Orders `results` as a contraction needs, and returns what `destination`
/// gives for each, once they have all been added to `whole`.
llvm::SmallVector<mlir::Value> putUpdatesFirst(
    llvm::MutableArrayRef<Read> results,
    llvm::function_ref<mlir::Value(const Read &, const Expression &)>
        destination,
    Expression whole = {});

} // namespace gemcut::fusion

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_FUSE_FUSION_H
