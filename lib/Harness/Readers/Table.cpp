#include "Table.h"

#include "Harness/Problems/Validate.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <array>
#include <cmath>

namespace gemcut {
namespace {

/// Columns that give one conv flag, a dimension each.
struct ColumnGroup {
  std::string_view flag;
  std::array<std::string_view, 3> columns;
  /// Empty where a value is required.
  std::string_view fallback;
};

constexpr ColumnGroup columnGroups[] = {
    {"input", {"d", "h", "w"}},
    {"filter", {"t", "r", "s"}},
    {"stride", {"stride-d", "stride-h", "stride-w"}, "1"},
    {"dilation", {"dilation-d", "dilation-h", "dilation-w"}, "1"},
    {"pad", {"pad-front", "pad-top", "pad-left"}, "0"},
    {"pad-end", {"pad-back", "pad-bottom", "pad-right"}, "0"}};

/// Empty for a column that is there for people.
std::string columnName(std::string_view heading) {
  std::string name = toLower(heading);
  std::ranges::replace(name, '_', '-');
  std::ranges::replace(name, ' ', '-');
  if (name.starts_with('#') || name.starts_with("unnamed:") ||
      isOneOf(name,
              "note notes comment comments remark remarks description source"))
    return "";
  // hipblaslt-bench numbers its headers.
  if (size_t end = name.find("]:"); name.starts_with('[') && end != name.npos)
    name.erase(0, end + 2);
  if (name == "heads-q" || name == "heads-kv")
    return name == "heads-q" ? "heads" : "kv-heads";
  if (name == "transa" || name == "transb")
    name.insert(5, "-");
  return name;
}

std::vector<std::string> columnsOf(std::string_view operation) {
  std::vector<std::string> names = {"name", "count"};
  if (operation.empty())
    names.emplace_back("problem");
  for (const ProblemFlag &flag : problemFlags())
    if (!operation.empty() && flag.appliesTo(operation))
      names.emplace_back(flag.name);
  if (operation == "conv")
    for (const ColumnGroup &group : columnGroups)
      names.insert(names.end(), group.columns.begin(), group.columns.end());
  return names;
}

/// The cell as the command line would spell it.
std::string flagValue(const Header &header, const std::string &column,
                      std::string cell) {
  if (header.tool != Header::Tool::None && column != "count")
    return cell;
  const ProblemFlag *flag = findFlag(column, header.operation);
  if (!flag)
    return isOneOf(column, "name problem") ? cell : wholeNumber(column, cell);
  if (flag->value.empty())
    return truthValue(column, cell);
  if (flag->value.size() > 1)
    return cell;
  if (flag->value != "X")
    return wholeNumber(column, cell);
  std::ranges::replace(cell, ',', '.');
  return cell;
}

Flags cellsOf(const Header &header, const CsvRow &row) {
  if (row.hasOpenQuote)
    throwBadInput("a quote is not closed");
  size_t width = header.columns.size(), used = row.cells.size();
  while (used > width && row.cells[used - 1].empty())
    --used;
  size_t needed = width;
  while (header.columns[needed - 1].empty())
    --needed;
  if (used < needed || used > width)
    throwBadInput("the row has ", used, " cells, and the header has ", width);
  Flags cells;
  for (size_t i = 0; i < needed; ++i)
    if (const std::string &column = header.columns[i];
        !column.empty() && !row.cells[i].empty())
      cells.set(column, flagValue(header, column, row.cells[i]));
  return cells;
}

void joinDimensions(const Flags &cells, Flags &flags) {
  size_t rank = cells.has("d") ? 3 : cells.has("h") ? 2 : 1;
  for (const ColumnGroup &group : columnGroups) {
    auto isGiven = [&](std::string_view column) { return cells.has(column); };
    if (std::ranges::none_of(group.columns, isGiven))
      continue;
    if (cells.has(group.flag))
      throwBadInput("the row gives ", group.flag, " twice");
    std::vector<std::string> parts;
    for (size_t i = 0; i < group.columns.size(); ++i) {
      std::string_view column = group.columns[i];
      if (i + rank < 3) {
        if (cells.text(column, group.fallback) != group.fallback)
          throwBadInput("column ", column, " needs a value in column ",
                        columnGroups[0].columns[i]);
      } else if (!isGiven(column) && group.fallback.empty()) {
        throwBadInput("column ", column, " needs a value");
      } else {
        parts.push_back(cells.text(column, group.fallback));
      }
    }
    flags.set(group.flag, joinWords(parts, "x"));
  }
}

/// More samples mean more images, more rows, or more of a batch's matrices.
void scaleBatch(int64_t factor, OwnCommand &command) {
  Flags &flags = command.flags;
  std::string_view names = "m device-m ragged";
  if (command.operation == "conv") {
    names = "n";
    flags.set("n", flags.text("n", "1"));
  } else if (command.operation == "attention") {
    names = "batch";
    flags.set("batch", flags.text("batch", "1"));
  } else if (flags.text("batch", "1") != "1" && !flags.has("ragged")) {
    names = "batch";
  }
  for (std::string_view name : splitAt(names, " ")) {
    std::vector<std::string> sizes = flags.list(name);
    for (std::string &text : sizes)
      if (std::optional<int64_t> size = parseInteger(text); size > 0)
        text = concat(saturatingProduct(size.value_or(0), factor));
    if (!sizes.empty())
      flags.set(name, joinWords(sizes, ","));
  }
}

OwnCommands commandsOf(const Header &header, const Flags &cells) {
  if (header.tool != Header::Tool::None)
    return translateToolRow(header, cells);
  if (header.operation.empty()) {
    std::string line = cells.text("problem", "");
    OwnCommands commands = translateLine(line);
    return commands.empty() ? OwnCommands{parseOwnCommand(splitWords(line))}
                            : commands;
  }
  Flags flags;
  for (const auto &[name, value] : cells.all())
    if (findFlag(name, header.operation))
      flags.set(name, value);
  if (header.operation == "conv")
    joinDimensions(cells, flags);
  return {{std::string(header.operation), flags}};
}

/// Says what a row gets where neither its table nor a flag chooses.
void noteDefaults(const Header &header, OwnCommand &command) {
  auto isChosen = [&](std::string_view names) {
    return std::ranges::any_of(splitAt(names, " "), [&](std::string_view name) {
      return header.has(name) || command.flags.has(name);
    });
  };
  if (!isChosen("type"))
    command.notes.emplace_back("it gives no type, so the type is f16; --type "
                               "sets another");
  if (command.operation == "attention")
    return;
  if (command.operation == "conv") {
    if (!isChosen("layout in-layout filter-layout out-layout"))
      command.notes.emplace_back("it gives no layout, so the layout is nhwc; "
                                 "--layout sets another");
  } else if (!isChosen("trans-a trans-b")) {
    command.notes.emplace_back(
        "it gives no layout, so the matrices are row-major, with A [m,k] and B "
        "[k,n]; --trans-b is for weights that are stored as [n,k]");
  } else if (header.tool == Header::Tool::None && header.hasBlasTransposes) {
    command.notes.emplace_back(
        "its transA and transB are taken to be of row-major matrices");
  }
}

} // namespace

/// Takes 1024, "1,024", 1 024, 1024.0 and 1.024E+03.
std::string wholeNumber(const std::string &column, std::string_view cell) {
  if (cell.starts_with('\''))
    cell.remove_prefix(1);
  if (parseInteger(cell))
    return std::string(cell);
  std::string text(cell);
  std::vector<std::string_view> groups = splitAt(cell, ",. '");
  bool hasThousands =
      groups.size() > 1 && groups[0].size() <= 3 &&
      !groups[0].starts_with('0') &&
      std::all_of(groups.begin() + 1, groups.end(), [](auto group) {
        return group.size() == 3 && parseInteger(group);
      });
  if (hasThousands) {
    char mark = cell[groups[0].size()];
    if (groups.size() == 2 && groups[1] == "000" &&
        (mark == '.' || mark == ','))
      throwBadInput("column ", column, ": ", quote(cell), " could be ",
                    groups[0], " or ", groups[0],
                    "000; write it with digits alone");
    std::erase(text, mark);
  } else if (text.find('.') != std::string::npos) {
    std::erase(text, ',');
  } else {
    std::ranges::replace(text, ',', '.');
  }
  std::optional<double> value = parseReal(text);
  if (!value || *value != std::trunc(*value) || std::abs(*value) > 0x1p53)
    throwBadInput("column ", column, ": ", quote(cell),
                  " is not a whole number");
  return concat(static_cast<int64_t>(*value));
}

std::string truthValue(const std::string &column, const std::string &cell) {
  if (isOneOf(toLower(cell), "true t yes y"))
    return "1";
  if (isOneOf(toLower(cell), "false f no n"))
    return "0";
  std::string number = wholeNumber(column, cell);
  if (number != "0" && number != "1")
    throwBadInput("column ", column, ": ", quote(cell), " is neither 0 nor 1");
  return number;
}

std::optional<Header> asHeader(const CsvRow &row) {
  Header header;
  for (const std::string &cell : row.cells)
    header.columns.push_back(columnName(cell));
  header.hasBlasTransposes =
      std::ranges::any_of(row.cells, [](const std::string &cell) {
        return toLower(cell).ends_with("transa");
      });
  while (!header.columns.empty() && header.columns.back().empty() &&
         row.cells[header.columns.size() - 1].empty())
    header.columns.pop_back();
  if (header.has("k") && header.has("m") && header.has("n"))
    recogniseTool(row, header);
  if (header.has("seq-q"))
    header.operation = "attention";
  else if (header.has("k") && (header.has("m") || header.has("c")))
    header.operation = header.has("m") ? "gemm" : "conv";
  else if (!header.has("problem") ||
           !(header.has("name") || header.columns.size() == 1))
    return std::nullopt;
  return header;
}

void checkColumns(const Header &header) {
  requireInRange("the number of columns", std::ssize(header.columns), 1, 1024);
  std::vector<std::string> known = columnsOf(header.operation);
  for (const std::string &column : header.columns) {
    if (column.empty())
      continue;
    if (std::ranges::count(header.columns, column) > 1)
      throwBadInput("the column ", quote(column), " appears twice");
    if (header.tool != Header::Tool::None) {
      if (!isOneOf(column, "name count") && !isToolColumn(header, column))
        throwBadInput(header.tool == Header::Tool::Aiter ? "AITER's list"
                                                         : "a result table",
                      " has no column ", quote(column),
                      "; start its heading with # to leave it out");
    } else if (!std::ranges::count(known, column))
      throwBadInput(
          "a ", header.operation.empty() ? "list of lines" : header.operation,
          " has no column ", quote(column), suggestionFor(column, known),
          "; start its heading with # to leave it out");
  }
}

std::vector<Request> readRow(const Header &header, const CsvRow &row,
                             const Flags &overrides) {
  Flags cells = cellsOf(header, row);
  OwnCommands commands = commandsOf(header, cells);
  for (OwnCommand &command : commands) {
    for (const auto &[name, value] : overrides.all())
      if (name != "batch" && findFlag(name, command.operation))
        command.flags.set(name, value);
    command.hasNativeFp8 &= !overrides.has("type");
    if (!header.operation.empty())
      noteDefaults(header, command);
    scaleBatch(overrides.integer("batch", 1), command);
  }

  std::vector<Request> requests = readCommands(commands);
  for (Request &request : requests) {
    request.problem.name = cells.text("name", concat("line_", row.line));
    request.problem.count = cells.integer("count", request.problem.count);
    requireInRange("count", request.problem.count, 0);
  }
  return requests;
}

} // namespace gemcut
