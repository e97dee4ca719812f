#include "Kernel.h"

#include "Target/NVIDIA/Lowering/Instructions.h"

#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Registers Registers::ofFragments(Type type, Values fragments) {
  Registers tile;
  tile.type = cast<tile::RegistersType>(type);
  tile.parts = std::move(fragments);
  return tile;
}

Registers Registers::ofRuns(Kernel &kernel, Type type, Values runs) {
  Registers tile = ofFragments(type, std::move(runs));
  tile.starts = &kernel.runStarts(tile.type.getLayout());
  tile.run = tile.type.getLayout().getRun();
  assert(tile.parts.size() == tile.starts->size() && "one value for each run");
  // LLVM 22 miscompiles some arithmetic on vectors of one element for AMDGPU.
  if (tile.run.length == 1)
    for (Value &part : tile.parts)
      part = kernel.e.elementsOf(part)[0];
  return tile;
}

Registers Registers::ofPoints(Kernel &kernel, Type type,
                              function_ref<Value(const Triple &)> at) {
  tile::LayoutAttr layout = cast<tile::RegistersType>(type).getLayout();
  tile::Run run = layout.getRun();
  Values runs;
  for (Triple point : kernel.runStarts(layout)) {
    Values elements;
    for (; llvm::size(elements) < run.length; ++point[run.direction])
      elements.push_back(at(point));
    runs.push_back(llvm::all_equal(elements) ? elements[0]
                                             : kernel.e.gather(elements));
  }
  return ofRuns(kernel, type, std::move(runs));
}

Registers Registers::ofElements(Kernel &kernel, Type type,
                                ValueRange elements) {
  ArrayRef<tile::Mode> modes =
      cast<tile::RegistersType>(type).getLayout().getValues();
  return ofPoints(kernel, type, [&](const Triple &point) {
    int64_t number = 0;
    for (const tile::Mode &mode : llvm::reverse(modes))
      number =
          number * mode.size + point[mode.group()] / mode.stride % mode.size;
    return elements[number];
  });
}

Values Registers::traded(Kernel &kernel, Values fragments) const {
  int64_t bit = type.getLayout().getTraded();
  if (bit == 0 || llvm::all_equal(fragments))
    return fragments;
  Value hasTraded = kernel.e.equal(kernel.thread / bit % 2, 1);
  Values result;
  for (auto [number, own] : llvm::enumerate(fragments))
    result.push_back(arith::SelectOp::create(kernel.e, hasTraded,
                                             fragments[number ^ 1], own));
  return result;
}

Values Registers::elements(Kernel &kernel) const {
  Values all;
  if (starts) {
    ArrayRef<tile::Mode> modes = type.getLayout().getValues();
    for (int64_t value : llvm::seq(tile::countOf(modes)))
      all.push_back(at(kernel.e, tile::offsetOf(modes, value)));
    return all;
  }
  for (Value fragment : parts)
    kernel.machine->settle(fragment);
  for (Value fragment : traded(kernel, parts))
    all.append(kernel.e.elementsOf(fragment));
  return all;
}

Registers Registers::asRuns(Kernel &kernel) const {
  return starts ? *this : ofElements(kernel, type, elements(kernel));
}

Values Registers::fragments(Kernel &kernel) const {
  if (!starts)
    return parts;
  tile::LayoutAttr layout = type.getLayout();
  int64_t size = layout.getFragment(), count = layout.countValues() / size;
  Type element = type.getElementType();
  bool isAsync = tile::isWarpGroupLayout(layout, kernel.chip);
  if (isZero && !isAsync)
    return Values(count, kernel.e.zero(VectorType::get({size}, element)));
  hopper::Instructions hopper(kernel);
  Values all = isZero ? Values() : elements(kernel), result;
  for (int64_t number : llvm::seq(count)) {
    if (isZero) {
      result.push_back(hopper.zeroFragment(element, size));
      continue;
    }
    ValueRange own = ValueRange(all).slice(number * size, size);
    result.push_back(isAsync ? hopper.fragmentOf(hopper.beforeMmas(own))
                             : kernel.e.gather(own));
  }
  return traded(kernel, result);
}

/// Broadcasts along each size of one.
static Triple within(Triple point, const Triple &shape) {
  for (Group group : allGroups)
    point[group] = shape[group] == 1 ? 0 : point[group];
  return point;
}

Value Registers::at(Emitter &e, Triple point) const {
  point = within(point, type.getShape());
  int64_t inRun = point[run.direction] % run.length;
  point[run.direction] -= inRun;
  const Triple *start = llvm::lower_bound(*starts, point);
  assert(start != starts->end() && *start == point && "another thread has it");
  Value part = parts[start - starts->begin()];
  if (auto gathered = part.getDefiningOp<vector::FromElementsOp>())
    return gathered.getElements()[inRun];
  return isa<VectorType>(part.getType())
             ? vector::ExtractOp::create(e, part, inRun)
             : part;
}

Value Registers::runAt(Emitter &e, Triple start, tile::Run wanted) const {
  if (wanted == run)
    return parts[llvm::lower_bound(*starts, within(start, type.getShape())) -
                 starts->begin()];
  Values elements;
  for (; llvm::size(elements) < wanted.length; ++start[wanted.direction])
    elements.push_back(type.getShape()[wanted.direction] == 1 &&
                               !elements.empty()
                           ? elements[0]
                           : at(e, start));
  return llvm::all_equal(elements) ? elements[0] : e.gather(elements);
}

Value Registers::vectorAt(Emitter &e, const Triple &start,
                          tile::Run wanted) const {
  Value value = runAt(e, start, wanted);
  if (isa<VectorType>(value.getType()))
    return value;
  return e.spread(value, VectorType::get({wanted.length}, value.getType()));
}

/// Narrower elements in an accumulator's layout are on their way to an operand.
static bool isAccumulator(tile::RegistersType type) {
  return type.getLayout().getFragment() > 0 &&
         type.getElementType().getIntOrFloatBitWidth() >= 32;
}

Values Registers::pack(Kernel &kernel) const {
  if (isAccumulator(type))
    return fragments(kernel);
  if (run.length == 1)
    return parts;
  return llvm::map_to_vector(*starts, [&](const Triple &start) {
    return vectorAt(kernel.e, start, run);
  });
}

Registers Registers::unpack(Kernel &kernel, ValueRange &packed) const {
  tile::LayoutAttr layout = type.getLayout();
  if (!isAccumulator(type))
    return ofRuns(kernel, type, take(packed, parts.size()));
  return ofFragments(type,
                     take(packed, layout.countValues() / layout.getFragment()));
}

} // namespace gemcut::lowering
