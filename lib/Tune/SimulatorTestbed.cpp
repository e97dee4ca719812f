#include "gemcut/Harness/Inspect/Inspect.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Tune/Table.h"
#include "gemcut/Tune/Testbed.h"

#include <map>

namespace gemcut {
namespace {

class SimulatorArena : public Arena {
public:
  SimulatorArena(Request request, const std::string &target, uint64_t seed)
      : request(std::move(request)), target(target), seed(seed) {}

  void admit(const Candidate &candidate) override {
    const Plan &plan = candidate.plan;
    // The candidates differ only in their workspace, which comes last.
    if (!sizes) {
      std::unique_ptr<SimulatorDevice> simulator = createSimulator(plan.target);
      Verifier verifier(*simulator);
      sizes = trial(verifier, candidate).sizesOnDevice();
    }
    predictions[&candidate] =
        totalMicroseconds(inspectPlan(plan, target, *sizes)).value_or(0);
  }

  std::vector<double> time(std::span<const Candidate *const> candidates,
                           Pace) override {
    std::vector<double> times;
    for (const Candidate *candidate : candidates)
      times.push_back(predictions.at(candidate));
    return times;
  }

  std::string verify(const Candidate &candidate) override {
    std::unique_ptr<SimulatorDevice> simulator =
        createSimulator(candidate.plan.target);
    Verifier verifier(*simulator);
    LoadedPlan loaded(*simulator, candidate.plan);
    return trial(verifier, candidate).check(loaded).failure;
  }

private:
  Trial trial(Verifier &verifier, const Candidate &candidate) const {
    return trialOf(verifier, request, candidate.plan, candidate.sizes,
                   {.seed = seed, .sampledWorkgroups = 2});
  }

  Request request;
  const std::string &target;
  uint64_t seed;
  std::optional<std::vector<std::vector<int32_t>>> sizes;
  std::map<const Candidate *, double> predictions;
};

class SimulatorTestbed : public Testbed {
public:
  SimulatorTestbed(std::string target, uint64_t seed)
      : target(std::move(target)), seed(seed) {}

  std::string name() const override { return predictedDevice; }
  void assemble(Candidate &) override {}
  std::unique_ptr<Arena> open(const Request &request,
                              std::span<const Candidate *const>) override {
    return std::make_unique<SimulatorArena>(request, target, seed);
  }
  bool isLost() override { return false; }

private:
  std::string target;
  uint64_t seed;
};

} // namespace

std::unique_ptr<Testbed> createSimulatorTestbed(const std::string &target,
                                                uint64_t seed) {
  return std::make_unique<SimulatorTestbed>(target, seed);
}

} // namespace gemcut
