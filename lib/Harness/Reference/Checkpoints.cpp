#include "Checkpoints.h"

#include "Evaluation.h"
#include "Kernels/Host.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gemcut::verify {
namespace {

/// Depths count a plain reduction as one.
constexpr int contractionDepth = 3;
/// Enough for any one kernel and a copy, such as attention or a fused pair.
constexpr int deepestStep = 3 * contractionDepth + 1;
constexpr int constantDepth = -1;

/// For each node, the reductions on its longest path from an argument or a
/// checkpoint.
std::vector<int> depthsOf(const Graph &graph) {
  std::vector<int> depths;
  depths.reserve(graph.nodes.size());
  for (const Node &node : graph.nodes) {
    int depth = node.kind == Node::Kind::Argument || node.isCheckpoint
                    ? 0
                    : constantDepth;
    for (const Read &read : node.operands)
      depth = std::max(depth, depths[read.node]);
    if (depth != constantDepth && node.kind == Node::Kind::Reduce)
      depth += node.operands.size() == 3 ? contractionDepth : 1;
    depths.push_back(depth);
  }
  return depths;
}

Read wholeOf(const Graph &graph, size_t node) {
  size_t rank = graph.nodes[node].shape.size();
  return {node, leadingLoops(rank, rank)};
}

/// The strides of `shape` without gaps, for each order of its dimensions.
std::vector<Indices> packedLayoutsOf(const Indices &shape) {
  constexpr size_t mostPermuted = 6;
  std::vector<size_t> order;
  for (size_t i = 0; i < shape.size(); ++i)
    if (shape[i] > 1)
      order.push_back(i);
  std::vector<Indices> layouts;
  do {
    Indices &strides = layouts.emplace_back(shape.size());
    int64_t inner = 1;
    for (size_t i = order.size(); i-- > 0; inner *= shape[order[i]])
      strides[order[i]] = inner;
  } while (order.size() <= mostPermuted &&
           std::ranges::next_permutation(order).found);
  return layouts;
}

Operand operandOf(const Indices &shape, const Indices &strides) {
  Operand operand;
  for (size_t i = 0; i < shape.size(); ++i)
    operand.axes.push_back({shape[i], strides[i]});
  return operand;
}

/// Calls `visit` with the offset of each element of `box` in row-major order,
/// for as long as it returns true. Returns whether it always did.
template <typename Visit>
bool allOffsets(const Box &box, const Indices &strides, Visit visit) {
  int64_t offset = std::inner_product(box.low.begin(), box.low.end(),
                                      strides.begin(), int64_t{0});
  Indices done(strides.size());
  while (visit(offset)) {
    size_t i = done.size();
    for (; i > 0 && ++done[i - 1] == box.sizes[i - 1]; --i) {
      offset -= strides[i - 1] * (box.sizes[i - 1] - 1);
      done[i - 1] = 0;
    }
    if (i == 0)
      return true;
    offset += strides[i - 1];
  }
  return false;
}

/// Some dozens of elements, with two along each dimension to tell the layouts
/// apart. They lie in the middle, since kernels go wrong at the edges first.
Box middleOf(const Indices &shape) {
  Box box = Box::whole(shape);
  for (int64_t side = 2; side <= 64; side *= 2) {
    for (size_t i = 0; i < shape.size(); ++i) {
      box.sizes[i] = std::min(shape[i], side);
      box.low[i] = (shape[i] - box.sizes[i]) / 2;
    }
    if (box.points() >= 32)
      break;
  }
  return box;
}

} // namespace

bool isDeep(const Graph &graph) {
  std::vector<int> depths = depthsOf(graph);
  return std::ranges::any_of(graph.results, [&](const Graph::Result &result) {
    return depths[result.value.node] > 2 * contractionDepth;
  });
}

Checkpoints::Checkpoints(Setup &setup, const LoadedPlan &loaded)
    : setup(setup), graph(*setup.function), loaded(loaded) {
  forgetUnread();
}

