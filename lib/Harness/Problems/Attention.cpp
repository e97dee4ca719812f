#include "Attention.h"

#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <utility>

namespace gemcut {

static constexpr std::string_view transposable = "qkvo";

AttentionProblem readAttention(const Flags &flags, std::string_view direction) {
  AttentionProblem attention;
  attention.batch = flags.integer("batch", 1);
  attention.heads = flags.integer("heads");
  attention.kvHeads = flags.integer("kv-heads", attention.heads);
  attention.seqQ = flags.integer("seq-q");
  attention.seqK = flags.integer("seq-k");
  attention.headDim = flags.integer("head-dim");
  attention.headDimV = flags.integer("head-dim-v", attention.headDim);

  std::string word = toLower(trimSpace(direction));
  if (!isOneOf(word, "fwd bwd"))
    throwBadInput("--dir takes fwd or bwd for attention, not ",
                  quote(direction));
  attention.backward = word == "bwd";
  attention.causal = flags.isOn("causal");
  attention.topLeft = flags.isOn("top-left");
  attention.window = flags.integer("window", 0);
  if (flags.has("scale"))
    attention.scale = flags.real("scale", 1);
  if (double cap = flags.real("softcap", 0); cap != 0)
    attention.softcap = cap;
  attention.scoreScale = flags.isOn("score-scale");
  attention.scoreBias = flags.isOn("score-bias");

  attention.lengths = flags.integers("lengths");
  attention.pageSize = flags.integer("page-size", 0);
  attention.AttentionSizes::validate();
  if (attention.lengths.size() == 1 ||
      (attention.lengths.empty() && attention.pageSize > 0))
    attention.lengths.assign(attention.batch,
                             attention.lengths.empty()
                                 ? attention.seqK
                                 : int64_t{attention.lengths[0]});
  attention.sequenceFirst = flags.isOn("seq-first");
  for (size_t i = 0; i < transposable.size(); ++i)
    attention.transposed[i] = flags.isOn(concat("trans-", transposable[i]));
  return attention;
}

std::string describe(const AttentionProblem &attention) {
  std::string text;
  auto add = [&](bool isNeeded, std::string_view flag, const auto &...value) {
    if (isNeeded)
      text += concat(" --", flag, concat(" ", value)...);
  };
  add(true, "batch", attention.batch);
  add(true, "heads", attention.heads);
  add(attention.kvHeads != attention.heads, "kv-heads", attention.kvHeads);
  add(true, "seq-q", attention.seqQ);
  add(true, "seq-k", attention.seqK);
  add(true, "head-dim", attention.headDim);
  add(attention.headDimV != attention.headDim, "head-dim-v",
      attention.headDimV);
  add(attention.causal, "causal");
  add(attention.topLeft, "top-left");
  add(attention.window > 0, "window", attention.window);
  add(attention.scale.has_value(), "scale", attention.scale.value_or(0));
  add(attention.softcap.has_value(), "softcap", attention.softcap.value_or(0));
  add(attention.scoreScale, "score-scale");
  add(attention.scoreBias, "score-bias");
  add(!attention.lengths.empty(), "lengths",
      joinNumbers(attention.lengths, ","));
  add(attention.pageSize > 0, "page-size", attention.pageSize);
  add(attention.sequenceFirst, "seq-first");
  for (size_t i = 0; i < transposable.size(); ++i)
    add(attention.transposed[i], concat("trans-", transposable[i]));
  add(attention.backward, "dir", "bwd");
  return text;
}

void validateOperation(const Problem &problem,
                       const AttentionProblem &attention) {
  attention.AttentionSizes::validate();
  for (ElementType type : {problem.type, problem.outType})
    validateAttentionType(type, attention.backward);
  if (problem.storedType(1) != problem.type || problem.epilogue != Epilogue() ||
      problem.prologues != Problem().prologues)
    throwBadInput("attention has one input type, and no prologue or epilogue");
  requireInRange("window", attention.window, 0);
  validateScores(attention.scale, attention.softcap, attention.window > 0,
                 attention.causal);
  if (attention.topLeft && !attention.causal)
    throwBadInput("--top-left needs --causal");

  requireInRange("page-size", attention.pageSize, 0, longestSequence);
  if (attention.pageSize > 0 && (attention.seqK % attention.pageSize != 0 ||
                                 attention.batch * attention.seqK == 0))
    throwBadInput("seq-k = ", attention.seqK,
                  " is the room of each batch entry, so it "
                  "must be one or more pages of ",
                  attention.pageSize, "; --lengths gives the keys in use");
  if (attention.lengths.empty() && attention.pageSize == 0)
    return;
  if (attention.backward)
    throwBadInput("lengths and pages are for --dir fwd");
  if (std::ssize(attention.lengths) != attention.batch)
    throwBadInput("batch is ", attention.batch, ", but there are ",
                  attention.lengths.size(), " lengths");
  for (int64_t length : attention.lengths)
    requireInRange("a length", length, 0, attention.seqK);
}

std::vector<Operand> list(const Problem &problem,
                          const AttentionProblem &attention) {
  // `order` lists the axes from the innermost outwards.
  auto tensor = [](std::string name, ElementType type,
                   std::vector<int64_t> sizes,
                   const std::vector<size_t> &order = {3, 2, 1, 0}) {
    Operand operand = {std::move(name), type, false,
                       std::vector<Axis>(sizes.size()),
                       /*groupAxis=*/SIZE_MAX};
    int64_t stride = 1;
    for (size_t axis : order)
      if (axis < sizes.size())
        operand.axes[axis] = {
            sizes[axis],
            std::exchange(
                stride,
                saturatingProduct(stride, std::max<int64_t>(sizes[axis], 1)))};
    return operand;
  };
  // `which` is q, k, v or o, or one with the layout of that.
  auto matrices = [&](const char *name, char which, ElementType type) {
    bool byKey = which == 'k' || which == 'v';
    std::vector<int64_t> sizes = {
        attention.batch, byKey ? attention.kvHeads : attention.heads,
        byKey ? attention.seqK : attention.seqQ,
        which == 'v' || which == 'o' ? attention.headDimV : attention.headDim};
    if (byKey && attention.pageSize > 0)
      sizes[0] *=
          std::exchange(sizes[2], attention.pageSize) / attention.pageSize;
    std::vector<size_t> order = {3, 2, 1, 0};
    if (attention.transposed[transposable.find(which)])
      std::swap(order[0], order[1]);
    else if (attention.sequenceFirst)
      std::swap(order[1], order[2]);
    return tensor(name, type, sizes, order);
  };

  Operand lse = tensor("lse", ElementType::F32,
                       {attention.batch, attention.heads, attention.seqQ});
  std::vector<Operand> operands = {matrices("q", 'q', problem.type),
                                   matrices("k", 'k', problem.type),
                                   matrices("v", 'v', problem.type)};
  if (attention.backward)
    operands.insert(operands.end(), {matrices("o", 'o', problem.type), lse,
                                     matrices("do", 'o', problem.type)});
  if (!attention.lengths.empty())
    operands.push_back(tensor("lengths", ElementType::I32, {attention.batch}));
  if (attention.pageSize > 0)
    operands.push_back(
        tensor("pages", ElementType::I32,
               {attention.batch, attention.seqK / attention.pageSize}));
  for (auto [name, isPresent] : {std::pair("score_scale", attention.scoreScale),
                                 std::pair("score_bias", attention.scoreBias)})
    if (isPresent)
      operands.push_back(tensor(
          name, defaultOutType(problem.type),
          {attention.batch, attention.heads, attention.seqQ, attention.seqK}));

  std::vector<Operand> outputs = {lse, matrices("o", 'o', problem.outType)};
  if (attention.backward)
    outputs = {matrices("dv", 'v', problem.outType),
               matrices("dk", 'k', problem.outType),
               matrices("dq", 'q', problem.outType)};
  for (Operand &output : outputs)
    operands.emplace_back(std::move(output)).isOutput = true;
  return operands;
}

/// The pairs of a query and a key that it sees, in one head.
static double countVisible(const AttentionProblem &attention, int64_t length) {
  auto keys = static_cast<double>(length),
       queries = static_cast<double>(attention.seqQ);
  if (!attention.causal)
    return queries * keys;
  // The sum of the numbers below `end`, each held between 0 and the keys.
  auto sumBelow = [&](double end) {
    double rising = std::clamp(end, 0.0, keys);
    return rising * (rising - 1) / 2 + std::max(end - keys, 0.0) * keys;
  };
  auto upTo = [&](double first) {
    return sumBelow(first + queries) - sumBelow(first);
  };
  double first = (attention.topLeft ? 0 : keys - queries) + 1;
  return upTo(first) -
         (attention.window > 0
              ? upTo(first - static_cast<double>(attention.window))
              : 0);
}

double workOf(const AttentionProblem &attention) {
  double pairs = attention.lengths.empty()
                     ? static_cast<double>(attention.batch) *
                           countVisible(attention, attention.seqK)
                     : 0;
  for (int64_t length : attention.lengths)
    pairs += countVisible(attention, length);
  // The gradients need the scores again, and four further products.
  int64_t depth = attention.backward
                      ? 3 * attention.headDim + 2 * attention.headDimV
                      : attention.headDim + attention.headDimV;
  return pairs * static_cast<double>(attention.heads * depth);
}

} // namespace gemcut
