#include "Checkpoints.h"

#include "Evaluation.h"
#include "Kernels/Host.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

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
    Runner &runner = runnerFor(graph, tensor, box, setup.runner, *setup.host);
    probe = {depth, box, Evaluation(runner, graph, tensor, box).download()};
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
  struct Tally {
    int64_t wrong = 0;
    std::string first;
  };
  Read read = wholeOf(graph, tensor.node);
  Box whole = Box::whole(graph.nodes[tensor.node].shape);
  auto elements = static_cast<int64_t>(whole.points());
  Storage storage = storageOf(tensor.type);
  std::vector<std::byte> stored =
      download(address, elements * cellBytes(storage));

  std::vector<Tally> tallies(layouts.size());
  std::vector<Number> surveyed;
  Runner &runner = runnerFor(graph, read, whole, setup.runner, *setup.host);
  for (const Box &piece : piecesOf(graph, read, whole, runner.usualBytes())) {
    Evaluation evaluation(runner, graph, read, piece);
    std::ranges::copy(evaluation.download(surveyedElements),
                      std::back_inserter(surveyed));
    std::vector<Number> values = evaluation.download();
    for (size_t i = 0; i < layouts.size(); ++i) {
      auto next = values.begin();
      allOffsets(piece, layouts[i], [&](int64_t offset) {
        Interval right = rightResultsOnHost(*next++);
        double found = decodeOnHost(storage, stored.data(), offset);
        if (!right.holds(found) && tallies[i].wrong++ == 0)
          tallies[i].first =
              concat(found, " at offset ", offset, ", which should be ",
                     right.low, " to ", right.high);
        return true;
      });
    }
  }
  if (!isDecisive(surveyed))
    return false;

  auto best = std::ranges::min_element(tallies, {}, &Tally::wrong);
  if (best->wrong > 0) {
    if (4 * best->wrong < elements)
      nearMatches[tensor.node] = concat(
          "launch ", writer + 1, " (", loaded.plan().launches[writer].kernel,
          ") stores the result of ", tensor.origin, " with ", best->wrong,
          " of ", elements, " elements wrong; the first is ", best->first);
    return false;
  }
  Node checkpoint = {
      .kind = Node::Kind::Constant, .shape = whole.sizes, .isCheckpoint = true};
  checkpoint.values.reserve(elements);
  allOffsets(whole, layouts[best - tallies.begin()], [&](int64_t offset) {
    checkpoint.values.push_back({decodeOnHost(storage, stored.data(), offset)});
    return true;
  });
  graph.nodes[tensor.node] = std::move(checkpoint);
  checkedElements += elements;
  verifiedLaunches = std::max(verifiedLaunches, writer + 1);
  nearMatches.erase(tensor.node);
  forgetUnread();
  return true;
}

/// So that memory follows the live tensors, and not the function's length.
void Checkpoints::forgetUnread() {
  isNeeded.assign(graph.nodes.size(), false);
  for (const Graph::Result &result : graph.results)
    isNeeded[result.value.node] = true;
  for (size_t number = graph.nodes.size(); number-- > 0;) {
    Node &node = graph.nodes[number];
    if (!isNeeded[number]) {
      node.values = std::vector<Number>();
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
