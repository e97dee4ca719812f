#include "gemcut/Runtime/PlanFile.h"

#include "gemcut/Support/Bundle.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/FolderLock.h"
#include "gemcut/Support/Nesting.h"
#include "gemcut/Support/Text.h"

#include <deque>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

namespace gemcut {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// Version 2 only adds to version 1, but a reader that skipped `rounds_to`
/// would give wrong results.
constexpr int formatVersion = 2;
constexpr const char *planFileName = "plan.json";
constexpr std::string_view bundleKind = "gemcut plan 1";
/// In the order of PlanBuffer::Role.
constexpr std::array<std::string_view, 6> roleNames = {
    "input", "output", "in-out", "workspace", "constant", "prepared"};

/// In the order of Argument.
constexpr std::array<std::string_view, 3> kindNames = {"pointer", "tensor-map",
                                                       "scalar"};

/// `fields(record, visit)` calls `visit(key, member)` for each stored member,
/// so that reading and writing share one description of the format. A file may
/// leave out an optional member.
void fields(TensorLayout &layout, auto visit) {
  visit("shape", layout.shape);
  visit("strides", layout.strides);
}

void fields(PlanBuffer &buffer, auto visit) {
  visit("name", buffer.name);
  visit("role", buffer.role);
  visit("type", buffer.type);
  visit("bytes", buffer.bytes);
  visit("alignment", buffer.alignment);
  visit("layout", buffer.layout);
}

void fields(PointerArgument &pointer, auto visit) {
  visit("buffer", pointer.buffer);
  visit("byte_offset", pointer.byteOffset);
}

void fields(TensorMapArgument::Im2col &window, auto visit) {
  visit("lower_corner", window.lowerCorner);
  visit("upper_corner", window.upperCorner);
  visit("channels", window.channels);
  visit("pixels", window.pixels);
}

void fields(TensorMapArgument &map, auto visit) {
  fields(map.base, visit);
  visit("element_bytes", map.elementBytes);
  visit("sizes", map.sizes);
  visit("byte_strides", map.byteStrides);
  visit("element_strides", map.elementStrides);
  visit("box", map.box);
  visit("im2col", map.im2col);
  visit("swizzle_bytes", map.swizzleBytes);
  visit("rounds_to", map.roundsTo);
}

void fields(ScalarArgument &scalar, auto visit) {
  visit("value", scalar.value);
}

void fields(Launch &launch, auto visit) {
  visit("binary", launch.binary);
  visit("kernel", launch.kernel);
  visit("schedule", launch.schedule);
  visit("grid", launch.grid);
  visit("block", launch.block);
  visit("dynamic_shared_bytes", launch.dynamicSharedBytes);
  visit("starts_early", launch.isDependentLaunch);
  visit("arguments", launch.arguments);
}

void fields(Binary &binary, auto visit) { visit("file", binary.file); }

void fields(PlanData &data, auto visit) {
  visit("file", data.file);
  visit("bytes", data.bytes);
}

void fields(SizedField &field, auto visit) {
  visit("path", field.path);
  visit("formula", field.formula);
}

void fields(DynamicLaunch &launch, auto visit) {
  visit("variant", launch.variant);
  visit("fields", launch.fields);
}

void fields(DynamicBuffer &buffer, auto visit) {
  visit("shape", buffer.shape);
  visit("bytes", buffer.bytes);
}

void fields(DynamicSizes &dynamic, auto visit) {
  visit("hints", dynamic.hints);
  visit("requirements", dynamic.requirements);
  visit("variants", dynamic.variants);
  visit("buffers", dynamic.buffers);
  visit("launches", dynamic.launches);
}

/// A plan has the other three members only where it needs them.
void fields(Plan &plan, auto visit) {
  visit("problem", plan.problem);
  visit("target", plan.target);
  visit("compute_units", plan.computeUnits);
  visit("buffers", plan.buffers);
  visit("binaries", plan.binaries);
  visit("launches", plan.launches);
}

template <typename T>
concept Optional = requires(T value) { value.has_value(); };

template <typename T>
Json toJson(T &value) {
  if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_same_v<T, Formula>) {
    return value.str();
  } else if constexpr (std::is_same_v<T, ElementType>) {
    return toString(value);
  } else if constexpr (std::is_same_v<T, PlanBuffer::Role>) {
    return roleNames[static_cast<size_t>(value)];
  } else if constexpr (Optional<T>) {
    return value ? toJson(*value) : Json();
  } else if constexpr (std::is_same_v<T, Argument>) {
    Json object = {{"kind", kindNames[value.index()]}};
    object.update(std::visit([](auto &kind) { return toJson(kind); }, value));
    return object;
  } else if constexpr (requires { value.begin(); }) {
    Json list = Json::array();
    for (auto &element : value)
      list.push_back(toJson(element));
    return list;
  } else {
    Json object = Json::object();
    fields(value,
           [&](const char *key, auto &field) { object[key] = toJson(field); });
    return object;
  }
}

