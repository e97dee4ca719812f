#include "Setup.h"

#include "Contraction.h"
#include "Formats.h"
#include "Graph.h"
#include "Kernels/Host.h"
#include "gemcut/Harness/Simulator/SimulatorDevice.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

namespace gemcut::verify {
namespace {

constexpr int64_t guardBytes = 4096;

/// The places of an input that overlaps itself all count as elements.
void describeGaps(const Operand &operand, Region &region) {
  std::vector<Axis> axes = operand.nestedAxes().value_or(std::vector<Axis>());
  int64_t elements = 1;
  for (const Axis &axis : axes)
    elements *= axis.size;
  if (elements == region.end)
    return;
  if (std::ssize(axes) > mostAxes)
    throwBadInput("cannot verify ", printable(operand.name),
                  ": it has gaps, and more than ", mostAxes, " dimensions");
  for (const Axis &axis : axes) {
    region.sizes[region.axes] = axis.size;
    region.strides[region.axes++] = axis.stride;
  }
}

/// `used` is the part of `operand` that counts; the rest is like a gap.
Buffer bufferOf(const Operand &operand, const Operand &used,
                int64_t alignment) {
  Storage storage = storageOf(operand.type);
  Region region = {.span = bytesFor(operand.type, operand.span()) /
                           cellBytes(storage),
                   .end = used.span(),
                   .storage = storage,
                   .filler = fillerOf(storage, operand.isOutput),
                   .isWritable = operand.isOutput};
  if (region.end > 0)
    describeGaps(used, region);
  return {.operand = operand,
          .alignment = std::max(alignment, cellBytes(storage)),
          .region = region,
          .usedElements = used.elements()};
}

/// `problem` with the sizes on the device as its own, in the same strides.
Problem usedPartOf(Problem problem) {
  if (auto *gemm = std::get_if<GemmProblem>(&problem.operation)) {
    const auto &[m, n, k] = gemm->deviceSizes;
    const std::vector<int64_t> &rows = gemm->raggedRows;
    gemm->m = rows.empty() ? m.value_or(gemm->m)
                           : std::reduce(rows.begin(), rows.end());
    gemm->n = n.value_or(gemm->n);
    gemm->k = k.value_or(gemm->k);
  }
  return problem;
}

/// What the buffer `sizes` holds.
std::vector<int32_t> sizesOf(const GemmProblem &gemm) {
  std::vector<int64_t> sizes = gemm.raggedRows;
  const auto &[m, n, k] = gemm.deviceSizes;
  if (sizes.empty())
    sizes = {m.value_or(gemm.m), n.value_or(gemm.n), k.value_or(gemm.k)};
  std::vector<int32_t> words;
  words.reserve(sizes.size());
  for (int64_t size : sizes)
    words.push_back(
        std::min<int64_t>(size, std::numeric_limits<int32_t>::max()));
  return words;
}

Expectations expectationsOf(const Problem &problem, const Draw &draw,
                            const MatrixUnit &unit) {
  if (std::holds_alternative<LayerNormProblem>(problem.operation))
    return expectLayerNorm(problem, draw);
  if (std::holds_alternative<AmaxProblem>(problem.operation))
    return expectAmax(problem, draw);
  if (std::holds_alternative<KhatriRaoProblem>(problem.operation))
    return expectKhatriRao(problem, draw);
  if (std::holds_alternative<AttentionProblem>(problem.operation))
    return expectAttention(problem, draw, unit);
  Expectations expected = expectContraction(problem, draw, unit);
  if (const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
      gemm && hasSizesOnDevice(*gemm))
    expected.lists["sizes"] = sizesOf(*gemm);
  return expected;
}

void setList(Buffer &buffer, std::vector<int32_t> list) {
  buffer.list = std::move(list);
  buffer.region.source = {.kind = Source::Listed,
                          .list =
                              reinterpret_cast<uint64_t>(buffer.list.data())};
}

/// What follows when the host finds no fault where the device found one.
constexpr std::string_view disagreement =
    ", but the host's verifier accepts it: the two disagree, so the verifier's "
    "own kernels may be wrong on this device";

PageGenerator pagesOf(const Region &region) {
  return [&region](uint64_t offset, std::span<std::byte> bytes) {
    int64_t size = cellBytes(region.storage);
    Job job = {
        movedTo(region, reinterpret_cast<uint64_t>(bytes.data()) - offset)};
    runOnHost(Kernel::Paint, job, offset / size,
              (offset + bytes.size()) / size);
  };
}

std::string nameOfElement(const Operand &operand, int64_t offset) {
  std::vector<int64_t> indices = indicesAt(operand.axes, offset);
  int64_t flat = 0;
  for (size_t i = 0; i < indices.size(); ++i)
    flat = flat * operand.axes[i].size + indices[i];
  std::vector<int64_t> shape = logicalShape(operand);
  indices.resize(shape.size());
  for (size_t i = shape.size(); i-- > 0; flat /= shape[i])
    indices[i] = flat % shape[i];
  return concat(printable(operand.name), "[", joinNumbers(indices, ","), "]");
}

} // namespace

std::vector<int64_t> logicalShape(const Operand &operand) {
  std::vector<int64_t> shape;
  shape.reserve(operand.axes.size());
  for (const Axis &axis : operand.axes)
    shape.push_back(axis.size);
  if (shape.size() > 3 && operand.groupAxis < shape.size()) {
    size_t groups = operand.groupAxis;
    shape[groups + 1] *= shape[groups];
    shape.erase(shape.begin() + groups);
  }
  return shape;
}

static int64_t phaseSpanOf(const Problem &problem) {
  const auto *conv = std::get_if<ConvProblem>(&problem.operation);
  if (!conv || conv->direction != ConvDirection::BackwardData)
    return 0;
  std::vector<Axis> axes = operandsOf(problem).back().axes;
  auto axis = axes.end() - std::ssize(conv->stride);
  int64_t span = 0;
  for (int64_t stride : conv->stride) {
    span += (std::min(stride, axis->size) - 1) * axis->stride;
    ++axis;
  }
  return span;
}

Setup::Setup(Runner &runner, const Problem &problem, const Plan &plan,
             const TrialOptions &options)
    : runner(runner), host(Runner::onHost(runner.device, runner.threads)) {
  bool isGrouped =
      std::holds_alternative<GroupedGemmProblem>(problem.operation);
  // Attention takes its longest tiles first.
  hasFixedGrid = !isGrouped &&
                 !std::holds_alternative<AttentionProblem>(problem.operation);
  phaseSpan = phaseSpanOf(problem);
  std::vector<std::string> schedules;
  schedules.reserve(plan.launches.size());
  for (const Launch &launch : plan.launches)
    schedules.push_back(launch.schedule);
  MatrixUnit unit = matrixUnitOf(problem, runner.device, schedules);
  // Each member gets data of its own, so that it shows if two are mixed up.
  constexpr uint64_t seedStep = 0x100000001;
  std::vector<Problem> members = membersOf(problem);
  for (size_t i = 0; i < members.size(); ++i)
    addOperands(members[i], isGrouped ? std::to_string(i) : "",
                expectationsOf(members[i],
                               {options.seed + i * seedStep, options.data},
                               unit));
  operandCount = buffers.size();
  for (const PlanBuffer &wanted : plan.buffers)
    planOrder.push_back(indexFor(wanted));
}

Setup::Setup(Runner &runner, const FunctionGraph &unseeded, const Plan &plan,
             uint64_t seed)
    : runner(runner), host(Runner::onHost(runner.device, runner.threads)),
      function(std::make_shared<Graph>(*unseeded)), knowsGrid(false) {
  std::mt19937_64 keys(seed);
  for (Graph::Argument &argument : function->arguments)
    argument.source.stream.key = keys();

  auto addNext = [&](Operand operand) -> Buffer & {
    if (buffers.size() == plan.buffers.size())
      throw Error(ErrorKind::Fault, "the plan has too few buffers");
    const PlanBuffer &wanted = plan.buffers[buffers.size()];
    if (wanted.type != operand.type ||
        std::cmp_not_equal(wanted.bytes,
                           bytesFor(operand.type, operand.span())))
      throw Error(ErrorKind::Fault,
                  concat("the plan's buffer ", quote(wanted.name),
                         " does not fit the function"));
    operand.name = wanted.name;
    return buffers.emplace_back(bufferOf(operand, operand, wanted.alignment));
  };
  for (const Graph::Argument &argument : function->arguments) {
    Buffer &input = addNext(argument.operand);
    input.region.source = argument.source;
    if (!argument.list.empty())
      setList(input, argument.list);
  }
  for (size_t i = 0; i < function->results.size(); ++i) {
    const auto &[operand, value, updates, written] = function->results[i];
    bool isInPlace = updates && !buffers[*updates].judge &&
                     plan.buffers[*updates].role == PlanBuffer::Role::InOut;
    Buffer &output = isInPlace ? buffers[*updates] : addNext(operand);
    Operand judged = written.value_or(output.operand);
    judged.name = output.operand.name;
    if (written) {
      Source source = output.region.source;
      output = bufferOf(output.operand, judged, output.alignment);
      output.region.source = source;
    }
    output.judge = functionJudge(function, i, judged, *host);
    output.initialName = output.operand.name + "-initial";
  }
  // An update may also end in an argument that the function does not return.
  for (size_t i = 0; i < function->arguments.size(); ++i)
    buffers[i].region.isWritable = !plan.buffers[i].isInput();
  operandCount = buffers.size();
  while (buffers.size() < plan.buffers.size())
    addWorkspace(plan.buffers[buffers.size()]);
  planOrder.resize(buffers.size());
  std::iota(planOrder.begin(), planOrder.end(), 0);
}

void Setup::addOperands(const Problem &member, const std::string &suffix,
                        Expectations expected) {
  std::vector<Operand> operands = operandsOf(member);
  std::vector<Operand> used = operandsOf(usedPartOf(member));
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string &name = operands[i].name;
    Buffer buffer = bufferOf(operands[i], used[i], member.alignment);
    Source &source = buffer.region.source;
    if (operands[i].isOutput) {
      buffer.judge = std::move(expected.judges.at(name));
      source = expected.sources[name];
      // In place, c is what d holds on entry.
      buffer.initialName = "c" + suffix;
    } else if (expected.lists.contains(name)) {
      hasFixedGrid = false;
      setList(buffer, expected.lists[name]);
    } else {
      source = expected.sources.at(name);
      buffer.derivation = expected.derivations[name];
    }
    buffer.operand.name += suffix;
    buffers.push_back(std::move(buffer));
  }
}

