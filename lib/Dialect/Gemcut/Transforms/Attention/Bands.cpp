// Finds the masks in a score function that keep a band around the diagonal.

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Gemcut/Transforms/ScoreFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using gemcut::ir::AttendOp;

namespace gemcut {
namespace {

/// query * i + key * j + constant.
struct Linear {
  int64_t query = 0, key = 0, constant = 0;

  Linear plus(const Linear &other, int64_t sign) const {
    return {query + sign * other.query, key + sign * other.key,
            constant + sign * other.constant};
  }
  bool isNeverNegative() const {
    return query >= 0 && key >= 0 && constant >= 0;
  }
};

/// Only for what cannot overflow 32 bits.
std::optional<Linear> linearFormOf(Value value) {
  if (value.getType().getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  std::optional<Linear> form;
  APInt constant;
  Operation *op = value.getDefiningOp();
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (argument.getArgNumber() == AttendOp::QueryArgument)
      form = Linear{.query = 1};
    else if (argument.getArgNumber() == AttendOp::KeyArgument)
      form = Linear{.key = 1};
  } else if (matchPattern(value, m_ConstantInt(&constant))) {
    if (constant.isSignedIntN(32))
      form = Linear{.constant = constant.getSExtValue()};
  } else if (isa<arith::ExtSIOp, arith::TruncIOp>(op)) {
    form = linearFormOf(op->getOperand(0));
  } else if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    std::optional<Linear> left = linearFormOf(op->getOperand(0)),
                          right = linearFormOf(op->getOperand(1));
    if (left && right)
      form = left->plus(*right, isa<arith::AddIOp>(op) ? 1 : -1);
  }
  if (form && (std::abs(form->query) > 1 || std::abs(form->key) > 1 ||
               std::abs(form->constant) >= AttendOp::furthest / 2))
    return std::nullopt;
  return form;
}

/// The least and the most of j - i.
struct Band {
  int64_t low = -AttendOp::furthest, high = AttendOp::furthest;

  /// Narrows it to where `condition` is `wanted`, if that is a band.
  bool require(Value condition, bool wanted);
  bool require(arith::CmpIOp comparison, bool wanted);
};

bool Band::require(arith::CmpIOp comparison, bool wanted) {
  using enum arith::CmpIPredicate;
  std::optional<Linear> left = linearFormOf(comparison.getLhs()),
                        right = linearFormOf(comparison.getRhs());
  arith::CmpIPredicate order = comparison.getPredicate();
  if (!wanted)
    order = arith::invertPredicate(order);
  if (!left || !right || order == eq || order == ne ||
      (llvm::is_contained({ult, ule, ugt, uge}, order) &&
       !(left->isNeverNegative() && right->isNeverNegative())))
    return false;
  if (llvm::is_contained({sgt, sge, ugt, uge}, order))
    std::swap(left, right);
  // It is at most zero.
  Linear excess = left->plus(*right, -1);
  excess.constant += llvm::is_contained({slt, sgt, ult, ugt}, order);
  if (std::abs(excess.key) != 1 || excess.query != -excess.key)
    return false;
  if (excess.key == 1)
    high = std::min(high, -excess.constant);
  else
    low = std::max(low, excess.constant);
  return true;
}

bool Band::require(Value condition, bool wanted) {
  Operation *op = condition.getDefiningOp();
  if (auto comparison = dyn_cast_if_present<arith::CmpIOp>(op))
    return require(comparison, wanted);
  if (isa_and_present<arith::XOrIOp>(op) &&
      matchPattern(op->getOperand(1), m_One()))
    return require(op->getOperand(0), !wanted);
  return op && (wanted ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op)) &&
         require(op->getOperand(0), wanted) &&
         require(op->getOperand(1), wanted);
}

/// Follows the ops through which minus infinity reaches the result.
void takeMasks(OpOperand &use, Band &band) {
  Operation *op = use.get().getDefiningOp();
  if (!op || !op->hasOneUse())
    return;
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    bool keepsIfTrue = matchPattern(select.getFalseValue(), m_NegInfFloat());
    if (!keepsIfTrue && !matchPattern(select.getTrueValue(), m_NegInfFloat()))
      return;
    OpOperand &kept = op->getOpOperand(keepsIfTrue ? 1 : 2);
    takeMasks(kept, band);
    if (Band narrower = band;
        narrower.require(select.getCondition(), keepsIfTrue)) {
      band = narrower;
      use.set(kept.get());
    }
  } else if (isa<arith::ExtFOp, arith::TruncFOp, arith::AddFOp>(op)) {
    for (OpOperand &operand : op->getOpOperands())
      takeMasks(operand, band);
    for (unsigned side : {0, 1})
      if (isa<arith::AddFOp>(op) &&
          matchPattern(op->getOperand(side), m_AnyZeroFloat()))
        use.set(op->getOperand(1 - side));
  }
}

} // namespace

Block::BlockArgListType startScore(ImplicitLocOpBuilder &builder, Region &score,
                                   TypeRange operands) {
  SmallVector<Type> types(AttendOp::FirstElement, builder.getI32Type());
  types[AttendOp::ScoreArgument] = builder.getF32Type();
  llvm::append_range(types, operands);
  return startBody(builder, score, types);
}

void simplifyScore(AttendOp op) {
  Block &score = op.getScore().front();
  views::eraseDeadOps(score);
  if (!op.getBottomRight()) {
    Band band;
    if (op.getBefore())
      band.low = -op.getBeforeAttr().getInt();
    if (op.getAfter())
      band.high = op.getAfterAttr().getInt();
    takeMasks(score.back().getOpOperand(0), band);
    if (band.low > -AttendOp::furthest)
      op.setBefore(-band.low);
    if (band.high < AttendOp::furthest)
      op.setAfter(band.high);
    views::eraseDeadOps(score);
  }
  if (score.back().getOperand(0) == score.getArgument(0) &&
      score.getNumArguments() == AttendOp::FirstElement &&
      AttendOp::foldsScale(op.getScale().convertToDouble()))
    score.erase();
}

} // namespace gemcut
