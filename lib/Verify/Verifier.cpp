#include "gemcut/Verify/Verifier.h"

#include "Precision.h"
#include "Setup.h"
#include "gemcut/Support/Text.h"

#include <utility>

namespace gemcut {
namespace {

using namespace verify;

/// Looks for stray writes, and returns the output's digest.
uint64_t inspectAll(Setup &setup, Verdict &verdict) {
  uint64_t digest = 0;
  for (const Buffer &buffer : setup.buffers) {
    Findings findings = setup.runner.inspect(buffer.region);
    if (findings.wrong && verdict.failure.empty())
      verdict.failure = Setup::describeStrayWrite(buffer, findings.firstWrong);
    if (&buffer == &setup.output())
      digest = findings.digest;
  }
  return digest;
}

/// Other poison in the workspace exposes a result that depends on it.
void repaintOutputs(Setup &setup) {
  for (Buffer &buffer : setup.buffers) {
    if (buffer.isWorkspace())
      buffer.region.filler >>= 2;
    if (buffer.region.isWritable)
      setup.runner.paint(buffer.region);
  }
}

} // namespace

Verifier::Verifier(Device &device, const VerifierOptions &options)
    : runner(Runner::create(device, options)) {}

Verifier::~Verifier() = default;

Trial::Trial(Verifier &verifier, const Problem &problem,
             std::span<const PlanBuffer> buffers, const TrialOptions &options)
    : options(options), setup(std::make_unique<Setup>(*verifier.runner, problem,
                                                      buffers, options.seed)) {}

Trial::~Trial() = default;

Verdict Trial::check(const Launch &launch) {
  if (options.sampledWorkgroups)
    return checkSample(*setup, launch, options);

  Device &device = setup->runner.device;
  Verdict verdict;
  auto run = [&] {
    launch(setup->addresses());
    device.synchronize();
    return inspectAll(*setup, verdict);
  };
  setup->allocate();
  uint64_t digest = run();
  Findings findings = setup->runner.compare(setup->job(), setup->sumKernel);
  verdict.checked = findings.checked;
  if (findings.wrong)
    verdict.failure =
        concat(setup->describeWrongResults(findings),
               verdict.failure.empty() ? "" : "; also, ", verdict.failure);
  if (std::cmp_not_equal(verdict.checked, setup->output().operand.elements()))
    throw Error(ErrorKind::Fault,
                concat("the verifier compared ", verdict.checked, " of ",
                       setup->output().operand.elements(), " elements"));

  if (verdict.failure.empty() &&
      options.repeat.value_or(device.kind() != Device::Kind::Simulator)) {
    repaintOutputs(*setup);
    if (run() != digest && verdict.failure.empty())
      verdict.failure = "a second run gave other bits than the first";
  }
  return verdict;
}

void Trial::saveOperands(const std::string &folder) {
  verify::saveOperands(*setup, folder);
}

std::vector<DeviceAddress> Trial::prepareForTiming() {
  for (Buffer &buffer : setup->buffers) {
    Region &region = buffer.region;
    if (!region.hasValues)
      continue;
    region.stream = withAllBits(region.stream, buffer.operand.type);
    setup->runner.paint(region);
  }
  return setup->addresses();
}

} // namespace gemcut
