// The gemcut dialect.

#ifndef GEMCUT_DIALECT_GEMCUT_OPS_H
#define GEMCUT_DIALECT_GEMCUT_OPS_H

#include "gemcut/Dialect/Gemcut/Schedule.h"
#include "gemcut/Dialect/Gemcut/View.h"
#include "gemcut/Support/ElementType.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "gemcut/Dialect/Gemcut/Dialect.h.inc"
#include "gemcut/Dialect/Gemcut/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "gemcut/Dialect/Gemcut/Attrs.h.inc"
#define GET_OP_CLASSES
#include "gemcut/Dialect/Gemcut/Ops.h.inc"

namespace gemcut::ir {

/// On a function's argument or result: its name in the launch plan.
inline constexpr llvm::StringLiteral nameAttrName = "gemcut.name";
/// On a function's argument: it does not change from one launch to the next.
inline constexpr llvm::StringLiteral constantAttrName = "gemcut.constant";
/// On a function's argument or result: its type in the launch plan, if that is
/// bool or unsigned and the tensor's is a signless integer.
inline constexpr llvm::StringLiteral typeAttrName = "gemcut.type";
/// On a tile.launch: it belongs to the plan's preparation.
inline constexpr llvm::StringLiteral preparesAttrName = "gemcut.prepares";
/// On a buffer argument: input, output, inout, workspace, constant or prepared.
inline constexpr llvm::StringLiteral roleAttrName = "gemcut.role";
/// On a buffer argument: its tensor's shape, as a SizesAttr.
inline constexpr llvm::StringLiteral shapeAttrName = "gemcut.shape";

/// The alignment in bytes of the buffers of `function`.
int64_t alignmentOf(mlir::Operation *function);

/// Whether `tensor` is static, and follows from constant arguments and
/// tensors alone. It may miss one that is the end of a long computation.
bool isConstant(mlir::Value tensor);

/// The views in an array of ViewAttr, which may be null.
llvm::SmallVector<View, 2> viewsIn(mlir::ArrayAttr views);
mlir::ArrayAttr getViewsAttr(mlir::MLIRContext *context,
                             llvm::ArrayRef<View> views);

/// A list in square brackets, as `#gemcut.sizes` has it.
mlir::ParseResult parseSizes(mlir::AsmParser &parser, Sizes &sizes);
void printSizes(mlir::AsmPrinter &printer, llvm::ArrayRef<Size> sizes);

/// Whether `limits` bound `dim` by an entry of the sizes.
bool limitsSize(Limits limits, Dim dim);
/// The dimension that ragged groups share out, if there are any.
std::optional<Dim> raggedDimOf(Limits limits);
/// Why `sizes`, which may be null, do not suit `limits`, if they do not.
std::optional<std::string> findLimitsFault(Limits limits, mlir::Value sizes,
                                           const Size &batches);

/// The boxes that `reduction` has along each group of `view`.
SizeTriple countBoxes(ReductionAttr reduction, const View &view);

/// A contraction's operands and attributes, for passes that make or remake one.
struct ContractionParts {
  struct Input {
    mlir::Value tensor;
    View view;
  };
  struct Output {
    mlir::Type type;
    View view;
    /// Each may be null.
    mlir::Value into;
    ReductionAttr reduction;
  };

  ContractionParts() = default;
  explicit ContractionParts(ContractOp op);
  /// The op has no epilogue yet.
  ContractOp create(mlir::OpBuilder &builder, mlir::Location location) const;
  /// Takes the place, the epilogue and the uses of `op`.
  ContractOp replace(ContractOp op) const;

  llvm::SmallVector<Input, 0> operands, epilogueOperands;
  /// Those with `into` come first, and those with `reduction` last.
  llvm::SmallVector<Output, 0> outputs;
  Combiner combiner = Combiner::Add;
  mlir::Value sizes, scratch;
  Limits limits = Limits::None;
  int64_t slices = 1;
  bool tf32 = false, keepSubnormals = false;
  bool grouped = false, disjoint = false, repacked = false, paired = false;
  ScheduleAttr schedule;
};

/// Whether `op` has no element to compute.
bool isEmpty(ContractOp op);
/// Whether `body` has a gemcut.lookup or a gemcut.column.
bool readsPositions(mlir::Block &body);
/// Whether a gemcut.lookup starts from this argument of a body.
bool isLookedUp(mlir::Value element);
/// `op`, and the GEMMs right after it that could share its launch, since
/// each writes another part of its results. Those that follow another such
/// GEMM have none.
llvm::SmallVector<ContractOp> phasesFrom(ContractOp op);
/// The other member of the pair that `op` starts, or ends. Null if it does not.
ContractOp secondOf(ContractOp op);
ContractOp firstOf(ContractOp op);
/// `op`, and the contractions after it that share its launch.
llvm::SmallVector<ContractOp> launchFrom(ContractOp op);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_OPS_H
