// Convolution and attention through cuDNN's backend API.

#include "CudnnGraph.h"
#include "Libraries.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <chrono>

namespace gemcut {
namespace {

using namespace cudnn;

/// PyTorch's autotuner times 10.
constexpr size_t maxCandidates = 12;
/// Many of the configurations that a heuristic lists fail to build.
constexpr size_t maxConfigs = 48;
/// Some fused engines compile a kernel for each configuration, which takes
/// seconds. The search for more than a few ends after this long.
constexpr std::chrono::seconds fusedSearchTime(3);
constexpr size_t minFusedCandidates = 3;

/// f32 means f32: an engine may not narrow its inputs unless TF32 was asked.
bool keepsPrecision(const Descriptor &engine, ElementType type) {
  return std::ranges::none_of(
      engine.getNotes(Attribute::EngineNumericalNotes),
      [&](NumericalNote note) {
        return note == NumericalNote::DownConvertsInputs ||
               (note == NumericalNote::TensorCore && type == ElementType::F32);
      });
}

class Cudnn final : public ConvLibrary {
public:
  Cudnn(Gpu &gpu, PlainKernels &kernels)
      : gpu(gpu), kernels(kernels), backend(gpu) {}

  std::vector<Baseline> candidates(const Problem &problem,
                                   const BufferSets &sets) override {
    if (std::holds_alternative<AttentionProblem>(problem.operation))
      return searchAttention(problem, sets);
    // The precompiled fused engines want the bias in the output's type.
    try {
      return search(problem, sets, problem.outType);
    } catch (const BaselineUnavailable &) {
      if (!problem.epilogue.bias || problem.outType == biasTypeOf(problem))
        throw;
      return search(problem, sets, biasTypeOf(problem));
    }
  }

private:
  struct Call {
    std::vector<int64_t> ids;
    std::map<int64_t, uint32_t> scalars;
    /// By their ids: the tensors that are in no buffer set.
    std::map<int64_t, DeviceBuffer> own;
    DeviceBuffer workspace;
  };

  std::vector<Baseline> searchAttention(const Problem &problem,
                                        const BufferSets &sets) {
    std::vector<Baseline> all;
    std::string refusal;
    for (const OperationGraph &graph :
         describeAttention(backend, problem, sets)) {
      try {
        std::ranges::move(search(problem, sets, graph, {}),
                          std::back_inserter(all));
      } catch (const BaselineUnavailable &error) {
        refusal = error.what();
      }
    }
    if (all.empty())
      throw BaselineUnavailable(refusal);
    return all;
  }

  std::vector<Baseline> search(const Problem &problem, const BufferSets &sets,
                               ElementType biasType) {
    std::map<int64_t, DeviceBuffer> own;
    if (problem.epilogue.bias)
      own[biasId] = kernels.convertedCopy(sets, "bias", biasType);
    return search(problem, sets,
                  describeGraph(backend, problem, sets, biasType),
                  std::move(own));
  }

  std::vector<Baseline> search(const Problem &problem, const BufferSets &sets,
                               const OperationGraph &graph,
                               std::map<int64_t, DeviceBuffer> own) {
    auto call =
        std::make_shared<Call>(graph.ids, graph.scalars, std::move(own));
    for (auto [id, bytes] : graph.temporaries)
      call->own[id] = DeviceBuffer(gpu, bytes);

    bool isFused = problem.epilogue != Epilogue() ||
                   std::holds_alternative<AttentionProblem>(problem.operation);
    auto deadline = std::chrono::steady_clock::now() + fusedSearchTime;
    uint64_t workspaceLimit = std::min(
        gpu.freeBytes() / 2, (uint64_t{1} << 30) + 4 * sets.operandBytes());

    std::vector<Baseline> baselines;
    uint64_t workspaceBytes = 0;
    std::string refusal = backend.title() + " has no engine for this problem";
    for (const Descriptor &config : listConfigs(graph.descriptor, refusal)) {
      if (baselines.size() == maxCandidates ||
          (isFused && baselines.size() >= minFusedCandidates &&
           std::chrono::steady_clock::now() > deadline))
        break;
      try {
        Descriptor engine = config.getDescriptor(Attribute::ConfigEngine,
                                                 DescriptorType::Engine);
        if (!keepsPrecision(engine, problem.type))
          continue;
        Descriptor plan = buildPlan(config);
        uint64_t needed = plan.getInteger(Attribute::PlanWorkspaceBytes);
        if (needed > workspaceLimit)
          continue;
        workspaceBytes = std::max(workspaceBytes, needed);
        baselines.push_back(
            {backend.title(),
             concat("engine ", engine.getInteger(Attribute::EngineIndex)),
             [this, call, plan](auto at) { run(*call, plan, at); }});
      } catch (const BaselineUnavailable &error) {
        refusal = error.what();
      }
    }
    if (baselines.empty())
      throw BaselineUnavailable(refusal);
    if (isFused)
      for (Baseline &baseline : baselines)
        baseline.algorithm = concat("fused, ", baseline.algorithm, " (best of ",
                                    baselines.size(), ")");
    call->workspace = DeviceBuffer(gpu, workspaceBytes);
    return baselines;
  }

  /// The most promising first. One mode may refuse what the other can do.
  std::vector<Descriptor> listConfigs(const Descriptor &graph,
                                      std::string &refusal) const {
    std::vector<Descriptor> configs;
    for (auto mode : {HeuristicMode::Ranked, HeuristicMode::Fallback}) {
      try {
        std::vector<Descriptor> listed =
            Descriptor(backend, DescriptorType::Heuristic)
                .set(Attribute::HeuristicGraph, graph)
                .set(Attribute::HeuristicMode, ValueType::HeuristicMode, mode)
                .finalize()
                .getDescriptors(Attribute::HeuristicResults,
                                DescriptorType::EngineConfig, maxConfigs);
        configs.insert(configs.end(), listed.begin(), listed.end());
      } catch (const BaselineUnavailable &error) {
        refusal = error.what();
      }
    }
    return configs;
  }

  Descriptor buildPlan(const Descriptor &config) const {
    return Descriptor(backend, DescriptorType::ExecutionPlan)
        .set(Attribute::PlanHandle, ValueType::Handle, backend.handle())
        .set(Attribute::PlanConfig, config)
        .finalize();
  }

  void run(const Call &call, const Descriptor &plan,
           std::span<const DeviceAddress> at) const {
    std::vector<DeviceAddress> pointers;
    pointers.reserve(call.ids.size());
    for (int64_t id : call.ids)
      pointers.push_back(
          call.own.contains(id) ? call.own.at(id).address()
          : call.scalars.contains(id)
              ? reinterpret_cast<DeviceAddress>(&call.scalars.at(id))
              : at[id - 1]);
    backend.execute(plan,
                    Descriptor(backend, DescriptorType::VariantPack)
                        .set(Attribute::PackIds, call.ids)
                        .setList(Attribute::PackPointers, ValueType::Pointer,
                                 pointers.size(), pointers.data())
                        .set(Attribute::PackWorkspace, ValueType::Pointer,
                             call.workspace.address())
                        .finalize());
  }

  Gpu &gpu;
  PlainKernels &kernels;
  Backend backend;
};

} // namespace

std::unique_ptr<ConvLibrary> openCudnn(Gpu &gpu, PlainKernels &kernels) {
  return std::make_unique<Cudnn>(gpu, kernels);
}

} // namespace gemcut
