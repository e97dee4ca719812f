// GEMM through cuBLASLt.

#include "Libraries.h"
#include "NvidiaLibraries.h"
#include "gemcut/Harness/Problems/Layouts.h"
#include "gemcut/Support/Text.h"

#include <array>
#include <cmath>
#include <cstring>

namespace gemcut {
namespace {

// Types and values of cublasLt.h.
using Status = int;
using Handle = void *;
enum class DataType {
  F32 = 0,
  F64 = 1,
  F16 = 2,
  I8 = 3,
  I32 = 10,
  BF16 = 14,
  E4M3 = 28,
  E5M2 = 29
};
enum class ComputeType { F32 = 68, F64 = 70, I32 = 72, TF32 = 77 };
enum MatmulAttribute {
  TransposeFirst = 3,
  TransposeSecond = 4,
  FusedEpilogue = 7,
  BiasPointer = 8,
  FirstScalePointer = 17,
  SecondScalePointer = 18,
  OutputScalePointer = 20,
  FastAccumulation = 25,
  FirstScaleMode = 31,
  SecondScaleMode = 32
};
/// A bias combines with either activation.
enum EpilogueBits : uint32_t { ReluBit = 2, BiasBit = 4, GeluBit = 32 };
constexpr int32_t outerVectorScale = 3, rowBlockScale = 4, squareBlockScale = 5;
enum LayoutAttribute { BatchCount = 5, BatchStride = 6 };
/// The alignments of the other three matrices follow the first's.
enum PreferenceAttribute { MaxWorkspace = 1, FirstAlignment = 5 };

struct HeuristicResult {
  std::array<uint64_t, 8> algorithm;
  size_t workspaceBytes;
  Status state;
  float waves;
  std::array<int, 4> reserved;
};

constexpr int maxCandidates = 12;
/// Twice what NVIDIA recommends for Hopper.
constexpr uint64_t workspaceBytes = 64 << 20;

DataType dataTypeOf(ElementType type) {
  switch (type) {
  case ElementType::F16:
    return DataType::F16;
  case ElementType::BF16:
    return DataType::BF16;
  case ElementType::F32:
  case ElementType::TF32:
    return DataType::F32;
  case ElementType::F64:
    return DataType::F64;
  case ElementType::I8:
    return DataType::I8;
  case ElementType::I32:
    return DataType::I32;
  case ElementType::E4M3:
    return DataType::E4M3;
  case ElementType::E5M2:
    return DataType::E5M2;
  default:
    throw BaselineUnavailable(
        concat("no cuBLASLt baseline takes ", toString(type)));
  }
}

/// cuBLASLt gives c 16 bits where d has fp8.
ElementType addendTypeOf(const Problem &problem) {
  return isFp8(problem.outType) ? ElementType::BF16 : problem.outType;
}

ElementType assumedBiasTypeOf(const Problem &problem) {
  if (isFp8(problem.type) && problem.outType == ElementType::F32)
    return ElementType::BF16;
  return problem.outType == ElementType::I8 ? ElementType::F32
                                            : addendTypeOf(problem);
}

/// Throws for a term that cuBLASLt lacks, or that it could silently ignore.
void requireFusable(const Problem &problem) {
  const Epilogue &epilogue = problem.epilogue;
  bool hasBeta = std::get<GemmProblem>(problem.operation).beta != 0;
  Epilogue fusable = {.bias = epilogue.bias,
                      .residual = epilogue.residual && !hasBeta,
                      .biasType = epilogue.biasType};
  if (epilogue.activation == Activation::Relu ||
      epilogue.activation == Activation::Gelu)
    fusable.activation = epilogue.activation;
  if (isFp8(problem.type)) {
    fusable.scaleA = epilogue.scaleA;
    fusable.scaleB = epilogue.scaleB;
    fusable.scaleD = epilogue.scaleD && isFp8(problem.outType);
  }
  if (epilogue != fusable)
    throw BaselineUnavailable(
        "the cuBLASLt baseline fuses only a bias, c or a "
        "residual, ReLU, GELU and the scales of fp8 tensors");
  if ((hasBeta || epilogue.residual) && isFp8(problem.outType))
    throw BaselineUnavailable("cuBLASLt adds no fp8 matrix");
}

ComputeType computeTypeOf(ElementType type) {
  if (type == ElementType::TF32)
    return ComputeType::TF32;
  if (type == ElementType::F64)
    return ComputeType::F64;
  return isInteger(type) ? ComputeType::I32 : ComputeType::F32;
}

DataType scaleTypeOf(const Problem &problem) {
  if (problem.type == ElementType::F64)
    return DataType::F64;
  return problem.outType == ElementType::I32 ? DataType::I32 : DataType::F32;
}

/// alpha or beta in the low bytes, as `type`.
uint64_t encodeScale(double value, DataType type) {
  uint64_t bits = 0;
  auto store = [&](auto typed) { std::memcpy(&bits, &typed, sizeof(typed)); };
  if (type == DataType::F64)
    store(value);
  else if (type == DataType::F32)
    store(static_cast<float>(value));
  else if (value == std::trunc(value) && std::abs(value) <= INT32_MAX)
    store(static_cast<int32_t>(value));
  else
    throw BaselineUnavailable("cuBLASLt scales an i32 output by integers only");
  return bits;
}

class CublasLt final : public GemmLibrary {
public:
  CublasLt(Gpu &gpu, PlainKernels &kernels)
      : gpu(gpu), kernels(kernels), workspace(gpu, workspaceBytes) {
    size_t version = getVersion();
    title = concat("cuBLASLt ", version / 10000, ".", version / 100 % 100, ".",
                   version % 100);
    handle = make(create, destroy);
  }