size_t Setup::indexFor(const PlanBuffer &wanted) {
  for (size_t i = 0; i < operandCount; ++i) {
    const Region &region = buffers[i].region;
    if (buffers[i].operand.name != wanted.name)
      continue;
    uint64_t bytes = region.span * cellBytes(region.storage);
    if (wanted.bytes > bytes || wanted.alignment > buffers[i].alignment)
      throw Error(ErrorKind::Fault,
                  concat("the plan wants ", wanted.bytes, " bytes of ",
                         wanted.name, " aligned to ", wanted.alignment,
                         ", but the problem has ", bytes, " aligned to ",
                         buffers[i].alignment));
    return i;
  }
  if (wanted.name != "workspace" && wanted.role != PlanBuffer::Role::Prepared &&
      wanted.bytes > 0)
    throw Error(ErrorKind::Fault,
                concat("the plan has a buffer ", quote(wanted.name),
                       ", which the problem lacks"));
  return addWorkspace(wanted);
}

size_t Setup::addWorkspace(const PlanBuffer &wanted) {
  // Words of ones are NaN as f32 and as f64.
  bool inWords = wanted.bytes % 4 == 0 && wanted.alignment % 4 == 0;
  auto size = static_cast<int64_t>(wanted.bytes / (inWords ? 4 : 1));
  Operand scratch = {wanted.name,
                     inWords ? ElementType::F32 : ElementType::I8,
                     true,
                     {{size, 1}}};
  buffers.push_back(bufferOf(scratch, scratch, wanted.alignment));
  buffers.back().isWorkspace = true;
  return buffers.size() - 1;
}

