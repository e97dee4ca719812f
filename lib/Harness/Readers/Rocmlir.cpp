// rocMLIR's problem lines. What they leave out is swept.

#include "OtherTools.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

bool hasWord(Words words, std::string_view flag) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.substr(0, word.find('=')) == flag;
  });
}

const std::vector<std::string> &sweptTypes() {
  static const std::vector<std::string> types = {"f32", "f16", "bf16", "i8",
                                                 "fp8"};
  return types;
}

/// It also takes MLIR's names, such as f4E2M1FN.
std::string typeName(std::string_view theirs) {
  constexpr std::pair<std::string_view, std::string_view> names[] = {
      {"f4E2M1FN", "fp4"}, {"f6E2M3FN", "fp6"}, {"f6E3M2FN", "bf6"}};
  for (auto [mlir, ours] : names)
    if (theirs == mlir)
      return std::string(ours);
  return toLower(theirs);
}

/// `type` is one name, or two such as fp8_bf8. These two mean the chip's own
/// encodings.
OwnCommand withTypes(OwnCommand command, const std::string &type) {
  std::vector<std::string_view> operands = splitAt(type, "_");
  if (operands.size() > 2)
    throwBadInput("rocMLIR's type ", quote(type), " is not supported");
  Flags &flags = command.flags;
  flags.set("type", typeName(operands.front()));
  flags.set("type-b", typeName(operands.back()));
  std::optional<ElementType> first = parseElementType(flags.text("type"));
  if (first && (isFp8(*first) || isPacked(*first)) && !flags.has("out-type"))
    flags.set("out-type", "f32");
  command.hasNativeFp8 = isOneOf(operands.front(), "fp8 bf8");
  return command;
}

/// Without the flags that only say which kernels may run the problem.
std::vector<std::string> withoutTuningFlags(Words words) {
  std::vector<std::string> kept;
  for (size_t i = 0; i < words.size(); ++i) {
    size_t equals = words[i].find('=');
    if (!isOneOf(words[i].substr(0, equals), "-perf_config -supportsSplitK"))
      kept.push_back(words[i]);
    else if (equals == std::string::npos)
      ++i;
  }
  return kept;
}

OwnCommands translateConv(Words words) {
  std::vector<std::string> types = sweptTypes();
  if (words[0].starts_with("conv")) {
    std::string type = words[0].substr(4);
    types = {type.empty()      ? "f32"
             : type == "fp16"  ? "f16"
             : type == "bfp16" ? "bf16"
             : type == "int8"  ? "i8"
                               : type};
    words = words.subspan(1);
  }
  for (std::string_view flag : splitAt("-n -c -H -W -k -y -x", " "))
    if (!hasWord(words, flag))
      throwBadInput("rocMLIR's convolution needs ", flag);
  Flags conv = translateMiopenConv("conv", words);

  OwnCommands commands;
  for (const std::string &type : types) {
    OwnCommand &command =
        commands.emplace_back(withTypes({"conv", conv}, type));
    if (!hasWord(words, "-F") && !isOneOf(type, "f32 f16 bf16"))
      command.flags.set("dir", "fwd");
  }
  std::vector<const char *> open;
  for (auto [theirs, ours] : {std::pair("-I", "in-layout"),
                              {"-f", "filter-layout"},
                              {"-O", "out-layout"}})
    if (!hasWord(words, theirs))
      open.push_back(ours);
  if (open.empty())
    return commands;
  sweep(commands, "layout", {"nhwc", "nchw"});
  for (OwnCommand &command : commands)
    for (const char *name : open)
      command.flags.set(name, command.flags.text("layout"));
  return commands;
}

bool isTrue(const Flags &flags, std::string_view name) {
  std::string value = toLower(flags.text(name, "false"));
  if (!isOneOf(value, "true false"))
    throwBadInput("-", name, " takes true or false, not ", quote(value));
  return value == "true";
}

/// Sets the flag `ours` as `flags` set `theirs`, or else both ways.
void sweepTranspose(OwnCommands &commands, const Flags &flags,
                    std::string_view theirs, std::string_view ours) {
  std::vector<std::string> values = {"0", "1"};
  if (flags.has(theirs))
    values = {concat(isTrue(flags, theirs))};
  sweep(commands, ours, values);
}

/// `valued` names the flags that take a value.
Flags parseSingleDashes(Words words, std::vector<FlagSyntax> syntax,
                        std::string_view valued, std::string_view tool) {
  std::vector<std::string> spelled(words.begin(), words.end());
  for (std::string &word : spelled)
    if (word.size() > 1 && word[0] == '-' &&
        std::isalpha(static_cast<unsigned char>(word[1])))
      word.insert(0, "-");
  for (std::string_view name : splitAt(valued, " "))
    syntax.push_back({name});
  return parseFlags(spelled, syntax, tool);
}

