// What is known of a function's sizes, each of which is an affine symbol.

#ifndef GEMCUT_LIB_CONVERSION_SIZES_EQUATIONS_H
#define GEMCUT_LIB_CONVERSION_SIZES_EQUATIONS_H

#include "gemcut/Support/Formula.h"

#include "mlir/IR/AffineExpr.h"

#include <optional>
#include <vector>

namespace gemcut::sizes {

Formula toFormula(mlir::AffineExpr size);

/// Throws `rule` as bad input unless it `holds`.
void require(bool holds, const char *rule);

class Equations {
public:
  mlir::AffineExpr addSymbol(mlir::MLIRContext *context,
                             std::optional<int64_t> hint);

  /// Without the symbols that follow from others.
  mlir::AffineExpr resolve(mlir::AffineExpr size) const;
  bool isStatic(mlir::AffineExpr size) const {
    return llvm::isa<mlir::AffineConstantExpr>(resolve(size));
  }

  /// Solves for one symbol, or throws.
  void equate(mlir::AffineExpr left, mlir::AffineExpr right);
  void equate(llvm::ArrayRef<mlir::AffineExpr> left,
              llvm::ArrayRef<mlir::AffineExpr> right);
  /// Requires `less` <= `more`.
  void order(mlir::AffineExpr less, mlir::AffineExpr more);

  /// One for each symbol, which together solve the equations.
  std::vector<int64_t> hints() const;

  /// What a launch must check.
  std::vector<Formula> requirements;

private:
  bool define(mlir::AffineExpr symbol, mlir::AffineExpr value);
  bool defineMultiple(mlir::AffineExpr left, mlir::AffineExpr right);

  /// What each symbol is known to be, in terms of those that are themselves.
  llvm::SmallVector<mlir::AffineExpr> symbols;
  llvm::SmallVector<std::optional<int64_t>> given;
};

} // namespace gemcut::sizes

#endif // GEMCUT_LIB_CONVERSION_SIZES_EQUATIONS_H