  std::vector<Baseline> candidates(const GemmCall &wanted,
                                   const BufferSets &sets,
                                   bool fastAccumulation) override {
    requireFusable(wanted.problem);
    auto call = std::make_shared<Call>(describe(wanted, sets));
    describeEpilogue(wanted, sets, *call);
    if (fastAccumulation)
      set(setMatmul, call->operation, FastAccumulation, int8_t{1});
    // The heuristics look at the pointers' alignment.
    pointAtScales(*call, sets[0]);
    std::vector<Baseline> baselines;
    for (const HeuristicResult &result : askHeuristics(*call)) {
      auto work = [this, call, result](std::span<const DeviceAddress> at) {
        run(*call, result, at);
      };
      baselines.push_back(
          {title, concat("heuristic ", baselines.size()), work});
    }
    if (baselines.empty())
      throw BaselineUnavailable(title + " has no kernel for this problem");
    return baselines;
  }

private:
  using Owned = std::shared_ptr<void>;

  struct Matrix {
    Owned layout;
    OperandSlot slot;
  };

  /// cuBLAS is column-major, so it computes the transpose: d' = b' a'.
  struct Call {
    Owned operation;
    /// b, a, c and d.
    std::vector<Matrix> matrices;
    uint64_t alpha = 0, beta = 0;
    bool hasNullC = false;
    DeviceBuffer bias;
    std::vector<DeviceBuffer> blockScales;
    std::vector<std::pair<MatmulAttribute, OperandSlot>> scales;
  };

  void check(Status status) const {
    if (status != 0)
      throw BaselineUnavailable(
          concat(title, " cannot run this problem: ", statusText(status)));
  }

  template <typename Create, typename... Arguments>
  Owned make(Create construct, Status (*destruct)(Handle),
             Arguments... arguments) const {
    Handle made = nullptr;
    check(construct(&made, arguments...));
    return {made, destruct};
  }

  using Setter = Status(Handle, int attribute, const void *, size_t);

  template <typename Value>
  void set(Setter *setter, const Owned &object, int attribute,
           Value value) const {
    check(setter(object.get(), attribute, &value, sizeof(value)));
  }