Flags parseGemm(Words words) {
  return parseSingleDashes(
      words, {{"scaledGemm", false}},
      "t out_datatype transA transB transO g m n k scale_a_dtype "
      "scale_b_dtype transScaleA transScaleB quantBlockSize",
      "rocMLIR's GEMM");
}

void translateScales(const Flags &flags, OwnCommand &gemm) {
  if (!isOneOf(flags.text("scaledGemm", "false"), "1 true"))
    return;
  for (auto [name, only] : {std::pair("scale_a_dtype", "f8E8M0FNU"),
                            {"scale_b_dtype", "f8E8M0FNU"},
                            {"quantBlockSize", "32"}})
    if (flags.text(name, only) != only)
      throwBadInput("rocMLIR's -", name, " ", quote(flags.text(name)),
                    " is not supported");
  gemm.flags.set("block-scale-a");
  gemm.flags.set("block-scale-b");
  if (isTrue(flags, "transScaleA") || isTrue(flags, "transScaleB"))
    gemm.notes.emplace_back("block scales are transposed, but Gemcut's are "
                            "[m,k/32] and [n,k/32]");
}

/// An output that is stored as [n,m] is the row-major D' = B' A'.
void transposeOutput(Flags &gemm) {
  const Flags before = gemm;
  for (auto [one, other] : {std::pair("m", "n"), {"type", "type-b"}}) {
    gemm.set(one, before.text(other));
    gemm.set(other, before.text(one));
  }
  gemm.set("trans-a", concat(!before.isOn("trans-b")));
  gemm.set("trans-b", concat(!before.isOn("trans-a")));
}

OwnCommands translateGemm(Words words) {
  Flags flags = parseGemm(words);
  OwnCommand gemm = {"gemm"};
  gemm.flags.set("batch", flags.text("g", "1"));
  for (const char *name : {"m", "n", "k"})
    gemm.flags.set(name, flags.text(name));
  if (flags.has("out_datatype"))
    gemm.flags.set("out-type", flags.text("out_datatype"));
  translateScales(flags, gemm);
  OwnCommands commands;
  for (const std::string &type :
       flags.has("t") ? std::vector{flags.text("t")} : sweptTypes())
    commands.push_back(withTypes(gemm, type));

  sweepTranspose(commands, flags, "transA", "trans-a");
  sweepTranspose(commands, flags, "transB", "trans-b");
  for (OwnCommand &command : commands) {
    command.hasNativeFp8 |= isOneOf(flags.text("out_datatype", ""), "fp8 bf8");
    if (isTrue(flags, "transO"))
      transposeOutput(command.flags);
  }
  return commands;
}

/// Removes the flag `name` from `words`, and gives its last value.
std::optional<std::string> takeFlag(std::vector<std::string> &words,
                                    std::string_view name) {
  std::optional<std::string> value;
  for (auto word = words.begin(); word != words.end();) {
    size_t equals = word->find('=');
    if (word->substr(0, equals) != name) {
      ++word;
      continue;
    }
    bool isJoined = equals != std::string::npos;
    if (!isJoined && word + 1 == words.end())
      throwBadInput("rocMLIR's ", name, " needs a value");
    value = isJoined ? word->substr(equals + 1) : word[1];
    word = words.erase(word, word + (isJoined ? 1 : 2));
  }
  return value;
}

