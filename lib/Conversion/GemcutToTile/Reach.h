// What a kernel with 32-bit offsets needs of dynamic sizes.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_REACH_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_REACH_H

#include "gemcut/Schedule/Contraction.h"

namespace gemcut::tile {

/// Adds the conditions under which the offsets of `operand` fit, if it is taken
/// to be narrow. The kernel's indices pass the view's sizes by up to
/// `overhang`.
void assumeNarrow(std::vector<Formula> &assumptions,
                  const schedule::Operand &operand, const ir::Triple &overhang);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_REACH_H
