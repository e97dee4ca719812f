// Forms dispatches, and reads their marks.

#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"

#include "Describe.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace gemcut {
#define GEN_PASS_DEF_FORMDISPATCHES
#include "gemcut/Passes.h.inc"

using namespace mlir;
using ir::ContractOp;

std::optional<DispatchMark> DispatchMark::of(Operation *op) {
  auto fields = op->getAttrOfType<DictionaryAttr>(dispatchAttrName);
  if (!fields)
    return std::nullopt;
  auto text = [&](StringRef name) {
    auto value = fields.getAs<StringAttr>(name);
    return value ? value.str() : "";
  };
  auto count = [&](StringRef name, int64_t otherwise) {
    auto value = fields.getAs<IntegerAttr>(name);
    return value ? value.getValue().trySExtValue().value_or(otherwise)
                 : otherwise;
  };
  return DispatchMark{count("number", 0), text("name"),
                      text("job"),        text("key"),
                      text("structure"),  count("register_percent", 100)};
}

void DispatchMark::attachTo(Operation *op) const {
  Builder builder(op);
  NamedAttrList fields;
  fields.set("number", builder.getI64IntegerAttr(number));
  for (auto [field, text] :
       {std::pair("name", &name), std::pair("job", &job),
        std::pair("key", &key), std::pair("structure", &structure)})
    if (!text->empty())
      fields.set(field, builder.getStringAttr(*text));
  if (registerPercent != 100)
    fields.set("register_percent", builder.getI64IntegerAttr(registerPercent));
  op->setAttr(dispatchAttrName, fields.getDictionary(op->getContext()));
}

SmallVector<SmallVector<Operation *>, 0> findDispatches(Block &body) {
  SmallVector<SmallVector<Operation *>, 0> dispatches;
  for (Operation &any : body) {
    if (isa<ir::AttendOp>(any))
      dispatches.push_back({&any});
    auto op = dyn_cast<ContractOp>(any);
    if (!op || ir::isEmpty(op) ||
        (!dispatches.empty() && llvm::is_contained(dispatches.back(), &any)))
      continue;
    SmallVector<ContractOp> members = ir::launchFrom(op);
    if (members.size() == 1)
      members = ir::phasesFrom(op);
    dispatches.emplace_back(members.begin(), members.end());
  }
  return dispatches;
}

SmallVector<ContractOp> contractionsIn(ArrayRef<Operation *> members) {
  return llvm::map_to_vector(
      members, [](Operation *op) { return cast<ContractOp>(op); });
}

void joinDispatch(Operation *op, Operation *member, StringRef job) {
  std::optional<DispatchMark> mark = DispatchMark::of(member);
  if (!mark)
    return;
  mark->job = job;
  if (op != member)
    mark->structure.clear();
  mark->attachTo(op);
}

bool awaitsReduction(ContractOp op) {
  return llvm::any_of(op.getInputs(), [](Value operand) {
    auto producer = operand.getDefiningOp<ContractOp>();
    if (!producer)
      return false;
    ir::ReductionAttr reduction =
        ir::ContractionParts(producer)
            .outputs[cast<OpResult>(operand).getResultNumber()]
            .reduction;
    return reduction && llvm::is_contained(reduction.getGrain(), 0);
  });
}

static bool isCalled(const DispatchMark &mark, StringRef word) {
  return word == mark.name || word == mark.key ||
         word == llvm::itostr(mark.number);
}

ScheduleOverrides::ScheduleOverrides(StringRef text) {
  for (StringRef part : llvm::split(text, ';')) {
    auto [dispatch, fields] = part.split(':');
    if (part.contains(':'))
      parts.push_back({dispatch.trim(), fields.trim()});
    else if (!part.trim().empty())
      forGemms.push_back(part);
  }
}

StringRef ScheduleOverrides::fieldsFor(Operation *op) const {
  if (std::optional<DispatchMark> mark = DispatchMark::of(op))
    for (const Part &part : llvm::reverse(parts))
      if (isCalled(*mark, part.dispatch))
        return part.fields;
  return !forGemms.empty() && schedule::followsConstraints(op)
             ? forGemms.front()
             : "";
}

