#include "ScheduleUnsplit.h"

#include "gemcut/Conversion/Passes.h"
#include "gemcut/Conversion/Scalars.h"
#include "gemcut/Schedule/Repacking.h"

#include "mlir/IR/TypeUtilities.h"

namespace gemcut {
#define GEN_PASS_DEF_REPACKFACTORS
#include "gemcut/Conversion/Passes.h.inc"

using namespace mlir;

namespace {

using ir::ContractOp;
using schedule::Repacking;

ContractOp createCopy(ContractOp before, Value source,
                      const Repacking::Copy &copy) {
  ImplicitLocOpBuilder builder(before.getLoc(), before);
  Type element = getElementTypeOrSelf(source);
  ir::ContractionParts parts;
  parts.extras = {{source, copy.from}};
  parts.outputs = {{RankedTensorType::get({copy.elements}, element), copy.to}};
  ContractOp op = parts.create(builder, before.getLoc());
  ir::YieldOp::create(builder, startBody(builder, op.getEpilogue(),
                                         {builder.getF32Type(), element})[1]);
  return op;
}

LogicalResult repack(ContractOp op, const target::Chip &chip) {
  ir::ScheduleAttr attribute = op.getScheduleAttr();
  if (!attribute || attribute.getValue().repack == ir::Repack::None)
    return success();
  const Repacking repacking(schedule::Contraction{op},
                            attribute.getValue().repack);
  ir::ContractionParts parts(op);
  parts.repacked = true;
  for (auto [factor, view, copy] :
       llvm::zip(parts.factors, repacking.views, repacking.copies)) {
    factor.view = view;
    if (!copy)
      continue;
    ContractOp copying = createCopy(op, factor.tensor, *copy);
    if (failed(scheduleUnsplit(copying, chip)))
      return failure();
    factor.tensor = copying.getResult(0);
  }
  parts.replace(op);
  return success();
}

struct RepackPass : impl::RepackFactorsBase<RepackPass> {
  void runOnOperation() override {
    if (failed(forEachContraction(getOperation(), repack)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
