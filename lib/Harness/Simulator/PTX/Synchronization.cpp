// Barriers, fences, waits, and exchanges between lanes.

#include "Machine.h"

namespace gemcut::ptx {

void MemoryBarrier::update(int64_t arrivals, int64_t moreBytes) {
  pending -= arrivals;
  bytes += moreBytes;
  require(pending >= 0, "an mbarrier has too many arrivals in one phase");
  require(std::abs(bytes) < 1 << 20, "an mbarrier's byte count overflows");
  if (pending == 0 && bytes == 0) {
    pending = expected;
    ++phase;
  }
}

MemoryBarrier &Block::memoryBarrier(uint32_t offset) {
  auto found = memoryBarriers.find(offset);
  require(found != memoryBarriers.end(), "no mbarrier is initialised at ",
          offset);
  return found->second;
}

uint32_t Block::liveWarps() const {
  return std::ranges::count_if(warps, &Warp::live);
}

Block &Cluster::block(uint32_t rank) {
  require(rank < blocks.size(), "the cluster has no block ", rank);
  require(blocks[rank].liveWarps() > 0, "race: block ", rank, " has exited");
  return blocks[rank];
}

namespace {

/// An action that never waits.
template <typename Body>
Action eachLane(Body body) {
  return [body](Warp &warp, Mask lanes) {
    forLanes(lanes, [&](int lane) { body(warp, lane); });
    return true;
  };
}

MemoryBarrier &barrierAt(Warp &warp, const Operand &operand, int lane,
                         bool mayBeRemote = false) {
  uint32_t address = warp.address(operand, lane);
  Block &block = mayBeRemote ? warp.block->cluster->block(address >> rankShift)
                             : *warp.block;
  return block.memoryBarrier(block.offsetOf(address));
}

Action memoryBarrierOperation(const Instruction &op) {
  if (op.is("mbarrier.init"))
    return eachLane([&op](Warp &warp, int lane) {
      uint32_t address = warp.address(op.operands[0], lane);
      int64_t count = static_cast<uint32_t>(warp[op.reg(1)][lane]);
      require(count > 0 && count < 1 << 20, "the count is out of range");
      // The claim is never released: no other access may touch an mbarrier.
      uint32_t offset = warp.block->offsetOf(address);
      warp.block->touch({warp.block, offset, 8, Access::Write, warp.index},
                        true);
      warp.block->memoryBarriers[offset] = {count, count};
    });
  if (op.is("mbarrier.arrive"))
    return eachLane([&op, remote = op.has("shared::cluster"),
                     expects = op.has("expect_tx")](Warp &warp, int lane) {
      uint32_t count = op.operands.size() > 2 ? warp[op.reg(2)][lane] : 1;
      MemoryBarrier &barrier = barrierAt(warp, op.operands[1], lane, remote);
      auto arrive = [=, &barrier] {
        barrier.update(expects ? 1 : count, expects ? count : 0);
      };
      Cluster &cluster = *warp.block->cluster;
      Block &target = cluster.block(
          static_cast<uint32_t>(warp.address(op.operands[1], lane)) >>
          rankShift);
      if (&target == warp.block)
        return arrive();
      // It travels, and no relaxed barrier waits for it.
      cluster.events.emplace_back([arrive, &target] {
        require(target.liveWarps() > 0,
                "race: an arrival reaches a block that has exited");
        arrive();
      });
    });
  if (!op.is("mbarrier.try_wait.parity"))
    return {};
  // It may suspend for as long as it likes: here, until some lane succeeds.
  return [&op](Warp &warp, Mask lanes) {
    bool any = false;
    forLanes(lanes, [&](int lane) {
      uint32_t parity = warp[op.reg(2)][lane];
      require(parity <= 1, "the parity is ", parity);
      bool done = barrierAt(warp, op.operands[1], lane).phase % 2 != parity;
      warp[op.reg(0)][lane] = done;
      any = any || done;
    });
    return any;
  };
}

Action arriveAfterCopies(const Instruction &op) {
  return [&op, counted = op.has("noinc")](Warp &warp, Mask lanes) {
    std::vector<std::tuple<AsyncQueue *, size_t, MemoryBarrier *>> arrivals;
    forLanes(lanes, [&](int lane) {
      MemoryBarrier &barrier = barrierAt(warp, op.operands[0], lane);
      barrier.pending += !counted;
      arrivals.emplace_back(&warp.copies[lane], warp.copies[lane].issued(),
                            &barrier);
    });
    warp.block->cluster->events.emplace_back([arrivals] {
      for (auto [queue, end, barrier] : arrivals) {
        queue->retire(end);
        barrier->update(1, 0);
      }
    });
    return true;
  };
}

/// Commits and waits, for wgmma, bulk stores and cp.async alike.
Action groupOperation(Instruction &op) {
  op.collective = op.is("wgmma");
  auto queueOf = [whole = op.collective,
                  bulk = op.has("bulk")](Warp &warp, int lane) -> AsyncQueue & {
    return whole ? warp.mmas : bulk ? warp.bulkStores[lane] : warp.copies[lane];
  };
  Mask owners = op.collective ? 1 : allLanes;
  if (op.has("commit_group"))
    return [=](Warp &warp, Mask lanes) {
      forLanes(lanes & owners, [&](int lane) {
        queueOf(warp, lane).groupEnds.push_back(queueOf(warp, lane).issued());
      });
      return true;
    };
  size_t spared = op.operands.at(0).offset;
  return [=](Warp &warp, Mask lanes) {
    bool done = true;
    std::vector<AsyncQueue *> due;
    forLanes(lanes & owners, [&](int lane) {
      AsyncQueue &queue = queueOf(warp, lane);
      size_t groups = queue.groupEnds.size();
      size_t end = groups > spared ? queue.groupEnds[groups - spared - 1] : 0;
      if (end <= queue.retired)
        return;
      done = false;
      if (std::exchange(queue.awaited, end) != end)
        due.push_back(&queue);
    });
    if (!due.empty())
      warp.block->cluster->events.emplace_back([due] {
        for (AsyncQueue *queue : due)
          queue->retire(queue->awaited);
      });
    return done;
  };
}

Action namedBarrier(Instruction &op) {
  op.collective = true;
  return [&op, waits = op.has("sync")](Warp &warp, Mask) {
    auto &barrier =
        warp.block->namedBarriers.at(static_cast<uint32_t>(warp[op.reg(0)][0]));
    uint32_t threads = op.operands.size() > 1
                           ? warp[op.reg(1)][0]
                           : warp.block->liveWarps() * warpSize;
    require(threads % warpSize == 0, "the count is not whole warps");
    if (!warp.awaitedGeneration) {
      warp.awaitedGeneration = barrier.generation + 1;
      barrier.arrivals += warpSize;
    }
    if (barrier.arrivals >= threads) {
      barrier.arrivals = 0;
      ++barrier.generation;
    }
    if (waits && barrier.generation < *warp.awaitedGeneration)
      return false;
    warp.awaitedGeneration.reset();
    return true;
  };
}

bool waitForCluster(Warp &warp, Mask lanes) {
  uint32_t round = warp.clusterArrivals[std::countr_zero(lanes)];
  bool done = true;
  for (const Block &block : warp.block->cluster->blocks)
    for (const Warp &other : block.warps)
      forLanes(other.live, [&](int lane) {
        done = done && other.clusterArrivals[lane] >= round;
      });
  return done;
}

Action warpOperation(Instruction &op) {
  op.collective = true;
  if (static_cast<Mask>(op.operands.back().offset) != allLanes)
    return {};
  if (op.is("bar.warp.sync"))
    return [](Warp &, Mask) { return true; };
  if (op.is("elect"))
    return [&op](Warp &warp, Mask lanes) {
      int leader = std::countr_zero(lanes);
      forLanes(lanes, [&](int lane) {
        warp[op.operands[0].list[0]][lane] = leader;
        warp[op.operands[0].list[1]][lane] = lane == leader;
      });
      return true;
    };
  if (op.is("vote.sync.any"))
    return [&op](Warp &warp, Mask lanes) {
      bool any = false;
      forLanes(lanes, [&](int lane) { any |= warp[op.reg(1)][lane] != 0; });
      forLanes(lanes, [&](int lane) { warp[op.reg(0)][lane] = any; });
      return true;
    };
  if (!op.has("idx") && !op.has("bfly"))
    return {};
  return [&op, butterfly = op.has("bfly")](Warp &warp, Mask lanes) {
    std::array<uint64_t, warpSize> values = warp.registers[op.reg(1)];
    forLanes(lanes, [&](int lane) {
      // The fourth operand holds the last lane, and the lane bits that name a
      // segment.
      int choice = warp[op.reg(2)][lane] & 31;
      int bounds = warp[op.reg(3)][lane] & 0x1f1f, segment = bounds >> 8;
      int from =
          butterfly ? lane ^ choice : (lane & segment) | (choice & ~segment);
      bool valid = from <= ((lane & segment) | (bounds & 31 & ~segment));
      warp[op.reg(0)][lane] = values[valid ? from : lane];
      if (op.operands[0].list.size() > 1)
        warp[op.operands[0].list[1]][lane] = valid;
    });
    return true;
  };
}

/// Warps start with all the registers that the launch bounds allow, so one can
/// only gain what others of its block have given up.
Action setRegisterLimit(Instruction &op) {
  op.collective = true;
  int64_t wanted = op.operands.at(0).offset;
  require(wanted >= 24 && wanted <= 256 && wanted % 8 == 0,
          "bad register count in ", op.text);
  return [wanted, gains = op.has("inc")](Warp &warp, Mask) {
    const Kernel &kernel = warp.block->cluster->launch.kernel;
    int64_t current = warp.registerLimit.value_or(std::min(
        256U, 65536 / (kernel.maxThreads * kernel.minBlocksPerSm) / 8 * 8));
    require(gains ? wanted >= current : wanted <= current, "the warp has ",
            current, " registers for each thread");
    if (wanted - current > warp.block->spareRegisters)
      return false;
    warp.block->spareRegisters -= wanted - current;
    warp.registerLimit = wanted;
    return true;
  };
}

} // namespace

Action decodeSynchronization(Instruction &op) {
  if (op.is("mbarrier"))
    return memoryBarrierOperation(op);
  if (op.is("cp.async.mbarrier.arrive"))
    return arriveAfterCopies(op);
  if (op.has("commit_group") || op.has("wait_group"))
    return groupOperation(op);
  if (op.is("bar.warp.sync") || op.is("elect.sync") || op.is("shfl.sync") ||
      op.is("vote.sync"))
    return warpOperation(op);
  if (op.is("bar.sync") || op.is("bar.arrive") || op.is("barrier.sync"))
    return namedBarrier(op);
  if (op.is("barrier.cluster.arrive"))
    return eachLane([](Warp &warp, int lane) { ++warp.clusterArrivals[lane]; });
  if (op.is("barrier.cluster.wait"))
    return waitForCluster;
  if (op.is("fence.proxy.async"))
    return eachLane(
        [](Warp &warp, int) { warp.proxyFenceTime = ++warp.block->time; });
  if (op.is("setmaxnreg"))
    return setRegisterLimit(op);
  op.collective = op.is("wgmma.fence");
  if (op.is("wgmma.fence"))
    return eachLane([](Warp &warp, int) { warp.mmasFenced = true; });
  if (op.is("griddepcontrol.wait"))
    return eachLane(
        [](Warp &warp, int lane) { warp.haveWaited |= Mask{1} << lane; });
  // Launches run one after another, and memory is sequentially consistent.
  if (op.is("fence") || op.is("prefetch") || op.is("griddepcontrol"))
    return [](Warp &, Mask) { return true; };
  return {};
}

} // namespace gemcut::ptx