  Call describe(const GemmCall &wanted, const BufferSets &sets) const {
    const Problem &problem = wanted.problem;
    const auto &gemm = std::get<GemmProblem>(problem.operation);
    if (gemm.batch > INT32_MAX)
      throw BaselineUnavailable(title + " counts batches in 32 bits");
    DataType scaleType = scaleTypeOf(problem);
    bool hasResidual = problem.epilogue.residual;
    Call call = {make(createMatmul, destroyMatmul, computeTypeOf(problem.type),
                      scaleType),
                 {},
                 encodeScale(gemm.alpha, scaleType),
                 encodeScale(hasResidual ? 1 : gemm.beta, scaleType),
                 // In place, c would need the type of d.
                 addendTypeOf(problem) != problem.outType};
    set(setMatmul, call.operation, TransposeFirst, int32_t{gemm.transB});
    set(setMatmul, call.operation, TransposeSecond, int32_t{gemm.transA});

    std::vector<GemmMatrix> all = matricesOf(gemm);
    auto add = [&](const char *name, char shapedLike, ElementType type) {
      const GemmMatrix &matrix = all[shapedLike - 'a'];
      const MatrixLayout &strides = gemm.*matrix.layout;
      Owned layout =
          make(createLayout, destroyLayout, dataTypeOf(type),
               matrix.shape.columns, matrix.shape.rows, strides.leading);
      if (gemm.batch > 1) {
        set(setLayout, layout, BatchCount, static_cast<int32_t>(gemm.batch));
        set(setLayout, layout, BatchStride, strides.batchStride);
      }
      call.matrices.push_back({layout, wanted.slot(sets, name)});
    };
    add("b", 'b', problem.storedType(1));
    add("a", 'a', problem.storedType(0));
    if (gemm.beta != 0 && !gemm.inPlace)
      add("c", 'c', addendTypeOf(problem));
    else
      add(hasResidual ? "residual" : "d", 'd', addendTypeOf(problem));
    add("d", 'd', problem.outType);
    return call;
  }

  void describeEpilogue(const GemmCall &wanted, const BufferSets &sets,
                        Call &call) const {
    const Epilogue &epilogue = wanted.problem.epilogue;
    uint32_t bits = (epilogue.bias ? BiasBit : 0) |
                    (epilogue.activation == Activation::Relu ? ReluBit : 0) |
                    (epilogue.activation == Activation::Gelu ? GeluBit : 0);
    if (bits)
      set(setMatmul, call.operation, FusedEpilogue, bits);
    if (epilogue.bias) {
      call.bias = kernels.convertedCopy(sets, "bias" + wanted.suffix,
                                        assumedBiasTypeOf(wanted.problem));
      set(setMatmul, call.operation, BiasPointer, call.bias.address());
    }

    auto scale = [&](const char *name, ScaleShape shape,
                     MatmulAttribute pointer, MatmulAttribute mode) {
      if (shape != ScaleShape::None)
        call.scales.emplace_back(pointer, wanted.slot(sets, name));
      if (shape == ScaleShape::Vector)
        set(setMatmul, call.operation, mode, outerVectorScale);
    };
    scale("scale_b", epilogue.scaleB, FirstScalePointer, FirstScaleMode);
    scale("scale_a", epilogue.scaleA, SecondScalePointer, SecondScaleMode);
    if (wanted.problem.isQuantized()) {
      describeBlocks(wanted.problem, 1, FirstScalePointer, FirstScaleMode,
                     call);
      describeBlocks(wanted.problem, 0, SecondScalePointer, SecondScaleMode,
                     call);
    }
    if (epilogue.scaleD)
      call.scales.emplace_back(OutputScalePointer,
                               wanted.slot(sets, "scale_d"));
  }

  /// cuBLASLt wants its scales transposed or padded. So it gets a buffer of
  /// ones, and is only timed.
  void describeBlocks(const Problem &problem, size_t side,
                      MatmulAttribute pointer, MatmulAttribute mode,
                      Call &call) const {
    constexpr int64_t block = 128;
    auto [rows, depth] =
        problem.prologues[side].block.value_or(std::array<int64_t, 2>{});
    if (!isFp8(problem.storedType(side)) || depth != block ||
        (rows != 1 && rows != block))
      throw BaselineUnavailable(
          "cuBLASLt scales blocks of 1x128 or 128x128 of two fp8 operands");
    const auto &gemm = std::get<GemmProblem>(problem.operation);
    std::vector<float> ones(gemm.batch *
                                ((side == 0 ? gemm.m : gemm.n) / rows + 4) *
                                (gemm.k / depth + 4),
                            1);
    DeviceBuffer &buffer =
        call.blockScales.emplace_back(gpu, ones.size() * sizeof(float));
    gpu.upload(buffer.address(), std::as_bytes(std::span(ones)));
    set(setMatmul, call.operation, pointer, buffer.address());
    set(setMatmul, call.operation, mode,
        rows == 1 ? rowBlockScale : squareBlockScale);
  }