LogicalResult ScheduleOverrides::verify(ModuleOp module) const {
  Location location =
      module.getBody()->empty() ? module.getLoc() : module.front().getLoc();
  if (forGemms.size() > 1)
    return emitError(location, "commas go between a schedule's fields, and a "
                               "semicolon before DISPATCH:FIELDS, not before '")
           << forGemms[1] << "'";
  if (parts.empty())
    return success();
  SmallVector<DispatchMark, 0> marks;
  module->walk([&](Operation *op) {
    if (std::optional<DispatchMark> mark = DispatchMark::of(op))
      marks.push_back(std::move(*mark));
  });
  for (const Part &part : parts) {
    if (llvm::any_of(marks, [&](const DispatchMark &mark) {
          return isCalled(mark, part.dispatch);
        }))
      continue;
    SmallVector<std::string> known;
    for (const DispatchMark &mark : marks)
      if (!mark.structure.empty())
        known.push_back(llvm::itostr(mark.number) + " (" + mark.name + ")");
    return emitError(location, "the schedule is for dispatch '")
           << part.dispatch << "', but "
           << (known.empty() ? "there is none"
                             : "the dispatches are " + llvm::join(known, ", "));
  }
  return success();
}

/// What reductions have left in the workspace for the epilogue of `op`.
static int64_t bytesOfSumsReadBy(Operation *op) {
  int64_t bytes = 0;
  if (auto contraction = dyn_cast<ContractOp>(op))
    for (Value tensor : contraction.getEpilogueOperands()) {
      auto sums = tensor.getDefiningOp<ContractOp>();
      auto type = cast<ShapedType>(tensor.getType());
      if (sums && sums.getInputs().size() == 1 && type.hasStaticShape() &&
          !ir::isConstant(tensor))
        bytes += llvm::alignTo(type.getNumElements() * ir::elementBytesOf(type),
                               schedule::workspaceAlignment);
    }
  return bytes;
}

schedule::Constraints constraintsFor(Operation *op,
                                     schedule::Constraints options) {
  options.fields = ScheduleOverrides(options.fields).fieldsFor(op).str();
  if (std::optional<DispatchMark> mark = DispatchMark::of(op))
    options.registerPercent =
        std::min(options.registerPercent, mark->registerPercent);
  if (options.maxWorkspaceBytes > 0)
    options.maxWorkspaceBytes =
        std::max<int64_t>(options.maxWorkspaceBytes - bytesOfSumsReadBy(op), 0);
  if (auto slices = op->getAttrOfType<IntegerAttr>("slices");
      slices && slices.getInt() > 1)
    options.splitK = slices.getInt();
  // What finishes a fused reduction, or follows a GEMM, leaves the cap to that.
  else if (!schedule::followsConstraints(op))
    options.splitK = options.maxWorkspaceBytes >= 0 ? 1 : 0;
  return options;
}

namespace {

std::string keyOf(StringRef structure) {
  return llvm::utohexstr(llvm::xxh3_64bits(structure), /*LowerCase=*/true,
                         /*Width=*/16);
}

void formDispatch(ArrayRef<Operation *> members, int64_t number) {
  auto attention = dyn_cast<ir::AttendOp>(members[0]);
  DispatchMark mark = {.number = number,
                       .structure = attention
                                        ? structureOf(attention)
                                        : structureOf(contractionsIn(members))};
  mark.key = keyOf(mark.structure);
  std::string name =
      attention ? nameOf(attention) : nameOf(contractionsIn(members));
  for (Operation *member : members) {
    // Stored IR has lost the origins that its names were made from.
    std::optional<DispatchMark> earlier = DispatchMark::of(member);
    mark.name = earlier ? earlier->name : name;
    mark.job = earlier ? earlier->job : "";
    mark.attachTo(member);
    mark.structure.clear();
  }
}

LogicalResult formDispatches(Block &body) {
  int64_t number = 0;
  for (const auto &members : findDispatches(body))
    if (failed(reportErrors(members.front(), [&] {
          formDispatch(members, number++);
          return success();
        })))
      return failure();
  return success();
}

struct FormDispatchesPass : impl::FormDispatchesBase<FormDispatchesPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), formDispatches)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
