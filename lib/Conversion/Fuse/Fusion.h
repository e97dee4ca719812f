// The ways in which elementwise ops and reductions join contractions. Each
// leaves the ops that it has absorbed dead, and may throw Error.

#ifndef GEMCUT_LIB_CONVERSION_FUSE_FUSION_H
#define GEMCUT_LIB_CONVERSION_FUSE_FUSION_H

#include "Tail.h"

namespace gemcut::fusion {

/// Moves the ops behind `host`, which reads only stored tensors and prologues,
/// into its epilogue. Returns the op that takes its place.
ir::ContractOp fuseTail(ir::ContractOp host);

/// Makes the ops that compute a factor its prologue, if they can be one.
bool fusePrologue(ir::ContractOp op, unsigned factor);

/// Gives `value` a contraction of its own.
void store(mlir::OpResult value);
/// Gives a reduction that no epilogue took a contraction of its own, and
/// returns that.
ir::ContractOp reduceAlone(const LoopNest &nest);

/// Replaces the reduction `nest` by one of `factor`, if there is one, whose
/// totals `output` places.
ir::ContractOp
finishReduction(const LoopNest &nest,
                llvm::ArrayRef<ir::ContractionParts::Input> factor,
                const ir::View &output);

/// `view` finds elements of a `tensor` whose dimensions are those of the space.
/// Gives the view that finds the matching ones of `read`, with every mask, or
/// nothing where the axes are not the dimensions.
std::optional<ir::View> redirect(ir::View view, mlir::Type tensor,
                                 const Read &read);
/// Drops the masks that guard no address. Without them, a broadcast input is
/// loaded once for many elements.
ir::View withoutMasks(ir::View view);

/// The argument that the op behind `value` updates in place, or null.
mlir::Value destinationOf(const Read &value, const Tail &tail);

} // namespace gemcut::fusion

#endif // GEMCUT_LIB_CONVERSION_FUSE_FUSION_H