  void pointAtScales(const Call &call,
                     std::span<const DeviceAddress> at) const {
    for (const auto &[attribute, slot] : call.scales)
      set(setMatmul, call.operation, attribute, slot.in(at));
  }

  std::vector<HeuristicResult> askHeuristics(const Call &call) const {
    Owned preference = make(createPreference, destroyPreference);
    set(setPreference, preference, MaxWorkspace, workspaceBytes);
    const std::vector<Matrix> &m = call.matrices;
    for (int i = 0; i < 4; ++i)
      set(setPreference, preference, FirstAlignment + i, m[i].slot.alignment);

    std::vector<HeuristicResult> results(maxCandidates);
    int count = 0;
    check(getHeuristic(handle.get(), call.operation.get(), m[0].layout.get(),
                       m[1].layout.get(), m[2].layout.get(), m[3].layout.get(),
                       preference.get(), maxCandidates, results.data(),
                       &count));
    results.resize(count);
    return results;
  }

  void run(const Call &call, const HeuristicResult &result,
           std::span<const DeviceAddress> at) const {
    const std::vector<Matrix> &m = call.matrices;
    pointAtScales(call, at);
    check(matmul(handle.get(), call.operation.get(), &call.alpha,
                 m[0].slot.in(at), m[0].layout.get(), m[1].slot.in(at),
                 m[1].layout.get(), &call.beta,
                 call.hasNullC ? 0 : m[2].slot.in(at), m[2].layout.get(),
                 m[3].slot.in(at), m[3].layout.get(), result.algorithm.data(),
                 workspace.address(), workspace.bytes(), gpu.stream()));
  }

  SharedLibrary library = loadCublasLt();
  // clang-format off
  size_t (*getVersion)() =
      library.require("cublasLtGetVersion");
  const char *(*statusText)(Status) =
      library.require("cublasLtGetStatusString");
  Status (*create)(Handle *) =
      library.require("cublasLtCreate");
  Status (*destroy)(Handle) =
      library.require("cublasLtDestroy");
  Status (*createMatmul)(Handle *, ComputeType, DataType scale) =
      library.require("cublasLtMatmulDescCreate");
  Status (*destroyMatmul)(Handle) =
      library.require("cublasLtMatmulDescDestroy");
  Setter *setMatmul =
      library.require("cublasLtMatmulDescSetAttribute");
  Status (*createLayout)(Handle *, DataType, uint64_t rows, uint64_t columns,
                         int64_t leading) =
      library.require("cublasLtMatrixLayoutCreate");
  Status (*destroyLayout)(Handle) =
      library.require("cublasLtMatrixLayoutDestroy");
  Setter *setLayout =
      library.require("cublasLtMatrixLayoutSetAttribute");
  Status (*createPreference)(Handle *) =
      library.require("cublasLtMatmulPreferenceCreate");
  Status (*destroyPreference)(Handle) =
      library.require("cublasLtMatmulPreferenceDestroy");
  Setter *setPreference =
      library.require("cublasLtMatmulPreferenceSetAttribute");
  Status (*getHeuristic)(Handle, Handle operation, Handle a, Handle b, Handle c,
                         Handle d, Handle preference, int capacity,
                         HeuristicResult *, int *count) =
      library.require("cublasLtMatmulAlgoGetHeuristic");
  Status (*matmul)(Handle, Handle operation,
                   const void *alpha, DeviceAddress a, Handle, DeviceAddress b,
                   Handle, const void *beta, DeviceAddress c, Handle,
                   DeviceAddress d, Handle, const void *algorithm,
                   DeviceAddress workspace, size_t, Handle stream) =
      library.require("cublasLtMatmul");
  // clang-format on

  Gpu &gpu;
  PlainKernels &kernels;
  DeviceBuffer workspace;
  std::string title;
  Owned handle;
};

} // namespace

std::unique_ptr<GemmLibrary> openCublasLt(Gpu &gpu, PlainKernels &kernels) {
  return std::make_unique<CublasLt>(gpu, kernels);
}

} // namespace gemcut
