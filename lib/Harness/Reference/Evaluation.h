// Computes a box of a function's result, one node after the other, with the
// kernels of Kernels/Tensors.h.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_EVALUATION_H
#define GEMCUT_LIB_HARNESS_REFERENCE_EVALUATION_H

#include "Demand.h"
#include "Runner.h"

namespace gemcut::verify {

/// Whether most of these values are finite, with bounds that would catch a
/// wrong kernel.
bool isDecisive(std::vector<Number> numbers);
/// How many of each piece are enough to tell.
constexpr int64_t surveyedElements = 1 << 16;

/// The right values of `box` of `tensor`, in the runner's memory.
class Evaluation {
public:
  Evaluation(Runner &runner, const Graph &graph, const Read &tensor,
             const Box &box);

  /// Holds those elements of an output against them. The runner's kernels must
  /// be able to reach `region`.
  Findings check(const Region &region, const Operand &output);

  /// All of them in row-major order, or at most `most` that lie spread out.
  std::vector<Number> download(int64_t most = INT64_MAX);

private:
  /// The element at some coordinates lies `origin` plus each times its stride
  /// into the memory, which may hold only a box.
  struct Array {
    Runner::Memory memory;
    int64_t origin = 0;
    Indices strides;
  };
  /// From the first point of some loops.
  struct Walk {
    uint64_t address = 0;
    Indices strides;
  };

  Array allocate(const Box &box);
  static Walk walk(const Array &array,
                   const std::vector<Coordinate> &coordinates,
                   const Box &loops);
  static Walk walk(const Array &array, const Box &box);
  Walk walk(const Read &read, const Box &loops) const;
  void apply(const Scalar &scalar, std::vector<Walk> operands,
             const Walk &result, const Indices &sizes);

  Array compute(const Node &node, const Box &box);
  void decode(const StoredTensor &stored, const Box &box, const Array &result);
  void load(const Node &node, const Box &box, const Array &result);
  void reduce(const Node &node, const Box &box, const Array &result);
  void lookUp(const Node &node, const Box &box, const Array &result);
  void place(const Node &node, const Box &box, const Array &result);
  Array reshape(const Node &node, const Box &box);

  Runner &runner;
  const Graph &graph;
  Read tensor;
  Box wanted;
  std::vector<Array> arrays;
};

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_EVALUATION_H
