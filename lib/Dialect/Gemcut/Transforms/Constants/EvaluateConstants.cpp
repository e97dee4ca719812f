// Constant folding for whole contractions.

#include "Interpreter.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Contents.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace gemcut {
#define GEN_PASS_DEF_EVALUATECONSTANTS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut;
using namespace gemcut::ir;
using gemcut::constants::Lanes;

namespace {

/// Gives the offsets of a static view's elements, in order.
class Walk {
public:
  static constexpr int64_t masked = std::numeric_limits<int64_t>::min();

  explicit Walk(const View &whole) {
    View view = whole.flattened();
    sums = {view.originOffset().staticValue()};
    for (unsigned digit : llvm::reverse(llvm::seq(view.numDigits())))
      digits.push_back({view.extent(digit).staticValue(),
                        {view.strideOf(digit).staticValue()}});
    for (const Axis &axis : view.axes) {
      if (!view.needsCheck(axis))
        continue;
      sums.push_back(axis.offset.staticValue());
      bounds.push_back(axis.size.staticValue());
      for (auto [digit, step] :
           llvm::zip(digits, llvm::reverse(axis.coefficients)))
        digit.steps.push_back(step.staticValue());
    }
  }

  void next(MutableArrayRef<int64_t> offsets) {
    for (int64_t &offset : offsets) {
      offset = sums[0];
      for (size_t i = 0; i < bounds.size(); ++i)
        offset = sums[i + 1] < 0 || sums[i + 1] >= bounds[i] ? masked : offset;
      for (Digit &digit : digits) {
        int64_t move = ++digit.value < digit.extent ? 1 : 1 - digit.extent;
        for (size_t i = 0; i < sums.size(); ++i)
          sums[i] += move * digit.steps[i];
        if (move == 1)
          break;
        digit.value = 0;
      }
    }
  }

private:
  struct Digit {
    int64_t extent;
    /// One for each of `sums`.
    Integers steps;
    int64_t value = 0;
  };
  /// Innermost first.
  SmallVector<Digit, 0> digits;
  /// The offset, and then each coordinate that has one of the `bounds`.
  Integers sums, bounds;
};

/// The elements of a tensor on the host.
template <typename Byte>
struct Memory {
  /// Gives `access` a zero of the unsigned type that is as wide as an element.
  void withWord(auto access) const {
    width == 1   ? access(uint8_t())
    : width == 2 ? access(uint16_t())
    : width == 4 ? access(uint32_t())
                 : access(uint64_t());
  }
  bool holds(int64_t offset) const { return offset >= 0 && offset < count; }

  void load(ArrayRef<int64_t> offsets, Lanes &lanes) const {
    withWord([&](auto zero) {
      for (auto [offset, lane] : llvm::zip(offsets, lanes)) {
        auto word = zero;
        if (holds(offset))
          std::memcpy(&word, bytes + offset * sizeof word, sizeof word);
        lane = word;
      }
    });
  }
  void store(ArrayRef<int64_t> offsets, const Lanes &lanes) const {
    withWord([&](auto word) {
      for (auto [offset, lane] : llvm::zip(offsets, lanes))
        if (word = lane; holds(offset))
          std::memcpy(bytes + offset * sizeof word, &word, sizeof word);
    });
  }

