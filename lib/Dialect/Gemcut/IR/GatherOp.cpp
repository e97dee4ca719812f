#include "Requirements.h"

using namespace mlir;

namespace gemcut::ir {

static void checkShapes(GatherOp op) {
  ArrayRef<int64_t> picks = op.getIndices().getType().getShape();
  requireEqual(op.getType().getDimSize(0), picks[0],
               "the number of rows of the result");
  requireEqual(op.getType().getDimSize(1),
               op.getSource().getType().getDimSize(1),
               "the number of columns of the result");
  require(!op.getWeights() || op.getWeights().getType().getShape() == picks,
          "the weights must have the shape of the indices");
  for (auto [tensor, name] :
       llvm::zip(op->getOperands(),
                 std::array{"the source", "the indices", "the weights"}))
    checkStrides(tensor, name);
  checkStrides(op, "the result", /*isOutput=*/true);
}

static void checkRanksAndTypes(GatherOp op) {
  int64_t rank = op.getIndices().getType().getRank();
  require(op.getSource().getType().getRank() == 2 &&
              op.getType().getRank() == 2,
          "the source and the result must be matrices");
  require(elementOf(op.getIndices()) == ElementType::I32 &&
              (rank == 1 || rank == 2),
          "the indices must be a vector or a matrix of i32");
  ElementType source = elementOf(op.getSource()),
              weights = op.getWeights() ? elementOf(op.getWeights()) : source;
  for (ElementType type : {source, weights})
    require(!isPacked(type) && !isCode(type) && type != ElementType::E8M0,
            "cannot gather with elements of " + Twine(toString(type)));
  validateOutputType("result's", elementOf(op), source, weights);
}

LogicalResult GatherOp::verify() {
  if (failed(reportErrors(*this, [&] {
        checkRanksAndTypes(*this);
        return success();
      })))
    return failure();
  return verifyStatic(*this, checkShapes);
}

} // namespace gemcut::ir
