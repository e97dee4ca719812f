#include "gemcut/Harness/Reference/Verifier.h"

#include "Checkpoints.h"
#include "Formats.h"
#include "Graph.h"
#include "Setup.h"
#include "gemcut/Support/Text.h"

#include <ranges>
#include <utility>

namespace gemcut {
namespace {

using namespace verify;

/// Looks for stray writes, and returns the outputs' digest.
uint64_t inspectAll(Setup &setup, Verdict &verdict) {
  uint64_t digest = 0;
  for (const Buffer &buffer : setup.buffers) {
    Findings findings = setup.runnerFor(buffer).inspect(buffer.region);
    if (findings.wrong && verdict.failure.empty())
      verdict.failure = setup.describeChange(buffer, findings.firstWrong);
    if (buffer.judge)
      digest = 3 * digest + findings.digest;
  }
  return digest;
}

/// Returns what is wrong with the last output that is, which is the main one
/// if that is.
std::string compareAll(Setup &setup, Verdict &verdict) {
  std::string failure;
  for (const Buffer &output : setup.buffers | std::views::reverse) {
    if (!output.judge)
      continue;
    Findings findings = output.judge->compare(setup.runner, output.region);
    output.judge->requireDecisive();
    if (std::cmp_not_equal(findings.checked, output.usedElements))
      throwInternal(concat("the verifier compared ", findings.checked, " of ",
                           output.usedElements, " elements of ",
                           output.operand.name));
    verdict.checked += findings.checked;
    if (findings.wrong && failure.empty())
      failure = setup.describeWrongResults(output, findings);
  }
  return failure;
}

/// Other poison in the workspace exposes a result that depends on it.
void repaintOutputs(Setup &setup) {
  for (Buffer &buffer : setup.buffers) {
    if (buffer.isWorkspace)
      buffer.region.filler >>= 2;
    if (buffer.region.isWritable)
      setup.runner.paint(buffer.region);
  }
}

} // namespace

bool canBeSampled(const Problem &problem) {
  return !problem.epilogue.amax &&
         problem.epilogue.biasGradient == BiasGradient::None &&
         !std::holds_alternative<AmaxProblem>(problem.operation);
}

bool canBeSampled(const FunctionGraph &function, const Plan &plan) {
  if (plan.launches.size() == 2 && function->results.size() == 1) {
    // The launch behind one that splits k adds up its slices.
    for (std::string_view field : splitAt(plan.launches[0].schedule, ","))
      if (field.starts_with("split=") && field != "split=1")
        return true;
  }
  return plan.launches.size() == 1;
}

double multiplyAddsOf(const FunctionGraph &function) {
  return function->multiplyAdds;
}

Verifier::Verifier(Device &device, const VerifierOptions &options)
    : runner(Runner::create(device, options)) {}

Verifier::~Verifier() = default;

Trial::Trial(Verifier &verifier, const Problem &problem,
             std::span<const PlanBuffer> buffers, const TrialOptions &options)
    : Trial(verifier, problem,
            Plan{.buffers = {buffers.begin(), buffers.end()}}, options) {}

Trial::Trial(Verifier &verifier, const Problem &problem, const Plan &plan,
             const TrialOptions &options)
    : options(options),
      setup(std::make_unique<Setup>(*verifier.runner, problem, plan, options)) {
  if (!canBeSampled(problem))
    this->options.sampledWorkgroups.reset();
}

Trial::Trial(Verifier &verifier, const FunctionGraph &function,
             const Plan &plan, const TrialOptions &options)
    : options(options), setup(std::make_unique<Setup>(
                            *verifier.runner, function, plan, options.seed)) {
  if (!canBeSampled(function, plan))
    this->options.sampledWorkgroups.reset();
}

Trial::~Trial() = default;

Verdict Trial::check(const Launch &launch) {
  if (options.sampledWorkgroups)
    if (std::optional<Verdict> verdict = checkSample(*setup, launch, options))
      return *verdict;

  Device &device = setup->runner.device;
  Verdict verdict;
  auto run = [&] {
    launch(setup->addresses());
    device.synchronize();
    return inspectAll(*setup, verdict);
  };
  setup->allocate();
  uint64_t digest = run();
  if (std::string wrong = compareAll(*setup, verdict); !wrong.empty())
    verdict.failure = concat(wrong, verdict.failure.empty() ? "" : "; also, ",
                             verdict.failure);

  if (verdict.failure.empty() &&
      options.repeat.value_or(device.kind() != Device::Kind::Simulator)) {
    repaintOutputs(*setup);
    if (run() != digest && verdict.failure.empty())
      verdict.failure = "a second run gave other bits than the first";
  }
  return verdict;
}

Verdict Trial::check(const LoadedPlan &loaded) {
  if (!setup->function || options.sampledWorkgroups ||
      loaded.plan().launches.size() < 2 || !isDeep(*setup->function))
    return check([&](auto addresses) { loaded.run(addresses); });

  Checkpoints checkpoints(*setup, loaded);
  bool hasFollowed = false;
  Verdict verdict;
  try {
    verdict = check([&](auto addresses) {
      if (hasFollowed)
        return loaded.run(addresses);
      checkpoints.follow(addresses);
      hasFollowed = true;
    });
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::BadInput || !hasFollowed)
      throw;
    verdict.failure = checkpoints.describeNearMatch();
    if (verdict.failure.empty())
      throwBadInput(error.what(), "; ", checkpoints.describeProgress());
    return verdict;
  }
  verdict.checked += checkpoints.checkedElements;
  if (std::string cause = checkpoints.describeNearMatch();
      !verdict.failure.empty() && !cause.empty())
    verdict.failure = concat(cause, "; then ", verdict.failure);
  return verdict;
}

std::vector<std::vector<int32_t>> Trial::sizesOnDevice() const {
  std::vector<std::vector<int32_t>> sizes;
  sizes.reserve(setup->planOrder.size());
  for (size_t index : setup->planOrder)
    sizes.push_back(setup->buffers[index].operand.type == ElementType::I32
                        ? setup->buffers[index].list
                        : std::vector<int32_t>());
  return sizes;
}

void Trial::saveOperands(const std::string &folder) {
  verify::saveOperands(*setup, folder);
}

std::vector<DeviceAddress> Trial::prepareForTiming() {
  if (!setup->buffers.empty() && !setup->buffers.front().allocation)
    setup->allocate();
  for (Buffer &buffer : setup->buffers) {
    Region &region = buffer.region;
    Source &source = region.source;
    // A function's arguments are random in every bit, and must keep their
    // range.
    if (source.kind == Source::Filler || source.kind == Source::Listed ||
        source.kind == Source::Uniform)
      continue;
    source = sourceOf(withAllBits(source.stream, buffer.operand.type));
    setup->runner.paint(region);
  }
  return setup->addresses();
}

} // namespace gemcut