  Byte *bytes;
  int64_t width, count;
};

template <typename Byte>
Memory<Byte> memoryOf(Value tensor, Byte *bytes) {
  return {bytes, elementBytesOf(tensor.getType()),
          spanOf(tensor.getType()).staticValue()};
}

/// Runs a contraction of no operands.
void evaluate(ContractOp op, ArrayRef<Memory<const char>> inputs,
              ArrayRef<Memory<char>> outputs) {
  constexpr int64_t lanesAtOnce = 1024;
  Block &body = op.getEpilogue().front();
  SmallVector<View, 2> written = viewsIn(op.getViews());
  SmallVector<View, 2> read = viewsIn(op.getExtraViewsAttr());
  std::vector<Walk> reads(read.begin(), read.end()),
      writes(written.begin(), written.end());
  auto steps =
      llvm::map_to_vector(body.without_terminator(), constants::interpret);
  std::unordered_map<void *, Lanes> values;
  auto lanesOf = [&](Value scalar) { return &values[scalar.getImpl()]; };
  SmallVector<std::vector<int64_t>> places(inputs.size());

  int64_t total = productOf(written[0].sizes()).staticValue();
  for (int64_t done = 0; done < total; done += lanesAtOnce) {
    size_t count = std::min(lanesAtOnce, total - done);
    for (auto [walk, memory, offsets, element] :
         llvm::zip(reads, inputs, places, body.getArguments().drop_front())) {
      offsets.resize(count);
      walk.next(offsets);
      lanesOf(element)->resize(count);
      memory.load(offsets, *lanesOf(element));
    }
    std::vector<int64_t> offsets(count);
    for (auto [scalar, step] : llvm::zip(body.without_terminator(), steps)) {
      Lanes &result = *lanesOf(scalar.getResult(0));
      result.resize(count);
      if (auto lookup = dyn_cast<LookupOp>(scalar)) {
        unsigned number =
            cast<BlockArgument>(lookup.getElement()).getArgNumber() - 1;
        for (auto [offset, place, further] :
             llvm::zip(offsets, places[number], *lanesOf(lookup.getOffset())))
          offset = static_cast<int64_t>(place + further);
        inputs[number].load(offsets, result);
      } else if (isa<ColumnOp>(scalar)) {
        for (auto [number, lane] : llvm::enumerate(result))
          lane = (done + number) % written[0].size(Cols).staticValue();
      } else {
        step(llvm::map_to_vector<3>(
                 scalar.getOperands(),
                 [&](Value x) -> const Lanes * { return lanesOf(x); }),
             result);
      }
    }
    for (auto [walk, memory, scalar] :
         llvm::zip(writes, outputs, body.back().getOperands())) {
      walk.next(offsets);
      memory.store(offsets, *lanesOf(scalar));
    }
  }
}

bool canEvaluate(Operation *any) {
  auto op = dyn_cast<ContractOp>(any);
  if (!op)
    return isa<ReinterpretOp>(any);
  Block &body = op.getEpilogue().front();
  auto isStatic = [](ArrayAttr views) {
    return llvm::all_of(viewsIn(views), std::mem_fn(&View::isStatic));
  };
  return op.getInputs().empty() && !op.getFoldsAttr() && !op.getSizes() &&
         !firstOf(op) && hasStaticShapes(op) && isStatic(op.getViews()) &&
         isStatic(op.getExtraViewsAttr()) && body.getArgument(0).use_empty() &&
         llvm::all_of(body.without_terminator(), [](Operation &step) {
           return isa<LookupOp, ColumnOp>(step) || constants::interpret(step);
         });
}

class Evaluation {
public:
  explicit Evaluation(Block &block) : block(block) {}
  void run();

private:
  void findKnown();
  bool isWorthStoring(Value tensor) const;
  void compute(Operation *op);

