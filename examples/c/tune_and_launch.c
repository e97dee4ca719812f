/* A HIP host that compiles a GEMM with a bias and ReLU, keeps the fastest of
 * three schedules, and launches it on its own stream and buffers. */

#include <gemcut-c/gemcut.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 48, N = 64, K = 32, CANDIDATES = 3, MOST_BUFFERS = 5 };

static float a[M][K], b[K][N], bias[N], d[M][N];

static void check(GemcutStatus status) {
  if (status != GEMCUT_OK) {
    fprintf(stderr, "%s\n", gemcutLastError());
    exit(status);
  }
}

static void checkHip(hipError_t status) {
  if (status != hipSuccess) {
    fprintf(stderr, "%s\n", hipGetErrorName(status));
    exit(1);
  }
}

static GemcutPlan *tune(const GemcutProblem *problem, GemcutOptions *options) {
  GemcutTestbed *testbed;
  GemcutStrings *schedules;
  GemcutPlan *best = NULL;
  double bestTime = 0;
  check(gemcutTestbedCreate(GEMCUT_PLATFORM_HIP, 0, &testbed));
  check(gemcutListSchedules(problem, options, &schedules));
  for (size_t i = 0; i < CANDIDATES && i < gemcutStringsCount(schedules); ++i) {
    GemcutPlan *plan;
    double time;
    check(gemcutOptionsSetSchedule(options, gemcutStringsAt(schedules, i)));
    check(gemcutCompile(problem, options, &plan));
    check(gemcutTestbedVerify(testbed, problem, plan));
    check(gemcutTestbedTime(testbed, problem, plan, &time));
    printf("%.1f us: %s\n", time, gemcutStringsAt(schedules, i));
    if (best && bestTime <= time) {
      gemcutPlanDestroy(plan);
      continue;
    }
    gemcutPlanDestroy(best);
    best = plan;
    bestTime = time;
  }
  gemcutStringsDestroy(schedules);
  gemcutTestbedDestroy(testbed);
  return best;
}

static void launch(const GemcutPlan *plan) {
  /* The buffers are a, b, bias and d, and for some schedules a workspace. */
  void *buffers[MOST_BUFFERS];
  size_t count = gemcutPlanBufferCount(plan);
  hipStream_t stream;
  checkHip(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  for (size_t i = 0; i < count; ++i)
    checkHip(hipMalloc(&buffers[i], gemcutPlanBufferBytes(plan, i)));
  checkHip(hipMemcpyHtoDAsync(buffers[0], a, sizeof a, stream));
  checkHip(hipMemcpyHtoDAsync(buffers[1], b, sizeof b, stream));
  checkHip(hipMemcpyHtoDAsync(buffers[2], bias, sizeof bias, stream));

  GemcutModule *module;
  check(gemcutModuleLoad(plan, &module));
  /* Once for each set of constants. Without any, it queues nothing. */
  check(gemcutModulePrepare(module, buffers, count, stream));
  check(gemcutModuleLaunch(module, buffers, count, stream));

  checkHip(hipMemcpyDtoHAsync(d, buffers[3], sizeof d, stream));
  checkHip(hipStreamSynchronize(stream));
  gemcutModuleDestroy(module);
  for (size_t i = 0; i < count; ++i)
    checkHip(hipFree(buffers[i]));
  checkHip(hipStreamDestroy(stream));
}

/* Small integers make every sum exact. */
static void fillInputs(void) {
  for (int k = 0; k < K; ++k) {
    for (int m = 0; m < M; ++m)
      a[m][k] = (float)((m + 3 * k) % 7 - 3);
    for (int n = 0; n < N; ++n)
      b[k][n] = (float)((2 * n + k) % 5 - 2);
  }
  for (int n = 0; n < N; ++n)
    bias[n] = (float)(n % 9 - 4);
}

static int countWrongElements(void) {
  int wrong = 0;
  for (int m = 0; m < M; ++m)
    for (int n = 0; n < N; ++n) {
      float sum = bias[n];
      for (int k = 0; k < K; ++k)
        sum += a[m][k] * b[k][n];
      wrong += d[m][n] != (sum > 0 ? sum : 0);
    }
  return wrong;
}

int main(void) {
  char text[100];
  snprintf(text, sizeof text,
           "gemm --m %d --n %d --k %d --type f32 --bias --activation relu", M,
           N, K);

  const char *target;
  GemcutProblem *problem;
  GemcutOptions *options;
  check(gemcutDeviceTarget(GEMCUT_PLATFORM_HIP, 0, &target));
  check(gemcutProblemParse(text, &problem));
  check(gemcutOptionsCreate(&options));
  check(gemcutOptionsSetTarget(options, target));
  GemcutPlan *plan = tune(problem, options);

  fillInputs();
  launch(plan);
  int wrong = countWrongElements();
  printf("%s on %s: %d of %d elements are wrong\n",
         gemcutPlanLaunchSchedule(plan, 0), target, wrong, M * N);

  gemcutPlanDestroy(plan);
  gemcutOptionsDestroy(options);
  gemcutProblemDestroy(problem);
  return wrong != 0;
}
