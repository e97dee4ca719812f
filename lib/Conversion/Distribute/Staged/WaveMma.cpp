#include "WaveMma.h"

#include "../AmdInstructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Mode;

namespace gemcut::distribute {
namespace {

/// A transposing read takes this many bytes from each of this many lanes.
constexpr int64_t pieceBytes = 8, transposedLanes = 16;

/// The digits of a lane's or a value's number that move along the rows, or
/// along the columns, of a matrix.
class Component {
public:
  Component(ArrayRef<Mode> modes, int64_t matrixRows, bool alongRows) {
    int64_t place = 1;
    for (Mode mode : modes) {
      if (mode.stride != 0 && (mode.stride < matrixRows) == alongRows)
        digits.push_back({place, mode.size,
                          alongRows ? mode.stride : mode.stride / matrixRows});
      place *= mode.size;
    }
  }

  int64_t count() const {
    int64_t product = 1;
    for (const Digit &digit : digits)
      product *= digit.size;
    return product;
  }

  /// The bits of the number that the digits take.
  int64_t bits() const {
    int64_t mask = 0;
    for (const Digit &digit : digits)
      mask |= (digit.size - 1) * digit.place;
    return mask;
  }

  /// What `number` adds to the row or column.
  template <typename Number>
  Number offsetOf(const Number &number) const {
    Number offset = 0;
    for (const Digit &digit : digits)
      offset = offset + number / digit.place % digit.size * digit.stride;
    return offset;
  }

  /// Numbers the distinct offsets from 0 to count().
  template <typename Number>
  Number rankOf(const Number &number) const {
    return rank(number, &Digit::place);
  }
  /// The rank that contributes to a given row or column.
  Index rankAt(const Index &offset) const {
    return rank(offset, &Digit::stride);
  }

private:
  struct Digit {
    int64_t place, size, stride;
  };

  template <typename Number>
  Number rank(const Number &number, int64_t Digit::*unit) const {
    Number result = 0;
    int64_t weight = 1;
    for (const Digit &digit : digits) {
      result = result + number / (digit.*unit) % digit.size * weight;
      weight *= digit.size;
    }
    return result;
  }