/// A JSON value that knows where it stands, for messages.
struct Node {
  const Json &json;
  std::string path;

  void require(bool holds, std::string_view what) const {
    if (!holds)
      throwBadInput(path.empty() ? "the file" : path, " must be ", what);
  }

  Node operator[](const char *key) const {
    require(json.is_object(), "an object");
    std::string inner = path.empty() ? key : concat(path, ".", key);
    if (!json.contains(key))
      throwBadInput(inner, " is missing");
    return {json[key], inner};
  }

  std::string text() const {
    require(json.is_string(), "a string");
    return json.get<std::string>();
  }

  template <typename T>
  T integer() const {
    require(json.is_number_unsigned()
                ? std::in_range<T>(json.get<uint64_t>())
                : json.is_number_integer() &&
                      std::in_range<T>(json.get<int64_t>()),
            concat("an integer from ", std::numeric_limits<T>::min(), " to ",
                   std::numeric_limits<T>::max()));
    return json.get<T>();
  }
};

template <typename T>
void read(const Node &node, T &value) {
  if constexpr (std::is_same_v<T, bool>) {
    node.require(node.json.is_boolean(), "true or false");
    value = node.json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    value = node.integer<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = node.text();
  } else if constexpr (std::is_same_v<T, Formula>) {
    value = Formula::parse(node.text());
  } else if constexpr (std::is_same_v<T, ElementType>) {
    std::optional<ElementType> type = parseBufferType(node.text());
    node.require(type.has_value(), "an element type");
    value = *type;
  } else if constexpr (std::is_same_v<T, PlanBuffer::Role>) {
    const auto *name = std::ranges::find(roleNames, node.text());
    node.require(name != roleNames.end(),
                 "input, output, in-out, workspace, constant or prepared");
    value = static_cast<T>(name - roleNames.begin());
  } else if constexpr (Optional<T>) {
    value.reset();
    if (!node.json.is_null())
      read(node, *(value = typename T::value_type()));
  } else if constexpr (std::is_same_v<T, Argument>) {
    Node kind = node["kind"];
    if (kind.text() == "tensor-map")
      value = TensorMapArgument();
    else if (kind.text() == "scalar")
      value = ScalarArgument();
    else
      kind.require(kind.text() == "pointer", "pointer, tensor-map or scalar");
    std::visit([&](auto &argument) { read(node, argument); }, value);
  } else if constexpr (requires { value.begin(); }) {
    node.require(node.json.is_array(), "a list");
    if constexpr (requires { value.resize(0); })
      value.resize(node.json.size());
    node.require(node.json.size() == value.size(),
                 concat("a list of ", value.size()));
    for (size_t i = 0; i < value.size(); ++i)
      read({node.json[i], concat(node.path, "[", i, "]")}, value[i]);
  } else {
    fields(value, [&]<typename Field>(const char *key, Field &field) {
      if (!Optional<Field> || node.json.contains(key))
        read(node[key], field);
    });
  }
}

/// As text, because many readers of JSON round a number to 53 bits.
std::string checksumText(std::string_view contents) {
  return concat(checksumOf(contents));
}

/// Calls `visit(file, contents)` for each binary, and then for any data.
void forEachFile(const Plan &plan, auto visit) {
  for (const Binary &binary : plan.binaries)
    visit(binary.file, binary.contents);
  if (plan.data)
    visit(plan.data->file, plan.data->contents.view());
}

void setData(PlanData &data, std::string contents) {
  if (contents.size() != data.bytes)
    throwBadInput(printable(data.file), " has ", contents.size(),
                  " bytes, and the plan needs ", data.bytes);
  data.contents = std::move(contents);
}

/// What plan.json says of a file's contents.
struct Fingerprint {
  std::optional<std::string> checksum;
};

void fields(Fingerprint &fingerprint, auto visit) {
  visit("checksum", fingerprint.checksum);
}

struct ParsedPlan {
  /// Its files are empty.
  Plan plan;
  std::vector<Fingerprint> fingerprints;
};

