#include "Reach.h"

using namespace gemcut::ir;

namespace gemcut::tile {

static Formula magnitudeOf(const SizeSum &number) {
  if (isKnownAtMost(0, number))
    return number.formula();
  if (isKnownAtMost(number, 0))
    return (number * -1).formula();
  return {Formula::Op::Max, number.formula(), (number * -1).formula()};
}

/// How far apart the offsets can lie that a kernel computes, masked or not.
static Formula reachOf(const schedule::Operand &operand,
                       const Triple &overhang) {
  const View &flat = operand.flat;
  Formula reach;
  for (const Axis &axis : operand.view.axes)
    reach = reach + magnitudeOf(axis.offset * axis.stride);
  for (Group group : allGroups) {
    Formula inner = (flat.size(group) / flat.extents[group][0]).formula();
    for (unsigned digit : flat.digitsOf(group)) {
      Formula steps = flat.extent(digit).formula() - 1;
      if (digit == flat.firstDigit(group))
        steps = steps + (inner + (overhang[group] - 1)) / inner;
      reach = reach + steps * magnitudeOf(flat.strideOf(digit));
    }
  }
  return reach;
}

void assumeNarrow(std::vector<Formula> &assumptions,
                  const schedule::Operand &operand, const Triple &overhang) {
  if (operand.isKnownWide == false && !operand.isOnChip)
    for (const Formula &elements :
         {operand.view.span().formula(), reachOf(operand, overhang)})
      assumptions.push_back(
          isAtMost(elements, schedule::narrowLimit / operand.elementBytes));
}

} // namespace gemcut::tile
