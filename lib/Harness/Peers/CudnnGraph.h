// A convolution and its epilogue as a graph of cuDNN's operations.

#ifndef GEMCUT_LIB_HARNESS_PEERS_CUDNNGRAPH_H
#define GEMCUT_LIB_HARNESS_PEERS_CUDNNGRAPH_H

#include "Candidates.h"
#include "CudnnBackend.h"

#include <map>

namespace gemcut::cudnn {

/// The id of a tensor in a buffer set is its place there, counted from 1. The
/// bias is the caller's copy, with this id.
inline constexpr int64_t biasId = 1000;

struct OperationGraph {
  Descriptor descriptor;
  /// Of the tensors that lie in memory.
  std::vector<int64_t> ids;
  /// By their ids: the bits of those that are numbers on the host, and the
  /// bytes of those that only pass between kernels.
  std::map<int64_t, uint32_t> scalars;
  std::map<int64_t, uint64_t> temporaries;
};

OperationGraph describeGraph(const Backend &backend, const Problem &problem,
                             const BufferSets &sets, ElementType biasType);
/// Each way in which cuDNN can be asked for it.
std::vector<OperationGraph> describeAttention(const Backend &backend,
                                              const Problem &problem,
                                              const BufferSets &sets);

} // namespace gemcut::cudnn

#endif // GEMCUT_LIB_HARNESS_PEERS_CUDNNGRAPH_H
