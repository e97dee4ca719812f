// Reads through the ops that only move elements, by composing views.
//
// A view of `pad(x)` is a view of x whose axes start earlier and end sooner. A
// view of `transpose(x)` has the same axes with other strides. Slices,
// broadcasts and reshapes go alike, so none of them needs a kernel.

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_COMPOSE_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_COMPOSE_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::views {

using Input = ir::ContractionParts::Input;

bool isReshape(mlir::Operation *op);
/// Whether `op` is a reshape, a slice, a pad or a concatenation.
bool rearranges(mlir::Operation *op);
/// Whether `tensor` is row-major with no gaps, in elements of whole bytes.
bool isPlain(mlir::Value tensor);
bool differOnlyInOnes(mlir::ShapedType left, mlir::ShapedType right);

/// The constant with which `pad` fills, or null.
mlir::TypedAttr paddingOf(mlir::Operation *pad);
/// Whether `number`, which may be null, has no bit set.
bool isZero(mlir::Attribute number);

/// The offsets or sizes of a slice or a pad, if each is a constant or a
/// gemcut.size.
std::optional<llvm::SmallVector<ir::SizeSum>>
valuesOf(llvm::ArrayRef<mlir::OpFoldResult> numbers);

/// One digit and one axis for each dimension of `type`. The last is the column.
ir::View viewOfAll(mlir::ShapedType type, int64_t alignment);

/// Turns a view of `from` into the view of the same elements in `to`, with one
/// axis for each dimension. Gives nothing where that is not linear.
std::optional<ir::View> reshape(const ir::View &view, mlir::ShapedType from,
                                mlir::ShapedType to);

/// Turns a view of `part` into a view of the `whole` that `slice`, an
/// extract_slice or insert_slice, relates it to.
std::optional<ir::View> embed(const ir::View &view, mlir::ShapedType part,
                              mlir::ShapedType whole, mlir::Operation *slice);

/// The earliest tensor from which the elements of `input` can be read. It lies
/// behind only those pads whose number `masks` stand for.
Input readThrough(Input input,
                  mlir::function_ref<bool(mlir::Attribute)> masks = isZero);
/// For a reader to which what is masked is no number.
inline bool noNumber(mlir::Attribute) { return false; }
/// For an operand: only a sum is the same with zeros as without.
inline Input readThrough(const Input &operand, ir::Combiner combiner) {
  return readThrough(operand,
                     combiner == ir::Combiner::Add ? isZero : noNumber);
}

/// An operand of 16 bits, and what it has been multiplied by since it was
/// widened to f32.
struct Narrowed {
  Input input;
  double factor = 1;
};
std::optional<Narrowed> beforeWidening(Input input);
/// Lets a GEMM of two such operands multiply them as they are stored. Their
/// products are exact in f32.
void narrowOperands(ir::ContractOp op);

/// Makes each input of `op` the earliest that it can be read from.
void readThrough(ir::AttendOp op);

/// Makes `op` give the reshape that is the only user of its only result, if
/// there is one. Returns the op that takes its place, or null.
ir::ContractOp absorbReshape(ir::ContractOp op);

/// Turns a view of `part` into one of the `whole` in which that starts at
/// `offsets`.
std::optional<ir::View> placeAt(const ir::View &view, mlir::ShapedType part,
                                mlir::ShapedType whole,
                                llvm::ArrayRef<ir::SizeSum> offsets);

/// Computes the transposed product into the same elements.
void transpose(ir::ContractionParts &parts);
/// Swaps rows and columns where that lets kernels write along n.
void orient(ir::ContractionParts &parts);

void eraseDeadOps(mlir::Block &block);

} // namespace gemcut::views

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_COMPOSE_H
