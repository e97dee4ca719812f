// Reads a thread's block of an operand for a tile.direct with `patches`.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_PATCHREADER_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_PATCHREADER_H

#include "OperandReader.h"

#include "gemcut/Schedule/BlockLoads.h"

namespace gemcut::lowering {

class PatchReader {
public:
  /// The block starts at the batch and row of `origin`. Its elements are
  /// widened to `type`.
  PatchReader(Kernel &kernel, const Input &input, const ir::Triple &block,
              const Origin &origin, Type type);

  /// Moves to the block that starts at `k`, which must lie within the view.
  void moveTo(const Index &k);
  /// Starts the loads up to `last`, and as many more as a few registers hold.
  void loadPast(int64_t last);
  /// Of a load that has started. With no place, it is zero.
  Value elementAt(const std::optional<schedule::BlockLoads::Place> &place);
  /// Null where there are no checks.
  Value isTerm(const schedule::BlockLoads::Checks &checks) const;

  const schedule::BlockLoads loads;

private:
  Position positionOf(ir::Group group, const Index &number) const;
  Value passes(const schedule::BlockLoads::Checks &checks,
               ArrayRef<ir::Axis> axes, ArrayRef<Index> coordinates) const;

  Kernel &kernel;
  Emitter &e;
  const schedule::MatrixOperand operand;
  GlobalBuffer buffer;
  ir::Triple block;
  Type type;
  /// These have a coordinate for each of the view's axes, and then its terms.
  Position fixed, position;
  Values loaded;
  std::map<int64_t, Values> widened;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_PATCHREADER_H
