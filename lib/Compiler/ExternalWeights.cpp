#include "ExternalWeights.h"

#include "WeightsFile.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Weights.h"
#include "gemcut/Support/Nesting.h"
#include "gemcut/Support/Text.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <filesystem>

using namespace mlir;

namespace gemcut {
namespace {

/// The length of a JSON header, that header, and the tensors' bytes.
class Safetensors {
public:
  explicit Safetensors(std::string given) : path(std::move(given)) {
    std::error_code unreadable;
    if (!std::filesystem::is_regular_file(path, unreadable))
      refuse("there is no such file");
    auto opened = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                              /*RequiresNullTerminator=*/false);
    if (!opened)
      refuse(opened.getError().message());
    file = std::move(*opened);
    data = file->getBuffer();
    constexpr size_t start = sizeof(uint64_t);
    uint64_t length = data.size() < start
                          ? UINT64_MAX
                          : llvm::support::endian::read64le(data.data());
    if (length > data.substr(start).size())
      refuse("it is no safetensors file, or is cut short");
    requireShallow(data.substr(start, length), path);
    std::optional<llvm::json::Value> parsed =
        llvm::expectedToOptional(llvm::json::parse(data.substr(start, length)));
    if (!parsed || !parsed->getAsObject())
      refuse("its header is no JSON object");
    header = std::move(*parsed->getAsObject());
    data = data.substr(start + length);
  }

  AsmResourceBlob blobOf(StringRef name, ShapedType type) const {
    const llvm::json::Value *entry = header.get(name);
    if (!entry)
      refuse(concat("it has no tensor ", quote(name)));
    std::string dtype;
    std::vector<int64_t> shape;
    std::vector<uint64_t> range;
    llvm::json::Path::Root root;
    llvm::json::ObjectMapper fields(*entry, root);
    if (!fields || !fields.map("dtype", dtype) || !fields.map("shape", shape) ||
        !fields.map("data_offsets", range) || range.size() != 2 ||
        range[0] > range[1])
      refuse(concat("the entry of ", quote(name), " is malformed"));
    if (range[1] > data.size())
      refuse(concat("it is cut short before the end of ", quote(name)));
    if (!fits(dtype, shape, type) ||
        std::cmp_not_equal(
            range[1] - range[0],
            bytesFor(ir::elementTypeOf(type), type.getNumElements()))) {
      std::string wanted;
      llvm::raw_string_ostream(wanted) << type;
      refuse(concat(quote(name), " is ", printable(dtype), " of shape (",
                    joinNumbers(shape, ", "), "), and the function has ",
                    wanted));
    }
    return UnmanagedAsmResourceBlob::allocateWithAlign(
        {data.data() + range[0], range[1] - range[0]}, 1,
        [keptAlive = file](void *, size_t, size_t) {});
  }

private:
  /// MLIR's integers have no sign, so an I8 may be stored as U8.
  static bool fits(StringRef dtype, ArrayRef<int64_t> shape, ShapedType type) {
    if (!ir::isStoredType(type.getElementType()) || shape != type.getShape())
      return false;
    std::string wanted = safetensorsTypeOf(type);
    return dtype == wanted ||
           (type.getElementType().isSignlessInteger() &&
            dtype.consume_front("U") && wanted == ("I" + dtype).str());
  }

  [[noreturn]] void refuse(const std::string &reason) const {
    throwBadInput("cannot take weights from ", quote(path), ": ", reason);
  }

  std::string path;
  std::shared_ptr<llvm::MemoryBuffer> file;
  llvm::json::Object header;
  StringRef data;
};

} // namespace

void loadExternalWeights(ModuleOp module, std::string_view fileName) {
  Attribute named = module->removeAttr(ir::weightsAttrName);
  if (!named)
    return;
  auto name = dyn_cast<StringAttr>(named);
  if (!name)
    throwBadInput(ir::weightsAttrName, " must be the path of a file");
  Safetensors file(std::filesystem::path(fileName).parent_path() / name.str());
  // An exception must not cross the frames of MLIR's walk.
  std::vector<DenseResourceElementsAttr> resources;
  module.walk([&](Operation *op) {
    op->getAttrDictionary().walk(
        [&](DenseResourceElementsAttr each) { resources.push_back(each); });
  });
  for (DenseResourceElementsAttr resource : resources)
    if (DenseResourceElementsHandle handle = resource.getRawHandle();
        !handle.getBlob())
      handle.getResource()->setBlob(
          file.blobOf(handle.getKey(), resource.getType()));
}

} // namespace gemcut
