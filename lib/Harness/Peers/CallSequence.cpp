#include "CallSequence.h"

#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

using Step = LibraryCalls::Step;
using Role = PlanBuffer::Role;

/// Where a tensor lies: in a buffer of each set, or else at one address.
struct Place {
  LibraryCalls::Tensor tensor;
  DeviceAddress address = 0;

  DeviceAddress in(std::span<const DeviceAddress> set) const {
    return tensor.buffer ? set[*tensor.buffer] : address;
  }
};

std::vector<DeviceAddress> addressesOf(const std::vector<Place> &places,
                                       std::span<const DeviceAddress> set) {
  std::vector<DeviceAddress> addresses;
  addresses.reserve(places.size());
  for (const Place &place : places)
    addresses.push_back(place.in(set));
  return addresses;
}

class Sequence {
public:
  Sequence(Gpu &gpu, const LibraryCalls &calls, const BufferSets &sets);

  /// Returns whether there were any.
  bool joinSiblings();
  Baseline prepare(const StepSearch &search);

private:
  Place allocate(uint64_t bytes);
  bool canJoin(const Step &step) const;
  Step join(std::span<const Step> siblings);
  std::vector<PlanBuffer> describe(const Step &step) const;

  Gpu &gpu;
  const BufferSets &sets;
  std::vector<Step> steps;
  std::vector<Place> places;
  std::shared_ptr<std::vector<DeviceBuffer>> memory =
      std::make_shared<std::vector<DeviceBuffer>>();
};

Sequence::Sequence(Gpu &gpu, const LibraryCalls &calls, const BufferSets &sets)
    : gpu(gpu), sets(sets), steps(calls.steps) {
  for (const LibraryCalls::Tensor &tensor : calls.tensors)
    places.push_back({tensor});
}

Place Sequence::allocate(uint64_t bytes) {
  return {{bytes}, memory->emplace_back(gpu, bytes).address()};
}

/// Its weights must be an argument, and its output packed and no result.
bool Sequence::canJoin(const Step &step) const {
  const auto *gemm = step.problem
                         ? std::get_if<GemmProblem>(&step.problem->operation)
                         : nullptr;
  return gemm && gemm->batch == 1 && step.inputs.size() == 2 &&
         gemm->b.leading == (gemm->transB ? gemm->k : gemm->n) &&
         gemm->d.leading == gemm->n && places[step.inputs[1]].tensor.buffer &&
         sets.buffers()[*places[step.inputs[1]].tensor.buffer].isInput() &&
         !places[step.outputs[0]].tensor.buffer;
}

/// Baselines are only timed, so the order of the joined columns does not
/// matter.
Step Sequence::join(std::span<const Step> siblings) {
  Step joined = siblings[0];
  auto count = std::ssize(siblings);
  auto &gemm = std::get<GemmProblem>(joined.problem.value().operation);
  gemm.n *= count;
  gemm.b.leading = gemm.transB ? gemm.k : gemm.n;
  gemm.c.leading = gemm.d.leading = gemm.n;

  uint64_t weightBytes = places[joined.inputs[1]].tensor.bytes;
  uint64_t outputBytes = places[joined.outputs[0]].tensor.bytes;
  Place weights = allocate(count * weightBytes);
  Place outputs = allocate(count * outputBytes);
  for (int64_t i = 0; i < count; ++i) {
    gpu.copy(weights.address + i * weightBytes,
             places[siblings[i].inputs[1]].in(sets[0]), weightBytes);
    places[siblings[i].outputs[0]].address = outputs.address + i * outputBytes;
  }
  joined.inputs[1] = places.size();
  joined.outputs[0] = places.size() + 1;
  places.insert(places.end(), {weights, outputs});
  return joined;
}

bool Sequence::joinSiblings() {
  std::vector<Step> fewer;
  for (auto first = steps.begin(); first != steps.end();) {
    auto end = std::find_if_not(first + 1, steps.end(), [&](const Step &next) {
      return canJoin(*first) && canJoin(next) &&
             next.problem == first->problem &&
             next.inputs[0] == first->inputs[0];
    });
    fewer.push_back(end - first > 1 ? join({first, end}) : *first);
    first = end;
  }
  return std::exchange(steps, fewer).size() > fewer.size();
}

std::vector<PlanBuffer> Sequence::describe(const Step &step) const {
  std::vector<PlanBuffer> buffers;
  buffers.reserve(step.inputs.size() + step.outputs.size());
  for (size_t input : step.inputs)
    buffers.push_back(
        {.role = Role::Input, .bytes = places[input].tensor.bytes});
  for (size_t output : step.outputs)
    buffers.push_back(
        {.role = Role::Output, .bytes = places[output].tensor.bytes});
  if (!step.problem)
    return buffers;
  std::vector<Operand> operands = operandsOf(*step.problem);
  if (operands.size() != buffers.size())
    throw BaselineUnavailable(
        "a contraction of the function has an unused operand");
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i].name = operands[i].name;
    buffers[i].type = operands[i].type;
  }
  return buffers;
}

Baseline Sequence::prepare(const StepSearch &search) {
  for (Place &place : places)
    if (!place.tensor.buffer && !place.address)
      place = allocate(place.tensor.bytes);
  std::vector<Work> works;
  std::vector<std::string> names;
  for (const Step &step : steps) {
    std::vector<Place> operands;
    for (const std::vector<size_t> *list : {&step.inputs, &step.outputs})
      for (size_t tensor : *list)
        operands.push_back(places[tensor]);
    BufferSets own(gpu, describe(step), addressesOf(operands, sets[0]));
    Baseline best = search(step.problem, own);
    names.push_back(concat(best.library, ", ", best.algorithm));
    works.emplace_back([operands, work = best.work, kept = memory](auto set) {
      work(addressesOf(operands, set));
    });
    // A GEMM's time depends on its data, so the next step gets real inputs.
    works.back()(sets[0]);
    gpu.synchronize();
  }
  return {concat(steps.size(), steps.size() == 1 ? " step" : " steps"),
          joinWords(names, "; then "), inSequence(works)};
}

} // namespace

std::vector<Baseline> sequencesOf(Gpu &gpu, const LibraryCalls &calls,
                                  const BufferSets &sets,
                                  const StepSearch &search) {
  auto isOperand = [](const PlanBuffer &buffer) {
    return buffer.isInput() || buffer.role == Role::Output;
  };
  if (std::cmp_not_equal(std::ranges::count_if(sets.buffers(), isOperand),
                         calls.buffers))
    throw BaselineUnavailable(
        "no baseline updates a function's argument in place");
  if (calls.steps.empty())
    throw BaselineUnavailable("the function computes nothing");
  std::vector<Baseline> candidates = {
      Sequence(gpu, calls, sets).prepare(search)};
  if (Sequence joined(gpu, calls, sets); joined.joinSiblings()) {
    candidates.push_back(joined.prepare(search));
    candidates.back().library += " with concatenated weights";
  }
  return candidates;
}

} // namespace gemcut
