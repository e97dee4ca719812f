// What a launch must not do, seen through a driver that only counts.

#include "Host.h"

#include <dlfcn.h>

namespace {
thread_local uint64_t allocations = 0;
} // namespace

// The libraries' operator new ends up in one of these.
// NOLINTBEGIN(readability-identifier-naming): the names are the C library's.
extern "C" {
void *__libc_malloc(size_t);
void *__libc_memalign(size_t, size_t);

void *malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}
void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}
}
// NOLINTEND(readability-identifier-naming)

namespace gemcut {
namespace {

using LaunchPath = Host;

TEST_F(LaunchPath, NeitherAllocatesNorDoesWhatACaptureForbids) {
  setenv("GEMCUT_CUDA_LIBRARY", IDLE_DRIVER, 1);
  gemcutOptionsSetTarget(options, "sm_90");
  auto plan = compile(parse("gemm --m 256 --n 256 --k 2048 --split-k 2"));
  ASSERT_THAT(gemcutPlanJson(plan.get()), testing::HasSubstr("tensor-map"));
  void *driver = dlopen(IDLE_DRIVER, RTLD_NOW);
  const auto &launches = *static_cast<uint64_t *>(dlsym(driver, "launches"));
  const auto &slowCalls = *static_cast<uint64_t *>(dlsym(driver, "slowCalls"));

  uint64_t allocationsBefore = allocations;
  std::vector<void *> buffers(4, reinterpret_cast<void *>(4096));
  auto module = loadModule(plan);
  auto binding = bindTo(module, buffers);
  ASSERT_GT(allocations, allocationsBefore + 10);
  ASSERT_GT(slowCalls, 0U);

  allocationsBefore = allocations;
  uint64_t slowCallsBefore = slowCalls, launchesBefore = launches;
  GemcutStatus statuses[] = {
      gemcutModuleLaunch(module.get(), buffers.data(), 4, nullptr),
      gemcutBindingLaunch(binding.get(), nullptr)};
  EXPECT_EQ(allocations, allocationsBefore);
  EXPECT_EQ(slowCalls, slowCallsBefore);
  EXPECT_EQ(launches - launchesBefore, 2 * gemcutPlanLaunchCount(plan.get()));
  EXPECT_THAT(statuses, testing::Each(IsOk()));
}

TEST_F(LaunchPath, NeedsThePreparationAndThenNoConstant) {
  setenv("GEMCUT_CUDA_LIBRARY", IDLE_DRIVER, 1);
  gemcutOptionsSetTarget(options, "sm_90");
  std::string stored = bytesOf(compile(parse(
      "gemm --m 64 --n 64 --k 64 --type-b f32 --cast-b f16 --constant-b")));
  auto plan = own(gemcutPlanDestroy, gemcutPlanDeserialize, stored.data(),
                  stored.size());
  ASSERT_EQ(gemcutPlanBufferCount(plan.get()), 4U);
  EXPECT_EQ(gemcutPlanBufferRole(plan.get(), 1), GEMCUT_ROLE_CONSTANT);
  EXPECT_EQ(gemcutPlanBufferRole(plan.get(), 3), GEMCUT_ROLE_PREPARED);
  EXPECT_FALSE(gemcutPlanLaunchesNeedBuffer(plan.get(), 1));
  EXPECT_TRUE(gemcutPlanLaunchesNeedBuffer(plan.get(), 3));
  EXPECT_EQ(gemcutPlanLaunchCount(plan.get()), 1U);

  void *memory = reinterpret_cast<void *>(4096);
  void *preparing[] = {nullptr, memory, nullptr, memory};
  void *launching[] = {memory, nullptr, memory, memory};
  auto module = loadModule(plan);
  EXPECT_EQ(gemcutModuleLaunch(module.get(), launching, 4, nullptr),
            GEMCUT_BAD_INPUT);
  EXPECT_THAT(gemcutLastError(), testing::HasSubstr("must be prepared"));
  EXPECT_EQ(gemcutModulePrepare(module.get(), launching, 4, nullptr),
            GEMCUT_BAD_INPUT);
  EXPECT_THAT(gemcutLastError(), testing::HasSubstr("buffer b is null"));
  EXPECT_THAT(gemcutModulePrepare(module.get(), preparing, 4, nullptr), IsOk());
  EXPECT_THAT(gemcutModuleLaunch(module.get(), launching, 4, nullptr), IsOk());
}

} // namespace
} // namespace gemcut
