// The order in which a wave issues the reads and the products of one step.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_STEPORDER_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_STEPORDER_H

#include "WaveMma.h"

namespace gemcut::distribute {

/// The last products of a step are put off, with their operands in registers.
/// They keep the matrix unit busy while the next step's tiles are stored, and
/// while its first reads are under way.
struct StepOrder {
  StepOrder(const WaveMma &mma, const Program &program);

  struct Read {
    WaveMma::Read what;
    /// The product that it precedes. Negative numbers count back into the step
    /// before.
    int64_t before = 0;
    int64_t firstUse = 0, lastUse = 0;
  };
  struct Product {
    /// For each factor, an entry of `reads`.
    std::array<size_t, 2> reads;
    /// Which of their operands, and which of the wave's sums.
    int64_t operand, sum;
  };

  /// In the order of their first use.
  SmallVector<Read> reads;
  SmallVector<Product, 0> products;
  /// Of the products that are put off, those before the barrier that ends the
  /// stores, and those behind it.
  int64_t underStores = 0, underReads = 0;
  /// Of the others, those behind the barrier that ends the reads. They run
  /// while a wave takes the loop's branch.
  int64_t underBranch = 0;
  /// The first products of a step, among which its loads by DMA are spread.
  int64_t underLoads = 0;

  int64_t count() const { return llvm::size(products); }
  int64_t firstPutOff() const { return count() - underStores - underReads; }
  /// The product that the barrier behind the reads precedes.
  int64_t lastBarrier() const { return firstPutOff() - underBranch; }
  /// The same for one of a step's `loads` by DMA.
  int64_t placeOfLoad(int64_t number, int64_t loads) const;
  /// Whether a product that is put off needs `read`.
  bool keeps(const Read &read) const { return read.lastUse >= firstPutOff(); }

private:
  void listProducts(const WaveMma &mma);
  void placeReads(int64_t lead, int64_t gap);
  int64_t peakRegisters(const WaveMma &mma) const;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_STEPORDER_H