  Block &block;
  /// For each tensor that the host can compute: the bytes of the constants that
  /// it follows from, at most. A plain fill has none.
  DenseMap<Value, int64_t> sourceBytes;
  DenseMap<Value, ElementsAttr> computed;
};

int64_t bytesIn(Value tensor) {
  return spanOf(tensor.getType()).staticValue() *
         elementBytesOf(tensor.getType());
}

void Evaluation::findKnown() {
  auto isKnown = [&](Value tensor) { return sourceBytes.contains(tensor); };
  for (Operation &op : block) {
    if (ElementsAttr elements; matchPattern(&op, m_Constant(&elements))) {
      if (Contents::findFault(elements))
        continue;
      computed[op.getResult(0)] = elements;
      sourceBytes[op.getResult(0)] = bytesIn(op.getResult(0));
    } else if (llvm::all_of(op.getOperands(), isKnown) && canEvaluate(&op)) {
      int64_t bytes =
          op.getNumRegions() && readsPositions(op.getRegion(0).front());
      for (Value operand : op.getOperands())
        bytes = std::min(bytes + sourceBytes[operand], int64_t{1} << 56);
      for (Value result : op.getResults())
        sourceBytes[result] = bytes;
    }
  }
}

bool Evaluation::isWorthStoring(Value tensor) const {
  constexpr int64_t smallBytes = 16 << 20, largestGrowth = 4;
  int64_t source = sourceBytes.lookup(tensor);
  return source > 0 && !matchPattern(tensor, m_Constant()) &&
         bytesIn(tensor) <= std::max(smallBytes, largestGrowth * source);
}

void Evaluation::compute(Operation *op) {
  auto sources = llvm::map_to_vector<0>(
      op->getOperands(), [&](Value x) { return Contents(computed.at(x)); });
  StringRef name = sources.empty() ? "positions" : sources[0].name();
  SmallVector<Memory<char>> outputs;
  auto contraction = dyn_cast<ContractOp>(op);
  size_t read = contraction ? contraction.getEpilogueOperands().size() : 0;
  for (auto [number, result] : llvm::enumerate(op->getResults())) {
    auto [elements, bytes] =
        createResource(cast<ShapedType>(result.getType()),
                       name.substr(0, name.find(".folded")) + ".folded");
    // What it writes into, or reinterprets.
    if (read + number < sources.size())
      llvm::copy(sources[read + number].bytes(), bytes.begin());
    computed[result] = elements;
    outputs.push_back(memoryOf(result, bytes.data()));
  }
  if (!contraction)
    return;
  SmallVector<Memory<const char>> inputs;
  for (auto [tensor, source] :
       llvm::zip(contraction.getEpilogueOperands(), sources))
    inputs.push_back(memoryOf(tensor, source.bytes().data()));
  evaluate(contraction, inputs, outputs);
}

void Evaluation::run() {
  findKnown();
  // A tensor that is returned or overwritten still needs its kernel.
  DenseSet<Value> launched, needed;
  SmallVector<OpOperand *> replaced;
  for (Operation &op : llvm::reverse(block)) {
    auto givesOneOf = [&](const DenseSet<Value> &values) {
      return llvm::any_of(op.getResults(),
                          [&](Value x) { return values.contains(x); });
    };
    if (givesOneOf(needed))
      needed.insert_range(op.getOperands());
    bool returns = &op == &block.back();
    if (!returns && !givesOneOf(launched))
      continue;
    auto contraction = dyn_cast<ContractOp>(op);
    for (OpOperand &use : op.getOpOperands()) {
      bool isRead =
          !returns && !(contraction &&
                        llvm::is_contained(contraction.getInto(), use.get()));
      bool isReplaced = isRead && isWorthStoring(use.get());
      (isReplaced ? needed : launched).insert(use.get());
      if (isReplaced)
        replaced.push_back(&use);
    }
  }
  if (replaced.empty())
    return;

  for (Operation &op : block)
    if (llvm::any_of(op.getResults(), [&](Value x) {
          return needed.contains(x) && !computed.contains(x);
        }))
      compute(&op);
  DenseMap<Value, Value> constants;
  OpBuilder builder = OpBuilder::atBlockBegin(&block);
  for (OpOperand *use : llvm::reverse(replaced)) {
    Value &constant = constants[use->get()];
    if (!constant)
      constant = arith::ConstantOp::create(builder, use->get().getLoc(),
                                           computed.at(use->get()));
    use->set(constant);
  }
  views::eraseDeadOps(block);
}

struct EvaluateConstantsPass
    : gemcut::impl::EvaluateConstantsBase<EvaluateConstantsPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [](Block &block) {
          Evaluation(block).run();
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
