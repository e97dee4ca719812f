// A function as the reference evaluates it: a graph of seven kinds of node,
// which knows nothing of MLIR. Import/ builds it, and Evaluation.h runs it.
//
// relu(a b), with a [m,k] and b [k,n]:
//
//   0 Argument a          1 Argument b          2 Constant 0
//   3 Reduce Add  over (i, j | l) of  0(i, l) * 1(l, j),  from 2()
//   4 Apply Copy  over (i, j)     of  3(i, j),  rounded to the result's type
//   5 Apply Maximum over (i, j)   of  4(i, j), 2()
//
// A node reads another through a Read, such as 1(l, j). Transposes, slices,
// broadcasts and windows only change Reads, and have no node.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_GRAPH_H
#define GEMCUT_LIB_HARNESS_REFERENCE_GRAPH_H

#include "Kernels/TensorJob.h"
#include "gemcut/Harness/Problems/Operands.h"

#include <memory>

namespace gemcut::verify {

using Indices = std::vector<int64_t>;

/// start + steps[0] * i0 + steps[1] * i1 + ..., over some loops.
struct Coordinate {
  int64_t start = 0;
  Indices steps;

  /// The index of one of `loops` loops.
  static Coordinate of(size_t loop, size_t loops);
  bool operator==(const Coordinate &) const = default;
};

/// An element of a node at each point of some loops. As a tensor, it has a loop
/// for each dimension.
struct Read {
  size_t node = 0;
  /// One for each of the node's dimensions.
  std::vector<Coordinate> coordinates;

  bool uses(size_t loop) const;
  /// The same elements over `loops` other loops. `indices` has one entry for
  /// each of its own.
  Read at(const std::vector<Coordinate> &indices, size_t loops) const;
};

/// Numbers as memory holds them, which is how a model's weights are affordable.
struct StoredTensor {
  std::vector<std::byte> bytes;
  Storage storage;
  Indices strides;
};

struct Node {
  enum class Kind {
    Argument,
    Constant,
    /// `scalar` of the operands.
    Apply,
    /// Combines the last operand and, at each point of the further loops
    /// `extents`, the first operand or the product of two.
    Reduce,
    /// The operand, a tensor of shape `extents`, in row-major order.
    Reshape,
    /// The second operand, with element i of the first, a tensor of shape
    /// `extents`, at starts + steps * i wherever that is inside.
    Place,
    /// The element of the first operand, a tensor of shape `extents`, whose
    /// row-major offset is the second.
    Lookup
  };

  Kind kind;
  Indices shape;
  std::vector<Read> operands;
  Scalar scalar;
  Indices extents, starts, steps;
  /// Of a kernel's partial results in a reduction.
  double roundoff = 0;
  size_t argument = 0;
  /// A constant has one of these two. The values are in row-major order.
  std::vector<Number> values;
  std::shared_ptr<const StoredTensor> stored;
  /// Whether that constant is what a kernel stored; see Checkpoints.h.
  bool isCheckpoint = false;
};

/// Nodes come after those that they read. An argument or a result is a float,
/// or an integer's value as one.
struct Graph {
  struct Argument {
    Operand operand;
    Source source;
    /// What it holds in place of random values, if anything.
    std::vector<int32_t> list;
  };
  struct Result {
    Operand operand;
    Read value;
    /// The argument whose storage a plan may give it.
    std::optional<size_t> updates;
    /// The part of `operand` that is written, if not all.
    std::optional<Operand> written;
  };
  /// An op's result of floats, which a kernel may leave in memory.
  struct Tensor {
    size_t node;
    ElementType type;
    /// The op and its place, for people.
    std::string origin;
  };

  /// Each returns the new node as a tensor.
  Read add(Node node);
  Read constant(Number number) {
    return add({.kind = Node::Kind::Constant, .values = {number}});
  }
  /// Computes nothing twice along a loop that no operand uses.
  Read apply(const Scalar &scalar, std::vector<Read> operands, Indices loops);
  /// The last `reduced` loops are those of the terms. `initial` has the others.
  Read reduce(const Scalar &combiner, std::vector<Read> terms,
              const Read &initial, const Indices &loops, size_t reduced,
              double roundoff);
  Read reshape(const Read &tensor, const Indices &from, const Indices &to);
  /// `steps` are not zero, and default to ones.
  Read place(const Read &part, const Indices &partShape, const Read &whole,
             const Indices &shape, const Indices &starts, Indices steps = {});

  std::vector<Node> nodes;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  std::vector<Tensor> tensors;
  /// Of its contractions, by their definitions.
  double multiplyAdds = 0;
};

/// The indices of the first `count` of `loops` loops.
std::vector<Coordinate> leadingLoops(size_t count, size_t loops);

Indices shapeOf(const Operand &operand);
Indices rowMajorStrides(const Indices &shape);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_GRAPH_H
