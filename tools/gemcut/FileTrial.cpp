#include "FileTrial.h"

#include "Inspection.h"
#include "TensorFiles.h"
#include "gemcut/Harness/Simulator/SimulatorDevice.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/Timing.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/HostMemory.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <random>

namespace gemcut::driver {
namespace {

using Role = PlanBuffer::Role;

bool isRead(const PlanBuffer &buffer) {
  return buffer.isInput() || buffer.role == Role::InOut;
}
bool isWritten(const PlanBuffer &buffer) {
  return buffer.role == Role::Output || buffer.role == Role::InOut;
}

/// Returns what `step` does, and names the file in its errors.
template <typename Step>
auto about(const std::string &path, Step step) {
  try {
    return step();
  } catch (const Error &error) {
    throw Error(error.kind(), concat(printable(path), ": ", error.what()));
  }
}

struct TensorFile {
  std::string path;
  NpyArray array;

  Elements elementsFor(const PlanBuffer &buffer) const {
    if (buffer.layout && array.shape != buffer.layout->shape)
      throwBadInput("the shape is (", joinNumbers(array.shape, ", "),
                    "), and that of ", quote(buffer.name), " is (",
                    joinNumbers(buffer.layout->shape, ", "), ")");
    return elementsOf(array);
  }
};

/// By buffer. A word without a name is for the first that has no file yet.
std::map<size_t, TensorFile> readFiles(const std::vector<std::string> &words,
                                       const Plan &plan, bool areInputs) {
  std::string kind = areInputs ? "input" : "output";
  std::vector<size_t> places;
  std::vector<std::string> names;
  for (auto [index, buffer] : llvm::enumerate(plan.buffers))
    if (areInputs ? isRead(buffer) : isWritten(buffer)) {
      places.push_back(index);
      names.push_back(buffer.name);
    }
  std::map<size_t, TensorFile> files;
  for (const std::string &word : words) {
    auto place = llvm::find_if(
        places, [&](size_t index) { return !files.contains(index); });
    std::string path = word;
    if (size_t equals = word.find('='); equals < word.find('/')) {
      auto name = llvm::find(names, word.substr(0, equals));
      if (name == names.end())
        throwUnknown(kind, word.substr(0, equals), names);
      place = places.begin() + (name - names.begin());
      path = word.substr(equals + 1);
    }
    if (place == places.end() || files.contains(*place))
      throwBadInput(quote(word), " is one file too many for the ", kind, "s ",
                    printable(joinWords(names, ", ")));
    std::string bytes = readFile(path);
    files[*place] = {path, about(path, [&] { return parseNpy(bytes); })};
  }
  return files;
}

/// Zeros would draw less power, and so run faster. An integer may be an index.
std::string madeUp(const PlanBuffer &buffer, uint64_t seed) {
  if (isInteger(buffer.type) || isPacked(buffer.type) ||
      buffer.type == ElementType::E8M0)
    return std::string(buffer.bytes, 0);
  Elements elements(buffer.bytes / bytesOf(buffer.type));
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::ranges::generate(elements, [&] { return normal(random); });
  PlanBuffer flat = buffer;
  flat.layout = TensorLayout::packed({std::ssize(elements)});
  return memoryOf(flat, elements);
}

/// Empty if each error is within `tolerance` of the largest expected value.
std::string differenceOf(const PlanBuffer &buffer, const Elements &got,
                         const Elements &wanted, double tolerance) {
  long double scale = 0;
  for (long double value : wanted)
    if (std::isfinite(value))
      scale = std::max(scale, std::abs(value));
  auto isWrong = [&](size_t i) {
    return got[i] != wanted[i] &&
           !(std::isnan(got[i]) && std::isnan(wanted[i])) &&
           !(std::abs(got[i] - wanted[i]) <= tolerance * scale);
  };
  auto all = llvm::seq(got.size());
  auto first = llvm::find_if(all, isWrong);
  if (first == all.end())
    return "";
  return concat(llvm::count_if(all, isWrong), " of the ", got.size(),
                " elements of ", quote(buffer.name), " are off by more than ",
                static_cast<double>(tolerance * scale), ": element ", *first,
                " is ", static_cast<double>(got[*first]), ", not ",
                static_cast<double>(wanted[*first]));
}

class FileTrial {
public:
  FileTrial(const Options &options, const Plan &plan, Device &device)
      : options(options), plan(plan), device(device), loaded(device, plan) {
    std::map<size_t, TensorFile> files = readFiles(options.inputs, plan, true);
    for (auto [index, buffer] : llvm::enumerate(plan.buffers)) {
      addresses.push_back(buffers.emplace_back(device, buffer.bytes).address());
      if (!isRead(buffer))
        continue;
      auto file = files.find(index);
      if (file == files.end() &&
          (options.command == Command::Run || hasTensorFiles(options)))
        throwBadInput("give --feed ", printable(buffer.name), "=FILE.npy");
      std::string memory =
          file == files.end()
              ? madeUp(buffer, options.seed + index)
              : about(file->second.path, [&, &buffer = buffer] {
                  return memoryOf(buffer, file->second.elementsFor(buffer));
                });
      device.upload(addresses.back(), std::as_bytes(std::span(memory)));
    }
  }

