// The lowering of each op. checkLowerable has accepted its kernel, so none
// fails.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_LOWERINGS_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_LOWERINGS_H

#include "Kernel.h"

#include "gemcut/Dialect/Tile/Transforms/WaveTiling.h"

namespace gemcut::lowering {

/// Reports what earlier passes have yet to do, and what the chip cannot.
mlir::LogicalResult checkLowerable(tile::KernelOp kernel,
                                   const target::Chip &chip);

// Grid.cpp
void lower(Kernel &kernel, tile::GroupOp op);
void lower(Kernel &kernel, tile::JoinOp op);
void lower(Kernel &kernel, tile::GridOp op);

// ControlFlow.cpp
void lower(Kernel &kernel, tile::ForOp op);
void lower(Kernel &kernel, tile::IfOp op);
void lower(Kernel &kernel, tile::AnyOp op);
void lower(Kernel &kernel, tile::HasNextOp op);
void lower(Kernel &kernel, tile::HasPreviousOp op);
void lower(Kernel &kernel, tile::BarrierOp op);
void lower(Kernel &kernel, tile::KeepOrderOp op);
void lower(Kernel &kernel, tile::PriorityOp op);
bool isIndexArithmetic(mlir::Operation *op);
void lowerIndexArithmetic(Kernel &kernel, mlir::Operation *op);

// Copies.cpp
void lower(Kernel &kernel, tile::FirstStageOp op);
void lower(Kernel &kernel, tile::NextStageOp op);
void lower(Kernel &kernel, tile::SlotOp op);
void lower(Kernel &kernel, tile::CursorOp op);
void lower(Kernel &kernel, tile::AdvanceOp op);
void lower(Kernel &kernel, tile::FetchOp op);
void lower(Kernel &kernel, tile::RefetchOp op);
void lower(Kernel &kernel, tile::RoundOp op);
void lower(Kernel &kernel, tile::FillOp op);
void lower(Kernel &kernel, tile::ReceiveOp op);

// WaveMma.cpp
void lower(Kernel &kernel, tile::MmaOp op);
void lower(Kernel &kernel, tile::WaveOp op);
void lower(Kernel &kernel, tile::ReadOp op);
void lower(Kernel &kernel, tile::ZeroFragmentOp op);
void lower(Kernel &kernel, tile::IssueOp op);
void lower(Kernel &kernel, tile::SpreadOp op);

// Elementwise.cpp
void lower(Kernel &kernel, tile::SplatOp op);
void lower(Kernel &kernel, tile::IotaOp op);
void lower(Kernel &kernel, tile::LoadOp op);
void lower(Kernel &kernel, tile::LoadIndexOp op);
void lower(Kernel &kernel, tile::LoadSharedOp op);
void lower(Kernel &kernel, tile::ConcatOp op);
void lower(Kernel &kernel, tile::MapOp op);

// Exchanges.cpp
void lower(Kernel &kernel, tile::ReduceOp op);
void lower(Kernel &kernel, tile::ConvertLayoutOp op);
void lower(Kernel &kernel, tile::ReduceKOp op);
/// Runs in the waves that get the total of a reduce_k.
using TakeTotal = mlir::function_ref<void(ValueRange)>;
void fillFromRegisters(Kernel &kernel, tile::FillOp op);
/// Joins the values of the lanes whose numbers differ only in `laneBits`. Each
/// of them gets the result.
Value reduceLanes(Kernel &kernel, ir::Combiner combiner, Value value,
                  int64_t laneBits, bool hasNoNan = false);

// Direct.cpp, Recompute.cpp and Epilogue.cpp
void lower(Kernel &kernel, tile::DirectOp op);
void lower(Kernel &kernel, tile::RecomputeOp op);
void lower(Kernel &kernel, tile::PrefetchOp op);
void lower(Kernel &kernel, tile::StoreOp op);

// ScaleLoad.cpp
std::unique_ptr<Source> createScaleLoad(Kernel &kernel, tile::CursorOp op);

// lib/Target/AMDGPU/Lowering
std::unique_ptr<Source> createDmaCopy(Kernel &kernel, tile::CursorOp op);
void addOnArrival(Kernel &kernel, tile::ReduceKOp op, ValueRange own,
                  TakeTotal finish);

// lib/Target/NVIDIA/Lowering
void lower(Kernel &kernel, tile::RolesOp op);
void lower(Kernel &kernel, tile::WaitOp op);
void lower(Kernel &kernel, tile::ArriveOp op);
void lower(Kernel &kernel, tile::TeamOp op);
void lower(Kernel &kernel, tile::HandOverOp op);
void lower(Kernel &kernel, tile::TakeTurnOp op);
void lower(Kernel &kernel, tile::PassTurnOp op);
void lower(Kernel &kernel, tile::MmaWaitOp op);
void lower(Kernel &kernel, tile::UnpackOp op);
void addInWarpGroups(Kernel &kernel, tile::ReduceKOp op, ValueRange own,
                     TakeTotal finish);
void multiplyInWarpGroups(Kernel &kernel, tile::MmaOp op,
                          const tile::WaveTiling &tiling);
std::unique_ptr<Source> createTensorCopy(Kernel &kernel, tile::CursorOp op);
std::unique_ptr<Source> createAsyncCopy(Kernel &kernel, tile::CursorOp op);
/// Starts to load the epilogue operands that are `prefetched`.
std::unique_ptr<StartedStore> startWarpStore(Kernel &kernel, tile::StoreOp op,
                                             tile::PrefetchOp early);

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_LOWERINGS_H
