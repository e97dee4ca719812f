// The records that describe hardware. gemcut-tblgen turns them into the tables
// of gemcut/Target/Chip.h, which documents each field.

// Where each lane's values lie in a matrix, as two mixed-radix numbers whose
// digits have strides, least significant first. An element's index is
// row + rows * column.
class Layout<list<int> laneSizes, list<int> laneSteps,
             list<int> valueSizes, list<int> valueSteps> {
  list<int> laneShape = laneSizes;
  list<int> laneStride = laneSteps;
  list<int> valueShape = valueSizes;
  list<int> valueStride = valueSteps;
}

// Operands that are read from shared memory have no layout over lanes.
def InSharedMemory : Layout<[], [], [], []>;

// d[m, n] += a[m, k] * b[n, k]. The types OCP and FNUZ stand for any mix of
// that encoding's two fp8 types.
class MatrixInstruction<string unit, string operandType, int rows, int columns,
                        int depth, int issueCycles> {
  // What schedules call it, if not the record's name.
  string spelling = "";
  string kind = unit;
  list<string> types = !cond(
      !eq(operandType, "OCP") : ["E4M3", "E5M2"],
      !eq(operandType, "FNUZ") : ["E4M3FNUZ", "E5M2FNUZ"],
      true : [operandType]);
  int m = rows;
  int n = columns;
  int k = depth;
  int cycles = issueCycles;
  Layout a;
  Layout b;
  Layout d;
  Layout packedOperand = Layout<[], [], [], []>;
  bit takesScales = false;
  bit flushesSubnormals = false;
  int mostTerms = 0;
  bit issuesInPairs = false;
}

// A wave of 32 lanes that computes a 4x8 outer product with plain FMAs.
class Fma<string type, int cycles> : MatrixInstruction<"Fma", type, 4, 8, 1, cycles> {
  let a = Layout<[8, 4], [0, 1], [], []>;
  let b = Layout<[8, 4], [1, 0], [], []>;
  let d = Layout<[8, 4], [4, 1], [], []>;
}

def fma_f32 : Fma<"F32", 1>;
def fma_f64 : Fma<"F64", 32>;

class Chip {
  string vendor;
  string processor = "";
  string features = "";
  int waveSize;
  int computeUnits;
  int chiplets = 1;
  // The compute units of one die, in each product that has several.
  list<int> unitsPerChiplet = [];
  // The oldest CUDA driver that takes its PTX, as cuDriverGetVersion counts.
  int oldestDriver = 0;
  int simds = 4;
  int registersPerSimd;
  int sharedBytesPerUnit;
  int sharedBytesPerWorkgroup;
  int megahertz;
  int memoryGigabytesPerSecond;
  int cacheBytesPerCycle;
  int bufferFlags = 0;
  int sharedBanks = 32;
  list<int> sharedReadLanes = [1, 2, 4];
  bit loadsToShared = false;
  bit transposesReads = false;
  bit convertsToBf16 = false;
  bit convertsToTf32 = false;
  bit hasDependentLaunch = false;
  bit copiesTensors = false;
  bit specializesWarps = false;
  bit hasClusters = false;
  list<MatrixInstruction> instructions;
}
