// Checks and queries for kernels and their control flow.

#include "gemcut/Dialect/Tile/Ops.h"

using namespace mlir;

namespace gemcut::tile {

MutableOperandRange initsOf(Operation *loop) {
  if (auto grid = dyn_cast<GridOp>(loop))
    return grid.getInitsMutable();
  if (auto join = dyn_cast<JoinOp>(loop))
    return join.getInitsMutable();
  return cast<ForOp>(loop).getInitsMutable();
}

Block::BlockArgListType carriedBy(Operation *loop) {
  return loop->getRegion(0).getArguments().take_back(loop->getNumResults());
}

void YieldOp::build(OpBuilder &, OperationState &) {}

YieldOp yieldOf(Region &region) { return cast<YieldOp>(region.front().back()); }

SmallVector<Block *> programsOf(KernelOp kernel) {
  for (GroupOp group : kernel.getOps<GroupOp>())
    return llvm::map_to_vector(group.getMembers(),
                               [](Region &member) { return &member.front(); });
  return {kernel.getBody()};
}

SmallVector<GridOp, 1> gridsOf(Block &program) {
  for (RolesOp roles : program.getOps<RolesOp>())
    return gridsOf(roles.getConsumers().front());
  for (JoinOp join : program.getOps<JoinOp>())
    return gridsOf(*join.getBody());
  return llvm::to_vector<1>(program.getOps<GridOp>());
}

static LogicalResult verifySecondGrid(GridOp first, GridOp second) {
  auto isSimple = [](GridOp grid) {
    return !grid.hasDynamicCounts() && grid.getClusterSize() == 1 &&
           grid.getSlices() == 1 && !grid.getStreamK();
  };
  bool stages = second
                    .walk([](Operation *op) {
                      return isa<CopyOp, CursorOp, MmaOp>(op)
                                 ? WalkResult::interrupt()
                                 : WalkResult::advance();
                    })
                    .wasInterrupted();
  if (!isSimple(first) || !isSimple(second) || stages ||
      first.countWorkgroups() != second.countWorkgroups() ||
      first->getParentOfType<KernelOp>().getTeams() > 1)
    return second.emitOpError(
        "follows another grid, so it needs the same workgroups and no copy or "
        "mma, and neither takes dynamic counts, a cluster, slices, stream_k or "
        "teams");
  return success();
}

static LogicalResult verifyProgram(Operation *op, Block &program) {
  auto isWork = llvm::IsaPred<GridOp, JoinOp, GroupOp, RolesOp>;
  SmallVector<GridOp, 2> grids(program.getOps<GridOp>());
  bool hasSecondGrid = grids.size() == 2 && !isa<GroupOp>(op);
  if (llvm::count_if(program, isWork) != (hasSecondGrid ? 2 : 1))
    return op->emitOpError("must hold one grid, join, group or roles");
  if (hasSecondGrid && failed(verifySecondGrid(grids[0], grids[1])))
    return failure();
  for (Operation &inner : program) {
    if (!isWork(inner) && !inner.hasTrait<OpTrait::ConstantLike>() &&
        !isa<ir::PrologueOp, RingOp, MbarriersOp, FirstStageOp>(inner))
      return inner.emitOpError("must be inside a grid");
    if (isa<ir::PrologueOp>(inner) &&
        (!llvm::all_of(inner.getOperands(), llvm::IsaPred<BlockArgument>) ||
         !llvm::all_of(inner.getUsers(),
                       llvm::IsaPred<CopyOp, CursorOp, DirectOp, RecomputeOp>)))
      return inner.emitOpError("must take the kernel's buffers, and be the "
                               "source of copies or of a direct");
    if (auto roles = dyn_cast<RolesOp>(inner))
      for (Region *role : roles.getRegions())
        if (failed(verifyProgram(roles, role->front())))
          return failure();
  }
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if (!llvm::all_of(getRegion().getArgumentTypes(), llvm::IsaPred<MemRefType>))
    return emitOpError("takes only buffers");
  if (getTeams() > 2)
    return emitOpError("has one team or two");
  return verifyProgram(*this, *getBody());
}

LogicalResult GroupOp::verifyRegions() {
  if (getMembers().empty())
    return emitOpError("needs a member");
  for (Region &member : getMembers()) {
    if (failed(verifyProgram(*this, member.front())))
      return failure();
    for (GridOp grid : gridsOf(member.front()))
      if (grid.getClusterSize() > 1 || grid.getSlices() > 1 ||
          grid.getStreamK() || isa<JoinOp>(grid->getParentOp()) ||
          (grid.hasDynamicCounts() && grid.getPersistent()))
        return grid.emitOpError(
            "takes no cluster, slices, stream_k or join in a group, and with "
            "dynamic counts it cannot be persistent there");
  }
  return success();
}

/// The body takes `indices` numbers, and then what the loop carries.
static LogicalResult verifyLoop(Operation *loop, unsigned indices) {
  Region &body = loop->getRegion(0);
  SmallVector<Type> expected(indices, IndexType::get(loop->getContext()));
  llvm::append_range(expected, loop->getResultTypes());
  if (!llvm::equal(body.getArgumentTypes(), expected))
    return loop->emitOpError("needs a body that takes (") << expected << ")";
  if (!llvm::equal(OperandRange(initsOf(loop)).getTypes(),
                   loop->getResultTypes()) ||
      !llvm::equal(yieldOf(body).getOperandTypes(), loop->getResultTypes()))
    return loop->emitOpError("must yield the types that it carries");
  for (Type type : loop->getResultTypes())
    if (!isa<IndexType, RegistersType, StageType, CursorType, FetchedType,
             FragmentType>(type))
      return loop->emitOpError("cannot carry ") << type;
  return success();
}

LogicalResult JoinOp::verifyRegions() {
  SmallVector<GridOp, 1> grids = gridsOf(*getBody());
  if (!isa<KernelOp, RolesOp>((*this)->getParentOp()) || grids.empty() ||
      grids.size() + 1 != getBody()->getOperations().size())
    return emitOpError("must be at the top of a kernel, and hold only grids");
  for (GridOp grid : grids)
    if (!grid.getWorkgroups() ||
        grid.getWorkgroups() != grids[0].getWorkgroups() ||
        !grid.getPersistent() || grid.getClusterSize() > 1 ||
        grid.getSlices() > 1 || grid.getStreamK() || grid.getSizes())
      return grid.emitOpError(
          "must be persistent with the workgroups of the others that it joins, "
          "and takes no cluster, slices, stream_k or sizes");
  return verifyLoop(*this, 0);
}

ir::Size GridOp::countWork() {
  return countTiles() * (getSlices() * getKCluster() / countLaunchRows());
}

int64_t GridOp::countWorkgroups() {
  return getWorkgroups().value_or(hasDynamicCounts()
                                      ? std::numeric_limits<int32_t>::max()
                                      : countWork().coefficient());
}

bool GridOp::revisits() {
  if (getStreamK() || isa<JoinOp>((*this)->getParentOp()))
    return true;
  return hasDynamicCounts()
             ? getPersistent() && getKCluster() == 1 && !getRowCluster()
             : countWorkgroups() < countWork().coefficient();
}

bool GridOp::addsSlices() {
  return getSlices() > 1 &&
         llvm::any_of(getOps<ReduceKOp>(), [](ReduceKOp reduce) {
           return bool(reduce.getPartials());
         });
}

static LogicalResult verifyCounts(GridOp grid) {
  ArrayRef<ir::Size> tiles = grid.getTiles().getValue();
  constexpr int64_t most = int64_t{1} << 30;
  int64_t work = grid.getSlices() * grid.getKCluster();
  auto isTooMany = [&](const ir::Size &count) {
    return count.coefficient() < 1 || count.coefficient() > most ||
           work > most || (work *= count.coefficient()) > most;
  };
  if (tiles.size() != 3 || llvm::any_of(tiles, isTooMany) ||
      *llvm::max_element(grid.getShape()) > 1 << 22)
    return grid.emitOpError("needs three positive numbers of tiles, of at most "
                            "2^30 together, and sizes of at most 2^22");
  if (std::optional<ir::SizesAttr> steps = grid.getSteps();
      steps &&
      (steps->getValue().size() != 1 || grid.countSteps().coefficient() < 1 ||
       grid.countSteps().coefficient() > most))
    return grid.emitOpError("needs one number of steps, from 1 to 2^30");
  int64_t parts = grid.getSlices() * grid.getKCluster();
  if (ir::Size steps = grid.countSteps();
      (parts > 1 || grid.getStreamK()) && steps.isStatic() &&
      llvm::divideCeilSigned(steps.coefficient(), parts) * (parts - 1) >=
          steps.coefficient())
    return grid.emitOpError("has slices with no step along k");
  return success();
}

static LogicalResult verifyWorkgroups(GridOp grid) {
  int64_t workgroups = grid.countWorkgroups();
  if (grid.getCluster() > 2 || grid.getKCluster() > 8 ||
      (grid.getCluster() > 1 && grid.getKCluster() > 1))
    return grid.emitOpError("has a cluster of at most 2, or a k_cluster of at "
                            "most 8");
  if (!grid.getTiles().getValue()[1].isMultipleOf(grid.getCluster()) ||
      (grid.getCluster() > 1 && workgroups % grid.getCluster() != 0))
    return grid.emitOpError("must launch whole clusters");
  if (ir::Size across = grid.getTiles().getValue()[2];
      grid.getRowCluster() &&
      (!across.isStatic() || across.staticValue() < 2 ||
       across.staticValue() > 8 || grid.getCluster() > 1 ||
       grid.getKCluster() > 1 || grid.getSlices() > 1 || grid.getGroup() > 1 ||
       grid.getByChiplet() || grid.getSizes() || grid.revisits()))
    return grid.emitOpError(
        "needs 2 to 8 tiles along the columns for a row_cluster, a workgroup "
        "for each, and no other cluster, slices, order of tiles or sizes");
  if (grid.getStreamK())
    return grid.getPersistent() && !grid.hasDynamicCounts() &&
                   grid.countSteps().isStatic() && grid.getSlices() == 1 &&
                   grid.getKCluster() == 1 && !grid.getSizes()
               ? success()
               : grid.emitOpError("needs persistent workgroups and static "
                                  "counts for stream_k, and no other split");
  if (grid.hasDynamicCounts())
    return grid.revisits() || workgroups == std::numeric_limits<int32_t>::max()
               ? success()
               : grid.emitOpError("must be persistent to bound its workgroups, "
                                  "as its counts are dynamic");
  if (grid.getKCluster() > 1 && grid.revisits())
    return grid.emitOpError("needs one k_cluster for each tile and slice");
  if (workgroups > grid.countWork().coefficient() &&
      !isa<JoinOp>(grid->getParentOp()))
    return grid.emitOpError("has more workgroups than it can use");
  return success();
}

LogicalResult GridOp::verifyRegions() {
  if (!isa<KernelOp, GroupOp, JoinOp, RolesOp>((*this)->getParentOp()))
    return emitOpError("must be at the top of a kernel");
  if (failed(verifyCounts(*this)) || failed(verifyWorkgroups(*this)))
    return failure();
  if (getSnakes() && (getClusterSize() > 1 || getStreamK() ||
                      isa<JoinOp>((*this)->getParentOp())))
    return emitOpError("snakes only with no cluster, stream_k or join");
  if (getProducerRegisters() % 8 != 0 || getProducerRegisters() < 24 ||
      getProducerRegisters() > 96)
    return emitOpError("leaves its producers 24 to 96 registers, in eights");
  if (getSizes() && (getSlices() > 1 || !getRoom()))
    return emitOpError("needs room for its sizes, and no slices");
  if (std::optional<std::string> fault = findLimitsFault(
          getLimits(), getSizes(), getRoom() ? getRoom()->front() : 1))
    return emitOpError(*fault);
  return verifyLoop(*this, getSteps() ? 6 : 3);
}

void GridOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  for (auto [argument, name] :
       llvm::zip(region.getArguments().drop_back(getNumResults()),
                 std::array{"batch", "row", "col", "slice", "k", "steps"}))
    setName(argument, name);
}

