#include "Kernel.h"

#include "ProgramBuilder.h"

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::Pair;

namespace gemcut::tile {

MemRefType bufferTypeOf(Type tensor) {
  auto type = cast<ShapedType>(tensor);
  Size span = spanOf(type);
  return MemRefType::get(
      {span.isStatic() ? span.staticValue() : ShapedType::kDynamic},
      type.getElementType());
}

SmallVector<Value> inputsOf(ContractOp op) {
  SmallVector<Value> inputs;
  for (Value operand : op.getInputs()) {
    if (auto prologue = operand.getDefiningOp<PrologueOp>())
      llvm::append_range(inputs, prologue.getOperands());
    else
      inputs.push_back(operand);
  }
  llvm::append_range(inputs, op.getEpilogueOperands());
  for (Value optional : {Value(op.getSizes()), Value(op.getScratch())})
    if (optional)
      inputs.push_back(optional);
  return inputs;
}

KernelOp startKernel(ImplicitLocOpBuilder &builder, StringRef name) {
  KernelOp::Properties fields;
  fields.setSymName(builder.getStringAttr(name));
  auto kernel = KernelOp::create(builder, TypeRange(), ValueRange(), fields);
  builder.createBlock(&kernel.getRegion());
  return kernel;
}

void addArgument(KernelOp kernel, Value tensor, IRMapping &buffers,
                 SmallVectorImpl<Value> &tensors) {
  if (buffers.contains(tensor))
    return;
  buffers.map(tensor, kernel.getBody()->addArgument(
                          bufferTypeOf(tensor.getType()), kernel.getLoc()));
  tensors.push_back(tensor);
}

/// Gives the kernel an argument for each tensor that its members use.
static FailureOr<IRMapping> addArguments(KernelOp kernel,
                                         ArrayRef<ContractOp> members,
                                         SmallVectorImpl<Value> &tensors) {
  IRMapping buffers;
  for (ContractOp op : members) {
    SmallVector<Value> used = inputsOf(op);
    if (!firstOf(op) && llvm::any_of(used, [&](Value input) {
          return llvm::is_contained(members, input.getDefiningOp<ContractOp>());
        }))
      return op.emitOpError("depends on another member of its group");
    llvm::append_range(used, op.getResults());
    for (Value tensor : used)
      if (!schedule::staysOnChip(tensor, members[0], secondOf(members[0])))
        addArgument(kernel, tensor, buffers, tensors);
  }
  return buffers;
}

/// Sets what holds for all the grids of a kernel.
static void describeKernel(KernelOp kernel, ArrayRef<Member> members) {
  int64_t occupancy = std::numeric_limits<int32_t>::max();
  std::vector<Formula> assumptions;
  for (const Member &member : members) {
    const schedule::Tiling &tiling = member.tiling;
    kernel.setProducers(std::max(kernel.getProducers(), tiling.producers));
    occupancy =
        std::min(occupancy, tiling.specializesWarps ? tiling.occupancy : 1);
    if (member.contraction.variant)
      llvm::append_range(assumptions, member.assumptions());
  }
  kernel.setOccupancy(occupancy);
  kernel.setTeams(members[0].schedule.teams);
  if (!assumptions.empty())
    kernel.setAssumptionsAttr(
        getFormulasAttr(kernel.getContext(), assumptions));
}

/// `together` grids share the workgroups of this one.
static void describeLength(GridOp grid, const Member &member, size_t together) {
  if (!member.chip->hasDependentLaunch)
    return;
  // The workgroups of a programmatic dependent launch go wherever there is
  // room, and not evenly over the chip. After a long kernel that costs more
  // than the launch.
  Formula isLong = member.runsForLong(together);
  if (isLong != 1)
    grid.setShortIf((Formula(1) - isLong).str());
  // Where two workgroups fit on a unit, they may land on one while another
  // idles.
  auto kernel = grid->getParentOfType<KernelOp>();
  if (isLong == 1 && member.tiling.specializesWarps &&
      !isa<GroupOp>(grid->getParentOp()) &&
      grid.countWorkgroups() <= member.chip->computeUnits)
    kernel.setExclusive(true);
}

static void buildJoin(ImplicitLocOpBuilder builder, KernelOp kernel,
                      ArrayRef<Member> members, const IRMapping &buffers) {
  auto join = JoinOp::create(builder, TypeRange(), ValueRange());
  builder.createBlock(&join.getRegion());
  builder.setInsertionPoint(YieldOp::create(builder));
  int64_t concurrent = members[0].chip->computeUnits * kernel.getOccupancy();
  int64_t tiles = 0;
  for (const Member &member : members) {
    Size own = member.tiling.tileCount();
    tiles += own.isStatic() ? own.staticValue() : concurrent;
  }
  for (const Member &member : members) {
    ProgramBuilder program(builder, buffers, member);
    program.grid.setWorkgroups(std::min(tiles, concurrent));
    if (&member == members.begin())
      describeLength(program.grid, member, members.size());
    program.buildContraction();
  }
}

static void buildAlone(const ImplicitLocOpBuilder &builder, KernelOp kernel,
                       const Member &member, const IRMapping &buffers) {
  ProgramBuilder program(builder, buffers, member);
  if (member.tiling.producers != kernel.getProducers())
    program.grid.setMovesRegisters(false);
  describeLength(program.grid, member, 1);
  program.buildContraction();
}

/// With a workgroup for each column of the GEMM's tiles, each one meets the
/// same columns in both grids.
static void buildGather(const ImplicitLocOpBuilder &builder,
                        ArrayRef<Member> members, const IRMapping &buffers) {
  for (const Member &member : members) {
    ProgramBuilder program(builder, buffers, member);
    program.grid.setWorkgroups(members[0].tiling.counts[N].staticValue());
    program.grid.setByChiplet(false);
    if (&member == members.begin())
      describeLength(program.grid, member, 1);
    program.buildContraction();
  }
}

static void buildPair(const ImplicitLocOpBuilder &builder, const Pair &pair,
                      ArrayRef<Member> members, const IRMapping &buffers) {
  if (pair.kind == Pair::Kind::Gather)
    return buildGather(builder, members, buffers);
  bool isChain = pair.kind == Pair::Kind::Chain;
  const Member &own = isChain ? members.front() : members.back();
  ProgramBuilder program(builder, buffers, own);
  Size columnTiles =
      isChain ? ceilDiv(own.contraction.shape()[N], own.tiling.tile[N]) : 1;
  describeLength(program.grid, own, members.size() * columnTiles.staticValue());
  if (isChain)
    program.buildChain(members[1]);
  else if (pair.kind == Pair::Kind::Gated)
    program.buildGated(members[0], pair.sharedSide);
  else
    program.buildContraction();
}

static FailureOr<SmallVector<Member, 0>> planMembers(ArrayRef<ContractOp> ops,
                                                     const target::Chip &chip) {
  SmallVector<Member, 0> members;
  for (ContractOp op : ops) {
    FailureOr<Member> member = Member::plan(op, chip);
    if (failed(member))
      return failure();
    members.push_back(std::move(*member));
  }
  // Workgroups start in order, so the longest tiles go first.
  llvm::stable_sort(members, [](const Member &left, const Member &right) {
    return left.tiling.counts[K].estimate() > right.tiling.counts[K].estimate();
  });
  return members;
}

LogicalResult buildKernel(OpBuilder &outer, ArrayRef<ContractOp> ops,
                          const target::Chip &chip, StringRef name,
                          SmallVectorImpl<Value> &tensors) {
  std::optional<Pair> pair;
  if (ContractOp second = secondOf(ops[0])) {
    pair = orReport(ops[0], Pair::of(schedule::Contraction(ops[0]),
                                     schedule::Contraction(second)));
    if (!pair)
      return failure();
  }
  FailureOr<SmallVector<Member, 0>> planned =
      pair ? Member::plan(*pair, ops[0], chip) : planMembers(ops, chip);
  if (failed(planned))
    return failure();
  ArrayRef<Member> members = *planned;

  ImplicitLocOpBuilder builder(ops[0]->getLoc(), outer);
  KernelOp kernel = startKernel(builder, name);
  FailureOr<IRMapping> buffers = addArguments(kernel, ops, tensors);
  if (failed(buffers))
    return failure();
  describeKernel(kernel, members);

  if (pair) {
    buildPair(builder, *pair, members, *buffers);
  } else if (members.size() == 1) {
    buildAlone(builder, kernel, members[0], *buffers);
  } else if (!members[0].op.getGrouped() &&
             members[0].tiling.specializesWarps) {
    buildJoin(builder, kernel, members, *buffers);
  } else {
    auto group = GroupOp::create(builder, members.size());
    for (auto [member, region] : llvm::zip(members, group.getMembers())) {
      builder.createBlock(&region);
      buildAlone(builder, kernel, member, *buffers);
    }
  }
  return success();
}

} // namespace gemcut::tile
