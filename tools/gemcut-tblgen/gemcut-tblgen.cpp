// Writes the records of mlir-dialects/Targets as the tables of Target/Chip.h,
// or as the shorter one of the runtime, which links no LLVM.

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/TableGen/Error.h"
#include "llvm/TableGen/Main.h"
#include "llvm/TableGen/Record.h"

using namespace llvm;

static cl::opt<bool> forRuntime("runtime",
                                cl::desc("Write the runtime's table"));

static StringRef valueOrName(const Record &record, StringRef field) {
  StringRef value = record.getValueAsString(field);
  return value.empty() ? record.getName() : value;
}

static void emitModes(raw_ostream &os, const Record &layout, StringRef part) {
  std::vector<int64_t> shape =
      layout.getValueAsListOfInts((part + "Shape").str());
  std::vector<int64_t> stride =
      layout.getValueAsListOfInts((part + "Stride").str());
  if (shape.size() != stride.size())
    PrintFatalError(&layout, "a layout needs one stride for each size");
  os << "{";
  for (auto [size, step] : zip(shape, stride))
    os << "{" << size << ", " << step << "}, ";
  os << "}, ";
}

static void emitIntegers(raw_ostream &os, const Record &record,
                         ArrayRef<StringRef> fields) {
  for (StringRef field : fields)
    os << "." << field << " = " << record.getValueAsInt(field) << ", ";
}

static void emitBit(raw_ostream &os, const Record &record, StringRef field) {
  os << '.' << field
     << (record.getValueAsBit(field) ? " = true, " : " = false, ");
}

static void emitInstruction(raw_ostream &os, const Record &record) {
  os << "    {.name = \"" << valueOrName(record, "spelling")
     << "\", .kind = MatrixUnit::" << record.getValueAsString("kind")
     << ", .types = {";
  for (StringRef type : record.getValueAsListOfStrings("types"))
    os << "ElementType::" << type << ", ";
  os << "}, ";
  emitIntegers(os, record, {"m", "n", "k", "cycles"});
  for (StringRef operand : {"a", "b", "d", "packedOperand"}) {
    os << "." << operand << " = {";
    emitModes(os, *record.getValueAsDef(operand), "lane");
    emitModes(os, *record.getValueAsDef(operand), "value");
    os << "}, ";
  }
  emitBit(os, record, "takesScales");
  emitBit(os, record, "flushesSubnormals");
  emitIntegers(os, record, {"mostTerms"});
  emitBit(os, record, "issuesInPairs");
  os << "},\n";
}

static void emitChip(raw_ostream &os, const Record &record) {
  os << "{.name = \"" << record.getName()
     << "\", .vendor = Vendor::" << record.getValueAsString("vendor")
     << ", .processor = \"" << valueOrName(record, "processor")
     << "\", .features = \"" << record.getValueAsString("features") << "\", ";
  emitIntegers(os, record,
               {"waveSize", "computeUnits", "chiplets", "simds",
                "registersPerSimd", "sharedBytesPerUnit",
                "sharedBytesPerWorkgroup", "megahertz",
                "memoryGigabytesPerSecond", "cacheBytesPerCycle", "bufferFlags",
                "sharedBanks"});
  os << ".sharedReadLanes = {";
  interleaveComma(record.getValueAsListOfInts("sharedReadLanes"), os);
  os << "}, ";
  for (StringRef field : {"loadsToShared", "transposesReads", "convertsToBf16",
                          "convertsToTf32", "hasDependentLaunch",
                          "copiesTensors", "specializesWarps", "hasClusters"})
    emitBit(os, record, field);
  os << ".instructions = {\n";
  for (const Record *instruction : record.getValueAsListOfDefs("instructions"))
    emitInstruction(os, *instruction);
  os << "}},\n";
}

static void emitCounts(raw_ostream &os, const Record &record) {
  os << "{.name = \"" << record.getName() << "\", ";
  emitIntegers(
      os, record,
      {"computeUnits", "chiplets", "sharedBytesPerWorkgroup", "oldestDriver"});
  os << ".unitsPerChiplet = {";
  interleaveComma(record.getValueAsListOfInts("unitsPerChiplet"), os);
  os << "}},\n";
}

int main(int argc, char **argv) {
  cl::ParseCommandLineOptions(argc, argv);
  return TableGenMain(argv[0], [](raw_ostream &os, const RecordKeeper &all) {
    for (const Record *chip : all.getAllDerivedDefinitions("Chip"))
      (forRuntime ? emitCounts : emitChip)(os, *chip);
    return false;
  });
}
