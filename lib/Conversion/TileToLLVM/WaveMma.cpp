// One wave's share of an mma, for instructions that read registers.

#include "Lowerings.h"
#include "SwizzledTile.h"

#include "Target/AMDGPU/Lowering/AmdInstructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::tile::Component;

namespace gemcut::lowering {

class WaveMma {
public:
  WaveMma(Kernel &kernel, const tile::WaveTiling &tiling);

  /// `operand` is a slot's offset, or the runs of a tile. `scales` may be null.
  Operands read(unsigned number, const Lowered &operand,
                const Registers *scales, int64_t round, int64_t fragment) const;
  /// In the form that `read` gives.
  Operands zeros(unsigned number, bool isScaled) const;
  Value issue(Fragment left, Fragment right, Value accumulator) const;

private:
  using Side = tile::WaveTiling::Side;
  using Reader = tile::WaveTiling::Reader<Index>;

  /// For each instruction that one read feeds, the lane's operand.
  SmallVector<Values> readParts(unsigned number, int64_t fragment,
                                int64_t depth, const Lowered &operand) const;
  /// The words of one read from a row, which counts from the lane's first.
  Values readRow(unsigned number, int64_t row, int64_t depth,
                 const Lowered &operand) const;
  Values readInOrder(unsigned number, int64_t fragment, int64_t depth,
                     const Index &slot) const;
  Values readTransposed(unsigned number, int64_t fragment, int64_t depth,
                        const Index &slot) const;
  Values readDoubles(unsigned number, int64_t fragment, int64_t round,
                     const Index &slot) const;
  /// Finishes a read of shared memory.
  Values wordsOf(Value read) const;

