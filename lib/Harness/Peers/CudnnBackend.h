// cuDNN's backend API, in which everything is a descriptor: created with a
// type, given attributes, finalized, and then read or used in other ones.

#ifndef GEMCUT_LIB_HARNESS_PEERS_CUDNNBACKEND_H
#define GEMCUT_LIB_HARNESS_PEERS_CUDNNBACKEND_H

#include "NvidiaLibraries.h"
#include "gemcut/Runtime/Gpu.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gemcut::cudnn {

// Values of the enumerations in cudnn_graph.h.
enum class DescriptorType {
  Pointwise = 0,
  Convolution = 1,
  Engine = 2,
  EngineConfig = 3,
  Heuristic = 4,
  ExecutionPlan = 5,
  Forward = 10,
  BackwardFilter = 11,
  BackwardData = 12,
  PointwiseOperation = 13,
  Graph = 15,
  VariantPack = 16,
  Tensor = 17,
  Matmul = 18,
  MatmulOperation = 19,
  Reduction = 21,
  ReductionOperation = 22,
  ReshapeOperation = 31
};

enum class Attribute {
  PointwiseMode = 0,
  PointwiseComputeType = 1,
  PointwiseAxis = 9,
  ConvComputeType = 100,
  ConvMode = 101,
  ConvDilations = 102,
  ConvStrides = 103,
  ConvPadEnd = 104,
  ConvPadBegin = 105,
  ConvRank = 106,
  HeuristicMode = 200,
  HeuristicGraph = 201,
  HeuristicResults = 202,
  ConfigEngine = 300,
  PlanHandle = 400,
  PlanConfig = 401,
  PlanWorkspaceBytes = 402,
  ForwardAlpha = 700,
  ForwardBeta = 701,
  ForwardConv = 702,
  ForwardW = 703,
  ForwardX = 704,
  ForwardY = 705,
  BackwardDataAlpha = 706,
  BackwardDataBeta = 707,
  BackwardDataConv = 708,
  BackwardDataW = 709,
  BackwardDataX = 710,
  BackwardDataY = 711,
  BackwardFilterAlpha = 712,
  BackwardFilterBeta = 713,
  BackwardFilterConv = 714,
  BackwardFilterW = 715,
  BackwardFilterX = 716,
  BackwardFilterY = 717,
  PointwiseFunction = 750,
  PointwiseFirst = 751,
  PointwiseSecond = 752,
  PointwiseResult = 753,
  PointwiseFirstAlpha = 754,
  PointwiseSecondAlpha = 755,
  PointwiseThird = 758,
  GraphHandle = 800,
  GraphOperations = 801,
  TensorAlignment = 900,
  TensorType = 901,
  TensorSizes = 902,
  TensorStrides = 903,
  TensorId = 906,
  TensorIsVirtual = 907,
  TensorIsByValue = 908,
  PackIds = 1000,
  PackPointers = 1001,
  PackWorkspace = 1003,
  EngineIndex = 1301,
  EngineNumericalNotes = 1303,
  MatmulComputeType = 1500,
  MatmulLeft = 1520,
  MatmulRight = 1521,
  MatmulResult = 1522,
  MatmulFunction = 1523,
  ReductionMode = 1600,
  ReductionComputeType = 1601,
  ReductionInput = 1610,
  ReductionResult = 1611,
  ReductionFunction = 1612,
  ReshapeInput = 2200,
  ReshapeResult = 2201
};

enum class ValueType {
  Handle = 0,
  DataType = 1,
  Boolean = 2,
  Int64 = 3,
  Float = 4,
  Double = 5,
  Pointer = 6,
  ConvMode = 7,
  HeuristicMode = 8,
  NumericalNote = 11,
  PointwiseMode = 14,
  Descriptor = 15,
  ReductionMode = 18
};

