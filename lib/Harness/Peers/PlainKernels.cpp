#include "PlainKernels.h"

#include "Kernels/Jobs.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/EmbeddedFile.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <array>
#include <limits>

namespace gemcut {

/// Kernels/Device.cc as PTX.
std::span<const EmbeddedFile> plainKernels();

namespace {

using namespace plain;
using enum ElementType;

/// The vectors that a thread takes. Kernels/Device.cc has a kernel for each.
constexpr std::array depths = {1, 2, 4, 8};

std::string describeDepth(int depth) {
  return concat(depth * vectorBytes, " bytes a thread");
}

/// The features of a convolution's output, which must be packed behind all
/// else.
int64_t innermostFeatures(const Operand &output) {
  const Axis &groups = output.axes[1], &channels = output.axes[2];
  if (output.span() != output.elements() ||
      (channels.size > 1 && channels.stride != 1) ||
      (groups.size > 1 && groups.stride != channels.size))
    throw BaselineUnavailable(
        "the elementwise kernel needs a packed output with its channels last");
  return groups.size * channels.size;
}

/// The whole vectors in a buffer.
struct VectorRun {
  VectorRun(const BufferSets &sets, size_t index)
      : index(index), skip(-sets[0][index] % vectorBytes) {
    uint64_t bytes = sets.buffers()[index].bytes;
    vectors = (bytes - std::min(bytes, skip)) / vectorBytes;
  }

  Stretch in(std::span<const DeviceAddress> set) const {
    return {set[index] + skip, vectors};
  }

