#include "gemcut/Target/CodeGen.h"

#include "CodeObject.h"
#include "LlvmFaults.h"
#include "WaitStates.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;

namespace gemcut::target {

static void initializeBackEnds() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

static Expected<std::unique_ptr<TargetMachine>>
createMachine(const Chip &chip) {
  static std::once_flag initialized;
  std::call_once(initialized, initializeBackEnds);

  Triple triple(chip.vendor == Vendor::Amd ? "amdgcn-amd-amdhsa"
                                           : "nvptx64-nvidia-cuda");
  std::string error;
  const Target *backEnd = TargetRegistry::lookupTarget(triple, error);
  if (!backEnd)
    return createStringError(error);
  return std::unique_ptr<TargetMachine>(backEnd->createTargetMachine(
      triple, chip.processor, chip.features, TargetOptions(), Reloc::PIC_,
      std::nullopt, CodeGenOptLevel::Default));
}

/// The kernels arrive unrolled and vectorised, so a few clean-ups do all that
/// the default pipeline would, in a fraction of its time.
static Error optimize(Module &module, TargetMachine &machine,
                      const Chip &chip) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);

  // With indvars, a loop's counter merges into its offsets. NVIDIA's assembler
  // does that itself.
  std::string pipeline =
      std::string("function(early-cse,instcombine<no-verify-fixpoint>,"
                  "loop(loop-rotate),loop-mssa(licm),") +
      (chip.vendor == Vendor::Amd ? "loop(indvars)," : "") +
      "simplifycfg,early-cse,adce)";
  // Finds the inputs that the hardware need not set up.
  if (chip.vendor == Vendor::Amd)
    pipeline += ",amdgpu-attributor";
  ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(passes, pipeline))
    return error;
  passes.run(module, modules);
  return Error::success();
}

static Expected<std::string> emit(Module &module, TargetMachine &machine,
                                  CodeGenFileType type) {
  // Without a handler, LLVM ends the process on an error.
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *info, void *text) {
        if (info->getSeverity() != DS_Error)
          return;
        raw_string_ostream stream(*static_cast<std::string *>(text));
        DiagnosticPrinterRawOStream printer(stream);
        info->print(printer);
      },
      &errors);

  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  PassesWithWaitStates passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
    errors = "this LLVM cannot write the file";
  else
    passes.run(module);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!errors.empty())
    return createStringError("code generation failed: " + errors);
  return bytes.str().str();
}

Expected<Code> generateCode(Module &module, const Chip &chip,
                            CodeFormat format) {
  auto machine = createMachine(chip);
  if (!machine)
    return machine.takeError();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  if (chip.vendor == Vendor::Amd) {
    // Version 5 loads on ROCm 5.3 and later.
    module.addModuleFlag(Module::Error, "amdhsa_code_object_version", 500);
  }
  for_each(module, keepRangeOfBf16);
  if (Error error = optimize(module, **machine, chip))
    return error;
  if (chip.vendor == Vendor::Amd)
    for_each(module, keepSignsOfZero);

  Code code;
  if (format == CodeFormat::Llvm) {
    raw_string_ostream(code.bytes) << module;
    return code;
  }
  bool links = format == CodeFormat::Binary && chip.vendor == Vendor::Amd;
  if (Error error = emit(module, **machine,
                         links ? CodeGenFileType::ObjectFile
                               : CodeGenFileType::AssemblyFile)
                        .moveInto(code.bytes))
    return error;
  if (!links)
    return code;
  if (Error error = linkCodeObject(code.bytes).moveInto(code.bytes))
    return error;
  if (Error error = usesScratch(code.bytes).moveInto(code.spills))
    return error;
  return code;
}

} // namespace gemcut::target
