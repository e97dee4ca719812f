// Schedules for the kernels of attention.
//
// A workgroup holds some rows of one side, and streams blocks of the other past
// them: queries and keys for o and dq, and the other way round for dk and dv.
// Each step computes products of the two, turns those into weights, and adds
// the weighted rows of the block to the results.
//
// A schedule's tile is the held rows, the rows of a block, and the depth that a
// product takes at once. Each wave has whole rows.

#ifndef GEMCUT_SCHEDULE_ATTENTION_H
#define GEMCUT_SCHEDULE_ATTENTION_H

#include "gemcut/Schedule/Search.h"

namespace gemcut::schedule {

/// What scheduling needs to know of a gemcut.attend.
struct Attention {
  explicit Attention(ir::AttendOp op);

  /// The numbers of two inputs.
  struct Product {
    unsigned held, streamed;
  };
  /// A streamed row is visible if its position, less that of a held row, lies
  /// from `low` to `high`. `bottom_right` moves both.
  struct Band {
    std::optional<int64_t> low, high;
  };

  int64_t widthOf(unsigned input) const {
    return inputs[input].sizes[ir::Cols].staticValue();
  }
  int64_t atHints(const ir::Size &size) const {
    return size.evaluate(variant.hints);
  }
  /// Whether some tiles take more steps than others.
  bool isUneven() const { return band.low || band.high; }

  mutable ir::AttendOp op;
  llvm::SmallVector<MatrixOperand, 0> inputs;
  llvm::SmallVector<Output, 0> outputs;
  /// The scores, and for dq and dk the gradients of the weights.
  llvm::SmallVector<Product, 2> products;
  /// For each result but lse, the input whose rows it sums.
  llvm::SmallVector<unsigned, 2> summed;
  bool holdsQueries;
  /// Of the held side.
  ir::Size batches, heldRows;
  ir::Size streamedRows;
  /// The batches of queries that share one of keys.
  int64_t sharers;
  Band band;
  ir::SizeVariant variant;
};

/// What follows from a schedule.
struct AttentionTiling {
  enum class Held : uint8_t { InRegisters, InShared, CopiedEachStep };

  /// For the first product, and for all else. They differ where f16 gradients
  /// would lose their subnormals.
  const target::MatrixInstruction *forScores = nullptr, *forOthers = nullptr;
  /// Of a tile, and of a block.
  int64_t rows = 0, step = 0;
  int64_t threads = 0, lanesPerRow = 0;
  /// For each product: its padded depth, and what one mma takes of that.
  llvm::SmallVector<int64_t, 2> depths, chunks;
  /// Wide results are cut into tiles, each of which computes the weights anew.
  int64_t columnTiles = 1;
  llvm::SmallVector<int64_t, 2> widths;
  Held held = Held::InShared;
  int64_t heldStages = 1, chunkStages = 1;
  /// Whether one copy serves a product and, transposed, a result.
  bool transposes = false;
  /// Whether a step multiplies the weights of the step before, so that its own
  /// softmax runs beside that.
  bool lags = false;
  /// Warps; and the registers that each thread of them keeps, or zero where
  /// none are moved.
  int64_t producers = 0, producerRegisters = 0;
  int64_t occupancy = 1, registers = 0, sharedBytes = 0;
  /// What a step copies.
  int64_t stepBytes = 0;

  bool specializesWarps() const { return producers > 0; }
  const target::MatrixInstruction &forProduct(size_t number) const {
    return number == 0 ? *forScores : *forOthers;
  }
  /// Tiles, or slices of them.
  ir::Size countWork(const Attention &attention, int64_t slices) const {
    return attention.batches * ir::ceilDiv(attention.heldRows, rows) *
           (columnTiles * slices);
  }
};

/// The instruction that takes the operands in the fewest bits.
const target::MatrixInstruction *chooseInstruction(const Attention &attention,
                                                   const target::Chip &chip);

/// Fails where the schedule is illegal.
llvm::Expected<AttentionTiling> planTiling(const Attention &attention,
                                           const ir::Schedule &schedule,
                                           const target::Chip &chip);

double estimateMicroseconds(const Attention &attention,
                            const ir::Schedule &schedule,
                            const AttentionTiling &tiling,
                            const target::Chip &chip);

/// The most registers that a thread can have.
int64_t registerLimit(const AttentionTiling &tiling, const target::Chip &chip);
/// Of the results of all slices, at the hints.
int64_t partialBytes(const Attention &attention, int64_t slices);

/// The legal schedules, the most promising first. Fails if there is none.
llvm::Expected<std::vector<ir::Schedule>>
rankSchedules(const Attention &attention, const target::Chip &chip,
              const Constraints &constraints);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_ATTENTION_H
