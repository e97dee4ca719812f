// Loading, saving and reading plans.

#include "Boundary.h"
#include "PlanHandle.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Runtime/Sizes.h"

using namespace gemcut;
using namespace gemcut::capi;

GemcutPlan::GemcutPlan(Plan source)
    : plan(std::move(source)), json(planJson(plan)),
      launchesNeed(buffersForLaunches(plan)) {}

const std::string &GemcutPlan::serialized() const {
  std::call_once(isSerialized, [&] { bytes = serializePlan(plan); });
  return bytes;
}

/// `read` of an element of one of the plan's lists, or zero if there is none.
template <typename Element, typename Read>
static auto get(const GemcutPlan *plan, std::vector<Element> Plan::*list,
                size_t index, Read read) {
  using Result = decltype(read(Element()));
  return plan && index < (plan->plan.*list).size()
             ? read((plan->plan.*list)[index])
             : Result();
}

GemcutStatus gemcutPlanLoad(const char *path, GemcutPlan **plan) {
  return produce(
      plan, [&] { return new GemcutPlan(loadPlan(nonNull(path, "path"))); });
}

GemcutStatus gemcutPlanSave(const GemcutPlan *plan, const char *folder) {
  return guard([&] {
    savePlan(nonNull(plan, "plan")->plan, nonNull(folder, "folder"));
  });
}

GemcutStatus gemcutPlanSerialize(const GemcutPlan *plan, const void **data,
                                 size_t *size) {
  return produce(data, [&] {
    *nonNull(size, "size") = 0;
    *size = nonNull(plan, "plan")->serialized().size();
    return plan->serialized().data();
  });
}

GemcutStatus gemcutPlanDeserialize(const void *data, size_t size,
                                   GemcutPlan **plan) {
  return produce(plan, [&] {
    return new GemcutPlan(deserializePlan(bytesAt(data, size)));
  });
}

void gemcutPlanDestroy(GemcutPlan *plan) { delete plan; }

const char *gemcutPlanProblem(const GemcutPlan *plan) {
  return plan ? plan->plan.problem.c_str() : nullptr;
}

const char *gemcutPlanTarget(const GemcutPlan *plan) {
  return plan ? plan->plan.target.c_str() : nullptr;
}

const char *gemcutPlanJson(const GemcutPlan *plan) {
  return plan ? plan->json.c_str() : nullptr;
}

size_t gemcutPlanBufferCount(const GemcutPlan *plan) {
  return plan ? plan->plan.buffers.size() : 0;
}

const char *gemcutPlanBufferName(const GemcutPlan *plan, size_t buffer) {
  return get(plan, &Plan::buffers, buffer,
             [](const PlanBuffer &it) { return it.name.c_str(); });
}

GemcutRole gemcutPlanBufferRole(const GemcutPlan *plan, size_t buffer) {
  return get(plan, &Plan::buffers, buffer, [](const PlanBuffer &it) {
    switch (it.role) {
    case PlanBuffer::Role::Input:
      return GEMCUT_ROLE_INPUT;
    case PlanBuffer::Role::Output:
      return GEMCUT_ROLE_OUTPUT;
    case PlanBuffer::Role::InOut:
      return GEMCUT_ROLE_IN_OUT;
    case PlanBuffer::Role::Workspace:
      return GEMCUT_ROLE_WORKSPACE;
    case PlanBuffer::Role::Constant:
      return GEMCUT_ROLE_CONSTANT;
    case PlanBuffer::Role::Prepared:
      return GEMCUT_ROLE_PREPARED;
    }
    return GEMCUT_ROLE_NONE;
  });
}

const char *gemcutPlanBufferType(const GemcutPlan *plan, size_t buffer) {
  return get(plan, &Plan::buffers, buffer, [](const PlanBuffer &it) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a literal.
    return toString(it.type).data();
  });
}

uint64_t gemcutPlanBufferBytes(const GemcutPlan *plan, size_t buffer) {
  return get(plan, &Plan::buffers, buffer,
             [](const PlanBuffer &it) { return it.bytes; });
}

uint32_t gemcutPlanBufferAlignment(const GemcutPlan *plan, size_t buffer) {
  return get(plan, &Plan::buffers, buffer,
             [](const PlanBuffer &it) { return it.alignment; });
}

int gemcutPlanLaunchesNeedBuffer(const GemcutPlan *plan, size_t buffer) {
  return buffer < gemcutPlanBufferCount(plan) && plan->launchesNeed[buffer];
}

