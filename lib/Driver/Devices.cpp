#include "Devices.h"

#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Simulator/SimulatorDevice.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut::driver {

std::string deviceWord(const Gpu *gpu) {
  return !gpu ? "sim" : gpu->kind() == Device::Kind::Hip ? "hip" : "cuda";
}

const Devices::Attempt &Devices::open(const std::string &kind) {
  auto [entry, isNew] = attempts.try_emplace(kind);
  try {
    if (isNew)
      entry->second.gpu = kind == "hip" ? openHipDevice() : openCudaDevice();
  } catch (const Error &error) {
    entry->second.whyNot = error.what();
  }
  if (!entry->second.gpu && wish == kind)
    throw Error(ErrorKind::NoDevice, entry->second.whyNot);
  return entry->second;
}

std::string Devices::defaultTarget() {
  std::vector<std::string> targets = targetNames();
  for (std::string kind : {"hip", "cuda"}) {
    const Gpu *gpu =
        wish == "auto" || wish == kind ? open(kind).gpu.get() : nullptr;
    if (!gpu)
      continue;
    if (std::ranges::count(targets, gpu->target()))
      return gpu->target();
    for (const std::string &target : targets)
      if (canRun(*gpu, target))
        return target;
  }
  return "gfx942";
}

Gpu *Devices::choose(const std::string &target) {
  std::string whyNot;
  if (wish != "sim") {
    const Attempt &attempt = open(wish != "auto"              ? wish
                                  : target.starts_with("gfx") ? "hip"
                                                              : "cuda");
    if (attempt.gpu && canRun(*attempt.gpu, target))
      return attempt.gpu.get();
    whyNot = attempt.gpu ? concat("the GPU is ", attempt.gpu->name(), " (",
                                  attempt.gpu->target(), ")")
                         : attempt.whyNot;
  }
  if (wish == "auto" || wish == "sim") {
    std::vector<std::string> simulated = simulatedTargets();
    if (std::ranges::count(simulated, target))
      return nullptr;
    whyNot += concat(whyNot.empty() ? "" : "; ", "the simulator has only ",
                     joinWords(simulated, ", "));
  }
  throw Error(ErrorKind::NoDevice,
              concat("no device runs ", target, ": ", whyNot));
}

} // namespace gemcut::driver
