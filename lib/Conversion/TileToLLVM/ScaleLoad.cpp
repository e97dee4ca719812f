// Loads block scales, a byte each, into registers. Where a repacking has made a
// thread's scales neighbours in memory, one load brings several.

#include "Lowerings.h"
#include "OperandReader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

/// The thread's batch and row, and its k within a step.
Origin originInStep(Kernel &kernel, tile::CursorOp op) {
  Origin origin = kernel.originOf(op);
  origin[Cols] = 0;
  Origin first =
      kernel.originIn(cast<tile::RegistersType>(op.getTile()).getLayout());
  for (Group group : allGroups)
    origin[group] = origin[group] + first[group];
  return origin;
}

class PlainLoad : public Source {
public:
  PlainLoad(Kernel &kernel, tile::CursorOp op, const schedule::Operand &operand)
      : k(kernel.index(op.getCol())) {
    auto type = cast<tile::RegistersType>(op.getTile());
    tile::LayoutAttr layout = type.getLayout();
    OperandRuns runs{originInStep(kernel, op), layout.getRun().direction,
                     layout.getRun().length};
    for (const Triple &start : kernel.runStarts(layout))
      runs.runs.push_back({start});
    stream.emplace(kernel, operand,
                   kernel.tensor(operand, tile::tripleOf(op.getCovers())), runs,
                   type.getWidth(), /*isPadded=*/false);
  }

  Values start() const override { return stream->walk().start(k); }
  /// It keeps no laps, which would be those of the operand that it scales.
  Values advance(ValueRange cursor, Advance how) const override {
    return how == Advance::EndLap ? Values(cursor)
                                  : stream->walk().advance(cursor);
  }
  Values fetch(ValueRange cursor) const override {
    return stream->load(stream->accesses(cursor));
  }
  Values receive(ValueRange fetched) const override {
    return llvm::map_to_vector(llvm::seq(stream->runCount()), [&](size_t run) {
      return stream->elementsOf(fetched, run);
    });
  }

private:
  Index k;
  std::optional<Stream> stream;
};

/// What an index along `group` adds to the offset, in a static view.
int64_t offsetAlong(const View &view, Group group, int64_t index) {
  int64_t offset = 0;
  for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
    int64_t extent = view.extent(digit).staticValue();
    offset += (digit == view.firstDigit(group) ? index : index % extent) *
              view.strideOf(digit).staticValue();
    index /= extent;
  }
  return offset;
}

/// A thread's scales as aligned groups of `width` bytes.
struct Packing {
  /// Has a width of one where the view allows no more.
  static Packing of(const View &flat, tile::RegistersType tile,
                    ArrayRef<Triple> points);
  /// Whether each thread of each tile finds the groups whole.
  bool holds(const View &flat, tile::RegistersType tile,
             ArrayRef<Triple> points) const;

  int64_t width = 1;
  /// The point at which each group starts.
  SmallVector<Triple> leaders;
  /// For each point: its byte, counted through all groups.
  Integers places;
};

bool Packing::holds(const View &flat, tile::RegistersType tile,
                    ArrayRef<Triple> points) const {
  if (flat.alignment % width != 0 || !flat.originOffset().isStatic() ||
      flat.originOffset().staticValue() % width != 0)
    return false;
  tile::LayoutAttr layout = tile.getLayout();
  for (Group group : allGroups) {
    // Beyond this, the pattern repeats at a multiple of the first stride.
    int64_t period =
        productOf(ArrayRef(flat.extents[group]).drop_front()).staticValue();
    int64_t side = tile.getShape()[group];
    if (flat.strideOf(flat.firstDigit(group)).staticValue() % width != 0)
      return false;
    llvm::SmallDenseSet<int64_t> starts;
    for (int64_t origin = 0; origin < std::lcm(period, side); origin += side)
      for (int64_t thread : llvm::seq(layout.countThreads()))
        starts.insert(
            (origin + tile::offsetOf(layout.getThreads(), thread)[group]) %
            period);
    for (int64_t start : starts) {
      for (auto [point, place] : llvm::zip(points, places)) {
        auto distanceFrom = [&](int64_t first) {
          return offsetAlong(flat, group, first + point[group]) -
                 offsetAlong(flat, group,
                             first + leaders[place / width][group]);
        };
        if (distanceFrom(start) != distanceFrom(0) ||
            offsetAlong(flat, group, start + leaders[place / width][group]) %
                    width !=
                0)
          return false;
      }
    }
  }
  return true;
}

