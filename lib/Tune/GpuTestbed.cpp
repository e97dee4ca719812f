#include "gemcut/Harness/Reference/Import.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/Timing.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Tune/Testbed.h"

#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

namespace gemcut {
namespace {

/// Nothing if `ptxas` fails. The driver then translates the PTX, and reports
/// any error in it.
std::optional<std::string> runPtxas(const std::string &ptxas,
                                    const std::string &chip,
                                    const std::string &ptx) {
  llvm::SmallString<128> input, output;
  if (llvm::sys::fs::createTemporaryFile("gemcut", "ptx", input))
    return std::nullopt;
  llvm::FileRemover inputRemover(input);
  if (llvm::sys::fs::createTemporaryFile("gemcut", "cubin", output))
    return std::nullopt;
  llvm::FileRemover outputRemover(output);
  writeFile(std::string(input), ptx);
  bool isSpecific =
      ptx.find(concat(".target ", chip, "a")) != std::string::npos;
  std::string arch = concat("-arch=", chip, isSpecific ? "a" : "");
  if (llvm::sys::ExecuteAndWait(ptxas, {ptxas, arch, input, "-o", output},
                                std::nullopt, {"", "", ""}) != 0)
    return std::nullopt;
  return readFile(std::string(output));
}

/// As large and as aligned as any candidate wants. They differ only in the
/// workspace, which comes last.
std::vector<PlanBuffer>
buffersFor(std::span<const Candidate *const> candidates) {
  std::vector<PlanBuffer> buffers;
  for (const Candidate *candidate : candidates)
    for (size_t i = 0; i < candidate->plan.buffers.size(); ++i) {
      const PlanBuffer &wanted = candidate->plan.buffers[i];
      PlanBuffer &buffer =
          i < buffers.size() ? buffers[i] : buffers.emplace_back(wanted);
      buffer.bytes = std::max(buffer.bytes, wanted.bytes);
      buffer.alignment = std::max(buffer.alignment, wanted.alignment);
    }
  return buffers;
}

class GpuTestbed : public Testbed {
public:
  GpuTestbed(Gpu &gpu, const GpuTestbedOptions &options)
      : gpu(gpu), options(options), verifier(gpu), chip(gpu.target()),
        assembles(gpu.kind() == Device::Kind::Cuda && !options.ptxas.empty()) {}

  std::string name() const override { return gpu.name(); }

  void assemble(Candidate &candidate) override {
    if (!assembles)
      return;
    std::vector<std::string> machineCode;
    for (const Binary &binary : candidate.plan.binaries) {
      auto code = machineCodeOf(binary.contents);
      if (!code)
        return;
      machineCode.push_back(std::move(*code));
    }
    candidate.machineCode = std::move(machineCode);
  }

  std::unique_ptr<Arena>
  open(const Request &request,
       std::span<const Candidate *const> candidates) override;

  bool isLost() override { return refusesWork(gpu); }

  LoadedPlan load(const Candidate &candidate) {
    if (assembles && !candidate.machineCode.empty()) {
      Plan plan = candidate.plan;
      for (size_t i = 0; i < plan.binaries.size(); ++i)
        plan.binaries[i].contents = candidate.machineCode[i];
      try {
        return {gpu, std::move(plan)};
      } catch (const Error &) {
        // A driver that is older than the assembler takes none of its output.
        assembles = false;
      }
    }
    return {gpu, candidate.plan};
  }

  Gpu &gpu;
  const GpuTestbedOptions options;
  Verifier verifier;

private:
  /// A function's candidates differ in one kernel, so the others come again.
  std::optional<std::string> machineCodeOf(const std::string &ptx) {
    constexpr size_t mostRemembered = 256;
    std::unique_lock lock(mutex);
    if (auto known = assembled.find(ptx); known != assembled.end())
      return known->second;
    lock.unlock();
    std::optional<std::string> code = runPtxas(options.ptxas, chip, ptx);
    lock.lock();
    if (assembled.size() == mostRemembered)
      assembled.clear();
    return assembled[ptx] = code;
  }

  const std::string chip;
  std::atomic<bool> assembles;
  std::mutex mutex;
  std::map<std::string, std::optional<std::string>> assembled;
};

class GpuArena : public Arena {
public:
  GpuArena(GpuTestbed &testbed, Request subject, const Candidate &any,
           const std::vector<PlanBuffer> &buffers)
      : testbed(testbed), request(std::move(subject)),
        operands(trialOf(testbed.verifier, request,
                         {.target = any.plan.target, .buffers = buffers},
                         any.sizes, {.seed = testbed.options.seed})),
        sets(testbed.gpu, buffers, operands.prepareForTiming()) {}

  void admit(const Candidate &candidate) override {
    const LoadedPlan &plan =
        loaded.emplace(&candidate, testbed.load(candidate)).first->second;
    // Candidates overwrite each other's, which only has to be like real data.
    for (size_t set = 0; set < sets.size(); ++set)
      plan.prepare(sets[set].first(plan.plan().buffers.size()));
    workOf(candidate)(sets[0]);
    testbed.gpu.synchronize();
  }

  std::vector<double> time(std::span<const Candidate *const> candidates,
                           Pace pace) override {
    std::vector<Work> works;
    for (const Candidate *candidate : candidates)
      works.push_back(workOf(*candidate));
    bool isQuick = pace == Pace::Quick;
    TimingOptions options = {.budgetUs =
                                 (isQuick ? testbed.options.quickUs : 10000.0) *
                                 works.size(),
                             .minSamples = isQuick ? 3 : 7};
    std::vector<double> times;
    for (const Timing &timing :
         timeInterleaved(testbed.gpu, sets, works, options))
      times.push_back(timing.medianUs);
    return times;
  }

  std::string verify(const Candidate &candidate) override {
    const LoadedPlan &plan = loaded.at(&candidate);
    return trialOf(testbed.verifier, request, candidate.plan, candidate.sizes,
                   {.seed = testbed.options.seed})
        .check(plan)
        .failure;
  }

private:
  Work workOf(const Candidate &candidate) const {
    return [&plan = loaded.at(&candidate)](std::span<const DeviceAddress> set) {
      plan.launch(set.first(plan.plan().buffers.size()));
    };
  }

  GpuTestbed &testbed;
  Request request;
  Trial operands;
  BufferSets sets;
  std::map<const Candidate *, LoadedPlan> loaded;
};

std::unique_ptr<Arena>
GpuTestbed::open(const Request &request,
                 std::span<const Candidate *const> candidates) {
  return std::make_unique<GpuArena>(*this, request, *candidates.front(),
                                    buffersFor(candidates));
}

} // namespace

Trial trialOf(Verifier &verifier, const Request &request, const Plan &plan,
              std::span<const int64_t> sizes, const TrialOptions &options) {
  if (FunctionGraph function = importRequest(request, plan.target, sizes))
    return {verifier, function, plan, options};
  return {verifier, request.problem, plan, options};
}

bool refusesWork(Gpu &gpu) {
  try {
    gpu.synchronize();
    return false;
  } catch (const Error &) {
    return true;
  }
}

std::unique_ptr<Testbed> createGpuTestbed(Gpu &gpu,
                                          const GpuTestbedOptions &options) {
  return std::make_unique<GpuTestbed>(gpu, options);
}

std::string findPtxas() {
  auto path = llvm::sys::findProgramByName("ptxas");
  if (!path)
    path = llvm::sys::findProgramByName("ptxas", {"/usr/local/cuda/bin"});
  return path ? *path : "";
}

} // namespace gemcut
