// The cost model for kernels whose producer warps feed wgmma. A step takes as
// long as its busiest unit, or as its latency where too few slots hide that. A
// kernel takes as long as its busiest compute unit, as its traffic, or as the
// power limit lets it.

#include "NvidiaCostModel.h"
#include "NvidiaRates.h"

#include "Schedule/CostModel.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

class Model {
public:
  Model(const WgmmaWork &work, const NvidiaRates &rates)
      : work(work), rates(rates) {
    costStep();
    costEpilogue();
  }

  /// For a unit that takes `tiles` tiles.
  double cycles(int64_t tiles) const;
  double computeMicroseconds() const;
  double trafficMicroseconds() const;
  double poweredMicroseconds() const;
  double overheadMicroseconds() const;

private:
  void costStep();
  void costEpilogue();

  const WgmmaWork &work;
  const NvidiaRates &rates;
  Cost step, epilogue;
};

void Model::costStep() {
  const WgmmaWork::Step &counts = work.step;
  double gathering = (counts.pieces * rates.pieceCycles +
                      counts.conversions * rates.conversionCycles) *
                     (counts.hasFewProducers ? rates.fewProducersFactor : 1);
  double copying =
      gathering + counts.lines * rates.lineCycles +
      counts.outsideLines * rates.outsideLineCycles +
      counts.cutLines * rates.cutLineCycles +
      counts.straddledLines * rates.straddledLineCycles +
      (counts.loads[0].bytes + counts.loads[1].bytes) / rates.loadBytesPerCycle;
  double shared = counts.sharedBytes / rates.sharedBytesPerCycle;
  bool waitsForMmas = counts.mmaWaits > 0;
  double matrix = (waitsForMmas ? rates.quantizedPace : rates.matrixPace) *
                  counts.matrixCycles;
  // A lone warp group leaves its matrix units idle while it widens its
  // accumulators.
  if (counts.widenedDepth != 0) {
    double widening = rates.wideningDepth / counts.widenedDepth;
    matrix *= counts.isLone ? 1 + widening : std::max(1.0, widening);
  }

  double arithmetic = counts.codes * rates.codeCycles +
                      counts.plainCodes * rates.plainCodeCycles +
                      counts.dequantizedCodes * rates.dequantizeCycles +
                      counts.scaledSums * rates.scaleCycles;

  double issuing = counts.syncCycles * rates.fedSyncPace +
                   counts.syncReadBytes / rates.fedSyncBytesPerCycle;

  step.busy = overlapped({matrix, shared, copying, arithmetic, issuing}) +
              counts.loadedInputs * rates.inputCycles +
              counts.mmaWaits * rates.mmaWaitBusyCycles + rates.stepCycles +
              (work.multicasts ? rates.multicastStepCycles : 0);
  double latency =
      counts.viaRegisters
          ? rates.registerLoadLatency
          : (rates.slotLatency +
             (waitsForMmas ? rates.quantizedHoldShare : rates.holdShare) *
                 matrix +
             rates.gatherHoldShare * gathering) /
                real(work.stages - 1);
  latency *= work.kCluster > 1 ? 1 + rates.kClusterLatencyShare : 1;
  latency += counts.pieces > 0 ? rates.gatherLatency : 0;
  // A warp group unpacks, multiplies and scales in turn.
  double inTurn =
      !waitsForMmas
          ? 0
          : rates.inTurnFactor * (matrix + arithmetic) / counts.warpGroups +
                counts.mmaWaits * rates.mmaWaitCycles +
                (counts.loadedInputs > 0 ? rates.inputLatency : 0);
  // A warp reads and multiplies in turn, too.
  inTurn += rates.fedSyncLoneFactor * issuing / counts.warpGroups;
  step.alone = overlapped({step.busy, latency, inTurn});
}

void Model::costEpilogue() {
  const WgmmaWork::Epilogue &counts = work.epilogue;
  double storing =
      (counts.storedBytes + rates.narrowStoreFactor * counts.narrowBytes +
       rates.epilogueLoadFactor * counts.loadedBytes) /
          rates.storeBytesPerCycle +
      counts.boxLines * rates.boxLineCycles;
  epilogue = {storing + rates.tileCycles,
              storing + counts.operations * rates.operationCycles +
                  counts.rounds * rates.storeRoundCycles +
                  counts.waits * rates.epilogueLoadLatency +
                  counts.exchangedBytes / rates.exchangeBytesPerCycle};
}

double Model::cycles(int64_t tiles) const {
  double busy = real(tiles) * (work.steps * step.busy + epilogue.busy);
  int64_t turns = ceilDiv(tiles, work.occupancy);
  // The loads that first fill the ring wait together, as part of the launch.
  double waiting =
      work.step.viaRegisters
          ? 1
          : std::max(0.0, 1 - real(work.stages) / (real(turns) * work.steps));
  double loop = work.steps * std::lerp(step.busy, step.alone, waiting);
  double alone =
      std::max(real(turns) * loop + epilogue.alone,
               real(ceilDiv(turns, work.teams)) * (loop + epilogue.alone));
  // Workgroups that share k are not persistent, so each turn starts cold.
  return busy + alone +
         (work.kCluster > 1 ? real(turns - 1) * rates.restartCycles : 0);
}

double Model::computeMicroseconds() const {
  const WgmmaWork::Stream &stream = work.stream;
  if (stream.share == 0)
    return cycles(work.tilesPerUnit) / work.megahertz;
  double shared = rates.streamKFactor * stream.share * cycles(work.occupancy) +
                  stream.scratchBytes / rates.scratchBytesPerCycle;
  double whole = stream.wholeTiles > 0 ? cycles(stream.wholeTiles) : 0;
  return (shared + whole + epilogue.alone) / work.megahertz;
}