  SmallVector<Digit, 3> digits;
};

} // namespace

WaveMma::WaveMma(Kernel &kernel)
    : kernel(kernel), instruction(*kernel.program.tiling.instruction),
      window(kernel.program.tiling.window),
      swapped(schedule::swapsOperands(instruction)),
      laneDepth(kernel.program.tiling.tile[K] * instruction.b.valueCount() /
                instruction.k) {
  Digits place =
      splitDigits({kernel.program.schedule.waves[0],
                   kernel.program.schedule.waves[1], instruction.lanes()},
                  kernel.thread);
  sides = {describeSide(0, place[0], place[2]),
           describeSide(1, place[1], place[2])};
  for (unsigned factor : {0, 1})
    layouts[factor] = SwizzledTile::of(kernel.program.rings[factor]);
}

int64_t WaveMma::rounds() const {
  return laneDepth / schedule::depthPerRead(instruction);
}

int64_t WaveMma::operandsPerRead() const {
  return schedule::depthPerRead(instruction) / instruction.b.valueCount();
}

int64_t WaveMma::bytesPerRead(unsigned factor) const {
  return kernel.program.tiling.staging[factor].bytesFor(
      schedule::depthPerRead(instruction));
}

SharedPhase WaveMma::readPhase(unsigned factor) const {
  const target::Chip &chip = *kernel.program.chip;
  SharedPhase phase;
  phase.bankBytes = 4 * chip.sharedBanks;
  if (sides[factor].isTransposed) {
    phase.bytes = pieceBytes;
    for (int64_t lane = 1; lane * pieceBytes < phase.bankBytes; lane *= 2) {
      Side side = describeSide(factor, 0, lane);
      phase.moves.push_back(
          {side.pieceDepth.knownValue(),
           side.pieceRows[0].knownValue() * gemcut::bytesOf(side.type)});
    }
    return phase;
  }
  for (int64_t lane : chip.sharedReadLanes) {
    Side side = describeSide(factor, 0, lane);
    phase.moves.push_back({side.readRow.knownValue(),
                           kernel.program.tiling.staging[factor].bytesFor(
                               side.readDepth.knownValue())});
  }
  return phase;
}

WaveMma::Side WaveMma::describeSide(unsigned factor, const Index &wave,
                                    const Index &lane) const {
  Side side;
  side.isResultRow = (factor == 0) != swapped;
  side.type = kernel.program.tiling.staging[factor].type;
  side.operand = isPacked(side.type) ? &instruction.packedOperand
                 : side.isResultRow  ? &instruction.a
                                     : &instruction.b;
  side.size = side.isResultRow ? instruction.m : instruction.n;
  side.planeRows = kernel.program.tiling.factorTile(factor)[Rows];
  int64_t length = side.planeRows / kernel.program.schedule.waves[factor];
  side.fragments = length / side.size;
  side.waveOrigin = wave * length;
  Component depths(side.operand->lanes, side.size, false);
  side.readDepth = instruction.takesScales ? depths.offsetOf(lane)
                                           : depths.rankOf(lane) * laneDepth;

  Component sumLanes(instruction.d.lanes, instruction.m, side.isResultRow);
  Component sumValues(instruction.d.values, instruction.m, side.isResultRow);
  side.valuesPerLane = sumValues.count();
  side.laneBits = sumLanes.bits();
  Index row = Component(side.operand->lanes, side.size, true).offsetOf(lane);
  side.isTransposed = !kernel.program.rings[factor].getKMajor();
  int64_t perPiece = pieceBytes / gemcut::bytesOf(side.type);
  // The rows of a piece must be neighbours in the tile.
  if (factor == 1 && (!side.isTransposed || perPiece == side.valuesPerLane)) {
    int64_t wanted = 16 / kernel.program.contraction.output().elementBytes;
    side.interleaved = std::gcd(
        side.fragments, std::max<int64_t>(1, wanted / side.valuesPerLane));
  }
  int64_t run = side.interleaved * side.valuesPerLane;
  auto inTile = [&](const Index &number) {
    if (factor == 0)
      return side.waveOrigin + number;
    return side.waveOrigin + sumLanes.rankAt(number) * run +
           sumValues.rankAt(number);
  };
  side.readRow = inTile(row);
  side.sumOrigin =
      side.waveOrigin +
      (factor == 0 ? sumLanes.offsetOf(lane) : sumLanes.rankOf(lane) * run);
  if (!side.isTransposed)
    return side;

  int64_t piecesPerLine = transposedLanes / perPiece;
  Index piece = lane % piecesPerLine;
  side.pieceRows.fill(inTile(piece * perPiece));
  side.pieceDepth = side.readDepth + lane % transposedLanes / piecesPerLine;
  if (side.interleaved > 1) {
    side.trades = sumLanes.rankOf(lane) % 2;
    for (int64_t parity : {0, 1})
      side.pieceRows[parity] =
          side.pieceRows[parity] + (piece % 2 ^ parity) * perPiece;
  }
  return side;
}

std::optional<int64_t> WaveMma::sumOf(int64_t left, int64_t right) const {
  int64_t tall = sides[0].fragments, wide = sides[1].fragments;
  std::optional<int64_t> pixel = window.pixelAt(left / tall, right / wide);
  if (!pixel)
    return std::nullopt;
  return (left % tall * window.run + *pixel) * wide + right % wide;
}

Values WaveMma::zeroSums() const {
  return Values(
      sides[0].fragments * window.run * sides[1].fragments,
      kernel.e.zero(VectorType::get({instruction.d.valueCount()},
                                    kernel.program.contraction.sumType)));
}

SmallVector<Values> WaveMma::readFragment(unsigned factor, int64_t fragment,
                                          int64_t depth,
                                          const Index &slot) const {
  if (sides[factor].isTransposed)
    return {readTransposed(factor, fragment, depth, slot)};
  if (instruction.takesScales)
    return {readInOrder(factor, fragment, depth, slot)};
  Emitter &e = kernel.e;
  const Side &side = sides[factor];
  const SwizzledTile &layout = layouts[factor];
  int64_t bytes = gemcut::bytesOf(side.type);
  int64_t readDepth = schedule::depthPerRead(instruction);
  Component rows(side.operand->values, side.size, true);
  Component depths(side.operand->values, side.size, false);

  std::map<int64_t, Values> wordsOfRow;
  SmallVector<Values> operands(readDepth / depths.count());
  for (int64_t value = 0; value < side.operand->valueCount(); ++value) {
    int64_t row = rows.offsetOf(value);
    Values &words = wordsOfRow[row];
    while (static_cast<int64_t>(4 * words.size()) < readDepth * bytes) {
      Index byte = (side.readDepth + depth) * bytes +
                   static_cast<int64_t>(4 * words.size());
      Index offset =
          layout.offsetOf(side.readRow, side.offsetOf(fragment) + row, byte);
      words.append(wordsOf(kernel.loadShared(slot + offset, e.bitsType(16))));
    }
    // Values smaller than a word come with the first one in it.
    int64_t byte = depths.rankOf(value) * bytes;
    if (byte % 4 != 0)
      continue;
    for (Values &operand : operands) {
      llvm::append_range(
          operand, ArrayRef(words).slice(byte / 4, llvm::divideCeil(bytes, 4)));
      byte += depths.count() * bytes;
    }
  }
  return operands;
}

Values WaveMma::readInOrder(unsigned factor, int64_t fragment, int64_t depth,
                            const Index &slot) const {
  Emitter &e = kernel.e;
  const Side &side = sides[factor];
  tile::RingType ring = kernel.program.rings[factor];
  int64_t perUnit = 128 / ring.getElementBits();
  int64_t first = depth / side.operand->valueCount() * instruction.k;
  Component depths(side.operand->values, side.size, false);
  Values words;
  for (int64_t value = 0; value < side.operand->valueCount();
       value += perUnit) {
    Index unit =
        side.readDepth / perUnit + (first + depths.offsetOf(value)) / perUnit;
    Index offset = layouts[factor].offsetOf(side.readRow,
                                            side.offsetOf(fragment), unit * 16);
    words.append(wordsOf(kernel.loadShared(slot + offset, e.bitsType(16))));
    if (bitsOf(side.type) == 6)
      words.pop_back();
  }
  return words;
}

Values WaveMma::readTransposed(unsigned factor, int64_t fragment, int64_t depth,
                               const Index &slot) const {
  const Side &side = sides[factor];
  const SwizzledTile &layout = layouts[factor];
  int64_t bytes = gemcut::bytesOf(side.type);
  int64_t values = side.operand->valueCount();
  int64_t parity = side.trades ? fragment % 2 : 0;
  int64_t further = side.offsetOf(fragment - parity) * bytes;
  // Whole panels stay a constant, for the instruction's immediate.
  Index byte = side.pieceRows[parity] * bytes + further % layout.swizzleBytes;
  Index start = slot + further / layout.swizzleBytes * layout.panelBytes();
  Component depths(side.operand->values, side.size, false);
  Values words;
  for (int64_t value = 0; value < values; value += pieceBytes / bytes) {
    int64_t k = instruction.takesScales
                    ? depth / values * instruction.k + depths.offsetOf(value)
                    : depth + value;
    words.append(wordsOf(amd::readTransposed(
        kernel.e,
        kernel.sharedPointer(start + layout.offsetOf(side.pieceDepth, k, byte)),
        bytes)));
  }
  return words;
}

Values WaveMma::wordsOf(Value read) const {
  if (kernel.program.usesDma())
    amd::markApartFromDma(read.getDefiningOp());
  return kernel.e.regroup(read, kernel.e.getI32Type());
}

WaveScales WaveMma::readScales(const Tile &tile) const {
  WaveScales scales;
  Index lane = kernel.thread % instruction.lanes();
  for (auto [factor, side] : llvm::enumerate(sides)) {
    if (!appliesScales(kernel.program.contraction.factors[factor], instruction))
      continue;
    FactorRuns runs{tile.originOf(schedule::dimsOfFactor(factor))};
    runs.origin[Rows] = runs.origin[Rows] + side.readRow;
    runs.origin[Cols] =
        Component(instruction.packedOperand.lanes, side.size, false)
            .offsetOf(lane);
    for (int64_t k = 0; k < kernel.program.tiling.tile[K]; k += instruction.k)
      for (int64_t fragment = 0; fragment < side.fragments; ++fragment)
        runs.runs.push_back({{0, side.offsetOf(fragment), k}});
    scales.add(kernel, factor, runs);
  }
  return scales;
}

Value WaveMma::issue(Fragment left, Fragment right, Value sums) const {
  if (swapped)
    std::swap(left, right);
  if (instruction.kind != target::MatrixUnit::Fma)
    return kernel.machine->multiply(instruction, left, right, sums);
  Value a = kernel.e.join(left.words, sums.getType());
  return vector::FMAOp::create(
      kernel.e, a, kernel.e.join(right.words, sums.getType()), sums);
}

WaveMma::Operands WaveMma::read(const Read &read, const Slots &slots,
                                const std::array<Values, 2> &scales) const {
  auto [factor, round, fragment] = read;
  Value scale = scales[factor].empty()
                    ? Value()
                    : scales[factor][round * fragments(factor) + fragment];
  Operands operands;
  for (const Values &words :
       readFragment(factor, fragment,
                    round * schedule::depthPerRead(instruction), slots[factor]))
    operands.push_back({sides[factor].type, words, scale});
  return operands;
}

WaveMma::Operands WaveMma::zeroOperands(unsigned factor) const {
  const Side &side = sides[factor];
  Value zero = kernel.e.integer(0);
  int64_t bits = bitsOf(side.type) == 6
                     ? 6
                     : kernel.program.rings[factor].getElementBits();
  bool isScaled =
      appliesScales(kernel.program.contraction.factors[factor], instruction);
  return Operands(operandsPerRead(),
                  {side.type,
                   Values(side.operand->valueCount() * bits / 32, zero),
                   isScaled ? zero : Value()});
}

WaveMma::Round WaveMma::readRound(int64_t round, const Slots &slots,
                                  const std::array<Values, 2> &scales) const {
  Round operands;
  for (unsigned factor : {0, 1})
    for (int64_t fragment : llvm::seq(fragments(factor)))
      operands[factor].push_back(
          read({factor, round, fragment}, slots, scales));
  return operands;
}

void WaveMma::multiplyRound(Values &sums, const Round &round, int64_t begin,
                            int64_t end) const {
  for (int64_t part : llvm::seq(operandsPerRead()))
    for (int64_t left : llvm::seq(begin, end))
      for (int64_t right : llvm::seq(fragments(1)))
        if (std::optional<int64_t> sum = sumOf(left, right))
          sums[*sum] =
              issue(round[0][left][part], round[1][right][part], sums[*sum]);
}

Values WaveMma::multiply(ValueRange sums, const Slots &slots,
                         const std::array<Values, 2> &scales) const {
  Values next = sums;
  for (int64_t round : llvm::seq(rounds()))
    multiplyRound(next, readRound(round, slots, scales), 0, fragments(0));
  return next;
}

Values WaveMma::inOrder(ValueRange sums) const {
  Values ordered = sums;
  if (const std::optional<Index> &trades = sides[1].trades) {
    Value hasTraded = kernel.e.equal(*trades, 1);
    for (auto [number, sum] : llvm::enumerate(ordered))
      sum = arith::SelectOp::create(kernel.e, hasTraded, sums[number ^ 1], sum);
  }
  return ordered;
}

Runs WaveMma::toRuns(ValueRange held) const {
  Emitter &e = kernel.e;
  // LLVM 22 would sink a WMMA into the branch around a masked store. It reads
  // every lane there too, but a reload of its operands skips the masked ones.
  if (instruction.kind == target::MatrixUnit::Wmma)
    for (Value sum : held)
      amd::pin(e, sum);
  Values sums = inOrder(held);
  const auto &[tall, wide] = sides;
  Component rows(instruction.d.values, instruction.m, tall.isResultRow);
  Component columns(instruction.d.values, instruction.m, wide.isResultRow);
  int64_t length = wide.interleaved * wide.valuesPerLane;

  std::map<Triple, Values> elements;
  for (int64_t i = 0; i < tall.fragments * window.run; ++i) {
    for (int64_t j = 0; j < wide.fragments; ++j) {
      for (int64_t value = 0; value < instruction.d.valueCount(); ++value) {
        int64_t column = wide.offsetOf(j) + columns.rankOf(value);
        int64_t row = i / window.run * tall.size + rows.offsetOf(value);
        Values &run = elements[{0, row * window.run + i % window.run,
                                column - column % length}];
        run.resize(length);
        run[column % length] =
            vector::ExtractOp::create(e, sums[i * wide.fragments + j], value);
      }
    }
  }
  Runs runs{{0, tall.sumOrigin * window.run, wide.sumOrigin},
            length,
            Cols,
            {0, tall.laneBits, wide.laneBits}};
  for (const auto &[distance, run] : elements)
    runs.runs.push_back({distance, e.gather(run)});
  return runs;
}

} // namespace gemcut::distribute
