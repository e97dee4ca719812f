// Reads gemcut.gemm and gemcut.conv as problems, which also verifies them.

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Error.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace gemcut::ir {

static void require(bool holds, const Twine &message) {
  if (!holds)
    throw Error(ErrorKind::BadInput, message.str());
}

static void requireEqual(int64_t found, int64_t expected, const Twine &what) {
  require(found == expected,
          what + " is " + Twine(found) + ", but must be " + Twine(expected));
}

/// The part of a problem that both ops share.
static Problem describeTypes(Operation *op, bool tf32) {
  auto elementOf = [](Value tensor) {
    return cast<ShapedType>(tensor.getType()).getElementType();
  };
  Type input = elementOf(op->getOperand(0));
  require(input == elementOf(op->getOperand(1)),
          "the factors must have the same element type");
  require(!tf32 || input.isF32(), "tf32 needs f32 factors");
  Problem problem;
  problem.type = elementTypeOf(input, tf32);
  problem.outType = elementTypeOf(elementOf(op->getResult(0)));
  if (Operation *function = op->getParentOp())
    problem.alignment = alignmentOf(function);
  return problem;
}

template <typename OpType>
static LogicalResult verifyProblem(OpType op) {
  try {
    op.describe();
    return success();
  } catch (const Error &error) {
    return op.emitOpError(error.what());
  }
}

namespace {

struct Matrix {
  int64_t batch, rows, cols;
  MatrixLayout layout;
};

/// A tensor of a convolution, with its channels counted per group.
struct ConvTensor {
  int64_t outer = 0, channels = 0;
  std::vector<int64_t> spatial;
  ConvLayout layout;
};

} // namespace

static Matrix readMatrix(Value value, bool transposed, int64_t rank,
                         StringRef name) {
  auto type = cast<ShapedType>(value.getType());
  requireEqual(type.getRank(), rank, "the rank of " + name);
  Integers strides = stridesOf(type);
  int64_t rows = type.getDimSize(rank - 2), cols = type.getDimSize(rank - 1);
  require(strides.back() == 1 || cols <= 1,
          "the last dimension of " + name + " must have stride 1");
  MatrixLayout layout{strides[rank - 2], rank == 3 ? strides[0] : 0};
  if (rank == 2)
    require(!llvm::MulOverflow(rows, layout.leading, layout.batchStride),
            "the size of " + name + " overflows 64 bits");
  if (transposed)
    std::swap(rows, cols);
  return {rank == 3 ? type.getDimSize(0) : 1, rows, cols, layout};
}

Problem GemmOp::describe() {
  int64_t rank = getA().getType().getRank();
  require(rank == 2 || rank == 3, "a must have rank 2, or rank 3 for a batch");
  Matrix a = readMatrix(getA(), getTransA(), rank, "a");
  Matrix b = readMatrix(getB(), getTransB(), rank, "b");
  requireEqual(b.batch, a.batch, "the batch size of b");
  requireEqual(b.rows, a.cols, "the k of b");
  auto readOutput = [&](Value value, StringRef name) {
    Matrix matrix = readMatrix(value, false, rank, name);
    requireEqual(matrix.batch, a.batch, "the batch size of " + name);
    requireEqual(matrix.rows, a.rows, "the m of " + name);
    requireEqual(matrix.cols, b.cols, "the n of " + name);
    return matrix.layout;
  };

  GemmProblem gemm{.batch = a.batch,
                   .m = a.rows,
                   .n = b.cols,
                   .k = a.cols,
                   .transA = getTransA(),
                   .transB = getTransB(),
                   .a = a.layout,
                   .b = b.layout};
  gemm.c = gemm.d = readOutput(getResult(), "the result");
  gemm.alpha = getAlpha().convertToDouble();
  gemm.inPlace = getInPlace();
  if (getC()) {
    require(getC().getType().getElementType() == getType().getElementType(),
            "c must have the element type of the result");
    gemm.c = readOutput(getC(), "c");
    gemm.beta = getBeta().convertToDouble();
  }
  require(!getInPlace() || (getC() && getC().getType() == getType()),
          "in_place needs a c with the type of the result");

  Problem problem = describeTypes(*this, getTf32());
  problem.operation = gemm;
  validate(problem);
  return problem;
}

LogicalResult GemmOp::verify() { return verifyProblem(*this); }

/// `letters` name the tensor's outer and channel dimensions. The groups divide
/// `grouped`, unless the layout has a dimension for them.
static ConvTensor readConvTensor(Value value, StringRef layout, StringRef name,
                                 StringRef letters, char grouped,
                                 StringRef space, int64_t groups) {
  auto type = cast<ShapedType>(value.getType());
  bool hasGroups = layout.contains('g');
  std::string expected = (letters + space + (hasGroups ? "g" : "")).str();
  require(std::is_permutation(layout.begin(), layout.end(), expected.begin(),
                              expected.end()),
          "the layout of " + name + " must order the letters '" + expected +
              "', not '" + layout + "'");
  requireEqual(type.getRank(), llvm::size(layout), "the rank of " + name);

  Integers strides = stridesOf(type);
  spanOf(type);
  auto stride = [&](char letter) { return strides[layout.find(letter)]; };
  auto size = [&](char letter) {
    int64_t total = type.getDimSize(layout.find(letter));
    if (letter != grouped || hasGroups)
      return total;
    require(total % groups == 0, "the " + Twine(groups) +
                                     " groups must divide the " + Twine(total) +
                                     " channels of " + name);
    return total / groups;
  };
  if (hasGroups)
    requireEqual(size('g'), groups, "the number of groups of " + name);

  ConvTensor tensor{size(letters[0]), size(letters[1])};
  tensor.layout.outer = stride(letters[0]);
  tensor.layout.channel = stride(letters[1]);
  tensor.layout.group =
      hasGroups ? stride('g') : size(grouped) * stride(grouped);
  for (char letter : space) {
    tensor.spatial.push_back(size(letter));
    tensor.layout.spatial.push_back(stride(letter));
  }
  return tensor;
}

Problem ConvOp::describe() {
  ConvProblem conv;
  Value xValue = getLhs(), wValue = getRhs(), yValue = getResult();
  if (getDirection() == Direction::BackwardData) {
    conv.direction = ConvDirection::BackwardData;
    std::swap(xValue, yValue);
  } else if (getDirection() == Direction::BackwardWeight) {
    conv.direction = ConvDirection::BackwardWeight;
    std::tie(yValue, xValue, wValue) = std::tuple(xValue, wValue, yValue);
  }

  size_t rank = getXLayout().contains('d')   ? 3
                : getXLayout().contains('h') ? 2
                                             : 1;
  StringRef space = StringRef("dhw").take_back(rank);
  conv.groups = getGroupsAttr() ? getGroupsAttr().getInt() : 1;
  ConvTensor x =
      readConvTensor(xValue, getXLayout(), "x", "nc", 'c', space, conv.groups);
  ConvTensor w =
      readConvTensor(wValue, getWLayout(), "w", "kc", 'k', space, conv.groups);
  ConvTensor y =
      readConvTensor(yValue, getYLayout(), "y", "nk", 'k', space, conv.groups);
  requireEqual(w.channels, x.channels, "w's number of channels in a group");
  requireEqual(y.channels, w.outer, "y's number of channels in a group");
  requireEqual(y.outer, x.outer, "y's number of images");

  auto list = [&](std::optional<ArrayRef<int64_t>> given, StringRef name,
                  const std::vector<int64_t> &otherwise) {
    if (given)
      require(given->size() == rank,
              name + " needs " + Twine(rank) + " values");
    return given ? given->vec() : otherwise;
  };
  conv.n = x.outer;
  require(!llvm::MulOverflow(x.channels, conv.groups, conv.c) &&
              !llvm::MulOverflow(y.channels, conv.groups, conv.k),
          "the number of channels overflows 64 bits");
  conv.input = x.spatial;
  conv.filter = w.spatial;
  conv.stride = list(getStride(), "stride", std::vector<int64_t>(rank, 1));
  conv.dilation =
      list(getDilation(), "dilation", std::vector<int64_t>(rank, 1));
  conv.padBegin = list(getPad(), "pad", std::vector<int64_t>(rank, 0));
  conv.padEnd = list(getPadEnd(), "pad_end", conv.padBegin);
  conv.flip = getFlip();
  conv.x = x.layout;
  conv.w = w.layout;
  conv.y = y.layout;

  Problem problem = describeTypes(*this, getTf32());
  problem.operation = conv;
  validate(problem);
  for (auto [letter, found, size] : llvm::zip(space, y.spatial, conv.output()))
    requireEqual(found, size, "dimension " + Twine(letter) + " of y");
  return problem;
}

LogicalResult ConvOp::verify() { return verifyProblem(*this); }

} // namespace gemcut::ir
