// What is known of a function's sizes.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_SIZES_EQUATIONS_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_SIZES_EQUATIONS_H

#include "gemcut/Dialect/Gemcut/Size.h"

#include <optional>
#include <vector>

namespace gemcut::sizes {

using ir::SizeSum;

/// Throws `rule` as bad input unless it `holds`.
void require(bool holds, const char *rule);
/// True only if it is so at all sizes.
bool isAlwaysAtMost(const SizeSum &less, const SizeSum &more);

/// Its sums are in the normal form of SizeSum::of.
class Equations {
public:
  /// The function's next size.
  SizeSum addSize(std::optional<int64_t> hint);

  /// Without the sizes that follow from others.
  SizeSum resolve(const SizeSum &sum) const;
  bool isStatic(const SizeSum &sum) const { return resolve(sum).isStatic(); }

  /// Requires that, and solves for one size if it can.
  void equate(SizeSum left, SizeSum right);
  void equate(llvm::ArrayRef<SizeSum> left, llvm::ArrayRef<SizeSum> right);
  /// Requires that, and gives `size` the `divisor` as a factor if it can.
  void requireMultiple(const SizeSum &size, int64_t divisor);
  /// Requires `less` <= `more`.
  void order(const SizeSum &less, const SizeSum &more);

  /// Resolves `sizes`, and gives those that were equated one form even where
  /// that solved for none.
  void unify(llvm::ArrayRef<SizeSum *> sizes) const;
  /// One for each size, which together solve the equations.
  std::vector<int64_t> hints() const;

  /// What a launch must check.
  std::vector<Formula> requirements;

private:
  void define(int64_t size, const SizeSum &value);
  bool solveFor(const ir::Size &term, const SizeSum &zero);
  bool solveMultiple(const SizeSum &zero);
  void defineMultiple(const SizeSum &size, int64_t divisor);

  /// Of each size that follows from others. A multiple of 4 is 4 * (s / 4).
  llvm::SmallVector<std::optional<SizeSum>> definitions;
  llvm::SmallVector<std::optional<int64_t>> given;
  std::vector<std::pair<SizeSum, SizeSum>> unsolved;
};

} // namespace gemcut::sizes

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_SIZES_EQUATIONS_H
