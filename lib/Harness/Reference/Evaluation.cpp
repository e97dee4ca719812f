#include "Evaluation.h"

#include "gemcut/Support/Text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gemcut::verify {
namespace {

/// The strides of each of the four Offsets, or none.
using LoopStrides = std::array<Indices, 4>;

/// Of the loops that `takes`, which join where all strides allow.
Loops nestOf(
    const Indices &sizes, LoopStrides strides,
    const std::function<bool(size_t)> &takes = [](size_t) { return true; }) {
  for (Indices &each : strides)
    each.resize(sizes.size());
  Loops nest;
  for (size_t i = sizes.size(); i-- > 0;) {
    if (sizes[i] == 1 || !takes(i))
      continue;
    nest.points *= sizes[i];
    Offsets steps = {strides[0][i], strides[1][i], strides[2][i],
                     strides[3][i]};
    if (nest.count > 0) {
      auto &[size, inner] = nest.loops[nest.count - 1];
      if (steps.first == size * inner.first &&
          steps.second == size * inner.second &&
          steps.third == size * inner.third &&
          steps.result == size * inner.result) {
        size *= sizes[i];
        continue;
      }
    }
    if (nest.count == mostLoops)
      throwBadInput("the reference takes at most ", mostLoops,
                    " loops that it cannot join");
    nest.loops[nest.count++] = {sizes[i], steps};
  }
  if (nest.count == 0)
    nest.loops[0].size = 1;
  return nest;
}

Indices stridesOf(const Operand &operand) {
  Indices strides(operand.axes.size());
  std::ranges::transform(operand.axes, strides.begin(), &Axis::stride);
  return strides;
}

int64_t dot(const Indices &left, const Indices &right) {
  return std::inner_product(left.begin(), left.end(), right.begin(),
                            int64_t{0});
}

} // namespace

bool isDecisive(std::vector<Number> numbers) {
  size_t count = numbers.size();
  std::erase_if(numbers,
                [](Number number) { return !std::isfinite(number.value); });
  double squares = 0;
  for (Number number : numbers)
    squares += number.value * number.value;
  double typical = std::sqrt(squares / static_cast<double>(numbers.size()));
  size_t decisive = std::ranges::count_if(numbers, [&](Number number) {
    return 4 * number.bound <= std::max(std::fabs(number.value), typical);
  });
  return 2 * decisive >= count;
}

Evaluation::Evaluation(Runner &runner, const Graph &graph, const Read &tensor,
                       const Box &box)
    : runner(runner), graph(graph), tensor(tensor), wanted(box),
      arrays(tensor.node + 1) {
  Demand demand(graph, tensor, box);
  runner.requireMemory(demand.peakBytes);
  for (const Demand::Step &step : demand.steps) {
    arrays[step.node] = compute(graph.nodes[step.node], step.box);
    for (size_t freed : step.frees)
      arrays[freed].memory.reset();
  }
}

Evaluation::Array Evaluation::allocate(const Box &box) {
  Array array = {.strides = rowMajorStrides(box.sizes)};
  array.origin = -dot(box.low, array.strides);
  array.memory =
      runner.allocate(static_cast<uint64_t>(box.points()) * sizeof(Number));
  return array;
}

Evaluation::Walk Evaluation::walk(const Array &array,
                                  const std::vector<Coordinate> &coordinates,
                                  const Box &loops) {
  Indices strides(loops.low.size());
  int64_t start = array.origin;
  for (size_t i = 0; i < coordinates.size(); ++i) {
    start += coordinates[i].start * array.strides[i];
    for (size_t loop = 0; loop < strides.size(); ++loop)
      strides[loop] += coordinates[i].steps[loop] * array.strides[i];
  }
  start += dot(loops.low, strides);
  return {*array.memory + start * sizeof(Number), strides};
}

Evaluation::Walk Evaluation::walk(const Array &array, const Box &box) {
  return walk(array, leadingLoops(box.low.size(), box.low.size()), box);
}

Evaluation::Walk Evaluation::walk(const Read &read, const Box &loops) const {
  return loops.points() > 0 ? walk(arrays[read.node], read.coordinates, loops)
                            : Walk{0, Indices(loops.low.size())};
}

