#include "Pipeline.h"

#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Compiler/Workbench.h"

#include "mlir/Pass/PassOptions.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace gemcut {

void buildPipeline(OpPassManager &passes, const SelectScheduleOptions &options,
                   Stage from, Stage last, bool anySize) {
  auto reaches = [&](Stage stage) { return from < stage && stage <= last; };
  if (reaches(Stage::Contraction)) {
    passes.addPass(createSimplifyLinalg());
    passes.addPass(createChooseLayouts());
    passes.addPass(createExpandSoftmax());
    passes.addPass(createToContraction({anySize}));
    passes.addPass(createFoldViews());
    passes.addPass(createFindAttention());
    passes.addPass(createLowerIndexing());
    passes.addPass(createFuse());
    passes.addPass(createPlaceViews());
    passes.addPass(createExpandZeroPoints({options.maxWorkspace}));
    passes.addPass(createFoldConstants());
    passes.addPass(createEvaluateConstants());
  }
  if (reaches(Stage::Dispatch)) {
    passes.addPass(createFormPairs({options.target, options.schedule,
                                    options.splitK, options.maxWorkspace}));
    passes.addPass(
        createFormGroups({options.target, options.schedule, options.splitK}));
    passes.addPass(createFormDispatches());
    passes.addPass(createPutCodesLeft({options.target}));
  }
  if (reaches(Stage::Scheduled)) {
    passes.addPass(createSelectSchedule(options));
    passes.addPass(createRepackOperands());
    passes.addPass(createEvaluateConstants());
    passes.addPass(createSplitK());
    passes.addPass(createSplitReductions());
    // For the contractions that finish the fused reductions.
    passes.addPass(createSelectSchedule(options));
    passes.addPass(createSplitK());
  }
  if (reaches(Stage::Tile))
    passes.addPass(createToTile());
  if (reaches(Stage::Layouts))
    passes.addPass(createAssignLayouts());
  if (reaches(Stage::Allocated))
    passes.addPass(createAllocateShared());
  if (reaches(Stage::Pipelined))
    passes.addPass(createPipelineLoops());
  if (reaches(Stage::Synchronized)) {
    passes.addPass(createSpecializeWarps());
    passes.addPass(createOrderInstructions());
    passes.addPass(createInsertBarriers());
  }
  if (reaches(Stage::Vector))
    passes.addPass(createLowerTiles());
  if (reaches(Stage::LlvmDialect))
    passes.addPass(createToLLVM());
  if (reaches(Stage::Llvm))
    passes.addPass(createSerialize({last == Stage::Llvm       ? "llvm"
                                    : last == Stage::Assembly ? "asm"
                                                              : "binary"}));
}

int64_t maxWorkspaceOf(const CompileOptions &options) {
  if (!options.maxWorkspaceBytes)
    return -1;
  return static_cast<int64_t>(std::min<uint64_t>(
      *options.maxWorkspaceBytes, std::numeric_limits<int64_t>::max()));
}

void lower(Workbench &bench, ModuleOp module, const CompileOptions &options,
           Stage from, Stage last, bool anySize) {
  PassManager passes(&bench.context());
  passes.enableVerifier(options.verifyEachPass);
  buildPipeline(passes,
                {options.target, options.schedule, options.splitK,
                 maxWorkspaceOf(options)},
                from, last, anySize);
  bench.run(passes, module,
            from >= Stage::Tile ? Workbench::Author::Compiler
                                : Workbench::Author::User);
}

namespace {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("The chip"),
                             llvm::cl::init("gfx942")};
  Option<std::string> schedule{
      *this, "schedule", llvm::cl::desc("Fields that override the cost model")};
  Option<int64_t> splitK{*this, "split-k", llvm::cl::desc("Slices of k"),
                         llvm::cl::init(0)};
  Option<int64_t> maxWorkspace{*this, "max-workspace",
                               llvm::cl::desc("The most bytes of partial sums"),
                               llvm::cl::init(-1)};
};

} // namespace

void registerPassesAndPipeline() {
  registerGemcutPasses();
  PassPipelineRegistration<>(
      "gemcut-distribute",
      "The tile- passes, from a workgroup's program to a thread's",
      [](OpPassManager &passes) {
        buildPipeline(passes, {}, Stage::Tile, Stage::Vector);
      });
  PassPipelineRegistration<PipelineOptions>(
      "gemcut-compile",
      "The whole pipeline, from the gemcut dialect to gpu.binary",
      [](OpPassManager &passes, const PipelineOptions &options) {
        passes.addPass(createUpgrade());
        passes.addPass(createImportTosa());
        buildPipeline(passes,
                      {options.target, options.schedule, options.splitK,
                       options.maxWorkspace},
                      Stage::Gemcut, Stage::Binary);
      });
}

} // namespace gemcut