void Setup::allocate(SimulatorDevice *lazy) {
  release();
  for (Buffer &buffer : buffers) {
    if (buffer.derivation && !lazy)
      setList(buffer, std::exchange(buffer.derivation, {})(runner));
    Region &region = buffer.region;
    int64_t size = cellBytes(region.storage), alignment = buffer.alignment;
    int64_t bytes = region.span * size + 2 * (guardBytes + alignment);
    buffer.allocation =
        lazy ? lazy->allocateLazily(bytes, pagesOf(region),
                                    buffer.isWorkspace ? LazyUse::Workspace
                                                       : LazyUse::Operand)
             : runner.device.allocate(bytes);
    region.address =
        (divideUp(buffer.allocation + guardBytes, alignment) | 1) * alignment;
    region.guardBefore = (region.address - buffer.allocation) / size;
    region.guardAfter = bytes / size - region.guardBefore - region.span;
    if (!lazy)
      runnerFor(buffer).paint(region);
  }
}

void Setup::release() {
  for (Buffer &buffer : buffers)
    if (buffer.allocation)
      runner.device.release(std::exchange(buffer.allocation, 0));
}

std::vector<DeviceAddress> Setup::addresses() const {
  std::vector<DeviceAddress> addresses;
  addresses.reserve(planOrder.size());
  for (size_t index : planOrder)
    addresses.push_back(buffers[index].region.address);
  return addresses;
}

