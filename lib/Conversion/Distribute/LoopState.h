// Carries several lists of values through one loop.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_LOOPSTATE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_LOOPSTATE_H

#include "Emitter.h"

namespace gemcut::distribute {

using Lists = SmallVector<Values, 4>;

/// Runs `body` for `steps` steps. It updates the lists in place.
inline void loopWithLists(Emitter &e, const Index &steps, Lists &lists,
                          mlir::function_ref<void(const Index &)> body) {
  auto flatten = [&] {
    Values flat;
    for (const Values &list : lists)
      flat.append(list);
    return flat;
  };
  auto assign = [&](ValueRange flat) {
    auto next = flat.begin();
    for (Values &list : lists)
      for (Value &value : list)
        value = *next++;
  };
  assign(
      e.loop(0, steps, 1, flatten(), [&](const Index &step, ValueRange flat) {
        assign(flat);
        body(step);
        return flatten();
      }));
}

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_LOOPSTATE_H
