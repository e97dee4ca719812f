// Turns codes of four or eight bits into wgmma's left operand, of which a lane
// holds pairs along k.
//
// Conversion instructions run at an eighth of the rate of others. So the codes
// become the last digits of a float that counts in ones, and a subtraction then
// takes the rest away.

#include "InlinePtx.h"
#include "Instructions.h"

#include "Conversion/TileToLLVM/Arithmetic.h"
#include "Conversion/TileToLLVM/Lowerings.h"
#include "Conversion/TileToLLVM/SwizzledTile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

/// The codes of four bits in 16 bytes.
constexpr int64_t unitCodes = 32;

class Unpacker {
public:
  Unpacker(Kernel &kernel, tile::UnpackOp op)
      : kernel(kernel), e(kernel.e), op(op), layout(op.getType().getLayout()),
        placed(SwizzledTile::of(op.getSource().getType())),
        slot(kernel.index(op.getSource())) {}

  /// The lane's pair at `start`.
  Value read(const Triple &start) {
    if (op.getSource().getType().getElementBits() == 8)
      return readBytes(start);
    return op.getInterleaved() ? readInterleaved(start) : readPlain(start);
  }

private:
  Value readBytes(const Triple &start);
  Value readPlain(const Triple &start);
  Value readInterleaved(const Triple &start);
  /// Two floats, each with the bits `(half of word & mask) ^ base`.
  Value overlay(Value word, int64_t mask, int64_t base);
  Value pairOf(int64_t bits) {
    return e.bitcast(e.integer(bits * 0x10001), pair);
  }
  /// Of the four bits that start at `bit` in each half of `word`.
  Value toFloats(Value word, int64_t bit);

  Kernel &kernel;
  Emitter &e;
  tile::UnpackOp op;
  Type half = op.getType().getElementType(), pair = VectorType::get({2}, half);
  tile::LayoutAttr layout;
  SwizzledTile placed;
  Index slot;
  /// By their first row and unit.
  DenseMap<std::pair<int64_t, int64_t>, Values> loaded;
};

Value Unpacker::overlay(Value word, int64_t mask, int64_t base) {
  // LLVM would make two instructions of this.
  return e.bitcast(
      computePtx(e, e.getI32Type(), {word, e.integer(base * 0x10001)},
                 "lop3.b32 $0, $1, " + std::to_string(mask * 0x10001) +
                     ", $2, 0x6a;",
                 "=r,r,r"),
      pair);
}

Value Unpacker::toFloats(Value word, int64_t bit) {
  // The bits of 128 in bf16, and of 1024 or 64 in f16. Flipping its sign bit
  // adds eight to a signed code.
  int64_t base = half.isBF16() ? 0x4300 : bit == 0 ? 0x6400 : 0x5400;
  base += op.getIsUnsigned() ? 0 : 8 << bit;
  return arith::SubFOp::create(e, overlay(word, 0xf << bit, base),
                               pairOf(base));
}

Value Unpacker::readBytes(const Triple &start) {
  Origin origin = kernel.originIn(layout);
  Value bytes = kernel.loadShared(
      slot + placed.offsetOf(origin[Rows], start[Rows], start[Cols] / 16 * 16) +
          origin[Cols] + start[Cols] % 16,
      e.getI16Type());
  if (Type code = op.getSource().getType().getElementType(); !code.isInteger())
    return Arithmetic(e, *kernel.machine, 2)
        .widen(e.bitcast(bytes, VectorType::get({2}, e.getI8Type())), code,
               half);
  Value word =
      computePtx(e, e.getI32Type(),
                 Value(arith::ExtUIOp::create(e, e.getI32Type(), bytes)),
                 "prmt.b32 $0, $1, 0, 0x4140;", "=r,r");
  if (half.isF16()) {
    int64_t base = 0x6400 + (op.getIsUnsigned() ? 0 : 0x80);
    return arith::SubFOp::create(e, overlay(word, 0xff, base), pairOf(base));
  }
  // bf16 has room for seven of the bits above 128. The eighth doubles that.
  Value low = overlay(word, 0x7f, 0x4300), high = overlay(word, 0x80, 0x4300);
  if (!op.getIsUnsigned())
    return arith::SubFOp::create(e, low, high);
  return arith::AddFOp::create(e, arith::SubFOp::create(e, low, pairOf(0x4380)),
                               high);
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
  int64_t kept = half.isF16() ? bit % 8 : 0;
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
    runs.push_back(unpacker.read(start));
  kernel.set(op, Registers::ofRuns(kernel, op.getType(), runs));
}

} // namespace gemcut::lowering
