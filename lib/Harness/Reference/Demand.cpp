#include "Demand.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace gemcut::verify {
namespace {

int64_t floorDiv(int64_t value, int64_t divisor) {
  return value / divisor -
         (value % divisor != 0 && (value < 0) != (divisor < 0));
}

int64_t ceilDiv(int64_t value, int64_t divisor) {
  return -floorDiv(-value, divisor);
}

/// The least box around what `read` reaches from `loops`.
Box reachOf(const Read &read, const Box &loops) {
  Box box;
  for (const Coordinate &coordinate : read.coordinates) {
    int64_t low = coordinate.start, size = 1;
    for (size_t loop = 0; loop < loops.low.size(); ++loop) {
      int64_t step = coordinate.steps[loop],
              reach = step * (loops.sizes[loop] - 1);
      low += step * loops.low[loop] + std::min<int64_t>(reach, 0);
      size += std::abs(reach);
    }
    box.low.push_back(low);
    box.sizes.push_back(size);
  }
  return box;
}

void cover(std::optional<Box> &box, const Box &more) {
  if (!box)
    box = more;
  for (size_t i = 0; i < more.low.size(); ++i) {
    int64_t end =
        std::max(box->low[i] + box->sizes[i], more.low[i] + more.sizes[i]);
    box->low[i] = std::min(box->low[i], more.low[i]);
    box->sizes[i] = end - box->low[i];
  }
}

/// Within each group, the box is one run of the row-major order.
Box sourceOfReshape(const Node &node, const Box &box) {
  Box source = Box::whole(node.extents);
  for (const ReshapeGroup &group : groupsOf(node)) {
    int64_t first = 0, last = 0, inner = 1;
    for (size_t i = group.toBegin; i < group.toEnd; ++i) {
      first = first * node.shape[i] + box.low[i];
      last = last * node.shape[i] + box.low[i] + box.sizes[i] - 1;
      inner *= node.shape[i];
    }
    for (size_t i = group.fromBegin; i < group.fromEnd; ++i) {
      inner /= node.extents[i];
      source.low[i] = first / inner;
      source.sizes[i] = last / inner - first / inner + 1;
      if (source.sizes[i] > 1)
        break;
      first %= inner;
      last %= inner;
    }
  }
  return source;
}

Box partOfPlace(const Node &node, const Box &box) {
  Box part;
  for (size_t i = 0; i < node.shape.size(); ++i) {
    int64_t from = box.low[i] - node.starts[i], to = from + box.sizes[i] - 1;
    if (node.steps[i] < 0)
      std::swap(from, to);
    int64_t first = std::max<int64_t>(ceilDiv(from, node.steps[i]), 0);
    int64_t end = std::min(floorDiv(to, node.steps[i]) + 1, node.extents[i]);
    part.low.push_back(first);
    part.sizes.push_back(std::max<int64_t>(end - first, 0));
  }
  return part;
}

/// A reshape keeps a copy of what it reads.
double elementsOf(const Node &node, const Box &box) {
  if (!node.values.empty())
    return static_cast<double>(node.values.size());
  return (node.kind == Node::Kind::Reshape ? loopsFor(node, box, 0) : box)
      .points();
}

} // namespace

double Box::points() const {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                         std::multiplies<double>());
}

std::vector<ReshapeGroup> groupsOf(const Node &reshape) {
  const Indices &from = reshape.extents, &to = reshape.shape;
  std::vector<ReshapeGroup> groups;
  for (size_t i = 0, j = 0; i < from.size() || j < to.size();) {
    ReshapeGroup group = {.fromBegin = i, .toBegin = j};
    int64_t fromElements = i < from.size() ? from[i++] : 1;
    int64_t toElements = j < to.size() ? to[j++] : 1;
    while (fromElements != toElements) {
      if (fromElements < toElements)
        fromElements *= from.at(i++);
      else
        toElements *= to.at(j++);
    }
    group.fromEnd = i;
    group.toEnd = j;
    groups.push_back(group);
  }
  return groups;
}

