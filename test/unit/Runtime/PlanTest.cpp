#include "ModelGpu.h"
#include "TemporaryFolder.h"
#include "TestSupport.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Runtime/StreamPlan.h"
#include "gemcut/Support/Bundle.h"
#include "gemcut/Support/Files.h"

#include <bit>
#include <cstdlib>
#include <filesystem>

namespace gemcut {
namespace {

using Role = PlanBuffer::Role;
using namespace std::string_literals;

Plan examplePlan() {
  TensorMapArgument tiled = {.base = {0, 512},
                             .sizes = {64, uint64_t{1} << 32},
                             .byteStrides = {128},
                             .elementStrides = {1, 1},
                             .box = {64, 8},
                             .swizzleBytes = 128};
  TensorMapArgument im2col = {.base = {0, 0},
                              .elementBytes = 4,
                              .sizes = {8, 9, 2},
                              .byteStrides = {32, 288},
                              .im2col = {{{-1}, {-2}, 8, 64}}};
  return {
      "conv \"quoted\"\n",
      "sm_90",
      {{"x", Role::Input, ElementType::BF16, uint64_t{1} << 39, 16},
       {"y", Role::InOut, ElementType::F32, 64, 4,
        TensorLayout{{2, 6}, {10, 1}}},
       {"workspace", Role::Workspace, ElementType::I8, 0, 256}},
      {{"main.ptx", "text"}, {"reduce.hsaco", "\0\xff\r\n"s}},
      {{0, "main", "tile=1", {5, 6, 7}, {128, 1, 2}, 99000, {tiled, im2col}},
       {.binary = 1,
        .kernel = "reduce",
        .arguments = {PointerArgument{1, 8}},
        .isDependentLaunch = true}}};
}

TensorMapArgument &mapOf(Plan &plan, size_t argument) {
  return std::get<TensorMapArgument>(plan.launches[0].arguments[argument]);
}

TEST(Plan, NamesTheFieldThatIsOutOfRange) {
  std::pair<void (*)(Plan &), const char *> cases[] = {
      {[](Plan &p) { p.target.clear(); }, "target must"},
      {[](Plan &p) { p.buffers[1].alignment = 0; }, "buffers[1].alignment"},
      {[](Plan &p) { p.buffers[1].layout->strides = {1}; }, "[1].layout"},
      {[](Plan &p) { p.buffers[1].layout->shape[0] = -2; }, "[1].layout"},
      {[](Plan &p) { p.binaries[0].file = "../a.ptx"; }, "binaries[0].file"},
      {[](Plan &p) { p.binaries[0].file = "plan.json"; }, "binaries[0].file"},
      {[](Plan &p) { p.binaries[1].file = "main.ptx"; }, "must not repeat"},
      {[](Plan &p) { p.launches[1].binary = 2; }, "launches[1].binary"},
      {[](Plan &p) { p.launches[1].kernel = ""; }, "launches[1].kernel"},
      {[](Plan &p) { p.launches[0].grid[2] = 0; }, "launches[0].grid"},
      {[](Plan &p) { p.launches[0].block[1] = 5; }, "launches[0].block"},
      {[](Plan &p) { p.buffers[1].bytes = 7; }, "arguments[0].byte_offset"},
      {[](Plan &p) { mapOf(p, 1).base.buffer = 3; }, "arguments[1].buffer"},
      {[](Plan &p) { mapOf(p, 0).elementBytes = 3; }, "element_bytes"},
      {[](Plan &p) { mapOf(p, 0).sizes.clear(); }, "sizes"},
      {[](Plan &p) { mapOf(p, 0).byteStrides = {8}; }, "byte_strides"},
      {[](Plan &p) { mapOf(p, 0).elementStrides = {1}; }, "element_strides"},
      {[](Plan &p) { mapOf(p, 0).swizzleBytes = 16; }, "swizzle_bytes"},
      {[](Plan &p) { mapOf(p, 0).box[1] = 257; }, "box must be from"},
      {[](Plan &p) { mapOf(p, 1).box = {1}; }, "box must be empty"},
      {[](Plan &p) { mapOf(p, 1).im2col->upperCorner = {}; }, "corners"},
      {[](Plan &p) { mapOf(p, 1).im2col->pixels = 0; }, "pixels"}};
  for (auto [spoil, words] : cases) {
    Plan plan = examplePlan();
    spoil(plan);
    expectError([&] { validate(plan); }, ErrorKind::BadInput, words);
  }
}

TEST(Plan, ReadsBackWhatWasSerialized) {
  EXPECT_TRUE(deserializePlan(serializePlan(examplePlan())) == examplePlan());
  std::string lacking =
      packBundle("gemcut plan 1", {planJson(examplePlan()), "text"});
  expectError([&] { deserializePlan(lacking); }, ErrorKind::BadInput,
              "names 2 binaries, and the data holds 1");
}

TEST(StreamPlan, RefusesMoreArgumentsThanAKernelTakes) {
  for (size_t launch : {0, 1}) {
    Plan plan = examplePlan();
    std::vector<Argument> &arguments = plan.launches[launch].arguments;
    arguments.resize(launch == 0 ? 17 : 257, Argument(arguments[0]));
    expectError([&] { StreamPlan{plan}; }, ErrorKind::BadInput,
                "more than 256 arguments or 16 TMA descriptors");
  }
}

class PlanFile : public testing::Test {
protected:
  PlanFile() { savePlan(examplePlan(), folder); }