enum class DataType {
  F32 = 0,
  F64 = 1,
  F16 = 2,
  I8 = 3,
  I32 = 4,
  BF16 = 9,
  Boolean = 11
};
enum class ReductionMode { Add = 0, Max = 3 };
enum class ConvMode { Convolution = 0, CrossCorrelation = 1 };
enum class PointwiseMode {
  Add = 0,
  Multiply = 1,
  Divide = 6,
  Subtract = 9,
  Exp = 13,
  Log = 15,
  Identity = 21,
  Relu = 100,
  GeluErf = 104,
  Swish = 106,
  Gelu = 107,
  Above = 302,
  AtLeast = 303,
  Index = 501,
  Select = 601
};
enum class HeuristicMode { Fallback = 2, Ranked = 3 };
enum class NumericalNote { TensorCore = 0, DownConvertsInputs = 1, Count = 10 };

class Descriptor;

/// The library, with a handle on a GPU's stream. Failures are
/// BaselineUnavailable.
class Backend {
public:
  explicit Backend(Gpu &gpu);
  Backend(const Backend &) = delete;
  ~Backend();

  /// Such as "cuDNN 9.19.0".
  std::string title() const;
  void *handle() const { return context; }
  void execute(const Descriptor &plan, const Descriptor &pack) const;

private:
  friend class Descriptor;
  using Status = int;

  void check(Status status) const;

  SharedLibrary library = loadCudnn();
  // clang-format off
  size_t (*getVersion)() =
      library.require("cudnnGetVersion");
  const char *(*statusText)(Status) =
      library.require("cudnnGetErrorString");
  void (*lastErrorText)(char *, size_t capacity) =
      library.require("cudnnGetLastErrorString");
  Status (*create)(void **) =
      library.require("cudnnCreate");
  Status (*destroy)(void *) =
      library.require("cudnnDestroy");
  Status (*setStream)(void *, void *stream) =
      library.require("cudnnSetStream");
  Status (*createDescriptor)(DescriptorType, void **) =
      library.require("cudnnBackendCreateDescriptor");
  Status (*destroyDescriptor)(void *) =
      library.require("cudnnBackendDestroyDescriptor");
  Status (*setAttribute)(void *, Attribute, ValueType, int64_t count,
                         const void *) =
      library.require("cudnnBackendSetAttribute");
  Status (*getAttribute)(void *, Attribute, ValueType, int64_t capacity,
                         int64_t *count, void *) =
      library.require("cudnnBackendGetAttribute");
  Status (*finalize)(void *) =
      library.require("cudnnBackendFinalize");
  Status (*executePlan)(void *, void *plan, void *pack) =
      library.require("cudnnBackendExecute");
  // clang-format on

  void *context = nullptr;
};

/// Copies share the descriptor. It keeps alive those that it refers to.
class Descriptor {
public:
  Descriptor(const Backend &backend, DescriptorType type);

  template <typename Value>
  Descriptor &set(Attribute name, ValueType type, Value value) {
    return setList(name, type, 1, &value);
  }
  Descriptor &set(Attribute name, int64_t value) {
    return set(name, ValueType::Int64, value);
  }
  Descriptor &set(Attribute name, const std::vector<int64_t> &values) {
    return setList(name, ValueType::Int64, values.size(), values.data());
  }
  Descriptor &set(Attribute name, const Descriptor &other);
  Descriptor &set(Attribute name, const std::vector<Descriptor> &others);
  Descriptor &setList(Attribute name, ValueType type, size_t count,
                      const void *values);
  Descriptor &finalize();

  int64_t getInteger(Attribute name) const;
  std::vector<NumericalNote> getNotes(Attribute name) const;
  Descriptor getDescriptor(Attribute name, DescriptorType type) const;
  /// The first `limit` descriptors of `type` that the attribute lists.
  std::vector<Descriptor> getDescriptors(Attribute name, DescriptorType type,
                                         size_t limit) const;

private:
  friend class Backend;

  size_t getList(Attribute name, ValueType type, size_t capacity,
                 void *values) const;

  const Backend *backend;
  std::vector<Descriptor> referents;
  std::shared_ptr<void> raw;
};

} // namespace gemcut::cudnn

#endif // GEMCUT_LIB_HARNESS_PEERS_CUDNNBACKEND_H
