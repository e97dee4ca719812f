#include "Setup.h"

#include "Contraction.h"
#include "Kernels/Host.h"
#include "Precision.h"
#include "gemcut/Simulator/SimulatorDevice.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gemcut::verify {
namespace {

constexpr int64_t guardBytes = 4096;

/// A NaN for floats, and a value that no stream has for integers. An output's
/// differs from an input's, so that a message can tell what was never written.
uint64_t fillerOf(Storage storage, bool isOutput) {
  if (storage == Storage::I8)
    return isOutput ? 0xa5 : 0x80;
  if (storage == Storage::I32)
    return isOutput ? 0xa5a5a5a5 : 0x80808080;
  return ~uint64_t{0} >> (64 - 8 * bytesOf(storage)) ^ (isOutput ? 0 : 0x15);
}

/// The places of an input that overlaps itself all count as elements.
void describeGaps(const Operand &operand, Region &region) {
  std::vector<Axis> axes = operand.nestedAxes().value_or(std::vector<Axis>());
  int64_t elements = 1;
  for (const Axis &axis : axes)
    elements *= axis.size;
  if (elements == region.span)
    return;
  for (const Axis &axis : axes) {
    region.sizes[region.axes] = axis.size;
    region.strides[region.axes++] = axis.stride;
  }
}

Buffer bufferOf(const Operand &operand, int64_t alignment,
                const Stream *values) {
  Storage storage = storageOf(operand.type);
  Region region = {.span = operand.span(),
                   .storage = storage,
                   .stream = values ? *values : Stream(),
                   .filler = fillerOf(storage, operand.isOutput),
                   .hasValues = values != nullptr,
                   .isWritable = operand.isOutput};
  if (region.span > 0)
    describeGaps(operand, region);
  return {operand, std::max(alignment, bytesOf(storage)), region};
}

const Stream &streamNamed(const Tail &tail, const std::string &name) {
  static const std::map<std::string, Stream Tail::*> streams = {
      {"alpha_vec", &Tail::alphaVector}, {"scale_a", &Tail::scaleA},
      {"scale_b", &Tail::scaleB},        {"scale_c", &Tail::scaleC},
      {"scale_d", &Tail::scaleD},        {"bias", &Tail::bias},
      {"residual", &Tail::residual},     {"aux", &Tail::aux}};
  return tail.*streams.at(name);
}

PageGenerator pagesOf(const Region &region) {
  return [&region](uint64_t offset, std::span<std::byte> bytes) {
    int64_t size = bytesOf(region.storage);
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
  return concat(operand.name, "[", joinNumbers(indices, ","), "]");
}

} // namespace

std::vector<int64_t> logicalShape(const Operand &operand) {
  std::vector<int64_t> shape;
  shape.reserve(operand.axes.size());
  for (const Axis &axis : operand.axes)
    shape.push_back(axis.size);
  if (shape.size() > 3) {
    size_t groups = operand.groupAxis;
    shape[groups + 1] *= shape[groups];
    shape.erase(shape.begin() + groups);
  }
  return shape;
}

Setup::Setup(Runner &runner, const Problem &problem,
             std::span<const PlanBuffer> planBuffers, uint64_t seed)
    : runner(runner), contraction(contractionOf(problem)) {
  // RDNA3's dot products are reported to miss even small integer sums.
  bool inexactAdder = runner.device.kind() == Device::Kind::Hip &&
                      runner.device.target().starts_with("gfx11");
  Precision precision =
      precisionOf(problem, termsOf(contraction), seed, inexactAdder);
  contraction.imageStream = precision.first;
  contraction.otherStream = precision.second;
  contraction.addendStream = precision.addend;
  tolerance = precision.tolerance;
  tail = precision.tail;
  tail.groupStep = std::holds_alternative<ConvProblem>(problem.operation)
                       ? contraction.columns
                       : 0;
  sumKernel = precision.sumKernel;

  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  const Stream *inOutput =
      gemm && gemm->inPlace && gemm->beta != 0 ? &precision.addend : nullptr;
  for (const Operand &operand : operandsOf(problem)) {
    const Stream *values = buffers.empty()       ? &precision.first
                           : buffers.size() == 1 ? &precision.second
                           : operand.isOutput    ? inOutput
                           : operand.name == "c"
                               ? &precision.addend
                               : &streamNamed(tail, operand.name);
    buffers.push_back(bufferOf(operand, problem.alignment, values));
  }
  outputIndex = buffers.size() - 1;
  for (const PlanBuffer &wanted : planBuffers)
    planOrder.push_back(indexFor(wanted));
}

size_t Setup::indexFor(const PlanBuffer &wanted) {
  for (size_t i = 0; i <= outputIndex; ++i) {
    const Region &region = buffers[i].region;
    if (buffers[i].operand.name != wanted.name)
      continue;
    uint64_t bytes = region.span * bytesOf(region.storage);
    if (wanted.bytes > bytes || wanted.alignment > buffers[i].alignment)
      throw Error(ErrorKind::Fault,
                  concat("the plan wants ", wanted.bytes, " bytes of ",
                         wanted.name, " aligned to ", wanted.alignment,
                         ", but the problem has ", bytes, " aligned to ",
                         buffers[i].alignment));
    return i;
  }
  if (wanted.name != "workspace" && wanted.bytes > 0)
    throw Error(ErrorKind::Fault,
                concat("the plan has a buffer ", quote(wanted.name),
                       ", which the problem lacks"));
  // Words of ones are NaN as f32 and as f64.
  bool inWords = wanted.bytes % 4 == 0 && wanted.alignment % 4 == 0;
  auto size = static_cast<int64_t>(wanted.bytes / (inWords ? 4 : 1));
  buffers.push_back(bufferOf({wanted.name,
                              inWords ? ElementType::F32 : ElementType::I8,
                              true,
                              {{size, 1}}},
                             wanted.alignment, nullptr));
  return buffers.size() - 1;
}

void Setup::allocate(SimulatorDevice *lazy) {
  release();
  for (Buffer &buffer : buffers) {
    Region &region = buffer.region;
    int64_t size = bytesOf(region.storage), alignment = buffer.alignment;
    int64_t bytes = region.span * size + 2 * (guardBytes + alignment);
    buffer.allocation =
        lazy ? lazy->allocateLazily(bytes, pagesOf(region),
                                    buffer.isWorkspace() ? LazyUse::Workspace
                                                         : LazyUse::Operand)
             : runner.device.allocate(bytes);
    region.address =
        (divideUp(buffer.allocation + guardBytes, alignment) | 1) * alignment;
    region.guardBefore = (region.address - buffer.allocation) / size;
    region.guardAfter = bytes / size - region.guardBefore - region.span;
    if (!lazy)
      runner.paint(region);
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

Job Setup::job() const {
  return {output().region, contraction, tolerance, tail};
}

std::string Setup::describeWrongResults(const Findings &findings) const {
  const Region &region = output().region;
  int64_t offset = findings.firstWrong - region.guardBefore;
  int64_t size = bytesOf(region.storage);
  uint64_t bits = 0;
  runner.device.download({reinterpret_cast<std::byte *>(&bits), size_t(size)},
                         region.address + offset * size);
  Interval right{};
  visitHostTile(sumKernel, job(), hostTileAt(contraction, offset),
                [&](int64_t at, Interval interval) {
                  right = at == offset ? interval : right;
                });
  return concat(findings.wrong, " of ", findings.checked,
                " elements are wrong; the first is ",
                nameOfElement(output().operand, offset), " = ",
                decodeOnHost(region.storage, &bits),
                bits == region.filler ? " (the poison)" : "",
                ", which should be ", right.low,
                right.low == right.high ? "" : concat(" to ", right.high));
}

std::string Setup::describeStrayWrite(const Buffer &buffer, int64_t item) {
  const Region &region = buffer.region;
  const std::string &name = buffer.operand.name;
  int64_t offset = item - region.guardBefore, size = bytesOf(region.storage);
  if (offset < 0)
    return concat("a write landed ", -offset * size, " bytes before ", name);
  if (offset >= region.span)
    return concat("a write landed ", (offset - region.span) * size,
                  " bytes past the end of ", name);
  if (!isElementOnHost(region, offset))
    return concat("a write landed in a gap of ", name, ", at byte ",
                  offset * size);
  return concat("the input ", name, " was changed at byte ", offset * size);
}

} // namespace gemcut::verify