OwnCommands translateAttention(Words words) {
  Flags flags = parseSingleDashes(
      words, {},
      "t g num_heads_q num_heads_kv seq_len_q seq_len_k head_dim_qk head_dim_v "
      "transQ transK transV transO causal with-attn-scale with-attn-bias "
      "return_lse split_kv sliding_window_size",
      "rocMLIR's attention");
  if (flags.integer("sliding_window_size", 0) > 0)
    throwBadInput("rocMLIR's -sliding_window_size is not supported");
  OwnCommand attention = {"attention"};
  Flags &own = attention.flags;
  for (auto [ours, theirs] :
       {std::pair("batch", "g"), std::pair("heads", "num_heads_q"),
        std::pair("kv-heads", "num_heads_kv")})
    own.set(ours, flags.text(theirs, "1"));
  for (auto [ours, theirs] :
       {std::pair("seq-q", "seq_len_q"), std::pair("seq-k", "seq_len_k"),
        std::pair("head-dim", "head_dim_qk"),
        std::pair("head-dim-v", "head_dim_v")})
    own.set(ours, flags.text(theirs));
  for (auto [ours, theirs] :
       {std::pair("causal", "causal"), std::pair("top-left", "causal"),
        std::pair("score-scale", "with-attn-scale"),
        std::pair("score-bias", "with-attn-bias")})
    own.set(ours, concat(isTrue(flags, theirs)));
  own.set("scale", "1");
  if (flags.integer("split_kv", 1) > 1)
    attention.notes.emplace_back(
        "its -split_kv leaves partial results to the caller; "
        "Gemcut chooses its own split, and merges it");

  OwnCommands commands;
  for (const std::string &type :
       flags.has("t") ? std::vector{flags.text("t")}
                      : std::vector<std::string>{"f32", "f16", "bf16"}) {
    commands.push_back(attention);
    commands.back().flags.set("type", typeName(type));
    commands.back().hasNativeFp8 = isOneOf(type, "fp8 bf8");
  }
  sweepTranspose(commands, flags, "transQ", "trans-q");
  sweepTranspose(commands, flags, "transK", "trans-k");
  sweepTranspose(commands, flags, "transV", "trans-v");
  sweepTranspose(commands, flags, "transO", "trans-o");
  // It multiplies by a K of [dim, seq], so the usual one is its transposed one.
  for (OwnCommand &command : commands)
    command.flags.set("trans-k", concat(!command.flags.isOn("trans-k")));
  return commands;
}

/// A GEMM or a convolution, and then a GEMM with -gemmO columns. Here -t is
/// the type of both, and -transO belongs to the second.
OwnCommands translateChain(std::vector<std::string> words) {
  Flags second;
  for (std::string_view name : {"-t", "-gemmO", "-transC", "-transO"})
    if (std::optional<std::string> value = takeFlag(words, name))
      second.set(name.substr(1), *value);
  bool isConv = hasWord(words, "-H");
  if (words.empty() || !words[0].starts_with('-'))
    throwBadInput("rocMLIR's chained lines start with a flag");
  // One type, direction and layout keep the first contraction from sweeping
  // them.
  if (isConv)
    words.insert(words.begin(), {"conv", "-F", "1", "-O", "NHWC"});
  else
    words.insert(words.begin(), {"-t", "f32"});
  OwnCommands commands;
  for (const std::string &type :
       second.has("t") ? std::vector{second.text("t")}
                       : std::vector<std::string>{"f32", "f16", "bf16"}) {
    for (const OwnCommand &first :
         isConv ? translateConv(words) : translateGemm(words)) {
      commands.push_back(withTypes(first, type));
      commands.back().flags.set("chain-n", second.text("gemmO"));
    }
  }
  sweepTranspose(commands, second, "transC", "chain-trans-b");
  sweepTranspose(commands, second, "transO", "chain-trans-d");
  return commands;
}

} // namespace

std::string_view findRocmlirProblem(std::string_view line) {
  size_t mark = std::min(
      {line.find("-seq_len_q"), line.find(" -gemmO"), line.find(" -transA")});
  if (contains(line, " -H ") && contains(line, " -W "))
    mark = std::min(mark, line.find(" -k "));
  size_t tab = line.rfind('\t', line.find(" -k"));
  if (mark == std::string_view::npos) {
    // With none of those flags, only a whole line or column is taken for one.
    line.remove_prefix(line.starts_with('-') ? 0 : tab + 1);
    line = line.substr(0, line.find('\t'));
    return line.starts_with('-') && contains(line, " -k") ? line : "";
  }
  line.remove_prefix(line.rfind('\t', mark) + 1);
  line = line.substr(0, line.find('\t'));
  std::vector<std::string_view> words = splitAt(line, " \"'");
  auto isFlag = [](std::string_view word) {
    return word.size() > 1 && word[0] == '-' &&
           std::isalpha(static_cast<unsigned char>(word[1]));
  };
  auto first = std::ranges::find_if(words, isFlag);
  if (first == words.end())
    return {};
  if (first != words.begin() && first[-1].starts_with("conv"))
    --first;
  line.remove_prefix(first->data() - line.data());
  return line.substr(0, line.find_first_of("\"'"));
}

OwnCommands translateRocmlir(Words all) {
  std::vector<std::string> words = withoutTuningFlags(all);
  if (hasWord(words, "-seq_len_q"))
    return translateAttention(words);
  if (hasWord(words, "-gemmO"))
    return translateChain(words);
  if ((!words.empty() && words[0].starts_with("conv")) ||
      (hasWord(words, "-H") && hasWord(words, "-c")))
    return translateConv(words);
  if (hasWord(words, "-transA") ||
      (hasWord(words, "-m") && hasWord(words, "-n") && hasWord(words, "-k")))
    return translateGemm(words);
  return {};
}

} // namespace gemcut
