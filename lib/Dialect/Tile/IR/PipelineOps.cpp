// Checks for the ops that passes add.

#include "gemcut/Dialect/Tile/Ops.h"

using namespace mlir;

namespace gemcut::tile {

int64_t MbarriersOp::countSlots() {
  return getRings()[0].getDefiningOp<RingOp>().getSlots();
}

LogicalResult MbarriersOp::verify() {
  if (getRings().empty() || llvm::any_of(getRings(), [&](Value value) {
        auto ring = value.getDefiningOp<RingOp>();
        return !ring || ring.getSlots() != countSlots();
      }))
    return emitOpError("needs rings with one number of slots");
  return success();
}

LogicalResult SlotOp::verify() {
  auto ring = getRing().getDefiningOp<RingOp>();
  if (!ring || !getType().getLayout() ||
      getType().getBytes() > ring.getStride())
    return emitOpError("needs a swizzle, and a ring with room for its tile");
  return success();
}

LogicalResult RefetchOp::verify() {
  if (getPart() >= getParts())
    return emitOpError("has no such part");
  return success();
}

LogicalResult ArriveOp::verify() {
  if (bool(getEngine()) != (getState() == SlotState::Full) ||
      getExpected().empty() == (getEngine() == Engine::Tma))
    return emitOpError("names an engine on a full barrier alone, and expects "
                       "tiles of TMA alone");
  return success();
}

LogicalResult MmaWaitOp::verify() {
  if (!llvm::equal(getOperandTypes(), getResultTypes()))
    return emitOpError("gives its accumulators");
  return success();
}

LogicalResult SpreadOp::verifyRegions() {
  SmallVector<Type> yielded;
  for (Region *region : getRegions())
    llvm::append_range(yielded, yieldOf(*region).getOperandTypes());
  if (!llvm::equal(yielded, getResultTypes()))
    return emitOpError("must yield the types of its results");
  if (!llvm::all_of(getMmas().front(), llvm::IsaPred<IssueOp, YieldOp>))
    return emitOpError("can only deal out tile.issue ops");
  return success();
}

} // namespace gemcut::tile
