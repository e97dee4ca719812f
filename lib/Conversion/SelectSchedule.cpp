#include "ModuleTarget.h"

#include "gemcut/Conversion/Passes.h"
#include "gemcut/Schedule/Search.h"

namespace gemcut {
#define GEN_PASS_DEF_SELECTSCHEDULE
#include "gemcut/Conversion/Passes.h.inc"

using namespace mlir;

namespace {

struct SelectSchedulePass : impl::SelectScheduleBase<SelectSchedulePass> {
  using Base::Base;

  LogicalResult select(ir::ContractOp op, const target::Chip &chip) {
    schedule::Contraction contraction(op);
    if (contraction.output.footprintBytes() == 0)
      return success();
    if (ir::ScheduleAttr given = op.getScheduleAttr())
      return orReport(
          op, schedule::planTiling(contraction, given.getValue(), chip));
    FailureOr<std::vector<ir::Schedule>> ranked = orReport(
        op, schedule::rankSchedules(
                contraction, chip,
                {schedule, contraction.slices > 1 ? contraction.slices : splitK,
                 maxWorkspace, registerPercent}));
    if (succeeded(ranked))
      op.setScheduleAttr(ir::ScheduleAttr::get(&getContext(), ranked->front()));
    return ranked;
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->setAttr(targetAttrName, StringAttr::get(&getContext(), target));
    const target::Chip *chip = targetOf(module);
    if (!chip || module
                     .walk([&](ir::ContractOp op) -> WalkResult {
                       return select(op, *chip);
                     })
                     .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