size_t gemcutPlanBufferRank(const GemcutPlan *plan, size_t buffer) {
  return get(plan, &Plan::buffers, buffer, [](const PlanBuffer &it) {
    return it.layout ? it.layout->shape.size() : 0;
  });
}

/// A scalar's empty list is not null, which would mean that there is no layout.
static const int64_t *numbersOf(const GemcutPlan *plan, size_t buffer,
                                std::vector<int64_t> TensorLayout::*list) {
  static constexpr int64_t unread = 0;
  return get(plan, &Plan::buffers, buffer,
             [&](const PlanBuffer &it) -> const int64_t * {
               if (!it.layout)
                 return nullptr;
               const std::vector<int64_t> &numbers = (*it.layout).*list;
               return numbers.empty() ? &unread : numbers.data();
             });
}

const int64_t *gemcutPlanBufferShape(const GemcutPlan *plan, size_t buffer) {
  return numbersOf(plan, buffer, &TensorLayout::shape);
}

const int64_t *gemcutPlanBufferStrides(const GemcutPlan *plan, size_t buffer) {
  return numbersOf(plan, buffer, &TensorLayout::strides);
}

size_t gemcutPlanLaunchCount(const GemcutPlan *plan) {
  return plan ? plan->plan.launches.size() : 0;
}

const char *gemcutPlanLaunchKernel(const GemcutPlan *plan, size_t launch) {
  return get(plan, &Plan::launches, launch,
             [](const Launch &it) { return it.kernel.c_str(); });
}

const char *gemcutPlanLaunchSchedule(const GemcutPlan *plan, size_t launch) {
  return get(plan, &Plan::launches, launch,
             [](const Launch &it) { return it.schedule.c_str(); });
}

size_t gemcutPlanLaunchBinary(const GemcutPlan *plan, size_t launch) {
  return get(plan, &Plan::launches, launch,
             [](const Launch &it) { return it.binary; });
}

const uint32_t *gemcutPlanLaunchGrid(const GemcutPlan *plan, size_t launch) {
  return get(plan, &Plan::launches, launch,
             [](const Launch &it) { return it.grid.data(); });
}

const uint32_t *gemcutPlanLaunchBlock(const GemcutPlan *plan, size_t launch) {
  return get(plan, &Plan::launches, launch,
             [](const Launch &it) { return it.block.data(); });
}

uint32_t gemcutPlanLaunchSharedBytes(const GemcutPlan *plan, size_t launch) {
  return get(plan, &Plan::launches, launch,
             [](const Launch &it) { return it.dynamicSharedBytes; });
}

size_t gemcutPlanBinaryCount(const GemcutPlan *plan) {
  return plan ? plan->plan.binaries.size() : 0;
}

const char *gemcutPlanBinaryName(const GemcutPlan *plan, size_t binary) {
  return get(plan, &Plan::binaries, binary,
             [](const Binary &it) { return it.file.c_str(); });
}

const void *gemcutPlanBinaryData(const GemcutPlan *plan, size_t binary) {
  return get(plan, &Plan::binaries, binary,
             [](const Binary &it) { return it.contents.c_str(); });
}

size_t gemcutPlanBinarySize(const GemcutPlan *plan, size_t binary) {
  return get(plan, &Plan::binaries, binary,
             [](const Binary &it) { return it.contents.size(); });
}

size_t gemcutPlanSizeCount(const GemcutPlan *plan) {
  return plan && plan->plan.dynamic ? plan->plan.dynamic->hints.size() : 0;
}

GemcutStatus gemcutPlanBufferBytesAt(const GemcutPlan *plan, size_t buffer,
                                     const int64_t *sizes, size_t sizeCount,
                                     uint64_t *bytes) {
  return produce(bytes, [&] {
    SizedPlan sized =
        resolveSizes(nonNull(plan, "plan")->plan, sizesAt(sizes, sizeCount));
    if (buffer >= sized.plan.buffers.size())
      throwBadInput("the plan has no buffer ", buffer);
    return sized.plan.buffers[buffer].bytes;
  });
}

GemcutStatus gemcutPlanWithSizes(const GemcutPlan *plan, const int64_t *sizes,
                                 size_t sizeCount, GemcutPlan **sized) {
  return produce(sized, [&] {
    return new GemcutPlan(
        withSizes(nonNull(plan, "plan")->plan, sizesAt(sizes, sizeCount)));
  });
}
