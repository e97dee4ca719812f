#include "CudaTest.h"
#include "TestSupport.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/Timing.h"
#include "gemcut/Support/Text.h"

#include <numeric>
#include <thread>

namespace gemcut {
namespace {

using Role = PlanBuffer::Role;
using Words = std::vector<uint32_t>;
using CudaLauncher = CudaTest;

/// Adds its thread's index to each word, by way of shared memory past 64 KiB.
constexpr const char *addIndexPtx = R"(
.version 7.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 staging[];
.visible .entry add_index(.param .u64 data) {
  .reg .b32 %thread, %slot, %word;
  .reg .b64 %base, %at;
  mov.u32 %thread, %tid.x;
  ld.param.u64 %base, [data];
  mad.wide.u32 %at, %thread, 4, %base;
  mov.u32 %slot, staging;
  mad.lo.u32 %slot, %thread, 4, %slot;
  st.volatile.shared.u32 [%slot + 100000], %thread;
  ld.volatile.shared.u32 %thread, [%slot + 100000];
  ld.global.u32 %word, [%at];
  add.u32 %word, %word, %thread;
  st.global.u32 [%at], %word;
  ret;
})";

Plan addIndexPlan() {
  return {"add_index",
          "sm_80",
          {{"data", Role::InOut, ElementType::I32, 16, 4}},
          {{"kernel.ptx", addIndexPtx}},
          {{.kernel = "add_index",
            .block = {4, 1, 1},
            .dynamicSharedBytes = 100016,
            .arguments = {PointerArgument()}}}};
}

/// Loads `words` words with one TMA instruction, and writes them out as they
/// lie in shared memory.
std::string tmaPtx(const char *mode, const char *coordinates,
                   const char *offsets, uint32_t words) {
  return concat(R"(
.version 8.0
.target sm_90a
.address_size 64
.visible .entry load_box(.param .u64 out, .param .align 64 .b8 map[128]) {
  .shared .align 1024 .b8 box[4096];
  .shared .align 8 .b64 barrier;
  .reg .pred %done;
  .reg .b32 %thread, %slot, %word;
  .reg .b64 %map, %at;
  mov.u32 %thread, %tid.x;
  setp.ne.u32 %done, %thread, 0;
  @%done bra loaded;
  mov.u64 %map, map;
  cvta.param.u64 %map, %map;
  mbarrier.init.shared.b64 [barrier], 1;
  fence.proxy.async;
  mbarrier.arrive.expect_tx.shared.b64 _, [barrier], )",
                4 * words, ";\n  cp.async.bulk.tensor.", mode,
                ".shared::cluster.global.mbarrier::complete_tx::bytes [box], "
                "[%map, ",
                coordinates, "], [barrier]", offsets, R"(;
waiting:
  mbarrier.try_wait.parity.shared.b64 %done, [barrier], 0;
  @!%done bra waiting;
loaded:
  bar.sync 0;
  mov.u32 %slot, box;
  mad.lo.u32 %slot, %thread, 4, %slot;
  ld.shared.u32 %word, [%slot];
  ld.param.u64 %at, [out];
  mad.wide.u32 %at, %thread, 4, %at;
  st.global.u32 [%at], %word;
  ret;
})");
}

/// Runs such a kernel on a tensor whose word i holds i + 1.
Words loadBox(Gpu &gpu, const std::string &ptx, const TensorMapArgument &map,
              uint32_t words) {
  Words tensor(map.sizes.back() * map.byteStrides.back() / 4);
  std::iota(tensor.begin(), tensor.end(), 1);
  DeviceBuffer in = toDevice(gpu, tensor), out(gpu, 4 * words);
  LoadedPlan loaded(gpu, {"load_box",
                          "sm_90",
                          {{"in", Role::Input, ElementType::I32, in.bytes()},
                           {"out", Role::Output, ElementType::I32, 4 * words}},
                          {{"kernel.ptx", ptx}},
                          {{.kernel = "load_box",
                            .block = {words, 1, 1},
                            .arguments = {PointerArgument{1}, map}}}});
  loaded.launch(std::vector{in.address(), out.address()});
  return fromDevice<uint32_t>(gpu, out.address(), words);
}

Words addIndexTwice(Gpu &gpu) {
  DeviceBuffer data = toDevice(gpu, Words{10, 20, 30, 40});
  LoadedPlan loaded(gpu, addIndexPlan());
  BoundArguments arguments = loaded.bind(std::vector{data.address()});
  loaded.launch(arguments);
  gpu.capture([&] { loaded.launch(arguments); })->replay();
  return fromDevice<uint32_t>(gpu, data.address(), 4);
}

