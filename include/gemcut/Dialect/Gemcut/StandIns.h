// How a function with dynamic sizes passes through a compiler of static ones.
//
// Each dynamic size gets a prime that divides no other number in the function.
// With m as 257 and k as 8 * 263, the factor tensor<?x?xf16> becomes
// tensor<257x2104xf16>. Every extent, bound and stride of a view is a product
// of sizes, so its prime factors say which: 540728 is 8 * 257 * 263, or m * k.
//
// What an analysis finds about the divisors of such a number holds at all
// sizes. What it finds about magnitudes does not, so an axis whose bounds
// depend on them is marked `isOpen`. Kernels get the primes' real values as
// arguments. A pass that needs a sum of sizes, such as a padded width, derives
// a further prime for it.

#ifndef GEMCUT_DIALECT_GEMCUT_STANDINS_H
#define GEMCUT_DIALECT_GEMCUT_STANDINS_H

#include "gemcut/Dialect/Gemcut/View.h"
#include "gemcut/Support/Formula.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace gemcut::ir {

inline constexpr llvm::StringLiteral standInsAttrName = "gemcut.stand_ins";

struct StandIns {
  /// Those of the module around `op`; none where its sizes are static.
  static StandIns of(mlir::Operation *op);
  /// Throws Error where `attribute` is malformed.
  static StandIns read(mlir::Attribute attribute);
  /// Makes them those of the module around `op`.
  void attachAround(mlir::Operation *op) const;

  explicit operator bool() const { return !hints.empty(); }

  /// `number`, as the product of a constant and `valueOf` each prime's index.
  template <typename Number, typename ValueOf>
  Number expand(int64_t number, ValueOf valueOf) const {
    Number product = 1;
    for (auto [index, prime] : llvm::enumerate(primes))
      for (; number != 0 && number % prime == 0; number /= prime)
        product = product * valueOf(index);
    return product * number;
  }
  bool isDynamic(int64_t number) const {
    return number != 0 && llvm::any_of(primes, [&](int64_t prime) {
             return number % prime == 0;
           });
  }
  bool isDynamic(const View &view) const;
  Formula formulaOf(int64_t number) const;
  /// `view` at the sizes that schedules are chosen for.
  View atHints(View view) const;
  /// Marks each axis whose bound or reach is dynamic, unless it is one digit.
  void markOpenAxes(View &view) const;

  /// Keeps later primes from dividing these numbers.
  void reserve(int64_t number);
  void reserve(const View &view);
  /// The first prime from `least` on that is neither in use nor reserved.
  int64_t freePrime(int64_t least) const;
  /// A stand-in of at least `least` for `value`, such as a sum of sizes.
  int64_t derive(const Formula &value, int64_t least);
  /// May derive a stand-in.
  int64_t roundUp(int64_t number, int64_t unit);

  Integers primes;
  /// What each prime stands for.
  std::vector<Formula> values;
  /// One for each size of the function.
  Integers hints;
  /// For the function to make sense, and for these stand-ins to fit the sizes.
  std::vector<Formula> requirements, assumptions;
  /// Whether kernels must take any alignment, and tensors past 2 GiB.
  bool takesAnySize = false;
  /// No new prime may divide one of these.
  Integers reserved;
};

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_STANDINS_H