void Evaluation::apply(const Scalar &scalar, std::vector<Walk> operands,
                       const Walk &result, const Indices &sizes) {
  operands.resize(3);
  TensorJob job = {operands[0].address,
                   operands[1].address,
                   operands[2].address,
                   result.address,
                   scalar,
                   nestOf(sizes, {operands[0].strides, operands[1].strides,
                                  operands[2].strides, result.strides})};
  runner.run(TensorKernel::Apply, job, job.outer.points);
}

Evaluation::Array Evaluation::compute(const Node &node, const Box &box) {
  if (node.kind == Node::Kind::Reshape)
    return reshape(node, box);
  bool isListed = node.kind == Node::Kind::Constant && !node.stored;
  Array result = allocate(isListed ? Box::whole(node.shape) : box);
  if (isListed) {
    runner.write(*result.memory, std::as_bytes(std::span(node.values)));
  } else if (node.stored) {
    decode(*node.stored, box, result);
  } else if (node.kind == Node::Kind::Argument) {
    load(node, box, result);
  } else if (node.kind == Node::Kind::Reduce) {
    reduce(node, box, result);
  } else if (node.kind == Node::Kind::Place) {
    place(node, box, result);
  } else if (node.kind == Node::Kind::Lookup) {
    lookUp(node, box, result);
  } else {
    std::vector<Walk> operands;
    operands.reserve(node.operands.size());
    for (const Read &read : node.operands)
      operands.push_back(walk(read, box));
    apply(node.scalar, operands, walk(result, box), box.sizes);
  }
  return result;
}

void Evaluation::decode(const StoredTensor &stored, const Box &box,
                        const Array &result) {
  int64_t size = cellBytes(stored.storage),
          first = dot(box.low, stored.strides);
  int64_t span = dot(box.sizes, stored.strides) + 1 -
                 std::reduce(stored.strides.begin(), stored.strides.end());
  TensorJob job = {
      .result = *result.memory,
      .outer = nestOf(box.sizes, {stored.strides, {}, {}, result.strides}),
      .region = {.storage = stored.storage}};
  runner.share(std::span(stored.bytes).subspan(first * size, span * size),
               [&](uint64_t address) {
                 job.region.address = address;
                 runner.run(TensorKernel::Load, job, job.outer.points);
               });
}

void Evaluation::load(const Node &node, const Box &box, const Array &result) {
  const Graph::Argument &argument = graph.arguments[node.argument];
  Indices strides = stridesOf(argument.operand);
  TensorJob job = {.result = *result.memory,
                   .outer =
                       nestOf(box.sizes, {strides, {}, {}, result.strides}),
                   .region = {.source = argument.source},
                   .start = dot(box.low, strides)};
  runner.run(TensorKernel::Load, job, job.outer.points);
}

void Evaluation::reduce(const Node &node, const Box &box, const Array &result) {
  size_t rank = box.low.size(), last = node.operands.size() - 1;
  Box loops = loopsFor(node, box, 0);
  Walk left = walk(node.operands[0], loops),
       right = last == 2 ? walk(node.operands[1], loops) : Walk(),
       initial = walk(node.operands[last], loopsFor(node, box, last));
  LoopStrides strides = {left.strides, right.strides, initial.strides,
                         result.strides};
  auto nest = [&](const std::function<bool(size_t)> &takes) {
    return nestOf(loops.sizes, strides, takes);
  };
  TensorJob job = {.first = left.address,
                   .second = right.address,
                   .third = initial.address,
                   .result = *result.memory,
                   .scalar = node.scalar,
                   .depth = nest([&](size_t i) { return i >= rank; }),
                   .roundoff = node.roundoff};

  if (last == 2 && (node.roundoff == 0 || node.roundoff >= 0x1p-24)) {
    auto isColumn = [&](size_t i) { return i < rank && left.strides[i] == 0; };
    auto isRow = [&](size_t i) {
      return i < rank && !isColumn(i) && right.strides[i] == 0;
    };
    job.rows = nest(isRow);
    job.columns = nest(isColumn);
    if (std::min(job.rows.points, job.columns.points) >= 3) {
      job.outer =
          nest([&](size_t i) { return i < rank && !isRow(i) && !isColumn(i); });
      runner.run(TensorKernel::Contract, job,
                 contractItems(job, runner.contractTile()));
      return;
    }
  }

  constexpr int64_t fewestTerms = 128, mostSlices = 8192;
  job.outer = nest([&](size_t i) { return i < rank; });
  int64_t elements = job.outer.points;
  job.slices = std::clamp<int64_t>(
      std::min(runner.busyItems() / elements, job.depth.points / fewestTerms),
      1, mostSlices);
  Runner::Memory partials;
  if (job.slices > 1) {
    partials = runner.allocate(elements * job.slices * sizeof(Sum));
    job.partials = *partials;
    runner.run(TensorKernel::Reduce, job, elements * job.slices);
    job.joinsSlices = true;
  }
  runner.run(TensorKernel::Reduce, job, elements);
}