TEST_F(CudaLauncher, RunsAnOlderTargetWithLargeSharedMemory) {
  EXPECT_EQ(addIndexTwice(*gpu), (Words{10, 22, 34, 46}));
}

TEST_F(CudaLauncher, ServesADeviceObjectOnEachThread) {
  std::vector<std::jthread> threads(8);
  for (std::jthread &thread : threads)
    thread = std::jthread([] {
      std::unique_ptr<Gpu> own = openCudaDevice();
      for (int i = 0; i < 10; ++i)
        EXPECT_EQ(addIndexTwice(*own), (Words{10, 22, 34, 46}));
    });
}

TEST_F(CudaLauncher, ReportsTheAssemblersLog) {
  std::string ptx = addIndexPtx;
  ptx.replace(ptx.find("add.u32"), 3, "frob");
  expectError([&] { gpu->load(ptx); }, ErrorKind::Fault, "frob");
}

TEST_F(CudaLauncher, NamesWhatItRefuses) {
  expectError([&] { gpu->allocate(uint64_t{1} << 44); }, ErrorKind::BadInput,
              "out of memory");
  expectError([&] { gpu->load(addIndexPtx)->launch("absent", {}, {}); },
              ErrorKind::BadInput, "kernel absent");
  expectError([] { openCudaDevice(999); }, ErrorKind::NoDevice, "number 999");
}

TEST_F(CudaLauncher, EncodesSwizzledTiles) {
  if (!canRun(*gpu, "sm_90"))
    GTEST_SKIP() << "no TMA";
  // The descriptors of small tensors and of large ones differ.
  for (uint32_t rows : {6, 6000}) {
    TensorMapArgument map = {.elementBytes = 4,
                             .sizes = {40, rows},
                             .byteStrides = {48 * 4},
                             .box = {32, 8},
                             .swizzleBytes = 128};
    Words expected(256);
    for (uint32_t row = 0; row < 8; ++row)
      for (uint32_t column = 0; column < 32; ++column)
        if (16 + column < 40 && 2 + row < rows)
          expected[32 * row + (column ^ 4 * row)] =
              48 * (2 + row) + 16 + column + 1;
    EXPECT_EQ(loadBox(*gpu, tmaPtx("2d.tile", "{16, 2}", "", 256), map, 256),
              expected);
  }
}

TEST_F(CudaLauncher, EncodesIm2col) {
  if (!canRun(*gpu, "sm_90"))
    GTEST_SKIP() << "no TMA";
  // Two 5x7 images under a 3x3 filter with pad 1 and stride 2 give 3x4 outputs.
  TensorMapArgument map = {.elementBytes = 4,
                           .sizes = {4, 7, 5, 2},
                           .byteStrides = {16, 7 * 16, 35 * 16},
                           .elementStrides = {1, 2, 2, 1},
                           .im2col = {{{-1, -1}, {-1, -1}, 4, 16}}};
  constexpr int tapW = 0, tapH = 2;
  Words expected;
  for (int pixel = 0; pixel < 16; ++pixel) {
    int image = pixel / 12, h = pixel % 12 / 4 * 2 - 1 + tapH,
        w = pixel % 4 * 2 - 1 + tapW;
    for (int c = 0; c < 4; ++c)
      expected.push_back(
          w < 0 || h >= 5 ? 0 : (image * 35 + h * 7 + w) * 4 + c + 1);
  }
  EXPECT_EQ(loadBox(*gpu, tmaPtx("4d.im2col", "{0, -1, -1, 0}", ", {0, 2}", 64),
                    map, 64),
            expected);
}

TEST_F(CudaLauncher, TimesAPlanOnEveryBufferSet) {
  DeviceBuffer data = toDevice(*gpu, Words{7, 7, 7, 7});
  LoadedPlan loaded(*gpu, addIndexPlan());
  BufferSets sets(*gpu, loaded.plan().buffers, std::vector{data.address()});
  Timing timing = timeInterleaved(
      *gpu, sets, {[&](auto buffers) { loaded.launch(buffers); }},
      {.budgetUs = 1e6})[0];
  EXPECT_GT(timing.lowUs, 0);
  // One run for each sample, and one for the round that uploads the graph.
  uint32_t runs = timing.samples + 1;
  EXPECT_EQ(fromDevice<uint32_t>(*gpu, sets[sets.size() - 1][0], 4),
            (Words{7, 7 + runs, 7 + 2 * runs, 7 + 3 * runs}));
}

} // namespace
} // namespace gemcut