std::string Setup::describeWrongResults(const Buffer &output,
                                        const Findings &findings) const {
  const Region &region = output.region;
  int64_t offset = findings.firstWrong - region.guardBefore;
  int64_t size = cellBytes(region.storage);
  uint64_t bits = 0;
  runner.device.download({reinterpret_cast<std::byte *>(&bits), size_t(size)},
                         region.address + offset * size);
  Interval right = output.judge->rightAt(*host, offset);
  double found = decodeOnHost(region.storage, &bits);
  if (right.holds(found))
    return concat("the device's verifier rejects ", findings.wrong, " of ",
                  findings.checked, " elements; the first is ",
                  nameOfElement(output.operand, offset), " = ", found,
                  disagreement);
  return concat(findings.wrong, " of ", findings.checked,
                " elements are wrong; the first is ",
                nameOfElement(output.operand, offset), " = ", found,
                bits == region.filler ? " (the poison)" : "",
                ", which should be ", right.low,
                right.low < right.high ? concat(" to ", right.high) : "");
}

std::string Setup::describeChange(const Buffer &buffer, int64_t item) const {
  Job job = {buffer.region};
  int64_t size = cellBytes(job.region.storage);
  uint64_t bits = 0;
  runner.device.download({reinterpret_cast<std::byte *>(&bits), size_t(size)},
                         startOf(job.region) + item * size);
  job.region =
      movedTo(job.region, reinterpret_cast<uint64_t>(&bits) - item * size);
  if (runOnHost(Kernel::Inspect, job, item, item + 1).wrong)
    return describeStrayWrite(buffer, item);
  return concat("the device's verifier rejects byte ",
                (item - job.region.guardBefore) * size, " of ",
                buffer.operand.name, disagreement);
}

std::string Setup::describeStrayWrite(const Buffer &buffer, int64_t item) {
  const Region &region = buffer.region;
  std::string name = printable(buffer.operand.name);
  int64_t offset = item - region.guardBefore, size = cellBytes(region.storage);
  if (offset < 0)
    return concat("a write landed ", -offset * size, " bytes before ", name);
  if (offset >= region.span)
    return concat("a write landed ", (offset - region.span) * size,
                  " bytes past the end of ", name);
  bool isWhole = buffer.usedElements == buffer.operand.elements();
  if (!isElementOnHost(region, offset * size * 8 / region.storage.bits))
    return concat("a write landed ",
                  isWhole ? "in a gap of " : "outside the sizes of ", name,
                  ", at byte ", offset * size);
  return concat("the input ", name, " was changed at byte ", offset * size);
}

} // namespace gemcut::verify