void Evaluation::place(const Node &node, const Box &box, const Array &result) {
  apply({}, {walk(node.operands[1], box)}, walk(result, box), box.sizes);
  Box part = loopsFor(node, box, 0);
  if (part.points() == 0)
    return;
  std::vector<Coordinate> places = leadingLoops(box.low.size(), box.low.size());
  for (size_t i = 0; i < places.size(); ++i) {
    places[i].start = node.starts[i];
    places[i].steps[i] = node.steps[i];
  }
  apply({}, {walk(node.operands[0], part)}, walk(result, places, part),
        part.sizes);
}

void Evaluation::lookUp(const Node &node, const Box &box, const Array &result) {
  Box all = Box::whole(node.extents);
  Array table = allocate(all);
  apply({}, {walk(node.operands[0], all)}, walk(table, all), all.sizes);
  Walk offsets = walk(node.operands[1], box);
  TensorJob job = {
      .first = *table.memory,
      .second = offsets.address,
      .result = *result.memory,
      .outer =
          nestOf(box.sizes, {Indices(), offsets.strides, {}, result.strides}),
      .looksUp = true};
  runner.run(TensorKernel::Apply, job, job.outer.points);
}

/// In a packed copy of the source's box, each group of dimensions is one run of
/// its row-major order, and so the result's dimensions have strides too.
Evaluation::Array Evaluation::reshape(const Node &node, const Box &box) {
  Box source = loopsFor(node, box, 0);
  Array copy = allocate(source);
  apply({}, {walk(node.operands[0], source)}, walk(copy, source), source.sizes);
  Array result = {copy.memory, 0, Indices(node.shape.size())};
  for (const ReshapeGroup &group : groupsOf(node)) {
    int64_t unit =
        group.fromBegin < group.fromEnd ? copy.strides[group.fromEnd - 1] : 0;
    int64_t first = 0;
    for (size_t i = group.fromBegin; i < group.fromEnd; ++i)
      first = first * node.extents[i] + source.low[i];
    result.origin -= first * unit;
    for (size_t i = group.toEnd; i-- > group.toBegin; unit *= node.shape[i])
      result.strides[i] = unit;
  }
  return result;
}

Findings Evaluation::check(const Region &region, const Operand &output) {
  Walk right = walk(tensor, wanted);
  Indices strides = stridesOf(output);
  TensorJob job = {.first = right.address,
                   .outer =
                       nestOf(wanted.sizes, {right.strides, {}, {}, strides}),
                   .region = region,
                   .start = dot(wanted.low, strides)};
  return runner.run(TensorKernel::Check, job, job.outer.points);
}

std::vector<Number> Evaluation::download(int64_t most) {
  // Each round thins out the longest dimension. An odd step does not keep to
  // one phase of a pattern whose period is a power of two.
  Walk from = walk(tensor, wanted);
  Box kept = Box::whole(wanted.sizes);
  while (kept.points() > static_cast<double>(most)) {
    size_t i = std::ranges::max_element(kept.sizes) - kept.sizes.begin();
    kept.sizes[i] = (kept.sizes[i] + 2) / 3;
    from.strides[i] *= 3;
  }
  Array packed = allocate(kept);
  apply({}, {from}, walk(packed, kept), kept.sizes);
  std::vector<Number> numbers(static_cast<size_t>(kept.points()));
  runner.read(std::as_writable_bytes(std::span(numbers)), *packed.memory);
  return numbers;
}

} // namespace gemcut::verify
