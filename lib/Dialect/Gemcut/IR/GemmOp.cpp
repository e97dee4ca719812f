#include "Requirements.h"

using namespace mlir;

namespace gemcut::ir {
namespace {

/// As it is multiplied, whatever its transpose.
struct Matrix {
  int64_t batch, rows, cols;
};

} // namespace

static Matrix readMatrix(Value value, bool transposed, int64_t rank,
                         const Twine &name) {
  auto type = cast<ShapedType>(value.getType());
  requireEqual(type.getRank(), rank, "the rank of " + name);
  int64_t rows = type.getDimSize(rank - 2), cols = type.getDimSize(rank - 1);
  require(stridesOf(type).back() == 1 || cols <= 1,
          "the last dimension of " + name + " must have stride 1");
  if (transposed)
    std::swap(rows, cols);
  return {rank == 3 ? type.getDimSize(0) : 1, rows, cols};
}

static void checkStorage(Value matrix, char letter) {
  Integers sizes = staticValuesOf(sizesOf(matrix.getType())),
           strides = staticValuesOf(stridesOf(matrix.getType()));
  validateRows(letter, elementOf(matrix), sizes.back(), strides.end()[-2],
               strides.size() == 3 ? strides[0] : 0);
  checkStrides(matrix, {&letter, 1}, /*isOutput=*/letter == 'd');
}

static bool limitsDimensions(GemmOp op) {
  return op.getSizes() && op.getLimits() != Limits::Ragged;
}

/// `expected` has the operand's batch, its m or n, and its k.
static void checkScales(GemmOp op, Value scales, Value operand, char letter,
                        int64_t rank, const Matrix &expected) {
  validateBlockScales(letter, elementOf(operand), expected.cols,
                      limitsDimensions(op));
  StringRef name(&letter, 1);
  require(elementOf(scales) == ElementType::E8M0,
          "the scales of " + name + " must be f8E8M0FNU");
  Matrix matrix = readMatrix(scales, false, rank, "the scales of " + name);
  require(!cast<RankedTensorType>(scales.getType()).getEncoding(),
          "the scales of " + name + " must be packed");
  requireEqual(matrix.batch, expected.batch,
               "the batch size of " + name + "'s scales");
  requireEqual(matrix.rows, expected.rows,
               "the number of rows of " + name + "'s scales");
  requireEqual(matrix.cols, expected.cols / scaleBlock,
               "the number of " + name + "'s scales along k");
}

/// The sizes on the device are i32.
static void checkLimits(GemmOp op, const Matrix &a, const Matrix &b) {
  constexpr int64_t largest = std::numeric_limits<int32_t>::max();
  Limits limits = op.getLimits();
  if (std::optional<std::string> fault =
          findLimitsFault(limits, op.getSizes(), b.batch))
    require(false, *fault);
  require(limits != Limits::RaggedN, "only the rows of a GEMM can be ragged");
  if (limits == Limits::Ragged) {
    require(b.batch > 0, "a ragged GEMM needs at least one matrix in b");
    requireInRange("the number of ragged batches", b.batch, 1,
                   mostRaggedBatches);
    requireInRange("a batch's ragged rows", a.rows / b.batch + a.rows % b.batch,
                   0, largest);
  }
  for (auto [dim, size] : {std::pair{M, a.rows}, {N, b.cols}, {K, a.cols}})
    if (limitsSize(limits, dim))
      requireInRange(std::string("device-") + "mnk"[dim - M], size, 0, largest);
}

static void checkGemm(GemmOp op) {
  bool ragged = op.getLimits() == Limits::Ragged;
  int64_t rank = ragged ? 2 : op.getA().getType().getRank();
  require(rank == 2 || rank == 3, "a must have rank 2, or rank 3 for a batch");
  Matrix a = readMatrix(op.getA(), op.getTransA(), rank, "a");
  Matrix b = readMatrix(op.getB(), op.getTransB(), ragged ? 3 : rank, "b");
  if (!ragged)
    requireEqual(b.batch, a.batch, "the batch size of b");
  requireEqual(b.rows, a.cols, "the k of b");
  auto checkOutput = [&](Value value, StringRef name) {
    Matrix matrix = readMatrix(value, false, rank, name);
    requireEqual(matrix.batch, a.batch, "the batch size of " + name);
    requireEqual(matrix.rows, a.rows, "the m of " + name);
    requireEqual(matrix.cols, b.cols, "the n of " + name);
  };
  checkOutput(op.getResult(), "the result");
  Value c = op.getC();
  if (c) {
    require(elementOf(c) == elementOf(op.getResult()),
            "c must have the element type of the result");
    checkOutput(c, "c");
  }
  require(!op.getInPlace() || (c && c.getType() == op.getType()),
          "in_place needs a c with the type of the result");
  checkLimits(op, a, b);
  checkTypes(op, op.getTf32(), limitsDimensions(op));
  if (op.getAScales())
    checkScales(op, op.getAScales(), op.getA(), 'a', rank, a);
  if (op.getBScales())
    checkScales(op, op.getBScales(), op.getB(), 'b', ragged ? 3 : rank,
                {b.batch, b.cols, b.rows});

  ElementType accumulator =
      gemcut::accumulatorTypeOf(elementOf(op.getA()), elementOf(op.getB()));
  double beta = c ? op.getBeta().convertToDouble() : 0;
  validateScalar("alpha", op.getAlpha().convertToDouble(), accumulator);
  validateScalar("beta", beta, accumulator);
  checkStorage(op.getA(), 'a');
  checkStorage(op.getB(), 'b');
  if (beta != 0 && !op.getInPlace())
    checkStorage(c, 'c');
  checkStorage(op.getResult(), 'd');
}

static void checkDequantize(DequantizeOp op) {
  RankedTensorType type = op.getCodes().getType();
  int64_t rank = type.getRank();
  require(rank == 2 || rank == 3,
          "the codes must have rank 2, or rank 3 for a batch");
  Matrix codes =
      readMatrix(op.getCodes(), op.getTransposed(), rank, "the codes");
  require(bitsOf(elementOf(op.getCodes())) <= 16 &&
              elementOf(op.getCodes()) != ElementType::E8M0,
          "the codes must be integers or floats of up to 16 bits");
  require(op.getType() == type.clone(op.getType().getElementType()),
          "the result must have the shape and the strides of the codes");
  checkStorage(op.getCodes(), 'q');
  require(elementOf(op) != ElementType::I32 ||
              (!op.getScales() && bitsOf(elementOf(op.getCodes())) == 8 &&
               llvm::all_of(
                   op->getOperands(),
                   [](Value tensor) { return isInteger(elementOf(tensor)); })),
          "a result of i32 needs 8-bit integer codes, integer zero points, and "
          "no scales");

  for (int64_t side : op.getBlock())
    requireInRange("a side of the block", side, 1, largestBlockSide);
  std::array blocks = {codes.batch,
                       llvm::divideCeilSigned(codes.rows, op.getBlock()[0]),
                       llvm::divideCeilSigned(codes.cols, op.getBlock()[1])};
  for (auto [tensor, name] :
       {std::pair<Value, StringRef>{op.getScales(), "the scales"},
        {op.getZeros(), "the zero points"}}) {
    if (!tensor)
      continue;
    ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
    requireEqual(std::ssize(shape), rank, "the rank of " + name);
    for (auto [size, wanted, word] :
         llvm::zip(llvm::reverse(shape), llvm::reverse(blocks),
                   std::array{"number of columns", "number of rows", "batch"}))
      requireEqual(size, wanted, Twine("the ") + word + " of " + name);
    ElementType element = elementOf(tensor);
    require(!isPacked(element) && element != ElementType::F64,
            name + " must have elements of 8 to 32 bits");
  }
}

LogicalResult DequantizeOp::verify() {
  return verifyStatic(*this, checkDequantize);
}

LogicalResult GemmOp::verify() { return verifyStatic(*this, checkGemm); }

} // namespace gemcut::ir
