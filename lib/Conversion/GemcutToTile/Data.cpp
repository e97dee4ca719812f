#include "Data.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Contraction.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gemcut::tile {

bool isData(Value tensor) { return matchPattern(tensor, m_Constant()); }

LogicalResult checkData(Operation &constant) {
  DenseIntOrFPElementsAttr elements;
  if (!matchPattern(&constant, m_Constant(&elements)))
    return constant.emitOpError(
        "cannot be compiled: a plan holds only dense<...> tensors");
  auto type = dyn_cast<RankedTensorType>(elements.getType());
  if (!type || type.getEncoding() || !ir::isElementType(type.getElementType()))
    return constant.emitOpError("cannot be compiled: a plan holds no ")
           << elements.getType();
  return success();
}

int64_t appendData(std::string &bytes, Value tensor) {
  DenseIntOrFPElementsAttr elements;
  matchPattern(tensor, m_Constant(&elements));
  ElementType type = ir::elementTypeOf(tensor.getType());
  size_t start = bytes.size(), bit = 8 * start;
  bytes.resize(start + llvm::alignTo(std::max<int64_t>(
                                         bytesFor(type, elements.size()), 1),
                                     schedule::workspaceAlignment));
  // Elements lie end to end, from their lowest bits on.
  auto append = [&](const APInt &element) {
    for (unsigned done = 0; done < element.getBitWidth();) {
      unsigned count =
          std::min<unsigned>(8 - bit % 8, element.getBitWidth() - done);
      uint64_t part = element.extractBitsAsZExtValue(count, done) << bit % 8;
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | part);
      done += count;
      bit += count;
    }
  };
  if (elements.getElementType().isInteger())
    llvm::for_each(elements.getValues<APInt>(), append);
  else
    for (const APFloat &element : elements.getValues<APFloat>())
      append(element.bitcastToAPInt());
  return static_cast<int64_t>(start);
}

} // namespace gemcut::tile
