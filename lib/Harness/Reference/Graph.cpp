#include "Graph.h"

#include <algorithm>
#include <numeric>

namespace gemcut::verify {

Coordinate Coordinate::of(size_t loop, size_t loops) {
  Coordinate index = {0, Indices(loops)};
  index.steps[loop] = 1;
  return index;
}

std::vector<Coordinate> leadingLoops(size_t count, size_t loops) {
  std::vector<Coordinate> indices(count);
  for (size_t loop = 0; loop < count; ++loop)
    indices[loop] = Coordinate::of(loop, loops);
  return indices;
}

Indices shapeOf(const Operand &operand) {
  Indices shape(operand.axes.size());
  std::ranges::transform(operand.axes, shape.begin(), &Axis::size);
  return shape;
}

Indices rowMajorStrides(const Indices &shape) {
  Indices strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(),
                      int64_t{1}, std::multiplies<>());
  return strides;
}

bool Read::uses(size_t loop) const {
  return std::ranges::any_of(coordinates, [&](const Coordinate &coordinate) {
    return coordinate.steps[loop] != 0;
  });
}

Read Read::at(const std::vector<Coordinate> &indices, size_t loops) const {
  Read composed = {node};
  for (const Coordinate &own : coordinates) {
    Coordinate sum = {own.start, Indices(loops)};
    for (size_t i = 0; i < indices.size(); ++i) {
      sum.start += own.steps[i] * indices[i].start;
      for (size_t loop = 0; loop < loops; ++loop)
        sum.steps[loop] += own.steps[i] * indices[i].steps[loop];
    }
    composed.coordinates.push_back(sum);
  }
  return composed;
}

Read Graph::add(Node node) {
  size_t rank = node.shape.size();
  nodes.push_back(std::move(node));
  return {nodes.size() - 1, leadingLoops(rank, rank)};
}

Read Graph::apply(const Scalar &scalar, std::vector<Read> operands,
                  Indices loops) {
  std::vector<Coordinate> indices = leadingLoops(loops.size(), loops.size());
  for (size_t loop = 0; loop < loops.size(); ++loop) {
    if (std::ranges::any_of(operands,
                            [&](const Read &read) { return read.uses(loop); }))
      continue;
    loops[loop] = 1;
    indices[loop].steps[loop] = 0;
  }
  return {
      add({Node::Kind::Apply, std::move(loops), std::move(operands), scalar})
          .node,
      indices};
}

Read Graph::reduce(const Scalar &combiner, std::vector<Read> terms,
                   const Read &initial, const Indices &loops, size_t reduced,
                   double roundoff) {
  size_t rank = loops.size() - reduced;
  terms.push_back(initial.at(leadingLoops(rank, loops.size()), loops.size()));
  return add({.kind = Node::Kind::Reduce,
              .shape = {loops.begin(), loops.begin() + rank},
              .operands = std::move(terms),
              .scalar = combiner,
              .extents = {loops.begin() + rank, loops.end()},
              .roundoff = roundoff});
}

Read Graph::reshape(const Read &tensor, const Indices &from,
                    const Indices &to) {
  if (from == to)
    return tensor;
  return add({.kind = Node::Kind::Reshape,
              .shape = to,
              .operands = {tensor},
              .extents = from});
}

Read Graph::place(const Read &part, const Indices &partShape, const Read &whole,
                  const Indices &shape, const Indices &starts, Indices steps) {
  steps.resize(shape.size(), 1);
  if (partShape == shape && starts == Indices(shape.size()) &&
      steps == Indices(shape.size(), 1))
    return part;
  return add({.kind = Node::Kind::Place,
              .shape = shape,
              .operands = {part, whole},
              .extents = partShape,
              .starts = starts,
              .steps = std::move(steps)});
}

} // namespace gemcut::verify
