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
def mma_m8n8k4_f64 : MatrixInstruction<"MmaSync", "F64", 8, 8, 4, 16> {
  let a = Layout<[4, 8], [8, 1], [], []>;
  let b = a;
  let d = Layout<[4, 8], [16, 1], [2], [8]>;
}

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

// H100 SXM.
def sm_90 : NvidiaChip<132, 1700, 3000, 228> {
  let processor = "sm_90a";
  let features = "+ptx83";
  let cacheBytesPerCycle = 40;
  let startsKernelsEarly = true;
  let instructions = [wgmma_f16, wgmma_bf16, wgmma_fp8, wgmma_tf32, wgmma_i8,
                      mma_m16n8k8_tf32, mma_m16n8k32_i8, mma_m16n8k8_f64, fma_f32];
}
