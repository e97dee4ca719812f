#include "gemcut/Dialect/Gemcut/Transforms/Contents.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Text.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gemcut {

static int64_t bytesIn(ShapedType type) {
  return bytesFor(ir::elementTypeOf(type), ir::spanOf(type).staticValue());
}

std::optional<std::string> Contents::findFault(Attribute elements) {
  if (!isa_and_present<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(
          elements))
    return "a plan holds only dense<...> and dense_resource<...> tensors";
  ShapedType shaped = cast<ElementsAttr>(elements).getShapedType();
  auto type = dyn_cast<RankedTensorType>(shaped);
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  if (!type || !type.hasStaticShape() || (type.getEncoding() && !resource) ||
      !ir::isStoredType(type.getElementType())) {
    std::string text = "a plan holds no ";
    llvm::raw_string_ostream(text) << shaped;
    return text;
  }
  if (!resource)
    return std::nullopt;
  std::string name = quote(resource.getRawHandle().getKey());
  const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob)
    return concat("the file lacks the resource ", name,
                  "; print the module with its resources, and elide none");
  if (std::ssize(blob->getData()) != bytesIn(type))
    return concat("the resource ", name, " has ", blob->getData().size(),
                  " bytes, and its type needs ", bytesIn(type));
  return std::nullopt;
}

std::optional<Contents> Contents::of(Value tensor) {
  ElementsAttr elements;
  if (!matchPattern(tensor, m_Constant(&elements)) || findFault(elements))
    return std::nullopt;
  return Contents(elements);
}

Contents::Contents(ElementsAttr elements) : elements(elements) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    stored = resource.getData();
    return;
  }
  auto dense = cast<DenseElementsAttr>(elements);
  if (!dense.isSplat() && !isPacked(ir::elementTypeOf(dense.getType()))) {
    stored = dense.getRawData();
    return;
  }
  expanded.resize(bytesIn(dense.getType()));
  size_t bit = 0;
  auto append = [&](const APInt &element) {
    for (unsigned done = 0; done < element.getBitWidth();) {
      unsigned count =
          std::min<unsigned>(8 - bit % 8, element.getBitWidth() - done);
      uint64_t part = element.extractBitsAsZExtValue(count, done) << bit % 8;
      expanded[bit / 8] = static_cast<char>(expanded[bit / 8] | part);
      done += count;
      bit += count;
    }
  };
  if (dense.getElementType().isInteger())
    llvm::for_each(dense.getValues<APInt>(), append);
  else
    for (const APFloat &element : dense.getValues<APFloat>())
      append(element.bitcastToAPInt());
}

StringRef Contents::name() const {
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  return resource ? resource.getRawHandle().getKey() : "constant";
}

std::pair<ElementsAttr, MutableArrayRef<char>>
createResource(ShapedType type, const Twine &name) {
  AsmResourceBlob blob =
      HeapAsmResourceBlob::allocate(bytesIn(type), alignof(uint64_t));
  MutableArrayRef<char> bytes = blob.getMutableData();
  llvm::fill(bytes, 0);
  return {DenseResourceElementsAttr::get(type, name.str(), std::move(blob)),
          bytes};
}

} // namespace gemcut