Packing Packing::of(const View &flat, tile::RegistersType tile,
                    ArrayRef<Triple> points) {
  if (!flat.isStatic() || tile.getLayout().getRun().length > 1 ||
      flat.axes.size() > flat.numDigits())
    return {};
  std::map<int64_t, size_t> byOffset;
  for (auto [number, point] : llvm::enumerate(points))
    byOffset[offsetAlong(flat, Batch, point[Batch]) +
             offsetAlong(flat, Rows, point[Rows]) +
             offsetAlong(flat, Cols, point[Cols])] = number;
  for (int64_t width : {8, 4, 2}) {
    Packing packing = {width, {}, Integers(points.size())};
    int64_t place = 0, first = 0;
    bool isWhole =
        byOffset.size() == points.size() && points.size() % width == 0;
    for (auto [offset, number] : byOffset) {
      if (place % width == 0) {
        first = offset;
        packing.leaders.push_back(points[number]);
      }
      isWhole &= offset == first + place % width;
      packing.places[number] = place++;
    }
    if (isWhole && packing.holds(flat, tile, points))
      return packing;
  }
  return {};
}

class PackedLoad : public Source {
public:
  PackedLoad(Kernel &kernel, tile::CursorOp op,
             const schedule::Operand &operand, Packing given)
      : kernel(kernel), k(kernel.index(op.getCol())), packing(std::move(given)),
        walk(kernel.e, kernel.tensor(operand, tile::tripleOf(op.getCovers())),
             originInStep(kernel, op), packing.leaders,
             tile::shapeOf(op.getTile())[Cols]) {}

  Values start() const override { return walk.start(k); }
  Values advance(ValueRange cursor, Advance how) const override {
    return how == Advance::EndLap ? Values(cursor) : walk.advance(cursor);
  }
  Values fetch(ValueRange cursor) const override {
    return llvm::map_to_vector(walk.accesses(cursor), [&](const Access &at) {
      return kernel.machine->load(walk.buffer(), at,
                                  kernel.e.bitsType(packing.width));
    });
  }
  /// As shifts of words, which the matrix instruction can do itself.
  Values receive(ValueRange fetched) const override {
    Emitter &e = kernel.e;
    int64_t perWord = std::min<int64_t>(packing.width, 4);
    Values words = e.regroup(fetched, e.getIntegerType(8 * perWord));
    if (perWord < 4)
      for (Value &word : words)
        word = arith::ExtUIOp::create(e, e.getI32Type(), word);
    return llvm::map_to_vector(packing.places, [&](int64_t place) -> Value {
      return arith::TruncIOp::create(
          e, e.getI8Type(),
          arith::ShRUIOp::create(e, words[place / perWord],
                                 e.integer(place % perWord * 8)));
    });
  }

private:
  Kernel &kernel;
  Index k;
  Packing packing;
  OperandWalk walk;
};

} // namespace

std::unique_ptr<Source> createScaleLoad(Kernel &kernel, tile::CursorOp op) {
  schedule::Operand operand =
      tile::inputOf(op, op.getSource(), op.getView().getValue());
  auto type = cast<tile::RegistersType>(op.getTile());
  // Ragged tiles start at any row.
  bool isAligned = !op->getParentOfType<tile::GridOp>().getSizes();
  if (operand.elementBytes == 1 && isAligned)
    if (Packing packing =
            Packing::of(operand.flat, type, kernel.runStarts(type.getLayout()));
        packing.width > 1)
      return std::make_unique<PackedLoad>(kernel, op, operand,
                                          std::move(packing));
  return std::make_unique<PlainLoad>(kernel, op, operand);
}

} // namespace gemcut::lowering