double Model::trafficMicroseconds() const {
  double loadedBytes = 0;
  for (const WgmmaWork::Load &load : work.step.loads)
    loadedBytes +=
        load.bytes *
        (1 + rates.narrowLineWaste * load.narrowness +
         (load.isTma ? rates.straddleWaste : rates.gatherStraddleWaste) *
             load.straddling) /
        (load.isMulticast ? rates.multicastSaving : 1);
  double allSteps = real(work.workgroups) * work.steps;
  return overlapped(
      {work.memoryMicroseconds / rates.memoryShare *
               (1 + rates.driftWaste * work.drift) +
           real(work.workgroups) * work.epilogue.splitLines / rates.splitLines,
       allSteps * loadedBytes / rates.cacheBytes,
       allSteps * work.step.outsideLines / rates.outsideLines,
       allSteps * work.step.sharedCutLines / rates.cutLines});
}

/// All units draw on one supply, so their times add up.
double Model::poweredMicroseconds() const {
  const WgmmaWork::Step &counts = work.step;
  double ofStep = counts.matrixCycles * rates.matrixPower +
                  counts.syncCycles * rates.fedSyncPower +
                  counts.sharedBytes * rates.sharedPower;
  for (const WgmmaWork::Load &load : counts.loads)
    ofStep += load.bytes / (load.isMulticast ? 2 : 1) * rates.cachePower;
  return real(work.workgroups) * work.steps * ofStep / work.computeUnits /
             work.megahertz +
         work.memoryMicroseconds * rates.memoryPower;
}

double Model::overheadMicroseconds() const {
  // Nothing overlaps the stores of the last tiles.
  double lastTiles =
      std::min(real(work.workgroups), work.computeUnits * real(work.occupancy));
  return rates.launch + (work.fillsChip ? rates.fullLaunch : 0) +
         (work.stream.share > 0 ? rates.flagsLaunch : 0) +
         real(work.kCluster - 1) * rates.exchangeLaunch +
         lastTiles * work.epilogue.storedBytes / rates.drainBytes +
         microsecondsOf(work.slices, rates);
}

double together(double compute, double traffic, const NvidiaRates &rates) {
  return std::lerp(overlapped({compute, traffic}), compute + traffic,
                   rates.trafficExposure);
}

/// Nearly the larger of the two, but it leaves no schedules tied.
double throttled(double powered, double free) {
  constexpr double sharpness = 16;
  return free *
         std::pow(1 + std::pow(powered / free, sharpness), 1 / sharpness);
}

const NvidiaRates &hopperRates() {
  static const NvidiaRates &rates = modelParametersOf<NvidiaRates>("sm_90");
  return rates;
}

} // namespace

double microsecondsOf(std::span<const WgmmaWork> members,
                      const NvidiaRates &rates) {
  if (members.size() == 1) {
    Model model(members[0], rates);
    return model.overheadMicroseconds() +
           throttled(model.poweredMicroseconds(),
                     together(model.computeMicroseconds(),
                              model.trafficMicroseconds(), rates));
  }

  // Each workgroup of a group starts cold, and takes one tile. Joined phases
  // keep theirs busy.
  double work = 0, longest = 0, tiles = 0, traffic = 0;
  for (const WgmmaWork &member : members) {
    Model model(member, rates);
    int64_t many = 16 * member.occupancy;
    work += real(member.workgroups) *
            (member.joinsPhases
                 ? model.cycles(many) / real(many)
                 : (model.cycles(member.occupancy) + rates.restartCycles) /
                       real(member.occupancy));
    tiles += real(member.workgroups);
    longest = std::max(longest, model.cycles(1));
    traffic += model.trafficMicroseconds();
  }
  // On average, the last unit ends half a tile after the others.
  double cycles =
      std::max(longest, work / members[0].computeUnits + 0.5 * work / tiles);
  return rates.launch + rates.fullLaunch +
         together(cycles / members[0].megahertz, traffic, rates);
}

double microsecondsOf(const CopyWork &copy, const NvidiaRates &rates) {
  double share = copy.isScattered ? rates.scatterShare : rates.copyShare;
  return rates.copyLaunch + copy.memoryMicroseconds / share;
}

double microsecondsOf(const SliceWork &slices, const NvidiaRates &rates) {
  if (slices.count == 0)
    return 0;
  return rates.slicesLaunch + rates.sliceLatency * std::sqrt(slices.count) +
         slices.memoryMicroseconds *
             (1 + rates.narrowSliceFactor * slices.narrowness) /
             rates.slicesShare;
}

double launchWithWgmma() { return hopperRates().launch; }

double estimateOnNvidia(const Repacking &repacking, const Chip &chip) {
  double time = 0;
  for (const CopyWork &copy : countCopyWork(repacking, chip))
    time += microsecondsOf(copy, hopperRates());
  return time;
}

double estimateWithWgmma(ArrayRef<Contraction> members,
                         const Schedule &schedule, ArrayRef<Tiling> tilings,
                         const Chip &chip) {
  SmallVector<WgmmaWork, 1> work;
  for (auto [member, tiling] : llvm::zip(members, tilings))
    work.push_back(countWgmmaWork(member, schedule, tiling, chip));
  return microsecondsOf(work, modelParametersOf<NvidiaRates>(chip.name));
}

} // namespace gemcut::schedule
