#include "Subject.h"

#include "Compiler/Pipeline.h"
#include "Schedule/CostModel.h"
#include "Schedule/Ranking.h"

#include "gemcut/Compiler/Workbench.h"
#include "gemcut/Harness/ProblemIR/Modules.h"
#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Harness/Readers/Readers.h"
#include "gemcut/Support/Text.h"

#include <map>

using namespace mlir;
using namespace gemcut::schedule;

namespace gemcut::fit {

template <typename Value>
static Value orThrow(llvm::Expected<Value> result) {
  if (!result)
    throwBadInput(llvm::toString(result.takeError()));
  return std::forward<Value>(*result);
}

double Kernels::microseconds(const NvidiaRates &rates) const {
  double time = 0;
  for (const std::vector<StagedWork> &members : staged)
    time += microsecondsOf(members, rates);
  for (const CopyWork &copy : copies)
    time += microsecondsOf(copy, rates);
  for (const std::vector<WgmmaWork> &members : wgmma)
    time += microsecondsOf(members, rates);
  for (const std::vector<DirectWork> &members : direct)
    time += microsecondsOf(members, rates);
  return time;
}

struct Subject::State {
  llvm::Expected<Kernels> describe(const ir::Schedule &schedule);
  llvm::Error addLaunch(Kernels &kernels, ArrayRef<Contraction> launch,
                        const ir::Schedule &schedule) const;

  Request request;
  target::Chip chip;
  Workbench bench;
  OwningOpRef<ModuleOp> module;
  /// One contraction, a group, or stride phases.
  std::vector<Contraction> members;

  struct Repacked {
    std::vector<CopyWork> copies;
    std::vector<Contraction> members;
  };
  std::map<ir::Repack, Repacked> repacked;
};

llvm::Error Subject::State::addLaunch(Kernels &kernels,
                                      ArrayRef<Contraction> launch,
                                      const ir::Schedule &schedule) const {
  auto tilings = planLaunch(launch, schedule, chip);
  if (!tilings)
    return tilings.takeError();
  for (const Tiling &tiling : *tilings)
    kernels.isEligible &= tiling.registers <= tiling.registerLimit;
  auto countAll = [&](auto &work, auto count) {
    for (auto [member, tiling] : llvm::zip(launch, *tilings))
      work.push_back(count(member, schedule, tiling, chip));
  };
  if (tilings->front().specializesWarps)
    countAll(kernels.wgmma.emplace_back(), countWgmmaWork);
  else if (schedule.isDirect())
    countAll(kernels.direct.emplace_back(), countDirectWork);
  else
    countAll(kernels.staged.emplace_back(), countStagedWork);
  return llvm::Error::success();
}

llvm::Expected<Kernels> Subject::State::describe(const ir::Schedule &schedule) {
  auto [entry, isNew] = repacked.try_emplace(schedule.repack);
  Repacked &all = entry->second;
  for (size_t i = 0; isNew && i < members.size(); ++i) {
    Repacking repacking(members[i], schedule.repack, chip);
    llvm::append_range(all.copies, countCopyWork(repacking, chip));
    all.members.push_back(repacking.copied() == ir::Repack::None
                              ? members[i]
                              : repacking.applyTo(members[i]));
  }

  Kernels kernels = {schedule.str(), !schedule.streamK, all.copies};
  size_t together =
      members[0].grouped || schedule.joinsPhases ? members.size() : 1;
  for (size_t first = 0; first < members.size(); first += together) {
    ArrayRef launch = ArrayRef(all.members).slice(first, together);
    ir::Schedule own = schedule;
    own.repack = ir::Repack::None;
    // A later phase has fewer steps to slice.
    own.split = usableSlices(
        ir::ceilDiv(countSteps(launch[0], own), own.kCluster), own.split);
    if (llvm::Error error = addLaunch(kernels, launch, own))
      return error;
  }
  return kernels;
}

Subject::Subject(std::string_view command, const std::string &target,
                 int64_t gigabytesPerSecond)
    : state(std::make_unique<State>()) {
  std::vector<Request> requests = readCommand(splitWords(command));
  if (requests.size() != 1 || requests[0].function)
    throwBadInput("expected one GEMM or convolution");
  state->request = requests[0];
  if (!state->request.refusal.empty())
    throwBadInput(state->request.refusal);
  state->chip = orThrow(target::findChip(target));
  if (gigabytesPerSecond != 0)
    state->chip.memoryGigabytesPerSecond = gigabytesPerSecond;

  state->module = buildModule(state->bench.context(), state->request.problem);
  lower(state->bench, *state->module, {.target = target}, Stage::Gemcut,
        Stage::Dispatch);
  SmallVector<ir::ContractOp> ops;
  state->module->walk([&](ir::ContractOp op) { ops.push_back(op); });
  if (ops.empty() || ops[0].getInputs().size() != 2 ||
      ops.size() != std::max(ir::launchFrom(ops[0]).size(),
                             ir::phasesFrom(ops[0]).size()))
    throwBadInput("the problem has kernels that its schedule does not govern");
  state->members = {ops.begin(), ops.end()};
}

Subject::~Subject() = default;

const Request &Subject::request() const { return state->request; }

Kernels Subject::kernelsFor(std::string_view fields) const {

  ir::Schedule schedule = {.stages = 1};
  if (llvm::Error error = schedule.update(fields))
    throwBadInput(llvm::toString(std::move(error)));
  return orThrow(state->describe(schedule));
}

std::vector<Kernels> Subject::candidates() const {
  std::vector<Kernels> all;
  for (const ir::Schedule &schedule :
       orThrow(rankSchedules(state->members, state->chip, {})))
    // The first stride phase may take a schedule that another refuses.
    if (auto kernels = llvm::expectedToOptional(state->describe(schedule)))
      all.push_back(std::move(*kernels));
  return all;
}

} // namespace gemcut::fit
