// Carries several lists of values through one loop.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_LOOPSTATE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_LOOPSTATE_H

#include "Emitter.h"

namespace gemcut::distribute {

using Lists = SmallVector<Values, 4>;

inline Values flatten(ArrayRef<Values> lists) {
  Values flat;
  for (const Values &list : lists)
    flat.append(list);
  return flat;
}

/// Removes the first `count` of `values`, and returns them.
inline ValueRange take(ValueRange &values, size_t count) {
  return std::exchange(values, values.drop_front(count)).take_front(count);
}

/// Deals `flat` out to lists that keep their lengths.
inline void assign(llvm::MutableArrayRef<Values> lists, ValueRange flat) {
  auto next = flat.begin();
  for (Values &list : lists)
    for (Value &value : list)
      value = *next++;
}

/// Runs `body` for `steps` steps. It updates the lists in place.
inline void loopWithLists(Emitter &e, const Index &steps, Lists &lists,
                          mlir::function_ref<void(const Index &)> body) {
  assign(lists, e.loop(0, steps, 1, flatten(lists),
                       [&](const Index &step, ValueRange flat) {
                         assign(lists, flat);
                         body(step);
                         return flatten(lists);
                       }));
}

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_LOOPSTATE_H