  Kernel &kernel;
  tile::WaveTiling tiling;
  const target::MatrixInstruction &instruction;
  std::array<Reader, 2> readers;
  std::array<SwizzledTile, 2> layouts;
};

WaveMma::WaveMma(Kernel &kernel, const tile::WaveTiling &tiling)
    : kernel(kernel), tiling(tiling), instruction(*tiling.instruction) {
  kernel.once([&] {
    Digits place = splitDigits(
        {tiling.waves[0], tiling.waves[1], instruction.lanes()}, kernel.thread);
    for (unsigned number : {0, 1}) {
      readers[number] = tiling.readerOf(number, place[number], place[2]);
      if (auto shared = dyn_cast<tile::SharedType>(tiling.sides[number].tile))
        layouts[number] = SwizzledTile::of(shared);
    }
  });
}

Values WaveMma::readRow(unsigned number, int64_t row, int64_t depth,
                        const Lowered &operand) const {
  Emitter &e = kernel.e;
  int64_t length = tiling.depthPerRead();
  if (const auto *held = std::get_if<Registers>(&operand))
    return e.regroup(held->vectorAt(e, {0, row, depth}, {Cols, length}),
                     e.getI32Type());
  const Reader &reader = readers[number];
  int64_t bytes = gemcut::bytesOf(tiling.sides[number].type);
  // Where an f64's neighbour in the registers is of another row, NVIDIA's
  // assembler would move both into place anew for every instruction. It merges
  // no reads that are volatile.
  const Side &side = tiling.sides[number];
  bool readsSingly =
      bytes == 8 && instruction.kind == target::MatrixUnit::MmaSync &&
      Component(side.operand->values, side.size, true).count() > 1;
  Values words;
  for (int64_t done = 0; done < length * bytes; done += 16) {
    Index offset = std::get<Index>(operand) +
                   layouts[number].offsetOf(
                       reader.row, row, (reader.depth + depth) * bytes + done);
    if (!readsSingly) {
      words.append(wordsOf(kernel.loadShared(offset, e.bitsType(16))));
      continue;
    }
    for (int64_t byte : {0, 8}) {
      Value read = kernel.loadShared(offset + byte, e.getF64Type());
      read.getDefiningOp<LLVM::LoadOp>().setVolatile_(true);
      words.append(wordsOf(read));
    }
  }
  return words;
}

SmallVector<Values> WaveMma::readParts(unsigned number, int64_t fragment,
                                       int64_t depth,
                                       const Lowered &operand) const {
  const Side &side = tiling.sides[number];
  if (side.isTransposed)
    return {readTransposed(number, fragment, depth, std::get<Index>(operand))};
  if (instruction.takesScales)
    return {readInOrder(number, fragment, depth, std::get<Index>(operand))};
  int64_t bytes = gemcut::bytesOf(side.type);
  Component rows(side.operand->values, side.size, true);
  Component depths(side.operand->values, side.size, false);

  std::map<int64_t, Values> wordsOfRow;
  SmallVector<Values> parts(tiling.depthPerRead() / depths.count());
  for (int64_t value = 0; value < side.operand->valueCount(); ++value) {
    int64_t row = rows.offsetOf(value);
    Values &words = wordsOfRow[row];
    if (words.empty())
      words = readRow(number, side.offsetOf(fragment) + row, depth, operand);
    // Values smaller than a word come with the first one in it.
    int64_t byte = depths.rankOf(value) * bytes;
    if (byte % 4 != 0)
      continue;
    for (Values &part : parts) {
      llvm::append_range(
          part, ArrayRef(words).slice(byte / 4, llvm::divideCeil(bytes, 4)));
      byte += depths.count() * bytes;
    }
  }
  return parts;
}

Values WaveMma::readInOrder(unsigned number, int64_t fragment, int64_t depth,
                            const Index &slot) const {
  Emitter &e = kernel.e;
  const Side &side = tiling.sides[number];
  const Reader &reader = readers[number];
  int64_t perUnit = 128 / cast<tile::SharedType>(side.tile).getElementBits();
  int64_t first = depth / side.operand->valueCount() * instruction.k;
  Component depths(side.operand->values, side.size, false);
  Values words;
  for (int64_t value = 0; value < side.operand->valueCount();
       value += perUnit) {
    Index unit =
        reader.depth / perUnit + (first + depths.offsetOf(value)) / perUnit;
    Index offset = layouts[number].offsetOf(reader.row, side.offsetOf(fragment),
                                            unit * 16);
    words.append(wordsOf(kernel.loadShared(slot + offset, e.bitsType(16))));
    if (bitsOf(side.type) == 6)
      words.pop_back();
  }
  return words;
}

Values WaveMma::readTransposed(unsigned number, int64_t fragment, int64_t depth,
                               const Index &slot) const {
  const Side &side = tiling.sides[number];
  const Reader &reader = readers[number];
  const SwizzledTile &layout = layouts[number];
  int64_t bytes = gemcut::bytesOf(side.type);
  int64_t values = side.operand->valueCount();
  int64_t parity = side.trades() ? fragment % 2 : 0;
  int64_t further = side.offsetOf(fragment - parity) * bytes;
  // Whole panels stay a constant, for the instruction's immediate.
  Index byte = reader.pieceRows[parity] * bytes + further % layout.swizzleBytes;
  Index start = slot + further / layout.swizzleBytes * layout.panelBytes();
  Component depths(side.operand->values, side.size, false);
  Values words;
  for (int64_t value = 0; value < values;
       value += tile::WaveTiling::pieceBytes / bytes) {
    int64_t k = instruction.takesScales
                    ? depth / values * instruction.k + depths.offsetOf(value)
                    : depth + value;
    words.append(wordsOf(amd::readTransposed(
        kernel.e,
        kernel.sharedPointer(start +
                             layout.offsetOf(reader.pieceDepth, k, byte)),
        bytes)));
  }
  return words;
}

/// Shared memory serves four rows by four lanes along k at once. Those meet in
/// no bank, whichever way the tile lies, where the lanes' k are 0, 3, 12 and 15
/// of a block of 16. Values and rounds flip the two middle bits.
Values WaveMma::readDoubles(unsigned number, int64_t fragment, int64_t round,
                            const Index &slot) const {
  const Side &side = tiling.sides[number];
  const SwizzledTile &layout = layouts[number];
  Component rows(side.operand->values, side.size, true);
  Component depths(side.operand->values, side.size, false);
  Index row = readers[number].row, lane = kernel.thread % 4;
  int64_t block = round / 2 * 16;
  Values words;
  for (int64_t value : llvm::seq(side.operand->valueCount())) {
    Index k = (lane % 2 * 3 + lane / 2 * 12) ^
              (depths.rankOf(value) * 2 + round % 2 * 4);
    int64_t further = side.offsetOf(fragment) + rows.offsetOf(value);
    // Whole panels stay a constant, for the instruction's immediate.
    int64_t bytes = 8 * (side.isTransposed ? further : block);
    int64_t within = bytes % layout.swizzleBytes;
    Index offset = side.isTransposed
                       ? layout.offsetOf(k, block, row * 8 + within)
                       : layout.offsetOf(row, further, k * 8 + within);
    Value read = kernel.loadShared(
        slot + offset + bytes / layout.swizzleBytes * layout.panelBytes(),
        kernel.e.getF64Type());
    words.append(wordsOf(read));
  }
  return words;
}

Values WaveMma::wordsOf(Value read) const {
  if (kernel.usesDma)
    amd::markApartFromDma(read.getDefiningOp());
  return kernel.e.regroup(read, kernel.e.getI32Type());
}

Operands WaveMma::read(unsigned number, const Lowered &operand,
                       const Registers *scales, int64_t round,
                       int64_t fragment) const {
  Emitter &e = kernel.e;
  const Side &side = tiling.sides[number];
  if (tiling.readsDoubles())
    return {{side.type,
             readDoubles(number, fragment, round, std::get<Index>(operand))}};
  Value scale;
  if (scales)
    scale = arith::ExtUIOp::create(
        e, e.getI32Type(),
        scales->at(e, {0, side.offsetOf(fragment), round * instruction.k}));
  Operands operands;
  for (const Values &words :
       readParts(number, fragment, tiling.depthOfRound(round), operand))
    operands.push_back({side.type, words, scale});
  return operands;
}

Operands WaveMma::zeros(unsigned number, bool isScaled) const {
  const Side &side = tiling.sides[number];
  Value zero = kernel.e.integer(0);
  int64_t bits = tile::elementOf(side.tile).getIntOrFloatBitWidth();
  return Operands(tiling.partsPerRead(),
                  {side.type,
                   Values(side.operand->valueCount() * bits / 32, zero),
                   isScaled ? zero : Value()});
}

Value WaveMma::issue(Fragment left, Fragment right, Value accumulator) const {
  if (tiling.swapped)
    std::swap(left, right);
  if (instruction.kind != target::MatrixUnit::Fma)
    return kernel.machine->multiply(instruction, left, right, accumulator);
  Value a = kernel.e.join(left.words, accumulator.getType());
  return vector::FMAOp::create(
      kernel.e, a, kernel.e.join(right.words, accumulator.getType()),
      accumulator);
}

static std::optional<Registers> scalesOf(Kernel &kernel, Value scales) {
  return scales ? std::optional(kernel.runsOf(scales)) : std::nullopt;
}

void lower(Kernel &kernel, tile::MmaOp op) {
  tile::WaveTiling tiling = *tile::WaveTiling::of(op, kernel.chip);
  if (tiling.instruction->readsSharedMemory())
    return multiplyInWarpGroups(kernel, op, tiling);
  WaveMma wave(kernel, tiling);
  std::array<Lowered, 2> tiles = {kernel.lookup(op.getLhs()),
                                  kernel.lookup(op.getRhs())};
  if (isa<tile::RegistersType>(op.getLhs().getType()))
    tiles[0] = kernel.runsOf(op.getLhs());
  Values accumulator =
      kernel.get<Registers>(op.getAccumulator()).fragments(kernel);
  // Two FMAs issue together only if their operands lie in different banks of
  // registers, so neighbours take different words of their reads.
  bool pairsFmas = tiling.instruction->issuesInPairs;
  for (int64_t round : llvm::seq(tiling.rounds())) {
    std::array<SmallVector<Operands, 0>, 2> operands;
    for (unsigned side : {0, 1}) {
      std::optional<Registers> scales = scalesOf(kernel, op.getScales(side));
      for (int64_t fragment : llvm::seq(tiling.fragments(side)))
        operands[side].push_back(wave.read(
            side, tiles[side], scales ? &*scales : nullptr, round, fragment));
    }
    for (int64_t part : llvm::seq(tiling.partsPerRead())) {
      for (int64_t left : llvm::seq(tiling.fragments(0))) {
        for (int64_t right : llvm::seq(tiling.fragments(1))) {
          std::optional<int64_t> into = tiling.fragmentOf(left, right);
          if (!into)
            continue;
          int64_t own =
              (part + (pairsFmas ? *into : 0)) % tiling.partsPerRead();
          accumulator[*into] =
              wave.issue(operands[0][left][own], operands[1][right][own],
                         accumulator[*into]);
        }
        if (pairsFmas)
          kernel.machine->keepOrder();
      }
    }
  }
  kernel.set(op, Registers::ofFragments(op.getType(), accumulator));
}

void lower(Kernel &kernel, tile::WaveOp op) {
  kernel.set(op, std::make_shared<WaveMma>(
                     kernel, *tile::WaveTiling::of(op, kernel.chip)));
}

static const WaveMma &waveOf(Kernel &kernel, Value wave) {
  return *kernel.get<std::shared_ptr<WaveMma>>(wave);
}

void lower(Kernel &kernel, tile::ReadOp op) {
  std::optional<Registers> scales = scalesOf(kernel, op.getScales());
  kernel.set(op,
             waveOf(kernel, op.getWave())
                 .read(llvm::to_underlying(op.getSide()),
                       kernel.lookup(op.getSlot()), scales ? &*scales : nullptr,
                       op.getRound(), op.getFragment()));
}

void lower(Kernel &kernel, tile::ZeroFragmentOp op) {
  kernel.set(op, waveOf(kernel, op.getWave())
                     .zeros(llvm::to_underlying(op.getSide()), op.getScaled()));
}

void lower(Kernel &kernel, tile::IssueOp op) {
  auto partOf = [&](Value fragment) {
    return std::get<Operands>(kernel.lookup(fragment))[op.getPart()];
  };
  Values all =
      std::get<Registers>(kernel.lookup(op.getAccumulator())).fragments(kernel);
  Value &own = all[op.getInto()];
  own = waveOf(kernel, op.getWave())
            .issue(partOf(op.getLhs()), partOf(op.getRhs()), own);
  kernel.set(op, Registers::ofFragments(op.getType(), std::move(all)));
}

void lower(Kernel &kernel, tile::SpreadOp op) {
  Emitter &e = kernel.e;
  kernel.machine->keepOrder();
  Operation *start = &*std::prev(e.getInsertionPoint());
  kernel.lower(op.getAccesses().front());

  SmallVector<std::pair<Operation *, int64_t>> accesses;
  int64_t total = 0;
  for (Operation *next = start->getNextNode(); next;
       next = next->getNextNode()) {
    if (isMemoryEffectFree(next))
      continue;
    total += next->getNumResults() == 0 ? 2 : 1;
    accesses.emplace_back(next, total);
  }
  SmallVector<tile::IssueOp> mmas(op.getMmas().getOps<tile::IssueOp>());
  int64_t done = 0, count = llvm::size(mmas);
  auto issueUpTo = [&](int64_t end) {
    if (done >= end)
      return;
    for (; done < end; ++done)
      lower(kernel, mmas[done]);
    kernel.machine->keepOrder();
  };
  {
    OpBuilder::InsertionGuard guard(e);
    // The matrix unit has been idle since the loop's branch.
    e.setInsertionPointAfter(start);
    issueUpTo(std::min<int64_t>(count, 1));
    for (auto [access, share] : accesses) {
      e.setInsertionPointAfter(access);
      kernel.machine->keepOrder();
      issueUpTo(count * share / total);
    }
  }
  issueUpTo(count);
  Values yielded;
  for (Region *region : op.getRegions())
    llvm::append_range(yielded, tile::yieldOf(*region).getValues());
  kernel.forward(yielded, op.getResults());
}

} // namespace gemcut::lowering
