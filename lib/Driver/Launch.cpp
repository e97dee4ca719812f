// gemcut launch: one kernel of any code object, on .npy files and numbers.

#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "gemcut/Driver/Results.h"
#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Simulator/SimulatorDevice.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Verify/Npy.h"

#include <cstring>

namespace gemcut::driver {
namespace {

Dim3 readDimensions(const char *flag, const std::string &text) {
  Dim3 sizes = {1, 1, 1};
  std::vector<std::string_view> parts = splitAt(text, ",");
  for (size_t i = 0; i < parts.size(); ++i) {
    int64_t size = parseInteger(parts[i]).value_or(0);
    if (i >= sizes.size() || size < 1 || size > UINT32_MAX)
      throwBadInput(flag, " takes one to three positive 32-bit numbers, not ",
                    quote(text));
    sizes[i] = size;
  }
  return sizes;
}

const KernelInfo &findKernel(const CodeObjectInfo &object,
                             const std::string &name) {
  std::vector<std::string> names;
  for (const KernelInfo &kernel : object.kernels) {
    if (kernel.name == name || (name.empty() && object.kernels.size() == 1))
      return kernel;
    names.push_back(printable(kernel.name));
  }
  throwBadInput(name.empty() ? "--kernel is needed"
                             : "no kernel " + quote(name),
                "; the code object has ", joinWords(names, ", "));
}

template <typename Value>
ArgumentBytes lowBytes(Value value, size_t count = sizeof(Value)) {
  ArgumentBytes bytes(count);
  std::memcpy(bytes.data(), &value, count);
  return bytes;
}

/// Metadata rarely has types, so a number's spelling tells: 2 or 2.0.
ArgumentBytes encodeNumber(const std::string &word,
                           const KernelArgumentInfo &slot) {
  if (!parseReal(word))
    throwBadInput("it is neither a number nor a .npy file");
  if (slot.kind == KernelArgumentInfo::Kind::Pointer && parseInteger(word) != 0)
    throwBadInput("a pointer takes a .npy file, or 0 for null");
  std::optional<int64_t> integer = parseInteger(word);
  if (integer && slot.typeName != "float" && slot.typeName != "double") {
    int bits = static_cast<int>(8 * slot.bytes);
    if (bits == 0 || bits > 64)
      throwBadInput("the kernel takes ", slot.bytes, " bytes here");
    if (bits < 64 && *integer >> bits != 0 && *integer >> (bits - 1) != -1)
      throwBadInput("it does not fit in ", bits, " bits");
    return lowBytes(*integer, slot.bytes);
  }
  if (slot.bytes == sizeof(float))
    return lowBytes(static_cast<float>(*parseReal(word)));
  if (slot.bytes != sizeof(double))
    throwBadInput("a real number needs 4 or 8 bytes, and the kernel takes ",
                  slot.bytes);
  return lowBytes(*parseReal(word));
}

struct Buffer {
  size_t position;
  NpyArray array;
  DeviceBuffer memory;

  std::span<std::byte> bytes() {
    return std::as_writable_bytes(std::span(array.data));
  }
};

std::vector<ArgumentBytes> readArguments(std::span<const std::string> words,
                                         const KernelInfo &kernel,
                                         Device &device,
                                         std::vector<Buffer> &buffers) {
  if (words.size() != kernel.arguments.size())
    throwBadInput(printable(kernel.name), " takes ", kernel.arguments.size(),
                  " arguments, not ", words.size());
  std::vector<ArgumentBytes> arguments;
  for (size_t i = 0; i < words.size(); ++i) {
    try {
      if (!words[i].ends_with(".npy")) {
        arguments.push_back(encodeNumber(words[i], kernel.arguments[i]));
        continue;
      }
      if (kernel.arguments[i].bytes != sizeof(DeviceAddress))
        throwBadInput("the kernel takes a number here");
      buffers.push_back({i, parseNpy(readFile(words[i]))});
      Buffer &buffer = buffers.back();
      buffer.memory = DeviceBuffer(device, buffer.array.data.size());
      device.upload(buffer.memory.address(), buffer.bytes());
      arguments.push_back(lowBytes(buffer.memory.address()));
    } catch (const Error &error) {
      throw Error(error.kind(), concat("argument ", i, ", ", quote(words[i]),
                                       ": ", error.what()));
    }
  }
  return arguments;
}

} // namespace

int runLaunch(const Options &options) {
  LaunchShape shape = {readDimensions("--grid", options.grid),
                       readDimensions("--block", options.block), options.lds};
  std::string binary = readFile(options.positionals[0]);
  CodeObjectInfo object = describeCodeObject(binary);
  const KernelInfo &kernel = findKernel(object, options.kernel);

  Devices devices(options.device);
  Gpu *gpu = devices.choose(object.target);
  std::unique_ptr<SimulatorDevice> simulator;
  if (!gpu)
    simulator = createSimulator(object.target);
  Device &device = gpu ? static_cast<Device &>(*gpu) : *simulator;
  std::vector<Buffer> buffers;
  std::vector<ArgumentBytes> arguments = readArguments(
      std::span(options.positionals).subspan(1), kernel, device, buffers);
  std::unique_ptr<Module> module = device.load(binary);

  Result result = {.subject = {.target = object.target},
                   .device = deviceWord(gpu),
                   .folder = options.folder,
                   .foreignKernel = kernel.name};
  Console console([&] { return "running " + printable(kernel.name); });
  std::function<void()> launch = [&] {
    module->launch(kernel.name, shape, arguments);
  };
  try {
    if (gpu) {
      result.time = Measurement{gpu->timeSteps({&launch, 1})[0]};
    } else {
      launch();
      result.estimatedUs = simulator->counters().estimatedMicroseconds;
      result.matrixInstructions = simulator->counters().matrixInstructions;
    }
  } catch (const Error &error) {
    result.status = error.kind() == ErrorKind::BadInput
                        ? Result::Status::Refused
                        : Result::Status::Fail;
    result.message = error.what();
    if (options.json)
      console.print(toJson(result));
    throw;
  }

  if (!options.folder.empty()) {
    for (Buffer &buffer : buffers) {
      device.download(buffer.bytes(), buffer.memory.address());
      writeFile(concat(options.folder, "/arg", buffer.position, ".npy"),
                formatNpy(buffer.array));
    }
  }
  if (options.json)
    console.print(toJson(result));
  else if (gpu)
    console.print(
        concat(printable(kernel.name), " ran on ", gpu->name(), "\n"));
  else
    console.print(concat(
        printable(kernel.name), " ran on the simulator as ", object.target,
        ": ", simulator->counters().instructions, " instructions, ",
        result.matrixInstructions, " of them matrix instructions\n"));
  return 0;
}

} // namespace gemcut::driver