  TemporaryFolder root;
  std::string folder = root / "new/folder";
  std::string file = folder + "/plan.json";
};

TEST_F(PlanFile, ReadsBackWhatWasSaved) {
  EXPECT_TRUE(loadPlan(folder) == examplePlan());
  EXPECT_TRUE(loadPlan(file) == examplePlan());
}

TEST_F(PlanFile, NamesWhatIsWrongWithTheText) {
  std::string good = readFile(file);
  const char *cases[][3] = {
      {"\"version\": 2", "\"version\": 3", "has version 3"},
      {"\"target\"", "\"tarjet\"", "plan.json: target is missing"},
      {"\"bytes\": 64", "\"bytes\": -64",
       "buffers[1].bytes must be an integer"},
      {"\"bytes\": 64", "\"bytes\": 6.4",
       "buffers[1].bytes must be an integer"},
      {"99000", "4294967296", "from 0 to 4294967295"},
      {"5,", "", "launches[0].grid must be a list of 3"},
      {"\"bf16\"", "\"bf17\"", "buffers[0].type must be an element type"},
      {"\"in-out\"", "\"both\"", "buffers[1].role must be input"},
      {"\"pointer\"", "7", "arguments[0].kind must be a string"},
      {"\"pointer\"", "\"texture\"", "must be pointer, tensor-map or scalar"},
      {"\"main.ptx\"", "\"../main.ptx\"", "must have no folder"},
      {"\"main.ptx\"", "\"absent.ptx\"", "absent.ptx"},
      {"{", "[", "not JSON"}};
  for (auto [from, to, words] : cases) {
    std::string text = good;
    writeFile(file, text.replace(text.find(from), strlen(from), to));
    expectError([&] { loadPlan(folder); }, ErrorKind::BadInput, words);
  }
}

TEST_F(PlanFile, RefusesNestingThatWouldOverflowTheStack) {
  writeFile(file, R"({"a": )" + std::string(300000, '[') +
                      std::string(300000, ']') + R"(, "b": 1, "c": 2})");
  expectError([&] { loadPlan(folder); }, ErrorKind::BadInput, "nests deeper");
}

TEST_F(PlanFile, KeepsTheOldPlanWhenTheNewOneIsInvalid) {
  Plan plan = examplePlan();
  plan.binaries[0].contents = "other";
  plan.launches[0].binary = 9;
  EXPECT_THROW(savePlan(plan, folder), Error);
  EXPECT_TRUE(loadPlan(folder) == examplePlan());
}

TEST(LoadedPlan, LaunchesEachKernelWithItsArguments) {
  ModelGpu gpu;
  LoadedPlan(gpu, examplePlan())
      .launch(std::vector<DeviceAddress>{0x3000, 0x1122334455667700, 0});
  ASSERT_EQ(gpu.launches.size(), 2U);
  EXPECT_EQ(gpu.launches[0].binary, "text");
  EXPECT_EQ(gpu.launches[0].shape,
            (LaunchShape{{5, 6, 7}, {128, 1, 2}, 99000}));
  EXPECT_EQ(gpu.launches[0].arguments,
            (std::vector<ArgumentBytes>{{std::byte{0x32}}, {std::byte{0x30}}}));
  EXPECT_EQ(gpu.launches[1].binary, "\0\xff\r\n"s);
  EXPECT_EQ(gpu.launches[1].kernel, "reduce");
  auto pointer = std::bit_cast<std::array<std::byte, 8>>(0x1122334455667708);
  EXPECT_EQ(gpu.launches[1].arguments[0],
            ArgumentBytes(pointer.begin(), pointer.end()));
}

Plan planWithData() {
  Plan plan = examplePlan();
  plan.data = {"data.bin", 9, std::string("constants")};
  plan.launches[1].arguments = {PointerArgument{std::nullopt, 8}};
  return plan;
}

TEST(PlanData, IsSavedAndSerializedWithThePlan) {
  TemporaryFolder root;
  savePlan(planWithData(), root / "plan");
  EXPECT_TRUE(loadPlan(root / "plan") == planWithData());
  EXPECT_TRUE(deserializePlan(serializePlan(planWithData())) == planWithData());
  writeFile(root / "plan/data.bin", "constant");
  expectError([&] { loadPlan(root / "plan"); }, ErrorKind::BadInput,
              "data.bin has 8 bytes, and the plan needs 9");
  writeFile(root / "plan/data.bin", "different");
  expectError([&] { loadPlan(root / "plan"); }, ErrorKind::BadInput,
              "was not written with this data.bin");
  std::string cut = packBundle(
      "gemcut plan 1", {planJson(planWithData()), "text", "", "constant"});
  expectError([&] { deserializePlan(cut); }, ErrorKind::BadInput,
              "data.bin has 8 bytes, and the plan needs 9");
}

TEST(PlanData, MustBeThereForItsPointers) {
  std::pair<void (*)(Plan &), const char *> cases[] = {
      {[](Plan &p) { p.data.reset(); }, "arguments[0].buffer"},
      {[](Plan &p) { p.data->bytes = 7; }, "arguments[0].byte_offset"},
      {[](Plan &p) { p.data->file = "../data.bin"; }, "data.file"}};
  for (auto [spoil, words] : cases) {
    Plan plan = planWithData();
    spoil(plan);
    expectError([&] { validate(plan); }, ErrorKind::BadInput, words);
  }
}

TEST(PlanData, IsOnTheDeviceWhileThePlanIsLoaded) {
  ModelGpu gpu;
  {
    LoadedPlan loaded(gpu, planWithData());
    loaded.launch(std::vector<DeviceAddress>{0x3000, 0x4000, 0});
    ASSERT_EQ(gpu.allocations.size(), 1U);
    auto pointer = std::bit_cast<std::array<std::byte, 8>>(
        gpu.allocations.begin()->first + 8);
    EXPECT_EQ(gpu.launches[1].arguments[0],
              ArgumentBytes(pointer.begin(), pointer.end()));
  }
  EXPECT_TRUE(gpu.allocations.empty());
}

TEST(LoadedPlan, ChecksItsBuffers) {
  ModelGpu gpu;
  LoadedPlan loaded(gpu, examplePlan());
  auto expectRefusal = [&](std::vector<DeviceAddress> at, const char *words) {
    expectError([&] { loaded.launch(at); }, ErrorKind::BadInput, words);
  };
  expectRefusal({16, 16}, "takes 3 buffers, not 2");
  expectRefusal({16, 0, 0}, "buffer y is null");
  expectRefusal({24, 4, 0}, "buffer x must be aligned to 16 bytes");
  expectError([&] { loaded.launch(BoundArguments()); }, ErrorKind::BadInput,
              "another plan");
  EXPECT_TRUE(gpu.launches.empty());
}

TEST(LoadedPlan, NeedsADeviceThatRunsItsTarget) {
  ModelGpu gpu;
  EXPECT_TRUE(canRun(gpu, "sm_80"));
  EXPECT_FALSE(canRun(gpu, "gfx942"));
  gpu.chip = "sm_100";
  EXPECT_TRUE(canRun(gpu, "sm_80"));
  EXPECT_FALSE(canRun(gpu, "sm_90"));
  gpu.chip = "sm_75";
  EXPECT_FALSE(canRun(gpu, "sm_80"));
  gpu.chip = "gfx950";
  EXPECT_FALSE(canRun(gpu, "gfx942"));
  expectError([&] { LoadedPlan(gpu, examplePlan()); }, ErrorKind::NoDevice,
              "the plan is for sm_90, but Model is gfx950");
}

TEST(Gpu, ExplainsAMissingOrWrongLibrary) {
  setenv("GEMCUT_CUDA_LIBRARY", "/absent/libcuda.so", 1);
  expectError([] { openCudaDevice(); }, ErrorKind::NoDevice,
              "cannot load the CUDA driver (/absent/libcuda.so");
  setenv("GEMCUT_HIP_LIBRARY", "libm.so.6", 1);
  expectError([] { openHipDevice(); }, ErrorKind::NoDevice,
              "libm.so.6 lacks hipInit");
}

} // namespace
} // namespace gemcut
