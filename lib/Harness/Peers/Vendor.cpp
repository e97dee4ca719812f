// Which baseline each kind of problem has.

#include "gemcut/Harness/Peers/Vendor.h"

#include "CallSequence.h"
#include "Comparable.h"
#include "Libraries.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

namespace gemcut {
namespace {

bool isConv(const Problem &problem) {
  return std::holds_alternative<ConvProblem>(problem.operation);
}

} // namespace

void requireNoPrologue(const Problem &problem) {
  if (problem.prologues != Problem().prologues)
    throw BaselineUnavailable("no baseline casts or block-scales its inputs");
}

void requireElements(const Problem &problem) {
  for (const Operand &operand : operandsOf(problem))
    if (operand.elements() == 0)
      throw BaselineUnavailable(
          concat("no baseline is timed where ", operand.name, " is empty"));
}

bool hasBandwidthBaseline(const Problem &problem) {
  return std::holds_alternative<LayerNormProblem>(problem.operation) ||
         std::holds_alternative<AmaxProblem>(problem.operation) ||
         std::holds_alternative<KhatriRaoProblem>(problem.operation);
}

bool hasSecondBaseline(const Problem &problem) {
  if (std::holds_alternative<AttentionProblem>(problem.operation))
    return false;
  if (isConv(problem))
    return problem.epilogue != Epilogue();
  return !hasBandwidthBaseline(problem) && isFp8(problem.storedType(0)) &&
         isFp8(problem.storedType(1));
}

Problem withoutEpilogue(Problem problem) {
  problem.epilogue = {};
  return problem;
}

class Vendor::Libraries {
public:
  explicit Libraries(Gpu &gpu) : gpu(gpu) {}

  Baseline prepare(const Problem &problem, const BufferSets &sets,
                   BaselineRank rank) {
    requireCuda();
    bool isSecond = rank == BaselineRank::Second;
    if (isSecond && !hasSecondBaseline(problem))
      throw BaselineUnavailable("the problem has no second baseline");
    // cuBLASLt has some blocks of scales, and refuses the others itself.
    if (!problem.isQuantized())
      requireNoPrologue(problem);
    gpu.synchronize();
    if (hasBandwidthBaseline(problem))
      return pickFastest(gpu, kernels().streams(sets), sets);
    if (!isConv(problem) &&
        !std::holds_alternative<AttentionProblem>(problem.operation))
      return gemm(problem, sets, isSecond);
    requireElements(problem);
    return isSecond || problem.epilogue == Epilogue()
               ? withCudnn(problem, sets)
               : convThenEpilogue(problem, sets);
  }

  Baseline prepare(const LibraryCalls &calls, const BufferSets &sets) {
    requireCuda();
    auto search = [&](const std::optional<Problem> &problem,
                      const BufferSets &own) {
      return problem ? prepare(*problem, own, BaselineRank::First)
                     : pickFastest(gpu, kernels().streams(own), own);
    };
    gpu.synchronize();
    return pickFastest(gpu, sequencesOf(gpu, calls, sets, search), sets);
  }

private:
  void requireCuda() const {
    if (gpu.kind() != Device::Kind::Cuda)
      throw BaselineUnavailable(concat("no baseline runs on ", gpu.name()));
  }

  PlainKernels &kernels() { return plain ? *plain : plain.emplace(gpu); }

  Baseline gemm(const Problem &problem, const BufferSets &sets, bool isFast) {
    std::vector<GemmCall> calls = gemmCallsOf(problem);
    if (calls.empty())
      throw BaselineUnavailable(
          "no baseline is timed where the output is empty");
    Baseline baseline;
    std::vector<Work> steps;
    for (const GemmCall &call : calls) {
      requireElements(call.problem);
      if (!cublasLt)
        cublasLt = openCublasLt(gpu, kernels());
      baseline =
          pickFastest(gpu, cublasLt->candidates(call, sets, isFast), sets);
      steps.push_back(baseline.work);
    }
    if (calls.size() > 1)
      baseline.algorithm = concat("a loop of ", calls.size(), " calls");
    return {baseline.library,
            concat(baseline.algorithm, isFast ? ", fast accumulation" : ""),
            inSequence(steps)};
  }

  Baseline withCudnn(const Problem &problem, const BufferSets &sets) {
    if (!cudnn)
      cudnn = openCudnn(gpu, kernels());
    return pickFastest(gpu, cudnn->candidates(problem, sets), sets);
  }

  Baseline convThenEpilogue(const Problem &problem, const BufferSets &sets) {
    std::vector<Baseline> candidates = kernels().epilogues(problem, sets);
    Baseline bare = withCudnn(withoutEpilogue(problem), sets);
    // An epilogue is timed behind the convolution, which leaves y in the cache.
    for (Baseline &elementwise : candidates)
      elementwise = {bare.library,
                     concat(bare.algorithm, ", then ", elementwise.library,
                            " (", elementwise.algorithm, ")"),
                     inSequence({bare.work, elementwise.work})};
    return pickFastest(gpu, candidates, sets);
  }

  Gpu &gpu;
  std::optional<PlainKernels> plain;
  std::unique_ptr<GemmLibrary> cublasLt;
  std::unique_ptr<ConvLibrary> cudnn;
};

Vendor::Vendor(Gpu &gpu) : libraries(std::make_unique<Libraries>(gpu)) {}

Vendor::~Vendor() = default;

Baseline Vendor::prepare(const Problem &problem, const BufferSets &sets,
                         BaselineRank rank) {
  try {
    return libraries->prepare(problem, sets, rank);
  } catch (const Error &error) {
    throw BaselineUnavailable(error.what());
  }
}

Baseline Vendor::prepare(const LibraryCalls &calls, const BufferSets &sets) {
  try {
    return libraries->prepare(calls, sets);
  } catch (const Error &error) {
    throw BaselineUnavailable(error.what());
  }
}

} // namespace gemcut
