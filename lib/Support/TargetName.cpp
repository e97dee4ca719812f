#include "gemcut/Support/TargetName.h"

#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <array>
#include <set>

namespace gemcut {
namespace {

struct Count {
  std::string_view key;
  std::optional<int64_t> TargetName::*member;
  int64_t least, most;
  /// How the names of the chips that take it begin.
  std::string_view chips;
};

constexpr std::array<Count, 3> counts = {{
    {"units", &TargetName::units, 1, 4096, ""},
    {"dies", &TargetName::dies, 1, 64, "gfx"},
    {"shared", &TargetName::sharedKib, 48, 1024, "sm_"},
}};

struct Alias {
  std::string_view names, target;
};

constexpr auto aliases = std::to_array<Alias>({
    {"mi210 mi250", "gfx90a"},
    {"mi250x", "gfx90a:units=110"},
    {"mi300x mi325x", "gfx942"},
    {"mi300a", "gfx942:units=228:dies=6"},
    {"mi308x", "gfx942:units=80:dies=4"},
    {"mi350x mi355x", "gfx950"},
    {"rx7900xtx w7900", "gfx1100"},
    {"rx7800xt", "gfx1101"},
    {"rx7600", "gfx1102"},
    {"rx9060xt", "gfx1200"},
    {"rx9070xt r9700", "gfx1201"},
    {"a100 sm80", "sm_80"},
    {"sm86", "sm_86"},
    {"sm89", "sm_89"},
    {"h100 h200 sm90 sm_90a", "sm_90"},
});

} // namespace

static TargetName targetCalled(const std::string &name) {
  for (const Alias &alias : aliases)
    if (isOneOf(name, alias.names))
      return parseTargetName(alias.target);
  return {name};
}

TargetName parseTargetName(std::string_view text) {
  std::vector<std::string_view> parts = splitAt(text, ":");
  TargetName target = targetCalled(toLower(parts[0]));
  std::set<std::string_view> given;
  for (std::string_view part : std::span(parts).subspan(1)) {
    // As rocminfo prints them. A code object runs with either setting of each.
    if (target.chip.starts_with("gfx") &&
        isOneOf(part, "sramecc+ sramecc- xnack+ xnack-"))
      continue;
    std::vector<std::string_view> sides = splitAt(part, "=");
    const auto *count = std::ranges::find(counts, sides[0], &Count::key);
    if (sides.size() != 2 || count == counts.end() ||
        !target.chip.starts_with(count->chips))
      throwBadInput("the target ", quote(text), " takes no ", quote(part),
                    "; a chip takes :units=N, AMD's also :dies=N, and "
                    "NVIDIA's :shared=KIB");
    std::optional<int64_t> value = parseInteger(sides[1]);
    if (!value || *value < count->least || *value > count->most)
      throwBadInput("a target's ", count->key, " must be from ", count->least,
                    " to ", count->most, ", not ", quote(sides[1]));
    if (!given.insert(count->key).second)
      throwBadInput("the target ", quote(text), " gives ", count->key,
                    " twice");
    target.*count->member = value;
  }
  return target;
}

std::string toString(const TargetName &target) {
  std::string text = target.chip;
  for (const Count &count : counts)
    if (const std::optional<int64_t> &value = target.*count.member)
      text += concat(":", count.key, "=", *value);
  return text;
}

std::string chipOf(std::string_view target) {
  return std::string(target.substr(0, target.find(':')));
}

std::string countsOf(std::string_view target) {
  size_t colon = target.find(':');
  return colon == target.npos ? "" : std::string(target.substr(colon + 1));
}

} // namespace gemcut
