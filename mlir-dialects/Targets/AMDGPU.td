// AMD's chips. Layouts and cycles follow AMD's matrix instruction calculator and
// the CDNA4 ISA guide.

class Mfma<string type, int k, int cycles>
    : MatrixInstruction<"Mfma", type, 16, 16, k, cycles> {
  let a = Layout<[16, 4], [1, !mul(4, k)], [!div(k, 4)], [16]>;
  let b = a;
  let d = !if(!eq(type, "F64"), Layout<[16, 4], [16, 1], [4], [4]>,
                                Layout<[16, 4], [16, 4], [4], [1]>);
}

def mfma_16x16x4_f32 : Mfma<"F32", 4, 32>;
def mfma_16x16x4_f64 : Mfma<"F64", 4, 32>;
def mfma_16x16x8_tf32 : Mfma<"TF32", 8, 16>;
def mfma_16x16x16_i8 : Mfma<"I8", 16, 32>;
def mfma_16x16x32_i8 : Mfma<"I8", 32, 16>;
def mfma_16x16x64_i8 : Mfma<"I8", 64, 16>;
def mfma_16x16x4_f64_cdna4 : Mfma<"F64", 4, 64>;
def mfma_16x16x32_fp8 : Mfma<"FNUZ", 32, 16>;
def mfma_16x16x128_f8f6f4 : Mfma<"OCP", 128, 32> {
  let types = ["E4M3", "E5M2", "FP6", "BF6", "FP4"];
  let a = Layout<[16, 4], [1, 256], [16, 2], [16, 1024]>;
  let packedOperand = Layout<[16, 4], [1, 512], [32], [16]>;
  let takesScales = true;
}
foreach input = ["f16", "bf16"] in {
  def mfma_16x16x16_#input#_cdna2 : Mfma<!toupper(input), 16, 32> {
    let flushesSubnormals = true;
  }
  def mfma_16x16x16_#input : Mfma<!toupper(input), 16, 16>;
  def mfma_16x16x32_#input : Mfma<!toupper(input), 32, 16>;
}

// Both halves of the wave hold all of a and b.
class Rdna3Wmma<string type> : MatrixInstruction<"Wmma", type, 16, 16, 16, 32> {
  let a = Layout<[16, 2], [1, 0], [16], [16]>;
  let b = a;
  let d = Layout<[16, 2], [16, 1], [8], [2]>;
}

class Rdna4Wmma<string type, bit isByte = !eq(type, "I8")>
    : MatrixInstruction<"Wmma", type, 16, 16, 16, !if(isByte, 8, 16)> {
  let a = !if(isByte, Layout<[16, 2], [1, 128], [8], [16]>,
                      Layout<[16, 2], [1, 64], [4, 2], [16, 128]>);
  let b = a;
  let d = Layout<[16, 2], [16, 8], [8], [1]>;
}

foreach input = ["f16", "bf16", "i8"] in {
  def wmma_#input#_rdna3 : Rdna3Wmma<!toupper(input)>;
  def wmma_#input#_rdna4 : Rdna4Wmma<!toupper(input)>;
}
def wmma_fp8_rdna4 : Rdna4Wmma<"OCP", true>;

def dual_fma_f32 : Fma<"F32", 1> {
  let spelling = "fma_f32";
  let issuesInPairs = true;
}

class AmdChip<int units, int clock, int bandwidth> : Chip {
  let vendor = "Amd";
  let computeUnits = units;
  let megahertz = clock;
  let memoryGigabytesPerSecond = bandwidth;
  let sharedBytesPerUnit = 65536;
  let sharedBytesPerWorkgroup = sharedBytesPerUnit;
  let cacheBytesPerCycle = 32;
  // docs/inspect.md says where these groups were measured.
  let sharedReadLanes = [1, 2, 20];
  // Any non-zero data format.
  let bufferFlags = 0x00027000;
}

class Cdna<int units, int clock, int bandwidth> : AmdChip<units, clock, bandwidth> {
  let waveSize = 64;
  let registersPerSimd = 512;
}

// MI210, or one die of an MI250.
def gfx90a : Cdna<104, 1700, 1638> {
  let instructions = [mfma_16x16x16_f16_cdna2, mfma_16x16x16_bf16_cdna2,
                      mfma_16x16x4_f32, mfma_16x16x4_f64, mfma_16x16x16_i8];
}

// MI300X.
def gfx942 : Cdna<304, 2100, 5300> {
  let chiplets = 8;
  // The MI300 and MI325X, then the two forms of the MI308X.
  let unitsPerChiplet = [38, 20, 16];
  let instructions = [mfma_16x16x16_f16, mfma_16x16x16_bf16, mfma_16x16x4_f32,
                      mfma_16x16x8_tf32, mfma_16x16x4_f64, mfma_16x16x32_i8,
                      mfma_16x16x32_fp8];
}

// MI355X.
def gfx950 : Cdna<256, 2400, 8000> {
  let chiplets = 8;
  let unitsPerChiplet = [32];
  let sharedBytesPerUnit = 163840;
  let sharedBanks = 64;
  let sharedReadLanes = [1, 2, 12, 20];
  let loadsToShared = true;
  let transposesReads = true;
  let convertsToBf16 = true;
  let instructions = [mfma_16x16x32_f16, mfma_16x16x32_bf16, mfma_16x16x4_f32,
                      mfma_16x16x4_f64_cdna4, mfma_16x16x64_i8,
                      mfma_16x16x128_f8f6f4];
}

// A compute unit here is a workgroup processor, which is two of AMD's CUs.
class Rdna<int units, int clock, int bandwidth, int registers>
    : AmdChip<units, clock, bandwidth> {
  let waveSize = 32;
  // With halves as registers of their own, a transpose takes twice the moves.
  let features = "+wavefrontsize32,-real-true16";
  let registersPerSimd = registers;
  let sharedBytesPerUnit = 131072;
  let sharedBytesPerWorkgroup = 65536;
  // Also OOB_SELECT = 3, which checks the offset against the size alone.
  let bufferFlags = 0x31027000;
}

let instructions = [wmma_f16_rdna3, wmma_bf16_rdna3, wmma_i8_rdna3,
                    dual_fma_f32, fma_f64] in {
  def gfx1100 : Rdna<48, 2500, 960, 1536>;
  def gfx1101 : Rdna<30, 2400, 624, 1536>;
  def gfx1102 : Rdna<16, 2600, 288, 1024>;
  def gfx1103 : Rdna<6, 2700, 90, 1024>;
  def gfx1150 : Rdna<8, 2900, 120, 1024>;
  def gfx1151 : Rdna<20, 2900, 256, 1536>;
}

let instructions = [wmma_f16_rdna4, wmma_bf16_rdna4, wmma_i8_rdna4, wmma_fp8_rdna4,
                    dual_fma_f32, fma_f64],
    sharedReadLanes = [1, 2, 4] in {
  def gfx1200 : Rdna<16, 3100, 320, 1536>;
  def gfx1201 : Rdna<32, 2900, 640, 1536>;
}
