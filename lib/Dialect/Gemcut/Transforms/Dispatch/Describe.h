// Two descriptions of a dispatch: one for tuning tables, and one for people.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_DISPATCH_DESCRIBE_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_DISPATCH_DESCRIBE_H

#include "gemcut/Schedule/Contraction.h"

namespace gemcut {

/// How often a value of an epilogue has to be computed.
enum class Variation : uint8_t { Constant, Broadcast, PerElement };

llvm::DenseMap<mlir::Value, Variation>
variationsIn(ir::ContractOp op, const schedule::Contraction &contraction);

/// The views, the types and the kind of epilogue, in a form that does not
/// depend on how the source spelled them. docs/tuning.md has the notation.
///
/// Tuning tables store its hash, so a change to it orphans their entries.
std::string structureOf(llvm::ArrayRef<ir::ContractOp> members);
std::string structureOf(ir::AttendOp op);

/// Such as conv_fwd_f16_m25088_n128_k576_bias_relu.
std::string nameOf(llvm::ArrayRef<ir::ContractOp> members);
std::string nameOf(ir::AttendOp op);

} // namespace gemcut

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_DISPATCH_DESCRIBE_H
