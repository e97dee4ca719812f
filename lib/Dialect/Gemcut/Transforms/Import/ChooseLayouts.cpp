// Layout propagation. An op that reads a tensor in another order is rebuilt in
// that order, and a transpose behind it gives the old result to the rest. The
// next such op looks through the transpose, so only the last ones stay.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Contents.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut {
#define GEN_PASS_DEF_CHOOSELAYOUTS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using linalg::GenericOp;
using linalg::LinalgOp;

namespace gemcut {
namespace {

/// The dimensions of a tensor as they lie in memory, outermost first.
using Order = SmallVector<int64_t>;

RankedTensorType typeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

RankedTensorType permuted(RankedTensorType type, const Order &order) {
  return type.clone(applyPermutation(type.getShape(), order));
}

/// In which dimension `inner` comes last.
Order withLast(Value tensor, int64_t inner) {
  Order order = llvm::to_vector(llvm::seq(typeOf(tensor).getRank()));
  std::rotate(order.begin() + inner, order.begin() + inner + 1, order.end());
  return order;
}

bool isChannelsFirst(Operation *op) {
  using namespace linalg;
  if (auto conv = dyn_cast<ir::ConvOp>(op))
    return conv.getDirection() != ir::Direction::BackwardWeight &&
           conv.getXLayout().starts_with("nc") &&
           conv.getYLayout().starts_with("nk") &&
           !conv.getWLayout().contains('g');
  return isa<Conv1DNcwFcwOp, Conv2DNchwFchwOp, Conv3DNcdhwFcdhwOp,
             DepthwiseConv1DNcwCwOp, DepthwiseConv2DNchwChwOp,
             DepthwiseConv3DNcdhwCdhwOp>(op);
}

/// Null unless `tensor` is a constant, which may have been reshaped.
Value permuteConstant(OpBuilder &builder, Value tensor, const Order &order) {
  RankedTensorType type = typeOf(tensor);
  while (tensor.getDefiningOp() && views::isReshape(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  std::optional<Contents> contents = Contents::of(tensor);
  if (!contents || !type.hasStaticShape() || !views::isPlain(tensor))
    return {};
  RankedTensorType result = permuted(type, order);
  auto [elements, bytes] = createResource(result, contents->name() + ".folded");
  int64_t width = ir::elementBytesOf(type), from = 0;
  Order strides = applyPermutation(computeStrides(type.getShape()), order),
        digits(order.size());
  ArrayRef<int64_t> shape = result.getShape();
  for (char *to = bytes.begin(); to != bytes.end(); to += width) {
    std::memcpy(to, contents->bytes().data() + from * width, width);
    for (size_t i = digits.size(); i-- > 0; digits[i] = 0) {
      from += strides[i];
      if (++digits[i] < shape[i])
        break;
      from -= strides[i] * shape[i];
    }
  }
  return arith::ConstantOp::create(builder, tensor.getLoc(), elements);
}

class Propagation {
public:
  explicit Propagation(Block &block)
      : builder(block.getParentOp()->getLoc(), block.getParentOp()) {}

  void visit(Operation *op);

private:
  struct Stored {
    Value tensor;
    Order order;
  };

  Value transpose(Value tensor, const Order &order);
  /// `tensor` in that order.
  Value storedAs(Value tensor, const Order &order);
  /// The order of the first of `tensors` that has one.
  std::optional<Order> firstOrderIn(ValueRange tensors) const;
  void replace(Value result, Value tensor, const Order &order);

  std::optional<Order> orderOfLoops(LinalgOp op) const;
  void visitLinalg(LinalgOp op);
  void visitConv(ir::ConvOp op);
  Value rebuild(Operation *op, const Order &order);

  ImplicitLocOpBuilder builder;
  /// By the results of the transposes that restore them.
  DenseMap<Value, Stored> stored;
};

Value Propagation::transpose(Value tensor, const Order &order) {
  Value init = tensor::EmptyOp::create(
      builder,
      applyPermutation(tensor::getMixedSizes(builder, builder.getLoc(), tensor),
                       order),
      typeOf(tensor).getElementType());
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return init;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return linalg::FillOp::create(builder, fill.getInputs(), init).getResult(0);
  return linalg::TransposeOp::create(builder, tensor, init, order)
      ->getResult(0);
}

Value Propagation::storedAs(Value tensor, const Order &order) {
  auto found = stored.find(tensor);
  return found != stored.end() && found->second.order == order
             ? found->second.tensor
             : transpose(tensor, order);
}

std::optional<Order> Propagation::firstOrderIn(ValueRange tensors) const {
  for (Value tensor : tensors)
    if (auto found = stored.find(tensor); found != stored.end())
      return found->second.order;
  return std::nullopt;
}

void Propagation::replace(Value result, Value tensor, const Order &order) {
  Value restored = transpose(tensor, invertPermutationVector(order));
  result.replaceAllUsesWith(restored);
  stored[restored] = {tensor, order};
}

/// The order for the result of `op`: that in which its first stored input lies.
std::optional<Order> Propagation::orderOfLoops(LinalgOp op) const {
  Value result = op->getResult(0);
  int64_t rank = typeOf(result).getRank();
  if (isChannelsFirst(op))
    return withLast(result, 1);
  AffineMap written = op.getIndexingMapMatchingResult(op->getResult(0));
  SmallVector<Value> inputs = op.getDpsInputs();
  for (auto extract : op.getBlock()->getOps<tensor::ExtractOp>())
    inputs.push_back(extract.getTensor());
  for (auto [number, input] : llvm::enumerate(inputs)) {
    std::optional<Order> order = firstOrderIn(input);
    if (!order || std::ssize(*order) != rank)
      continue;
    // A window or a lookup keeps each dimension in its place.
    if (std::cmp_greater_equal(number, op.getNumDpsInputs()))
      return order;
    AffineMap read = op.getIndexingMapsArray()[number];
    if (!read.isProjectedPermutation(/*allowZeroInResults=*/true))
      return order;
    if (!read.isPermutation() || !written.isPermutation())
      continue;
    for (int64_t &dimension : *order)
      dimension = written.getResultPosition(read.getResult(dimension)).value();
    return order;
  }
  return std::nullopt;
}

void Propagation::visitLinalg(LinalgOp op) {
  // The function itself may have had the channels last, as for a linear layer.
  if (auto own = dyn_cast<linalg::TransposeOp>(*op);
      own && own.getPermutation().size() > 2 &&
      !stored.contains(own.getInput())) {
    Order order = invertPermutationVector(own.getPermutation());
    if (order == withLast(own.getInput(), 1))
      stored[op->getResult(0)] = {own.getInput(), order};
    return;
  }
  bool isConvolution = isChannelsFirst(op);
  auto extracts = op.getBlock()->getOps<tensor::ExtractOp>();
  if (!isConvolution && !firstOrderIn(op.getDpsInputs()) &&
      llvm::none_of(extracts, [&](tensor::ExtractOp extract) {
        return stored.contains(extract.getTensor());
      }))
    return;
  std::optional<Order> order = orderOfLoops(op);
  // An update of an argument in place keeps the caller's order.
  if (order && (isIdentityPermutation(*order) ||
                (isa<BlockArgument>(op.getDpsInits()[0]) && !isConvolution)))
    order.reset();

  SmallVector<Value> operands = op->getOperands();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto use = [&](size_t number, Value tensor, const Order &own) {
    operands[number] = tensor;
    maps[number] = AffineMap::get(
        op.getNumLoops(), 0, applyPermutation(maps[number].getResults(), own),
        op.getContext());
  };
  for (auto [number, input] : llvm::enumerate(op.getDpsInputs()))
    if (auto found = stored.find(input); found != stored.end())
      use(number, found->second.tensor, found->second.order);
  if (isConvolution) {
    // A depthwise filter has no dimension for the output's channels.
    bool isDepthwise =
        typeOf(operands[1]).getRank() < typeOf(operands[0]).getRank();
    Order taps = withLast(operands[1], isDepthwise ? 0 : 1);
    if (Value filter = permuteConstant(builder, operands[1], taps))
      use(1, filter, taps);
  }
  if (order)
    use(operands.size() - 1, storedAs(operands.back(), *order), *order);

  auto copy = GenericOp::create(builder, operands.back().getType(),
                                ArrayRef(operands).drop_back(), operands.back(),
                                maps, op.getIteratorTypesArray());
  copy.getRegion().takeBody(op->getRegion(0));
  for (auto extract : copy.getBody()->getOps<tensor::ExtractOp>()) {
    auto found = stored.find(extract.getTensor());
    if (found == stored.end())
      continue;
    extract.getIndicesMutable().assign(applyPermutation(
        SmallVector<Value>(extract.getIndices()), found->second.order));
    extract.getTensorMutable().set(found->second.tensor);
  }
  if (order)
    replace(op->getResult(0), copy.getResult(0), *order);
  else
    op->replaceAllUsesWith(copy);
  op->erase();
}

void Propagation::visitConv(ir::ConvOp op) {
  bool givesX = op.getDirection() == ir::Direction::BackwardData;
  auto reorder = [&](StringRef name, const Order &order) {
    StringRef letters = op->getAttrOfType<StringAttr>(name);
    SmallVector<char> moved =
        applyPermutation(ArrayRef(letters.data(), letters.size()), order);
    op->setAttr(name,
                builder.getStringAttr(StringRef(moved.data(), moved.size())));
  };
  Order order = withLast(op, 1);
  if (firstOrderIn(op.getLhs()) == order) {
    op.getLhsMutable().set(storedAs(op.getLhs(), order));
    reorder(givesX ? "y_layout" : "x_layout", order);
  }
  Order taps =
      withLast(op.getRhs(),
               static_cast<int64_t>(op.getWLayout().find(givesX ? 'k' : 'c')));
  if (Value filter = permuteConstant(builder, op.getRhs(), taps)) {
    op.getRhsMutable().set(filter);
    reorder("w_layout", taps);
  }
  reorder(givesX ? "x_layout" : "y_layout", order);
  Operation *copy = builder.clone(*op);
  copy->getResult(0).setType(permuted(op.getType(), order));
  replace(op, copy->getResult(0), order);
  op.erase();
}

/// Null for an op that cannot take another order.
Value Propagation::rebuild(Operation *op, const Order &order) {
  RankedTensorType type = permuted(typeOf(op->getResult(0)), order);
  auto moved = [&](const SmallVector<OpFoldResult> &numbers) {
    return applyPermutation(numbers, order);
  };
  auto storedAll = [&](ValueRange tensors) {
    return llvm::map_to_vector(tensors,
                               [&](Value x) { return storedAs(x, order); });
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tensor::PadOp pad) -> Value {
        Value padding = pad.getConstantPaddingValue();
        if (!padding || padding.getParentBlock() == pad.getBody())
          return {};
        return tensor::PadOp::create(
            builder, type, storedAs(pad.getSource(), order),
            moved(pad.getMixedLowPad()), moved(pad.getMixedHighPad()), padding);
      })
      .Case([&](tensor::ConcatOp concat) {
        return tensor::ConcatOp::create(
            builder, type, invertPermutationVector(order)[concat.getDim()],
            storedAll(concat.getInputs()));
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        return tensor::ExtractSliceOp::create(
            builder, type, storedAs(slice.getSource(), order),
            moved(slice.getMixedOffsets()), moved(slice.getMixedSizes()),
            moved(slice.getMixedStrides()));
      })
      .Case([&](tensor::CastOp cast) {
        return tensor::CastOp::create(builder, type,
                                      storedAs(cast.getSource(), order));
      })
      .Default(Value());
}

void Propagation::visit(Operation *op) {
  auto isPacked = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() : !isa<ShapedType>(type);
  };
  if (op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResultTypes()[0]) ||
      !llvm::all_of(op->getOperandTypes(), isPacked) ||
      !isPacked(op->getResultTypes()[0]))
    return;
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  if (auto structured = dyn_cast<LinalgOp>(op)) {
    // The bodies of these have no argument for their init.
    if (!isa<linalg::MapOp, linalg::FillOp>(op))
      visitLinalg(structured);
  } else if (isChannelsFirst(op)) {
    visitConv(cast<ir::ConvOp>(op));
  } else if (std::optional<Order> order = firstOrderIn(op->getOperands());
             order &&
             typeOf(op->getResult(0)).getRank() == std::ssize(*order)) {
    if (Value rebuilt = rebuild(op, *order))
      replace(op->getResult(0), rebuilt, *order);
  }
}

struct ChooseLayoutsPass : impl::ChooseLayoutsBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [](Block &block) {
          auto ops = llvm::to_vector(llvm::make_pointer_range(block));
          // Alone, a convolution takes its tensors as they lie for less.
          if (llvm::count_if(ops, isChannelsFirst) < 2 ||
              llvm::none_of(ops, llvm::IsaPred<LinalgOp>))
            return success();
          Propagation propagation(block);
          for (Operation *op : ops)
            propagation.visit(op);
          views::eraseDeadOps(block);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
