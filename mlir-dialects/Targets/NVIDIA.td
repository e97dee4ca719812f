// NVIDIA's chips. Layouts follow the PTX ISA.

// `packed` operands fill a 32-bit register.
class MmaSync<string type, int packed, int cycles = 8>
    : MatrixInstruction<"MmaSync", type, 16, 8, !mul(8, packed), cycles> {
  let a = Layout<[4, 8], [!mul(16, packed), 1],
                 [packed, 2, 2], [16, 8, !mul(64, packed)]>;
  let b = Layout<[4, 8], [!mul(8, packed), 1], [packed, 2], [8, !mul(32, packed)]>;
  let d = Layout<[4, 8], [32, 1], [2, 2], [16, 8]>;
}

def mma_m16n8k16_f16 : MmaSync<"F16", 2>;
def mma_m16n8k16_bf16 : MmaSync<"BF16", 2>;
def mma_m16n8k8_tf32 : MmaSync<"TF32", 1>;
def mma_m16n8k32_i8 : MmaSync<"I8", 4>;
def mma_m16n8k8_f64 : MmaSync<"F64", 1, 32>;

class AmpereF64<int cycles> : MatrixInstruction<"MmaSync", "F64", 8, 8, 4, cycles> {
  let a = Layout<[4, 8], [8, 1], [], []>;
  let b = a;
  let d = Layout<[4, 8], [16, 1], [2], [8]>;
}

def mma_m8n8k4_f64 : AmpereF64<16>;

// sm_86 and sm_89 have the A100's instructions, at half its rate or less.
let spelling = "mma_m16n8k16_f16" in def sm_86_f16 : MmaSync<"F16", 2, 16>;
let spelling = "mma_m16n8k16_bf16" in def sm_86_bf16 : MmaSync<"BF16", 2, 16>;
let spelling = "mma_m16n8k8_tf32" in def sm_86_tf32 : MmaSync<"TF32", 1, 16>;
let spelling = "mma_m16n8k32_i8" in def sm_86_i8 : MmaSync<"I8", 4, 16>;
let spelling = "mma_m8n8k4_f64" in def sm_86_f64 : AmpereF64<512>;
// Its adder keeps about 14 bits.
def mma_m16n8k32_fp8 : MmaSync<"OCP", 4, 16> { let mostTerms = 32; }

// Four warps issue it together, and one instruction covers up to 32 of these
// side by side.
class Wgmma<string type, int k = 16> : MatrixInstruction<"Wgmma", type, 64, 8, k, 4> {
  let a = InSharedMemory;
  let b = InSharedMemory;
  let d = Layout<[4, 8, 4], [128, 1, 16], [2, 2], [64, 8]>;
}

def wgmma_f16 : Wgmma<"F16">;
def wgmma_bf16 : Wgmma<"BF16">;
def wgmma_tf32 : Wgmma<"TF32", 8>;
def wgmma_i8 : Wgmma<"I8", 32>;
// Its adder keeps about 14 bits.
def wgmma_fp8 : Wgmma<"OCP", 32> { let mostTerms = 128; }

class NvidiaChip<int units, int clock, int bandwidth, int sharedKilobytes> : Chip {
  let vendor = "Nvidia";
  let convertsToBf16 = true;
  let waveSize = 32;
  let computeUnits = units;
  let megahertz = clock;
  let memoryGigabytesPerSecond = bandwidth;
  let registersPerSimd = 512;
  let sharedBytesPerUnit = !mul(sharedKilobytes, 1024);
  // The driver keeps 1 KB of each workgroup's share.
  let sharedBytesPerWorkgroup = !sub(sharedBytesPerUnit, 1024);
}

// A100.
def sm_80 : NvidiaChip<108, 1410, 1900, 164> {
  let features = "+ptx70";
  let cacheBytesPerCycle = 32;
  let instructions = [mma_m16n8k16_f16, mma_m16n8k16_bf16, mma_m16n8k8_tf32,
                      mma_m16n8k32_i8, mma_m8n8k4_f64, fma_f32];
}

// A10.
def sm_86 : NvidiaChip<72, 1695, 600, 100> {
  let features = "+ptx71";
  let cacheBytesPerCycle = 32;
  let instructions = [sm_86_f16, sm_86_bf16, sm_86_tf32, sm_86_i8, sm_86_f64, fma_f32];
}

// L40S.
def sm_89 : NvidiaChip<142, 2520, 864, 100> {
  // mma.sync takes fp8 from this version on.
  let features = "+ptx84";
  let oldestDriver = 12040;
  let cacheBytesPerCycle = 32;
  let instructions = [sm_86_f16, sm_86_bf16, sm_86_tf32, sm_86_i8, sm_86_f64,
                      mma_m16n8k32_fp8, fma_f32];
}

// H100 SXM.
def sm_90 : NvidiaChip<132, 1700, 3000, 228> {
  let processor = "sm_90a";
  let features = "+ptx81";
  let cacheBytesPerCycle = 40;
  let convertsToTf32 = true;
  let hasDependentLaunch = true;
  let copiesTensors = true;
  let specializesWarps = true;
  let hasClusters = true;
  let instructions = [wgmma_f16, wgmma_bf16, wgmma_fp8, wgmma_tf32, wgmma_i8,
                      mma_m16n8k8_tf32, mma_m16n8k32_i8, mma_m16n8k8_f64, fma_f32];
}
