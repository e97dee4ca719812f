#include "gemcut/Runtime/Timing.h"
#include "ModelGpu.h"

#include <gtest/gtest.h>

namespace gemcut {
namespace {

using Role = PlanBuffer::Role;

TEST(Timing, SummarizesByQuartiles) {
  Timing timing = summarize({9, 1000, 8, 10, 11});
  EXPECT_EQ(timing.medianUs, 10);
  EXPECT_EQ(timing.spread(), 0.2);
  EXPECT_EQ(timing.samples, 5);
  EXPECT_EQ(summarize({4, 2}).medianUs, 3);
  EXPECT_EQ(summarize({4}).highUs, 4);
}

TEST(BufferSets, MovesAWorkspaceToTheStartOfACacheLine) {
  ModelGpu gpu;
  std::vector<PlanBuffer> buffers = {
      {.name = "a", .bytes = 1000000},
      {.name = "workspace", .role = Role::Workspace, .bytes = 4096}};
  BufferSets sets(gpu, buffers, std::vector<DeviceAddress>{0x10000, 0x20010});
  ASSERT_GT(sets.size(), 1U);
  EXPECT_EQ(sets[0][1] % 256, 0U);
  EXPECT_EQ(gpu.allocations.at(sets[0][1]), 4096U);
  EXPECT_EQ(sets[1][1], sets[0][1]);
}

TEST(BufferSets, CopiesOperandsAndSharesTheWorkspace) {
  ModelGpu gpu;
  std::vector<PlanBuffer> buffers = {
      {.name = "a", .bytes = 1000001},
      {.name = "workspace", .role = Role::Workspace, .bytes = 1 << 30},
      {.name = "d", .role = Role::Output, .bytes = 1002}};
  std::vector<DeviceAddress> addresses = {0x10001, 0x20000, 0x300fe};
  {
    BufferSets sets(gpu, buffers, addresses);
    ASSERT_EQ(sets.size(), 4U);
    ASSERT_EQ(gpu.allocations.size(), 1U);
    auto [start, bytes] = *gpu.allocations.begin();
    DeviceAddress end = start;
    for (size_t set = 1; set < sets.size(); ++set) {
      EXPECT_EQ(sets[set][1], addresses[1]);
      for (size_t i : {0, 2}) {
        EXPECT_EQ(gpu.copies[sets[set][i]], addresses[i]);
        EXPECT_EQ(sets[set][i] % 256, addresses[i] % 256);
        EXPECT_GE(sets[set][i], end);
        end = sets[set][i] + buffers[i].bytes;
      }
    }
    EXPECT_LE(end, start + bytes);
  }
  EXPECT_TRUE(gpu.allocations.empty());
}

TEST(BufferSets, MovesVectorAlignedOperandsToACacheLine) {
  ModelGpu gpu;
  for (uint64_t bytes : {100, 50000000}) {
    BufferSets sets(gpu, std::vector<PlanBuffer>{{.bytes = bytes}},
                    std::vector<DeviceAddress>{0x10010});
    ASSERT_EQ(sets.size(), bytes == 100 ? 256U : 1U);
    for (size_t set = 0; set < sets.size(); ++set) {
      EXPECT_EQ(sets[set][0] % 256, 0U);
      EXPECT_EQ(gpu.copies[sets[set][0]], 0x10010U);
    }
  }
}

/// Contenders with fixed costs, on a GPU whose cache is a window of traffic.
struct Race {
  explicit Race(uint64_t bytes)
      : sets(gpu, std::vector<PlanBuffer>{{.bytes = bytes}},
             std::vector<DeviceAddress>{256}) {}

  Work contender(char name, double costUs) {
    return [=, this](std::span<const DeviceAddress> buffers) {
      gpu.enqueue(
          [=, this, address = buffers[0]] { run(name, costUs, address); });
    };
  }

  void run(char name, double costUs, DeviceAddress address) {
    auto [touched, isNew] = lastTouch.try_emplace(address);
    if (gpu.replaying) {
      replays.push_back(name);
      warm.push_back(!isNew &&
                     gpu.traffic - touched->second < 2 * gpu.l2Bytes());
    }
    touched->second = gpu.traffic;
    gpu.traffic += sets.operandBytes();
    gpu.clockUs += costUs;
  }

  ModelGpu gpu;
  BufferSets sets;
  std::map<DeviceAddress, uint64_t> lastTouch;
  /// For each run in a graph: whose it was, and whether it hit the cache.
  std::string replays;
  std::vector<bool> warm;
};

TEST(Timing, GivesEachRunsCostOnColdBuffers) {
  for (uint64_t bytes : {16, 5000, 20000, 700000, 3000000, 50000000})
    for (double costUs : {2.0, 30.0, 500.0, 40000.0}) {
      SCOPED_TRACE(testing::Message()
                   << bytes << " bytes, " << costUs << " us");
      Race race(bytes);
      std::vector<Timing> timings = timeInterleaved(
          race.gpu, race.sets,
          {race.contender('a', costUs), race.contender('b', 3 * costUs)});
      EXPECT_EQ(timings[0].medianUs, costUs);
      EXPECT_EQ(timings[1].medianUs, 3 * costUs);
      EXPECT_GE(timings[0].samples, 5);

      // The first round is no sample, and follows the plain warm-up runs.
      size_t firstRound = race.warm.size() / (timings[0].samples + 1);
      EXPECT_EQ(
          std::count(race.warm.begin() + firstRound, race.warm.end(), true), 0);
      if (costUs < 1000)
        EXPECT_LT(race.gpu.clockUs, 1.5 * TimingOptions().budgetUs);
    }
}

TEST(Timing, AlternatesTheOrder) {
  Race race(50000000);
  timeInterleaved(race.gpu, race.sets,
                  {race.contender('a', 10), race.contender('b', 10)},
                  {.budgetUs = 0, .minSamples = 4});
  EXPECT_EQ(race.replays, "ababbaabba");
}

} // namespace
} // namespace gemcut