  size_t index;
  uint64_t skip, vectors = 0;
};

/// The longest first.
std::vector<VectorRun> longestRuns(const BufferSets &sets, bool ofInputs) {
  std::vector<VectorRun> runs;
  for (size_t i = 0; i < sets.buffers().size(); ++i)
    if (ofInputs ? sets.buffers()[i].isInput()
                 : sets.buffers()[i].role == PlanBuffer::Role::Output)
      runs.emplace_back(sets, i);
  std::ranges::sort(runs, std::greater(), &VectorRun::vectors);
  while (runs.size() > maxStretches)
    runs.pop_back();
  return runs;
}

uint64_t bytesIn(std::span<const VectorRun> runs) {
  uint64_t bytes = 0;
  for (const VectorRun &run : runs)
    bytes += run.vectors * vectorBytes;
  return bytes;
}

} // namespace

PlainKernels::PlainKernels(Gpu &gpu)
    : gpu(gpu), module(gpu.load(plainKernels()[0].contents)),
      sink(gpu, sizeof(uint32_t)) {}

template <typename Job>
void PlainKernels::launch(const std::string &kernel, uint64_t items, int depth,
                          const Job &job) {
  uint64_t perBlock = uint64_t{blockThreads} * depth;
  auto blocks = static_cast<uint32_t>((items + perBlock - 1) / perBlock);
  auto bytes = std::as_bytes(std::span(&job, 1));
  module->launch(kernel, {{std::max(blocks, 1U), 1, 1}, {blockThreads, 1, 1}},
                 std::array{ArgumentBytes(bytes.begin(), bytes.end())});
}

std::vector<Baseline> PlainKernels::epilogues(const Problem &problem,
                                              const BufferSets &sets) {
  const Epilogue &epilogue = problem.epilogue;
  bool hasRelu = epilogue.activation == Activation::Relu;
  if (epilogue !=
      Epilogue{.bias = epilogue.bias,
               .residual = epilogue.residual,
               .activation = hasRelu ? Activation::Relu : Activation::None})
    throw BaselineUnavailable(
        "the elementwise kernel has only an f32 bias, a residual and ReLU");
  ElementType type = problem.outType;
  if ((type != F16 && type != BF16 && type != F32) ||
      epilogueTypeOf(problem) != F32)
    throw BaselineUnavailable("the elementwise kernel takes f16, bf16 and f32");

  Operand output = operandsOf(withoutEpilogue(problem)).back();
  int64_t lanes = vectorBytes / bytesOf(type);
  int64_t features = innermostFeatures(output);
  int64_t vectors = output.elements() / lanes;
  if (features % lanes != 0 || problem.alignment < vectorBytes ||
      vectors > INT32_MAX)
    throw BaselineUnavailable(
        "the elementwise kernel needs the channels in "
        "aligned 16-byte vectors, fewer than 2^31 in all");

  auto slotIf = [&](bool present, const char *name) {
    return present ? std::optional(OperandSlot(sets, name)) : std::nullopt;
  };
  auto jobOn = [=, y = OperandSlot(sets, output.name),
                residual = slotIf(epilogue.residual, "residual"),
                bias = slotIf(epilogue.bias, "bias")](auto at) {
    return EpilogueJob{y.in(at),
                       residual ? residual->in(at) : 0,
                       bias ? bias->in(at) : 0,
                       static_cast<uint32_t>(vectors),
                       static_cast<uint32_t>(features / lanes),
                       hasRelu ? 0 : -std::numeric_limits<float>::infinity()};
  };
  std::vector<Baseline> baselines;
  for (int depth : depths) {
    std::string kernel = concat("epilogue_", toString(type), "_", depth);
    baselines.push_back(
        {"one elementwise kernel", describeDepth(depth),
         [=, this](auto at) { launch(kernel, vectors, depth, jobOn(at)); }});
  }
  return baselines;
}

std::vector<Baseline> PlainKernels::streams(const BufferSets &sets) {
  std::vector<VectorRun> reads = longestRuns(sets, /*ofInputs=*/true);
  std::vector<VectorRun> writes = longestRuns(sets, /*ofInputs=*/false);
  if (reads.empty() || writes.empty())
    throw BaselineUnavailable("there is no input or no output to stream");
  auto jobOn = [=, this](auto at) {
    StreamJob job = {.sink = sink.address()};
    for (size_t i = 0; i < reads.size(); ++i)
      job.reads[i] = reads[i].in(at);
    for (size_t i = 0; i < writes.size(); ++i)
      job.writes[i] = writes[i].in(at);
    return job;
  };

  std::vector<Baseline> baselines;
  auto add = [&](const std::string &what, uint64_t read, uint64_t written,
                 Work work) {
    baselines.push_back(
        {"memory bandwidth",
         concat(what, " that reads ", read, " and writes ", written, " bytes"),
         std::move(work)});
  };
  VectorRun from = reads[0], to = writes[0];
  for (int depth : depths)
    add(concat("a streaming kernel (", describeDepth(depth), ")"),
        bytesIn(reads), bytesIn(writes),
        [=, this, kernel = concat("stream_", depth)](auto at) {
          launch(kernel, std::max(from.vectors, to.vectors), depth, jobOn(at));
        });
  // One copy stands for the problem if it leaves out under a hundredth.
  uint64_t copied = std::min(from.vectors, to.vectors) * vectorBytes;
  if (200 * copied > 99 * (bytesIn(reads) + bytesIn(writes)))
    add("a device-to-device copy", copied, copied, [=, this](auto at) {
      gpu.copy(to.in(at).address, from.in(at).address, copied);
    });
  return baselines;
}

DeviceBuffer PlainKernels::convertedCopy(const BufferSets &sets,
                                         std::string_view name,
                                         ElementType type) {
  OperandSlot slot(sets, name);
  const PlanBuffer &original = sets.buffers()[slot.index];
  bool narrows = original.type == F32 && (type == F16 || type == BF16);
  if (original.type == F64 || (original.type != type && !narrows))
    throw BaselineUnavailable(concat("no baseline takes ", name, " in ",
                                     toString(original.type), " beside ",
                                     toString(type)));
  uint64_t elements = original.bytes / bytesOf(original.type);
  DeviceBuffer copy(gpu, elements * bytesOf(type));
  if (!narrows)
    gpu.copy(copy.address(), slot.in(sets[0]), copy.bytes());
  else
    launch(concat("narrow_", toString(type)), elements, 1,
           NarrowJob{copy.address(), slot.in(sets[0]), elements});
  return copy;
}

} // namespace gemcut
