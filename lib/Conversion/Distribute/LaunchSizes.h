// What a launch with dynamic sizes leaves for the runtime to work out.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_LAUNCHSIZES_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_LAUNCHSIZES_H

#include "Program.h"

namespace gemcut::distribute {

/// The offset of `view` when every digit is zero. `sizeOf` turns a number with
/// stand-ins into an Index or a Formula.
template <typename SizeOf>
auto originOf(const ir::View &view, SizeOf sizeOf) {
  decltype(sizeOf(0)) offset = view.base;
  for (const ir::Axis &axis : view.axes)
    if (axis.offset != 0)
      offset = offset + sizeOf(axis.stride) * axis.offset;
  return offset;
}

/// One past the last element within the bounds of a `view` that is not empty.
template <typename SizeOf>
auto spanOf(const ir::View &view, SizeOf sizeOf) {
  decltype(sizeOf(0)) span = view.base + 1;
  for (const ir::Axis &axis : view.axes)
    span = span + (sizeOf(axis.size) - 1) * sizeOf(axis.stride);
  return span;
}

/// Tiling::counts, at the real sizes.
template <typename SizeOf>
auto countTiles(const Program &program, ir::Dim dim, SizeOf sizeOf)
    -> decltype(sizeOf(0)) {
  if (!program.hasDynamicShape())
    return program.tiling.counts[dim];
  int64_t together = dim == ir::M ? program.schedule.cluster : 1;
  int64_t tile = program.tiling.tile[dim] * together;
  return (sizeOf(program.contraction.shape()[dim]) + (tile - 1)) / tile *
         together;
}

/// The tiles, or parts of tiles, that the launch's first dimension covers.
template <typename SizeOf>
auto countWork(const Program &program, SizeOf sizeOf) {
  decltype(sizeOf(0)) work =
      program.schedule.split * program.schedule.kCluster / program.launchRows();
  for (ir::Dim dim : {ir::B, ir::M, ir::N})
    work = work * countTiles(program, dim, sizeOf);
  return work;
}

/// Of grids whose workgroups do not stay resident at dynamic sizes.
template <typename SizeOf>
auto countWorkgroups(llvm::ArrayRef<Program> programs, SizeOf sizeOf) {
  decltype(sizeOf(0)) count = 0;
  for (const Program &program : programs)
    count = count + (program.hasDynamicShape() ? countWork(program, sizeOf)
                                               : program.workgroups);
  return count;
}

Formula workgroupsOf(llvm::ArrayRef<Program> programs);

/// Whether as many `grids` as this one take more than a few launches' time.
Formula runsForLong(const Program &program, size_t grids);

/// The conditions under which the program's indices fit their integers.
std::vector<Formula> assumptionsOf(const Program &program);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_LAUNCHSIZES_H