  void check(Result &result) const {
    std::map<size_t, Elements> wanted;
    for (auto &entry : readFiles(options.expected, plan, false))
      wanted[entry.first] = about(entry.second.path, [&] {
        return entry.second.elementsFor(plan.buffers[entry.first]);
      });
    loaded.run(addresses);
    device.synchronize();
    for (auto [index, buffer] : llvm::enumerate(plan.buffers)) {
      if (!isWritten(buffer))
        continue;
      std::string memory(buffer.bytes, 0);
      device.download(std::as_writable_bytes(std::span(memory)),
                      addresses[index]);
      if (!result.folder.empty())
        writeFile(npyPathFor(result.folder, buffer.name),
                  formatNpy(arrayOf(buffer, memory)));
      if (!wanted.contains(index))
        continue;
      result.checked = result.checked.value_or(0) + wanted[index].size();
      // Half the digits, since a deep model's roundings add up.
      std::string difference = differenceOf(
          buffer, elementsOf(buffer, memory), wanted[index],
          options.tolerance.value_or(std::sqrt(epsilonOf(buffer.type))));
      if (!difference.empty() && result.message.empty()) {
        result.status = Result::Status::Fail;
        result.message = difference;
      }
    }
  }

  Measurement time(Gpu &gpu) const {
    if (plan.launches.empty())
      return {};
    Timing timing =
        timeInterleaved(gpu, BufferSets(gpu, plan.buffers, addresses),
                        {[&](auto set) { loaded.launch(set); }},
                        {.budgetUs = 1000 * options.timeBudgetMs})[0];
    return {timing.medianUs, timing.spread()};
  }

private:
  const Options &options;
  const Plan &plan;
  Device &device;
  LoadedPlan loaded;
  std::vector<DeviceBuffer> buffers;
  std::vector<DeviceAddress> addresses;
};

} // namespace

std::vector<int64_t> sizesOfInputs(const Options &options, const Plan &plan) {
  std::vector<int64_t> sizes;
  if (!plan.dynamic)
    return sizes;
  sizes = plan.dynamic->hints;
  std::map<size_t, TensorFile> files = readFiles(options.inputs, plan, true);
  size_t next = 0;
  for (auto [index, buffer] : llvm::enumerate(plan.dynamic->buffers))
    for (auto [axis, formula] : llvm::enumerate(buffer.shape)) {
      // A size that can have only one value is a number in the shapes.
      while (
          next < sizes.size() &&
          llvm::is_contained(plan.dynamic->requirements,
                             Formula(Formula::Op::Equal,
                                     Formula::size(static_cast<int64_t>(next)),
                                     sizes[next])))
        ++next;
      if (formula.constant() || next == sizes.size())
        continue;
      if (files.contains(index) && axis < files[index].array.shape.size())
        sizes[next] = files[index].array.shape[axis];
      ++next;
    }
  return sizes;
}

void runOnFiles(const Options &options, const Plan &plan, Gpu *gpu,
                Result &result) {
  if (gpu) {
    FileTrial trial(options, plan, *gpu);
    trial.check(result);
    if (result.status == Result::Status::Pass)
      result.time = trial.time(*gpu);
    return;
  }
  if (options.command == Command::Run || hasTensorFiles(options) ||
      !result.folder.empty()) {
    double bytes = 0;
    for (const PlanBuffer &buffer : plan.buffers)
      bytes += static_cast<double>(buffer.bytes);
    requireHostMemory(bytes);
    std::unique_ptr<SimulatorDevice> simulator = createSimulator(
        plan.target,
        {.threads = options.jobs, .waveOrderSeed = waveOrderOf(options.seed)});
    FileTrial(options, plan, *simulator).check(result);
  }
  if (options.command != Command::Run && result.status == Result::Status::Pass)
    addReports(plan, {}, options.timeline, result);
}

} // namespace gemcut::driver
