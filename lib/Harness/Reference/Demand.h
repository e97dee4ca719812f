// Which elements of each node a part of a result depends on. This lets the
// reference check a sample, or a large result piece by piece.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_DEMAND_H
#define GEMCUT_LIB_HARNESS_REFERENCE_DEMAND_H

#include "Graph.h"

namespace gemcut::verify {

/// The points from `low` up to, but not including, `low + sizes`.
struct Box {
  Indices low, sizes;

  static Box whole(const Indices &shape) {
    return {Indices(shape.size()), shape};
  }
  double points() const;
};

/// The points of its own loops at which `node` reads an operand, to compute
/// `box`. There may be none.
Box loopsFor(const Node &node, const Box &box, size_t operand);

/// A run of dimensions on each side of a reshape, with the same elements.
struct ReshapeGroup {
  size_t fromBegin, fromEnd, toBegin, toEnd;
};
std::vector<ReshapeGroup> groupsOf(const Node &reshape);

/// What it takes to compute `box` of a tensor, which must not be empty.
struct Demand {
  Demand(const Graph &graph, const Read &tensor, const Box &box);

  struct Step {
    size_t node;
    /// Covers all that is read of the node.
    Box box;
    /// The nodes that no later step reads.
    std::vector<size_t> frees;
  };

  std::vector<Step> steps;
  /// In multiply-adds of a GEMM, or the time that they would take.
  double work = 0;
  double peakBytes = 0;
};

/// Cuts a tensor into boxes that each take at most `bytes` to compute, as far
/// as cutting saves memory.
std::vector<Box> piecesOf(const Graph &graph, const Read &tensor,
                          const Box &box, double bytes);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_DEMAND_H