LogicalResult ForOp::verifyRegions() { return verifyLoop(*this, 1); }

void ForOp::getAsmBlockArgumentNames(Region &region,
                                     OpAsmSetValueNameFn setName) {
  for (BlockArgument argument : region.getArguments()) {
    Type type = argument.getType();
    setName(argument, type.isIndex() ? "at"
                      : isa<RegistersType>(type)
                          ? "partial"
                          : type.getAbstractType().getName().split('.').second);
  }
}

LogicalResult IfOp::verifyRegions() {
  if (!llvm::equal(yieldOf(getRegion()).getOperandTypes(), getResultTypes()))
    return emitOpError("must yield the types of its results");
  if (getOtherwise().empty()
          ? !llvm::all_of(getResultTypes(), llvm::IsaPred<FetchedType>)
          : !llvm::equal(getOtherwise().getTypes(), getResultTypes()))
    return emitOpError("gives fetched tiles, or tiles in registers that each "
                       "have a value for otherwise");
  return success();
}

/// What holds otherwise has the types of the results, which come later.
ParseResult IfOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::UnresolvedOperand condition;
  SmallVector<OpAsmParser::UnresolvedOperand> otherwise;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseOperand(condition) ||
      (succeeded(parser.parseOptionalKeyword("otherwise")) &&
       parser.parseOperandList(otherwise, AsmParser::Delimiter::Paren)) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      (succeeded(parser.parseOptionalArrow()) &&
       parser.parseTypeList(state.types)) ||
      parser.resolveOperand(condition, parser.getBuilder().getI1Type(),
                            state.operands) ||
      (!otherwise.empty() &&
       parser.resolveOperands(otherwise, state.types, start, state.operands)) ||
      parser.parseRegion(*state.addRegion()))
    return failure();
  ensureTerminator(*state.regions[0], parser.getBuilder(), state.location);
  return success();
}

void IfOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getCondition();
  if (!getOtherwise().empty())
    printer << " otherwise(" << getOtherwise() << ')';
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  if (getNumResults() > 0)
    printer << " -> " << getResultTypes();
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/getNumResults() > 0);
}

LogicalResult AnyOp::verify() {
  if (!getSource().getType().getElementType().isInteger(1))
    return emitOpError("takes elements of i1");
  return success();
}

} // namespace gemcut::tile