std::vector<Checkpoints::Memory>
Checkpoints::writableMemoryOf(const Launch &launch,
                              std::span<const DeviceAddress> addresses) const {
  std::vector<Memory> all;
  for (Argument argument : launch.arguments) {
    const PointerArgument *pointer = pointerOf(argument);
    if (!pointer || !pointer->buffer)
      continue;
    const PlanBuffer &buffer = loaded.plan().buffers[*pointer->buffer];
    if (!buffer.isInput() && pointer->byteOffset < buffer.bytes)
      all.push_back({addresses[*pointer->buffer] + pointer->byteOffset,
                     buffer.bytes - pointer->byteOffset});
  }
  return all;
}

std::vector<std::byte> Checkpoints::download(DeviceAddress address,
                                             uint64_t bytes) const {
  std::vector<std::byte> contents(bytes);
  setup.runner.device.download(contents, address);
  return contents;
}

void Checkpoints::follow(std::span<const DeviceAddress> addresses) {
  // A plan does not say which arguments a launch writes, but their start shows.
  auto startOf = [&](Memory memory) {
    return download(memory.address, std::min<uint64_t>(memory.bytes, 4096));
  };
  std::map<DeviceAddress, size_t> writers; // Of what is still to be found.
  loaded.prepare(addresses);
  BoundArguments arguments = loaded.bind(addresses);
  for (size_t index = 0; index < loaded.plan().launches.size(); ++index) {
    std::vector<Memory> used =
        writableMemoryOf(loaded.plan().launches[index], addresses);
    std::vector<std::vector<std::byte>> before;
    for (Memory memory : used) {
      auto writer = writers.find(memory.address);
      if (writer != writers.end() && find(memory, writer->second))
        writers.erase(writer);
      before.push_back(startOf(memory));
    }
    loaded.launchOnly(index, arguments);
    setup.runner.device.synchronize();
    for (size_t i = 0; i < used.size(); ++i)
      if (startOf(used[i]) != before[i])
        writers[used[i].address] = index;
  }
}

bool Checkpoints::find(Memory memory, size_t writer) {
  std::vector<int> depths = depthsOf(graph);
  std::vector<Graph::Tensor> near;
  for (const Graph::Tensor &tensor : graph.tensors) {
    const Node &node = graph.nodes[tensor.node];
    double bytes = Box::whole(node.shape).points() * bitsOf(tensor.type) / 8;
    if (isNeeded[tensor.node] && !node.isCheckpoint && bytes > 0 &&
        bytes <= static_cast<double>(memory.bytes) &&
        depths[tensor.node] != constantDepth &&
        depths[tensor.node] <= deepestStep)
      near.push_back(tensor);
  }
  std::ranges::sort(near, {}, [&](const Graph::Tensor &tensor) {
    return std::pair(depths[tensor.node], tensor.node);
  });
  return std::ranges::any_of(near, [&](const Graph::Tensor &tensor) {
    const Probe &probe = probeOf(tensor.node, depths[tensor.node]);
    std::vector<Indices> layouts =
        packedLayoutsOf(graph.nodes[tensor.node].shape);
    std::erase_if(layouts, [&](const Indices &strides) {
      return !fits(probe, storageOf(tensor.type), memory.address, strides);
    });
    return !layouts.empty() && adopt(tensor, memory.address, layouts, writer);
  });
}

const Checkpoints::Probe &Checkpoints::probeOf(size_t node, int depth) {
  Probe &probe = probes[node];
  if (probe.values.empty() || depth < probe.depth) {
    Read tensor = wholeOf(graph, node);
    Box box = middleOf(graph.nodes[node].shape);
    probe = {depth, box,
             Evaluation(setup.runner, graph, tensor, box).download()};
  }
  return probe;
}

bool Checkpoints::fits(const Probe &probe, Storage storage,
                       DeviceAddress address, const Indices &strides) const {
  int64_t size = cellBytes(storage);
  auto right = probe.values.begin();
  return allOffsets(probe.box, strides, [&](int64_t offset) {
    return rightResultsOnHost(*right++).holds(
        decodeOnHost(storage, download(address + offset * size, size).data()));
  });
}