Box loopsFor(const Node &node, const Box &box, size_t operand) {
  if (node.kind == Node::Kind::Reshape)
    return sourceOfReshape(node, box);
  if (node.kind == Node::Kind::Place && operand == 0)
    return partOfPlace(node, box);
  if (node.kind == Node::Kind::Lookup && operand == 0)
    return Box::whole(node.extents);
  Box loops = box;
  if (node.kind == Node::Kind::Reduce) {
    bool isInitial = operand + 1 == node.operands.size();
    for (int64_t extent : node.extents) {
      loops.low.push_back(0);
      loops.sizes.push_back(isInitial ? 1 : extent);
    }
  }
  return loops;
}

Demand::Demand(const Graph &graph, const Read &tensor, const Box &box) {
  // An element of any other kernel takes about as long as this many terms.
  constexpr double workPerElement = 64;
  std::vector<std::optional<Box>> boxes(tensor.node + 1);
  std::vector<std::vector<size_t>> inputs(boxes.size());
  boxes.back() = reachOf(tensor, box);
  for (size_t number = boxes.size(); number-- > 0;) {
    const Node &node = graph.nodes[number];
    for (size_t i = 0; boxes[number] && i < node.operands.size(); ++i) {
      const Read &read = node.operands[i];
      Box loops = loopsFor(node, *boxes[number], i);
      if (loops.points() == 0)
        continue;
      cover(boxes[read.node], reachOf(read, loops));
      inputs[number].push_back(read.node);
      if (node.kind == Node::Kind::Reduce && i == 0)
        work += loops.points() *
                (node.operands.size() == 3 ? 1 : workPerElement / 4);
    }
  }

  // Depth first, so that a weight takes memory only while it is needed.
  std::vector<bool> isDone(boxes.size());
  for (std::vector<size_t> path = {tensor.node}; !path.empty();) {
    size_t number = path.back();
    std::optional<size_t> next;
    for (size_t input : inputs[number])
      if (!isDone[input])
        next = std::max(input, next.value_or(0));
    if (next) {
      path.push_back(*next);
      continue;
    }
    steps.push_back({number, *boxes[number]});
    isDone[number] = true;
    path.pop_back();
  }

  std::vector<bool> isReadLater(boxes.size());
  for (Step &step : steps | std::views::reverse)
    for (size_t input : inputs[step.node])
      if (!isReadLater[input]) {
        isReadLater[input] = true;
        step.frees.push_back(input);
      }

  double live = 0;
  for (const Step &step : steps) {
    double elements = elementsOf(graph.nodes[step.node], step.box);
    work += workPerElement * elements;
    live += elements;
    peakBytes = std::max(peakBytes, live * sizeof(Number));
    for (size_t freed : step.frees)
      live -= elementsOf(graph.nodes[freed], *boxes[freed]);
  }
}

std::vector<Box> piecesOf(const Graph &graph, const Read &tensor,
                          const Box &box, double bytes) {
  Demand all(graph, tensor, box);
  std::optional<size_t> best;
  double leastCost = 0;
  for (size_t i = 0; all.peakBytes > bytes && i < box.sizes.size(); ++i) {
    Box half = box;
    half.sizes[i] -= half.sizes[i] / 2;
    Demand demand(graph, tensor, half);
    double cost = demand.peakBytes * demand.work;
    if (demand.peakBytes < 0.8 * all.peakBytes && (!best || cost < leastCost)) {
      best = i;
      leastCost = cost;
    }
  }
  if (!best)
    return {box};
  Box first = box, second = box;
  second.sizes[*best] /= 2;
  first.sizes[*best] -= second.sizes[*best];
  second.low[*best] += first.sizes[*best];
  std::vector<Box> pieces = piecesOf(graph, tensor, first, bytes);
  for (Box &piece : piecesOf(graph, tensor, second, bytes))
    pieces.push_back(std::move(piece));
  return pieces;
}

} // namespace gemcut::verify
