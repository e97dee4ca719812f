// Turns codes of four bits into wgmma's left operand. A word has eight codes
// along k, and each of four neighbouring lanes needs one of its bytes.
//
// Conversion instructions run at an eighth of the rate of others. So the codes
// become the last digits of a float that counts in ones, and a subtraction then
// takes the rest away.

#include "InlinePtx.h"

#include "Conversion/TileToLLVM/Lowerings.h"
#include "Conversion/TileToLLVM/SwizzledTile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

void lower(Kernel &kernel, tile::UnpackOp op) {
  Emitter &e = kernel.e;
  tile::LayoutAttr layout = op.getType().getLayout();
  Type word = e.getI32Type(), half = op.getType().getElementType();
  auto pair = VectorType::get({2}, half);
  // The bits of 1024 in f16, or of 128 in bf16. Flipping its sign bit adds
  // eight to a signed code.
  int64_t base =
      (half.isF16() ? 0x6400 : 0x4300) + (op.getIsUnsigned() ? 0 : 8);
  Value bases = e.integer(base * 0x10001);

  Origin origin = kernel.originIn(layout);
  // The lane's byte, under three of zeros.
  Value selector = e.value(origin[Cols] / 2 + 0x4440, 32);
  SwizzledTile placed = SwizzledTile::of(op.getSource().getType());
  Index slot = kernel.index(op.getSource());
  DenseMap<std::pair<int64_t, int64_t>, Values> units;
  Values runs;
  for (const Triple &start : kernel.runStarts(layout)) {
    int64_t unit = start[Cols] / 32;
    Values &words = units[{start[Rows], unit}];
    if (words.empty())
      words = e.elementsOf(kernel.loadShared(
          slot + placed.offsetOf(origin[Rows], start[Rows], unit * 16),
          e.bitsType(16)));
    Value byte = computePtx(e, word, {words[start[Cols] / 8 % 4], selector},
                            "prmt.b32 $0, $1, 0, $2;", "=r,r,r");
    // A product parts the codes, and leaves the busier integer unit alone.
    Value apart = arith::MulIOp::create(e, byte, e.integer(0x1001));
    Value biased =
        computePtx(e, word, {apart, bases},
                   "lop3.b32 $0, $1, 0x000f000f, $2, 0x6a;", "=r,r,r");
    runs.push_back(arith::SubFOp::create(e, e.bitcast(biased, pair),
                                         e.bitcast(bases, pair)));
  }
  kernel.set(op, Registers::ofRuns(kernel, op.getType(), runs));
}

} // namespace gemcut::lowering
