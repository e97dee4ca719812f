// A dispatch is what one schedule is chosen for: an attention kernel, a
// contraction, or several that can share a launch. The kernels that its
// schedule adds, such as the reduction behind split-K, belong to it too.
//
// gemcut-form-dispatches marks the members, and the launches inherit the mark:
//
//     gemcut.dispatch = {number = 0, name = "gemm_nt_f16_m512_n256_k128_relu",
//                        key = "...", structure = "..."}

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_DISPATCH_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_DISPATCH_H

#include "gemcut/Schedule/Search.h"

#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

inline constexpr llvm::StringLiteral dispatchAttrName = "gemcut.dispatch";

struct DispatchMark {
  /// Nothing before gemcut-form-dispatches.
  static std::optional<DispatchMark> of(mlir::Operation *op);
  void attachTo(mlir::Operation *op) const;

  /// Counts from zero in each function.
  int64_t number = 0;
  /// Says what it computes.
  std::string name;
  /// Which part of that this kernel does, if the schedule has added others.
  std::string job;
  /// A hash of the structure.
  std::string key;
  /// All that a schedule's speed depends on. Only the first member has it.
  std::string structure;
  /// The share of the registers that its schedule may be expected to use.
  int64_t registerPercent = 100;
};

/// The members of each dispatch in `body`, in order.
llvm::SmallVector<llvm::SmallVector<mlir::Operation *>, 0>
findDispatches(mlir::Block &body);
/// Of a dispatch that is no attention.
llvm::SmallVector<ir::ContractOp>
contractionsIn(llvm::ArrayRef<mlir::Operation *> members);

/// Makes `op` the kernel that does `job` for the dispatch of `member`.
void joinDispatch(mlir::Operation *op, mlir::Operation *member,
                  llvm::StringRef job);

/// Whether `op` finishes a reduction whose length gemcut-split-folds has yet to
/// tell.
bool awaitsReduction(ir::ContractOp op);

/// Records in the location of `op` what it computes, which its contractions'
/// views cannot tell: a weight gradient is a convolution like any other.
void noteOrigin(mlir::Operation *op);
/// `location`, with any origin that `op` has.
mlir::Location withOriginOf(ir::ContractOp op, mlir::Location location);

/// A user's schedules, such as "stages=2;1:tile=64x64x64". A part that starts
/// with the number, name or key of a dispatch and a colon is for that dispatch,
/// and any other for the function's GEMMs.
class ScheduleOverrides {
public:
  /// `text` must outlive it.
  explicit ScheduleOverrides(llvm::StringRef text);

  /// The fields that are fixed for the dispatch of `op`.
  llvm::StringRef fieldsFor(mlir::Operation *op) const;
  /// Reports a part that is for no dispatch of `module`, or a second one for
  /// the GEMMs.
  mlir::LogicalResult verify(mlir::ModuleOp module) const;

private:
  struct Part {
    llvm::StringRef dispatch, fields;
  };
  llvm::SmallVector<llvm::StringRef, 1> forGemms;
  llvm::SmallVector<Part, 0> parts;
};

/// What the options for a whole function ask of the schedule of `op`.
schedule::Constraints constraintsFor(mlir::Operation *op,
                                     schedule::Constraints options);

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_DISPATCH_H
