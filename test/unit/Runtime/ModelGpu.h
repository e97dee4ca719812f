// A GPU that runs nothing, and records what it is asked to do.

#ifndef GEMCUT_TEST_UNIT_RUNTIME_MODELGPU_H
#define GEMCUT_TEST_UNIT_RUNTIME_MODELGPU_H

#include "gemcut/Runtime/Gpu.h"

#include <map>
#include <utility>

namespace gemcut {

class ModelGpu : public Gpu {
public:
  struct RecordedLaunch {
    std::string binary, kernel;
    LaunchShape shape;
    std::vector<ArgumentBytes> arguments;
  };

  std::string chip = "sm_90";
  std::vector<RecordedLaunch> launches;
  /// The source of each copy, by destination.
  std::map<DeviceAddress, DeviceAddress> copies;
  /// The sizes of the live allocations.
  std::map<DeviceAddress, uint64_t> allocations;
  double clockUs = 0;
  /// All bytes that have gone through the cache.
  uint64_t traffic = 0;
  bool replaying = false;

  /// Runs `command` now, or whenever the graph under capture is replayed.
  void enqueue(std::function<void()> command) {
    if (captured)
      captured->push_back(std::move(command));
    else
      command();
  }

  Kind kind() const override { return Kind::Cuda; }
  std::string name() const override { return "Model"; }
  std::string target() const override { return chip; }
  void *stream() override { return nullptr; }
  uint64_t l2Bytes() const override { return 1 << 20; }
  uint64_t freeBytes() override { return UINT64_MAX; }
  void upload(DeviceAddress, std::span<const std::byte>) override {}
  void download(std::span<std::byte>, DeviceAddress) override {}
  void synchronize() override {}

  DeviceAddress allocate(uint64_t bytes) override {
    allocations[nextAddress += uint64_t{1} << 32] = bytes;
    return nextAddress;
  }
  void release(DeviceAddress address) noexcept override {
    allocations.erase(address);
  }
  void copy(DeviceAddress to, DeviceAddress from, uint64_t) override {
    copies[to] = from;
  }
  void fill(DeviceAddress, std::byte, uint64_t bytes) override {
    traffic += bytes;
    clockUs += bytes > 0 ? 77 : 0;
  }

  /// The "descriptor" is the base's second byte.
  ArgumentBytes encodeTensorMap(const TensorMapArgument &,
                                DeviceAddress base) override {
    return {static_cast<std::byte>(base >> 8)};
  }

  std::unique_ptr<Module> load(std::string_view binary) override {
    return std::make_unique<RecordingModule>(*this, binary);
  }

  std::unique_ptr<Graph> capture(const std::function<void()> &body) override {
    auto graph = std::make_unique<CommandGraph>(*this);
    captured = &graph->commands;
    body();
    captured = nullptr;
    return graph;
  }

  std::vector<double>
  timeSteps(std::span<const std::function<void()>> steps) override {
    std::vector<double> timesUs;
    for (const auto &step : steps) {
      double startUs = clockUs;
      step();
      timesUs.push_back(clockUs - startUs);
    }
    return timesUs;
  }

private:
  struct RecordingModule : Module {
    RecordingModule(ModelGpu &gpu, std::string_view binary)
        : gpu(gpu), binary(binary) {}
    void launch(const std::string &kernel, const LaunchShape &shape,
                std::span<const ArgumentBytes> arguments) override {
      gpu.launches.push_back(
          {binary, kernel, shape, {arguments.begin(), arguments.end()}});
    }
    ModelGpu &gpu;
    std::string binary;
  };

  struct CommandGraph : Graph {
    explicit CommandGraph(ModelGpu &gpu) : gpu(gpu) {}
    void replay() override {
      gpu.replaying = true;
      for (const auto &command : commands)
        command();
      gpu.replaying = false;
    }
    ModelGpu &gpu;
    std::vector<std::function<void()>> commands;
  };

  DeviceAddress nextAddress = 0;
  std::vector<std::function<void()>> *captured = nullptr;
};

} // namespace gemcut

#endif // GEMCUT_TEST_UNIT_RUNTIME_MODELGPU_H