bool Checkpoints::adopt(const Graph::Tensor &tensor, DeviceAddress address,
                        std::span<const Indices> layouts, size_t writer) {
  Read read = wholeOf(graph, tensor.node);
  Box whole = Box::whole(graph.nodes[tensor.node].shape);
  auto elements = static_cast<int64_t>(whole.points());
  Region region = {.address = address,
                   .span = elements,
                   .end = elements,
                   .storage = storageOf(tensor.type)};
  std::vector<Findings> findings(layouts.size());
  std::vector<Number> surveyed;
  Runner &runner = setup.runner;
  runner.reach(region, Runner::Access::Read, [&](const Region &near) {
    for (const Box &piece : piecesOf(graph, read, whole, runner.usualBytes())) {
      Evaluation evaluation(runner, graph, read, piece);
      std::ranges::copy(evaluation.download(surveyedElements),
                        std::back_inserter(surveyed));
      for (size_t i = 0; i < layouts.size(); ++i)
        findings[i].add(
            evaluation.check(near, operandOf(whole.sizes, layouts[i])));
    }
  });
  auto best = std::ranges::min_element(findings, {}, &Findings::wrong);
  if (!isDecisive(surveyed) || std::cmp_greater(4 * best->wrong, elements))
    return false;

  auto stored = std::make_shared<StoredTensor>(
      StoredTensor{download(address, elements * cellBytes(region.storage)),
                   region.storage, layouts[best - findings.begin()]});
  if (best->wrong > 0) {
    nearMatches[tensor.node] = concat(
        "launch ", writer + 1, " (", loaded.plan().launches[writer].kernel,
        ") stores the result of ", tensor.origin, " with ", best->wrong, " of ",
        elements, " elements wrong; the first is ",
        describeElement(tensor.node, *stored,
                        static_cast<int64_t>(best->firstWrong)));
    return false;
  }
  graph.nodes[tensor.node] = {.kind = Node::Kind::Constant,
                              .shape = whole.sizes,
                              .stored = stored,
                              .isCheckpoint = true};
  checkedElements += elements;
  verifiedLaunches = std::max(verifiedLaunches, writer + 1);
  nearMatches.erase(tensor.node);
  forgetUnread();
  return true;
}

std::string Checkpoints::describeElement(size_t node,
                                         const StoredTensor &stored,
                                         int64_t offset) const {
  const Indices &shape = graph.nodes[node].shape;
  Box element = {Indices(shape.size()), Indices(shape.size(), 1)};
  for (size_t i = 0; i < shape.size(); ++i)
    element.low[i] = shape[i] > 1 ? offset / stored.strides[i] % shape[i] : 0;
  Interval right = rightResultsOnHost(
      Evaluation(setup.runner, graph, wholeOf(graph, node), element)
          .download()[0]);
  return concat("[", joinNumbers(element.low, ","), "] = ",
                decodeOnHost(stored.storage, stored.bytes.data(), offset),
                ", which should be ", right.low,
                right.low < right.high ? concat(" to ", right.high) : "");
}

/// So that memory follows the live tensors, and not the function's length.
void Checkpoints::forgetUnread() {
  isNeeded.assign(graph.nodes.size(), false);
  for (const Graph::Result &result : graph.results)
    isNeeded[result.value.node] = true;
  for (size_t number = graph.nodes.size(); number-- > 0;) {
    Node &node = graph.nodes[number];
    if (!isNeeded[number]) {
      node.stored.reset();
      nearMatches.erase(number);
      continue;
    }
    for (const Read &read : node.operands)
      isNeeded[read.node] = true;
  }
}

std::string Checkpoints::describeNearMatch() const {
  return nearMatches.empty() ? "" : nearMatches.begin()->second;
}

std::string Checkpoints::describeProgress() const {
  const std::vector<Launch> &launches = loaded.plan().launches;
  return concat("nothing that launch ", verifiedLaunches + 1, " (",
                launches[verifiedLaunches].kernel,
                ") or a later one stores could be confirmed, of ",
                launches.size());
}

} // namespace gemcut::verify
