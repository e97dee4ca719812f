// Putting plans on a GPU, and launching them.

#include "Boundary.h"
#include "PlanHandle.h"
#include "gemcut/Runtime/StreamPlan.h"

#include <mutex>
#include <set>

using namespace gemcut;
using namespace gemcut::capi;

struct GemcutModule {
  std::shared_ptr<const StreamPlan> plan;
};

struct GemcutBinding {
  std::shared_ptr<const StreamPlan> plan;
  std::shared_ptr<const StreamPlan::Binding> arguments;
};

GemcutStatus gemcutDeviceTarget(GemcutPlatform platform, int ordinal,
                                const char **target) {
  return produce(target, [&] {
    if (kindOf(platform) == Device::Kind::Simulator)
      throwBadInput("the simulator has no one target: it takes every AMD one");
    std::string name = targetForDevice(kindOf(platform), ordinal);
    static std::mutex mutex;
    static auto &names = *new std::set<std::string>;
    std::scoped_lock lock(mutex);
    return names.insert(name).first->c_str();
  });
}

GemcutStatus gemcutModuleLoad(const GemcutPlan *plan, GemcutModule **module) {
  return produce(module, [&] {
    return new GemcutModule{
        std::make_shared<StreamPlan>(nonNull(plan, "plan")->plan)};
  });
}

GemcutStatus gemcutModuleLoadOn(const GemcutPlan *plan, int ordinal,
                                GemcutModule **module) {
  return produce(module, [&] {
    return new GemcutModule{
        std::make_shared<StreamPlan>(nonNull(plan, "plan")->plan, ordinal)};
  });
}

void gemcutModuleDestroy(GemcutModule *module) { delete module; }

GemcutStatus gemcutModulePrepare(const GemcutModule *module,
                                 void *const *buffers, size_t count,
                                 void *stream) {
  return guard([&] {
    nonNull(module, "module")->plan->prepare(buffersAt(buffers, count), stream);
  });
}

GemcutStatus gemcutModuleLaunch(const GemcutModule *module,
                                void *const *buffers, size_t count,
                                void *stream) {
  return gemcutModuleLaunchAt(module, nullptr, 0, buffers, count, stream);
}

GemcutStatus gemcutModuleLaunchAt(const GemcutModule *module,
                                  const int64_t *sizes, size_t sizeCount,
                                  void *const *buffers, size_t count,
                                  void *stream) {
  return guard([&] {
    nonNull(module, "module")
        ->plan->launch(buffersAt(buffers, count), stream,
                       sizesAt(sizes, sizeCount));
  });
}

GemcutStatus gemcutBindingCreate(const GemcutModule *module,
                                 void *const *buffers, size_t count,
                                 GemcutBinding **binding) {
  return gemcutBindingCreateAt(module, nullptr, 0, buffers, count, binding);
}

GemcutStatus gemcutBindingCreateAt(const GemcutModule *module,
                                   const int64_t *sizes, size_t sizeCount,
                                   void *const *buffers, size_t count,
                                   GemcutBinding **binding) {
  return produce(binding, [&] {
    const auto &plan = nonNull(module, "module")->plan;
    return new GemcutBinding{
        plan, plan->bind(buffersAt(buffers, count), sizesAt(sizes, sizeCount))};
  });
}

void gemcutBindingDestroy(GemcutBinding *binding) { delete binding; }

GemcutStatus gemcutBindingLaunch(const GemcutBinding *binding, void *stream) {
  return guard([&] {
    nonNull(binding, "binding")->plan->launch(*binding->arguments, stream);
  });
}
