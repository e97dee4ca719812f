// rocMLIR's problem lines. What they leave out is swept.

#include "OtherTools.h"
#include "gemcut/Problems/Names.h"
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

/// `type` is one name, or two such as fp8_bf8. Its fp8 is taken to be OCP.
void setTypes(const std::string &type, Flags &flags) {
  std::vector<std::string_view> factors = splitAt(type, "_");
  if (factors.size() > 2)
    throwBadInput("rocMLIR's type ", quote(type), " is not supported");
  flags.set("type", factors.front());
  flags.set("type-b", factors.back());
  if (isOneOf(factors.front(), "fp8 bf8") && !flags.has("out-type"))
    flags.set("out-type", "f32");
}

OwnCommands translateConv(Words words) {
  std::vector<std::string> types = sweptTypes();
  if (words[0].starts_with("conv")) {
    types = {words[0].substr(4)};
    words = words.subspan(1);
  }
  for (std::string_view flag : splitAt("-n -c -H -W -k -y -x", " "))
    if (!hasWord(words, flag))
      throwBadInput("rocMLIR's convolution needs ", flag);
  Flags conv = translateMiopenConv("conv", words);

  OwnCommands commands;
  for (const std::string &type : types) {
    OwnCommand &command = commands.emplace_back(OwnCommand{"conv", conv});
    setTypes(type, command.flags);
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

OwnCommands translateGemm(Words words) {
  std::vector<std::string> spelled(words.begin(), words.end());
  for (std::string &word : spelled)
    if (word.size() > 1 && word[0] == '-' &&
        std::isalpha(static_cast<unsigned char>(word[1])))
      word.insert(0, "-");
  std::vector<FlagSyntax> syntax;
  for (std::string_view name :
       splitAt("t out_datatype transA transB g m n k perf_config", " "))
    syntax.push_back({name});
  Flags flags = parseFlags(spelled, syntax, "rocMLIR's GEMM");

  Flags gemm;
  gemm.set("batch", flags.text("g", "1"));
  for (const char *name : {"m", "n", "k"})
    gemm.set(name, flags.text(name));
  if (flags.has("out_datatype"))
    gemm.set("out-type", flags.text("out_datatype"));
  OwnCommands commands;
  for (const std::string &type :
       flags.has("t") ? std::vector{flags.text("t")} : sweptTypes())
    setTypes(type, commands.emplace_back(OwnCommand{"gemm", gemm}).flags);

  for (auto [theirs, ours] :
       {std::pair("transA", "trans-a"), {"transB", "trans-b"}}) {
    std::vector<std::string> values = {"0", "1"};
    if (flags.has(theirs)) {
      std::string value = toLower(flags.text(theirs));
      if (!isOneOf(value, "true false"))
        throwBadInput("-", theirs, " takes true or false, not ", quote(value));
      values = {concat(value == "true")};
    }
    sweep(commands, ours, values);
  }
  return commands;
}

} // namespace

OwnCommands translateRocmlir(Words words) {
  if (words[0].starts_with("conv") ||
      (hasWord(words, "-H") && hasWord(words, "-c")))
    return translateConv(words);
  if (hasWord(words, "-m") && hasWord(words, "-n") && hasWord(words, "-k"))
    return translateGemm(words);
  return {};
}

} // namespace gemcut
