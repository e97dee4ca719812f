// The parameters of NVIDIA's cost models. data/models/sm_90.txt has the value,
// the unit and the meaning of each.

#ifndef GEMCUT_LIB_TARGET_NVIDIA_SCHEDULE_NVIDIARATES_H
#define GEMCUT_LIB_TARGET_NVIDIA_SCHEDULE_NVIDIARATES_H

#include "gemcut/Models/Record.h"

namespace gemcut::schedule {

struct NvidiaRates {
  static NvidiaRates read(const ModelRecord &record) { return {record}; }

  const ModelRecord &record;

  double matrixPace = record["matrixPace"];
  double wideningDepth = record["wideningDepth"];
  double sharedBytesPerCycle = record["sharedBytesPerCycle"];
  double stepCycles = record["stepCycles"];
  double multicastStepCycles = record["multicastStepCycles"];
  double lineCycles = record["lineCycles"];
  double outsideLineCycles = record["outsideLineCycles"];
  double cutLineCycles = record["cutLineCycles"];
  double straddledLineCycles = record["straddledLineCycles"];
  double loadBytesPerCycle = record["loadBytesPerCycle"];
  double pieceCycles = record["pieceCycles"];
  double conversionCycles = record["conversionCycles"];
  double fewProducersFactor = record["fewProducersFactor"];
  double slotLatency = record["slotLatency"];
  double gatherLatency = record["gatherLatency"];
  double kClusterLatencyShare = record["kClusterLatencyShare"];
  double holdShare = record["holdShare"];
  double gatherHoldShare = record["gatherHoldShare"];
  double registerLoadLatency = record["registerLoadLatency"];

  double quantizedPace = record["quantizedPace"];
  double quantizedHoldShare = record["quantizedHoldShare"];
  double mmaWaitBusyCycles = record["mmaWaitBusyCycles"];
  double codeCycles = record["codeCycles"];
  double plainCodeCycles = record["plainCodeCycles"];
  double dequantizeCycles = record["dequantizeCycles"];
  double scaleCycles = record["scaleCycles"];
  double inputCycles = record["inputCycles"];
  double inputLatency = record["inputLatency"];
  double mmaWaitCycles = record["mmaWaitCycles"];
  double inTurnFactor = record["inTurnFactor"];

  double fedSyncPace = record["fedSyncPace"];
  double fedSyncBytesPerCycle = record["fedSyncBytesPerCycle"];
  double fedSyncLoneFactor = record["fedSyncLoneFactor"];

  double tileCycles = record["tileCycles"];
  double storeBytesPerCycle = record["storeBytesPerCycle"];
  double narrowStoreFactor = record["narrowStoreFactor"];
  double epilogueLoadFactor = record["epilogueLoadFactor"];
  double storeRoundCycles = record["storeRoundCycles"];
  double boxLineCycles = record["boxLineCycles"];
  double operationCycles = record["operationCycles"];
  double epilogueLoadLatency = record["epilogueLoadLatency"];
  double exchangeBytesPerCycle = record["exchangeBytesPerCycle"];
  double restartCycles = record["restartCycles"];
  double scratchBytesPerCycle = record["scratchBytesPerCycle"];
  double streamKFactor = record["streamKFactor"];

  double memoryShare = record["memoryShare"];
  double driftWaste = record["driftWaste"];
  double cacheBytes = record["cacheBytes"];
  double narrowLineWaste = record["narrowLineWaste"];
  double straddleWaste = record["straddleWaste"];
  double gatherStraddleWaste = record["gatherStraddleWaste"];
  double splitLines = record["splitLines"];
  double multicastSaving = record["multicastSaving"];
  double outsideLines = record["outsideLines"];
  double cutLines = record["cutLines"];
  double drainBytes = record["drainBytes"];
  double trafficExposure = record["trafficExposure"];

  double matrixPower = record["matrixPower"];
  double fedSyncPower = record["fedSyncPower"];
  double sharedPower = record["sharedPower"];
  double cachePower = record["cachePower"];
  double memoryPower = record["memoryPower"];

  double launch = record["launch"];
  double fullLaunch = record["fullLaunch"];
  double exchangeLaunch = record["exchangeLaunch"];
  double flagsLaunch = record["flagsLaunch"];

  double slicesLaunch = record["slicesLaunch"];
  double sliceLatency = record["sliceLatency"];
  double slicesShare = record["slicesShare"];
  double narrowSliceFactor = record["narrowSliceFactor"];
  double directSlicesFactor = record["directSlicesFactor"];

  double copyLaunch = record["copyLaunch"];
  double copyShare = record["copyShare"];
  double scatterShare = record["scatterShare"];

  double startCycles = record["startCycles"];
  double fmaCycles = record["fmaCycles"];
  double widenCycles = record["widenCycles"];
  double accessCycles = record["accessCycles"];
  double maskCycles = record["maskCycles"];
  double carryCycles = record["carryCycles"];
  double joinCycles = record["joinCycles"];
  double lonePace = record["lonePace"];
  double cacheLineCycles = record["cacheLineCycles"];
  double coldLineCycles = record["coldLineCycles"];
  double storeLineCycles = record["storeLineCycles"];
  double spreadByteCycles = record["spreadByteCycles"];
  double laneByteCycles = record["laneByteCycles"];
  double loneWorkgroupWaste = record["loneWorkgroupWaste"];
  double loadLatency = record["loadLatency"];
  double barrierLatency = record["barrierLatency"];
  double splitLineWaste = record["splitLineWaste"];
  double shortPieceWaste = record["shortPieceWaste"];
  double directCacheBytes = record["directCacheBytes"];
  double directExposure = record["directExposure"];
  double directLaunch = record["directLaunch"];

  double fmaPace = record["fmaPace"];
  double mmaSyncPace = record["mmaSyncPace"];
  double stagedBytesPerCycle = record["stagedBytesPerCycle"];
  double stagedLoadCycles = record["stagedLoadCycles"];
  double transposeCycles = record["transposeCycles"];
  double scatterCycles = record["scatterCycles"];
  double stagedCachePace = record["stagedCachePace"];
  double shortLinePace = record["shortLinePace"];
  double stagedLonePace = record["stagedLonePace"];
  double oneSlotLatency = record["oneSlotLatency"];
  double twoSlotLatency = record["twoSlotLatency"];
  double stagedStoreCycles = record["stagedStoreCycles"];
  double stagedStorePace = record["stagedStorePace"];
  double stagedTileLatency = record["stagedTileLatency"];
  double stagedMemoryShare = record["stagedMemoryShare"];
  double stagedLaunch = record["stagedLaunch"];
};

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_TARGET_NVIDIA_SCHEDULE_NVIDIARATES_H