ParsedPlan parsePlan(std::string_view text) {
  requireShallow(text, "the plan");
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception &error) {
    throwBadInput("not JSON: ", printable(error.what()));
  }
  Node root = {json, ""};
  if (auto version = root["version"].integer<int>();
      version < 1 || version > formatVersion)
    throwBadInput("the plan has version ", version,
                  ", and this build reads versions 1 to ", formatVersion);
  ParsedPlan parsed;
  read(root, parsed.plan);
  if (json.contains("dynamic"))
    read(root["dynamic"], parsed.plan.dynamic);
  if (json.contains("preparation"))
    read(root["preparation"], parsed.plan.preparation);
  read(root["binaries"], parsed.fingerprints);
  if (json.contains("data"))
    read(root["data"], parsed.plan.data);
  if (parsed.plan.data)
    read(root["data"], parsed.fingerprints.emplace_back());
  validate(parsed.plan);
  return parsed;
}

} // namespace

std::string planJson(const Plan &plan) {
  validate(plan);
  Plan fieldsOfPlan = plan;
  Json json = {{"version", formatVersion}};
  json.update(toJson(fieldsOfPlan));
  for (size_t i = 0; i < plan.binaries.size(); ++i) {
    Fingerprint fingerprint = {checksumText(plan.binaries[i].contents)};
    json["binaries"][i].update(toJson(fingerprint));
  }
  if (plan.data) {
    Fingerprint fingerprint = {concat(plan.data->contents.checksum())};
    json["data"] = toJson(fieldsOfPlan.data);
    json["data"].update(toJson(fingerprint));
  }
  if (!plan.preparation.empty())
    json["preparation"] = toJson(fieldsOfPlan.preparation);
  if (plan.dynamic)
    json["dynamic"] = toJson(fieldsOfPlan.dynamic);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void savePlan(const Plan &plan, const std::string &folder) {
  std::string json = planJson(plan);
  // A missing folder cannot be locked. A draft reports what goes wrong here.
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  FolderLock lock(folder, FolderLock::Use::Write);

  // Every byte is written before the old plan is touched.
  std::deque<Draft> drafts;
  forEachFile(plan, [&](const std::string &file, std::string_view contents) {
    drafts.emplace_back(fs::path(folder) / file, contents);
  });
  drafts.emplace_back(fs::path(folder) / planFileName, json);
  // The old plan.json may have no checksums that would expose a new binary.
  drafts.back().removeOriginal();
  for (Draft &draft : drafts)
    draft.replaceOriginal();
}

Plan loadPlan(const std::string &path) {
  std::error_code absent;
  fs::path file = path;
  if (fs::is_directory(file, absent))
    file /= planFileName;
  FolderLock lock(file.parent_path(), FolderLock::Use::Read);
  std::string text = readFile(file);
  ParsedPlan parsed;
  try {
    parsed = parsePlan(text);
  } catch (const Error &error) {
    throwBadInput(printable(file.string()), ": ", error.what());
  }
  auto fingerprint = parsed.fingerprints.begin();
  auto requireMatch = [&](const std::string &name, uint64_t found) {
    const std::optional<std::string> &checksum = fingerprint++->checksum;
    // A writer removes plan.json before it replaces another file.
    if (checksum ? *checksum != concat(found) : readFile(file) != text)
      throwBadInput(printable(file.string()), " was not written with this ",
                    printable(name),
                    ": the folder holds parts of two plans, or a damaged one");
  };
  for (Binary &binary : parsed.plan.binaries) {
    binary.contents = readFile(file.parent_path() / binary.file);
    requireMatch(binary.file, checksumOf(binary.contents));
  }
  if (std::optional<PlanData> &data = parsed.plan.data) {
    setData(*data, readFile(file.parent_path() / data->file, SIZE_MAX));
    requireMatch(data->file, data->contents.checksum());
  }
  return std::move(parsed.plan);
}

std::string serializePlan(const Plan &plan) {
  std::string json = planJson(plan);
  std::vector<std::string_view> parts = {json};
  forEachFile(plan, [&](const std::string &, std::string_view contents) {
    parts.emplace_back(contents);
  });
  return packBundle(bundleKind, parts);
}

Plan deserializePlan(std::string_view bytes) {
  std::vector<std::string_view> parts = unpackBundle(bundleKind, bytes, 1);
  Plan plan = parsePlan(parts[0]).plan;
  size_t files = plan.binaries.size() + (plan.data ? 1 : 0);
  if (parts.size() - 1 != files)
    throwBadInput("the plan names ", files, " binaries, and the data holds ",
                  parts.size() - 1);
  auto part = parts.begin();
  for (Binary &binary : plan.binaries)
    binary.contents = *++part;
  if (plan.data)
    setData(*plan.data, std::string(*++part));
  return plan;
}

} // namespace gemcut
