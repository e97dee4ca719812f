// Turns codes of four bits into wgmma's left operand, of which a lane holds
// pairs along k.
//
// Conversion instructions run at an eighth of the rate of others. So the codes
// become the last digits of a float that counts in ones, and a subtraction then
// takes the rest away.

#include "InlinePtx.h"
#include "Instructions.h"

#include "Conversion/TileToLLVM/Lowerings.h"
#include "Conversion/TileToLLVM/SwizzledTile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

/// The codes in 16 bytes.
constexpr int64_t unitCodes = 32;

class Unpacker {
public:
  Unpacker(Kernel &kernel, tile::UnpackOp op)
      : kernel(kernel), e(kernel.e), op(op), layout(op.getType().getLayout()),
        placed(SwizzledTile::of(op.getSource().getType())),
        slot(kernel.index(op.getSource())) {}

  /// Each gives the lane's pair at `start`.
  Value readPlain(const Triple &start);
  Value readInterleaved(const Triple &start);

private:
  /// Of the codes that start at `bit` in each half of `word`.
  Value toFloats(Value word, int64_t bit);

  Kernel &kernel;
  Emitter &e;
  tile::UnpackOp op;
  tile::LayoutAttr layout;
  SwizzledTile placed;
  Index slot;
  /// By their first row and unit.
  DenseMap<std::pair<int64_t, int64_t>, Values> loaded;
};

Value Unpacker::toFloats(Value word, int64_t bit) {
  Type half = op.getType().getElementType();
  auto pair = VectorType::get({2}, half);
  // The bits of 128 in bf16, and of 1024 or 64 in f16. Flipping its sign bit
  // adds eight to a signed code.
  int64_t base = half.isBF16() ? 0x4300 : bit == 0 ? 0x6400 : 0x5400;
  Value bases = e.integer((base + (op.getIsUnsigned() ? 0 : 8 << bit)) * 0x10001);
  Value biased = computePtx(
      e, e.getI32Type(), {word, bases},
      "lop3.b32 $0, $1, " + std::to_string(0xf000f << bit) + ", $2, 0x6a;",
      "=r,r,r");
  return arith::SubFOp::create(e, e.bitcast(biased, pair),
                               e.bitcast(bases, pair));
}

/// Each of four neighbouring lanes needs one byte of every word.
Value Unpacker::readPlain(const Triple &start) {
  Origin origin = kernel.originIn(layout);
  int64_t unit = start[Cols] / unitCodes;
  Values &words = loaded[{start[Rows], unit}];
  if (words.empty())
    words = e.elementsOf(kernel.loadShared(
        slot + placed.offsetOf(origin[Rows], start[Rows], unit * 16),
        e.bitsType(16)));
  // The lane's byte, under three of zeros.
  Value selector = e.value(origin[Cols] / 2 + 0x4440, 32);
  Value byte =
      computePtx(e, e.getI32Type(), {words[start[Cols] / 8 % 4], selector},
                 "prmt.b32 $0, $1, 0, $2;", "=r,r,r");
  // A product parts the codes, and leaves the busier integer unit alone.
  return toFloats(arith::MulIOp::create(e, byte, e.integer(0x1001)), 0);
}

/// A lane needs one word of each unit, which is how ldmatrix deals them out.
/// One instruction takes two units of 16 rows.
Value Unpacker::readInterleaved(const Triple &start) {
  int64_t row = start[Rows] / 16 * 16, unit = start[Cols] / unitCodes;
  Values &words = loaded[{row, unit / 2}];
  if (words.empty()) {
    Index lane = kernel.thread % hopper::warpSize;
    Index first = tile::offsetOf(
        tile::splitAt(layout.getThreads(), hopper::warpSize).second,
        kernel.thread / hopper::warpSize)[Rows];
    words = hopper::Instructions(kernel).loadMatrices(
        slot + placed.offsetOf(first + lane % 16, row,
                               (lane / 16 + unit / 2 * 2) * 16));
  }
  int64_t bit = start[Cols] / 8 % 4 * 4;
  // f16 has the digits for a byte's upper code where it lies.
  int64_t kept = op.getType().getElementType().isF16() ? bit % 8 : 0;
  return toFloats(
      arith::ShRUIOp::create(e, words[unit % 2 * 2 + start[Rows] / 8 % 2],
                             e.integer(bit - kept)),
      kept);
}

} // namespace

void lower(Kernel &kernel, tile::UnpackOp op) {
  Unpacker unpacker(kernel, op);
  Values runs;
  for (const Triple &start : kernel.runStarts(op.getType().getLayout()))
    runs.push_back(op.getInterleaved() ? unpacker.readInterleaved(start)
                                       : unpacker.readPlain(start));
  kernel.set(op, Registers::ofRuns(kernel, op.getType(), runs));
}

} // namespace gemcut::lowering
