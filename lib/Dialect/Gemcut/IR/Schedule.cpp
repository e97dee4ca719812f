#include "gemcut/Dialect/Gemcut/Schedule.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace gemcut::ir {
namespace {

struct Field {
  StringRef name;
  MutableArrayRef<int64_t> values;
  bool forMatrix, forDirect;
  /// Whether a value of one goes unprinted.
  bool isOptional = false;
  /// In place of values: an enumerator, and the word for each. The first goes
  /// unprinted.
  unsigned char *choice = nullptr;
  ArrayRef<StringRef> words;
};

constexpr std::array<StringRef, 4> loopWords = {"auto", "plain", "interleaved",
                                                "pingpong"};
constexpr std::array<StringRef, 2> loadsWords = {"registers", "dma"},
                                   readsWords = {"plain", "transposed"},
                                   storesWords = {"equal", "wide"},
                                   switchWords = {"off", "on"},
                                   phasesWords = {"apart", "joined"};
constexpr std::array<StringRef, 3> pairsWords = {"auto", "fused", "apart"};
constexpr std::array<StringRef, 4> sidesWords = {"none", "left", "right",
                                                 "both"};
constexpr std::array<StringRef, 5> repackWords = {"none", "left", "right",
                                                  "both", "pieces"};

template <typename Enum>
Field choiceOf(StringRef name, Enum &value, ArrayRef<StringRef> words,
               bool forDirect = false) {
  static_assert(sizeof(Enum) == 1);
  return {.name = name,
          .forMatrix = true,
          .forDirect = forDirect,
          .choice = reinterpret_cast<unsigned char *>(&value),
          .words = words};
}

constexpr int64_t largestValue = 65535;

SmallVector<Field, 24> fieldsOf(Schedule &schedule) {
  return {
      {"tile", schedule.tile, true, false},
      {"waves", schedule.waves, true, false},
      {"stages", schedule.stages, true, false},
      {"cluster", schedule.cluster, true, false},
      {"kcluster", schedule.kCluster, true, true, true},
      {"teams", schedule.teams, true, false, true},
      {"group", schedule.group, true, false},
      choiceOf("loop", schedule.loop, loopWords),
      choiceOf("loads", schedule.loads, loadsWords),
      choiceOf("reads", schedule.reads, readsWords),
      choiceOf("async", schedule.async, sidesWords),
      choiceOf("stores", schedule.wideStores, storesWords),
      choiceOf("repack", schedule.repack, repackWords),
      choiceOf("halo", schedule.halo, switchWords),
      choiceOf("streamk", schedule.streamK, switchWords),
      {"threads", schedule.threads, false, true},
      {"block", schedule.block, false, true},
      {"patch", schedule.patch, false, true, true},
      {"taps", schedule.taps, true, true, true},
      choiceOf("phases", schedule.joinsPhases, phasesWords, /*forDirect=*/true),
      choiceOf("pairs", schedule.pairing, pairsWords, /*forDirect=*/true),
      {"split", schedule.split, true, true}};
}

llvm::Error parseChoice(const Field &field, StringRef text) {
  const StringRef *word = llvm::find(field.words, text);
  if (word == field.words.end())
    return llvm::createStringError(
        "schedule field '" + field.name + "' takes " +
        llvm::join(field.words.drop_back(), ", ") + " or " +
        field.words.back() + ", not '" + text + "'");
  *field.choice = word - field.words.begin();
  return llvm::Error::success();
}

llvm::Error parseValues(const Field &field, StringRef text) {
  SmallVector<StringRef> parts;
  text.split(parts, 'x');
  bool valid = parts.size() == field.values.size();
  for (auto [part, value] : llvm::zip(parts, field.values))
    valid &=
        !part.getAsInteger(10, value) && value >= 1 && value <= largestValue;
  if (valid)
    return llvm::Error::success();
  return llvm::createStringError(
      "schedule field '" + field.name + "' takes " +
      (field.values.size() == 1 ? std::string("a number")
                                : llvm::utostr(field.values.size()) +
                                      " numbers joined by 'x', each") +
      " from 1 to " + Twine(largestValue) + ", not '" + text + "'");
}

} // namespace

Shape Schedule::tileShape() const {
  if (!isDirect())
    return {1, tile[0], tile[1], tile[2]};
  Shape shape;
  for (Dim dim : {B, M, N, K})
    shape[dim] = threads[dim] * block[dim];
  return shape;
}

Size Schedule::stepsFor(const Size &k) const {
  return ceilDiv(k, tileShape()[K] * taps);
}

llvm::Error Schedule::update(StringRef text) {
  auto fields = fieldsOf(*this);
  SmallVector<StringRef> items;
  text.split(items, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (StringRef item : items) {
    StringRef name = item.split('=').first.trim();
    StringRef value = item.split('=').second.trim();
    if (name == "mma") {
      mma = value.str();
      continue;
    }
    const Field *field = llvm::find_if(
        fields, [&](const Field &known) { return known.name == name; });
    if (field == fields.end())
      return llvm::createStringError(
          "unknown schedule field '" + name + "'; the fields are mma, " +
          llvm::join(llvm::map_range(fields, std::mem_fn(&Field::name)), ", "));
    if (llvm::Error error = field->choice ? parseChoice(*field, value)
                                          : parseValues(*field, value))
      return error;
  }
  return llvm::Error::success();
}

std::string Schedule::str() const {
  std::string text = "mma=" + mma;
  llvm::raw_string_ostream os(text);
  Schedule copy = *this;
  for (const Field &field : fieldsOf(copy)) {
    if (!(isDirect() ? field.forDirect : field.forMatrix) ||
        (field.isOptional && llvm::product_of(field.values) == 1) ||
        (field.choice && *field.choice == 0))
      continue;
    os << ',' << field.name << '=';
    if (field.choice)
      os << field.words[*field.choice];
    llvm::interleave(field.values, os, "x");
  }
  return text;
}

llvm::hash_code hash_value(const Schedule &schedule) {
  return llvm::hash_value(schedule.str());
}

} // namespace gemcut::ir
