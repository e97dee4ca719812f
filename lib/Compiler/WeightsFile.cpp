#include "WeightsFile.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Workspace.h"
#include "gemcut/Schedule/Contraction.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace gemcut {

std::string safetensorsTypeOf(ShapedType type) {
  using enum ElementType;
  ElementType element = ir::elementTypeOf(type);
  std::string name = StringRef(toString(element)).upper();
  if (llvm::is_contained({E4M3, E5M2, E8M0}, element))
    return "F8_" + name;
  return isPacked(element) || isFp8(element) || ir::isStrided(type) ? "" : name;
}

WeightsFile::WeightsFile(ArrayRef<ModuleOp> modules) {
  std::multimap<uint64_t, const Entry *> byHash;
  auto add = [&](Contents contents) -> const Entry * {
    uint64_t hash = llvm::xxh3_64bits(llvm::toStringRef(contents.bytes()));
    for (auto [_, known] : llvm::make_range(byHash.equal_range(hash)))
      if (known->contents.bytes() == contents.bytes())
        return known;
    Entry &entry = entries.emplace_back(
        Entry{std::move(contents),
              llvm::alignTo(dataBytes, schedule::workspaceAlignment)});
    dataBytes = entry.offset + entry.contents.bytes().size();
    return byHash.emplace(hash, &entry)->second;
  };
  for (ModuleOp module : modules) {
    func::FuncOp function = *module.getOps<func::FuncOp>().begin();
    for (BlockArgument argument : llvm::reverse(function.getArguments())) {
      Attribute elements =
          function.getArgAttr(argument.getArgNumber(), contentsAttrName);
      if (!elements)
        break;
      if (std::optional<std::string> fault = Contents::findFault(elements))
        throwBadInput(*fault);
      byArgument[argument] = add(Contents(cast<ElementsAttr>(elements)));
    }
  }
  writeHeader();
}

void WeightsFile::writeHeader() {
  header.resize(sizeof(uint64_t));
  llvm::raw_string_ostream stream(header);
  llvm::json::OStream json(stream);
  llvm::StringMap<int> counts;
  uint64_t done = 0;
  auto describe = [&](StringRef wanted, uint64_t end, ShapedType type) {
    std::string name = llvm::json::isUTF8(wanted) ? wanted.str() : "constant";
    while (int count = counts[name]++)
      name += concat(".", count);
    std::string dtype = type ? safetensorsTypeOf(type) : "";
    json.attributeObject(name, [&] {
      json.attribute("dtype", dtype.empty() ? "U8" : dtype);
      json.attribute("shape", dtype.empty()
                                  ? llvm::json::Array{end - done}
                                  : llvm::json::Array(type.getShape()));
      json.attribute("data_offsets", llvm::json::Array{done, end});
    });
    done = end;
  };
  json.object([&] {
    for (const Entry &entry : entries) {
      // The format allows no gap between two tensors.
      if (entry.offset > done)
        describe("padding", entry.offset, nullptr);
      describe(entry.contents.name(),
               entry.offset + entry.contents.bytes().size(),
               entry.contents.elements.getShapedType());
    }
  });
  header.resize(llvm::alignTo(header.size(), schedule::workspaceAlignment),
                ' ');
  llvm::support::endian::write64le(header.data(),
                                   header.size() - sizeof(uint64_t));
}

std::optional<uint64_t> WeightsFile::offsetOf(BlockArgument argument) const {
  const Entry *entry = byArgument.lookup(argument);
  return entry ? std::optional(header.size() + entry->offset) : std::nullopt;
}

std::optional<PlanData> WeightsFile::write() const {
  if (entries.empty())
    return std::nullopt;
  std::string bytes = header;
  bytes.resize(header.size() + dataBytes);
  for (const Entry &entry : entries)
    llvm::copy(entry.contents.bytes(),
               bytes.data() + header.size() + entry.offset);
  return PlanData{"weights.safetensors", bytes.size(), std::move(bytes)};
}

} // namespace gemcut
