// The one implementation of Gpu, for HIP and CUDA alike.

#include "GpuDriver.h"

#include <algorithm>
#include <map>
#include <optional>

namespace gemcut {
namespace {

using Handle = GpuDriver::Handle;
using Status = GpuDriver::Status;

/// Leaves other threads, and libraries in this one, free to allocate.
constexpr int relaxedCapture = 2;

/// Failures go unreported: after a fault, every call repeats that fault.
struct Destroyer {
  const GpuDriver *driver;
  Status (*destroy)(Handle);

  void operator()(Handle handle) const {
    driver->makeCurrent();
    destroy(handle);
  }
};
using OwnedHandle = std::unique_ptr<void, Destroyer>;

class Launcher final : public Gpu {
public:
  Launcher(Kind kind, int ordinal) : driver(openDriver(kind)) {
    driver->attach(ordinal);
    described = driver->properties(ordinal);
    Handle created = nullptr;
    driver->check(
        current().createStream(&created, GpuDriver::nonBlockingStream),
        "create a stream", ErrorKind::NoDevice);
    queue = own(created, driver->destroyStream);
  }

  Kind kind() const override { return driver->kind; }
  std::string name() const override { return described.name; }
  std::string target() const override { return described.chip; }
  GpuProperties properties() const override { return described; }
  uint64_t l2Bytes() const override { return described.l2Bytes; }

  uint64_t evictionBytes() const override {
    if (kind() != Kind::Hip)
      return Gpu::evictionBytes();
    // An integrated GPU may have no more memory than the whole rotation.
    return std::max(Gpu::evictionBytes(),
                    std::min(amdRotationBytes, measureMemory().total / 4));
  }

  void *stream() override {
    current();
    return queue.get();
  }

  uint64_t freeBytes() override { return measureMemory().free; }

  DeviceAddress allocate(uint64_t bytes) override {
    DeviceAddress address = 0;
    Status status = current().allocate(&address, std::max<uint64_t>(bytes, 1));
    if (status == GpuDriver::outOfMemory)
      throw Error(ErrorKind::BadInput,
                  name() + " is out of memory: " + std::to_string(bytes) +
                      " bytes are needed and " + std::to_string(freeBytes()) +
                      " are free");
    driver->check(status, "allocate device memory");
    return address;
  }

  void release(DeviceAddress address) noexcept override {
    drain();
    driver->release(address);
  }

  void upload(DeviceAddress to, std::span<const std::byte> from) override {
    if (!from.empty())
      driver->check(driver->upload(to, from.data(), from.size(), stream()),
                    "copy to the device");
    synchronize();
  }

  void download(std::span<std::byte> to, DeviceAddress from) override {
    if (!to.empty())
      driver->check(driver->download(to.data(), from, to.size(), stream()),
                    "copy from the device");
    synchronize();
  }

  void copy(DeviceAddress to, DeviceAddress from, uint64_t bytes) override {
    if (bytes > 0)
      driver->check(driver->copy(to, from, bytes, stream()),
                    "copy device memory");
  }

  void fill(DeviceAddress to, std::byte value, uint64_t bytes) override {
    if (bytes > 0)
      driver->check(
          driver->fill(to, static_cast<unsigned char>(value), bytes, stream()),
          "fill device memory");
  }

  void synchronize() override {
    Status status = driver->waitForStream(stream());
    if (status != GpuDriver::success)
      throw Error(ErrorKind::Fault, "work on " + name() + " faulted: " +
                                        driver->describe(status));
  }

  ArgumentBytes encodeTensorMap(const TensorMapArgument &recipe,
                                DeviceAddress base) override {
    TensorMap map;
    current().encodeTensorMap(map, recipe, base);
    auto bytes = std::as_bytes(std::span(map.words));
    return {bytes.begin(), bytes.end()};
  }

  std::unique_ptr<Module> load(std::string_view binary) override;
  std::unique_ptr<Graph> capture(const std::function<void()> &enqueue) override;
  std::vector<double>
  timeSteps(std::span<const std::function<void()>> steps) override;

  /// The driver, with this device as the calling thread's.
  const GpuDriver &current() const {
    driver->check(driver->makeCurrent(), "select the device");
    return *driver;
  }

  /// Waits for queued work before something that it may use goes away.
  void drain() const noexcept {
    driver->makeCurrent();
    driver->waitForStream(queue.get());
  }

private:
  struct Memory {
    size_t free = 0, total = 0;
  };

  Memory measureMemory() const {
    Memory memory;
    driver->check(current().measureMemory(&memory.free, &memory.total),
                  "measure the free device memory");
    return memory;
  }

  OwnedHandle own(Handle handle, Status (*destroy)(Handle)) const {
    return {handle, {driver.get(), destroy}};
  }

  std::unique_ptr<GpuDriver> driver;
  GpuProperties described;
  OwnedHandle queue;
};

class GpuModule final : public Module {
public:
  GpuModule(Launcher &gpu, const GpuDriver &driver, std::string_view contents)
      : gpu(gpu), binary(contents),
        module(driver.loadModule(binary), {&driver, driver.unloadModule}) {}
  ~GpuModule() override { gpu.drain(); }

  void launch(const std::string &name, const LaunchShape &shape,
              std::span<const ArgumentBytes> arguments) override {
    Handle stream = gpu.stream();
    const GpuDriver &driver = *module.get_deleter().driver;
    Kernel &kernel = findKernel(driver, name);
    if (kernel.admitted != shape) {
      driver.admit(kernel.function, shape);
      kernel.admitted = shape;
    }

    pointers.clear();
    for (const ArgumentBytes &argument : arguments)
      pointers.push_back(argument.data());
    driver.launchKernel(kernel.function, name, shape, stream, pointers.data());
  }

private:
  struct Kernel {
    Handle function = nullptr;
    std::optional<LaunchShape> admitted;
  };

  Kernel &findKernel(const GpuDriver &driver, const std::string &name) {
    if (auto known = kernels.find(name); known != kernels.end())
      return known->second;
    return kernels[name] = {driver.findKernel(module.get(), name)};
  }

  Launcher &gpu;
  /// It outlives the module, and ends in the zero that PTX needs.
  const std::string binary;
  OwnedHandle module;
  std::map<std::string, Kernel> kernels;
  std::vector<const void *> pointers;
};

class GpuGraph final : public Graph {
public:
  GpuGraph(Launcher &gpu, OwnedHandle graph, OwnedHandle instance)
      : gpu(gpu), graph(std::move(graph)), instance(std::move(instance)) {}
  ~GpuGraph() override { gpu.drain(); }

  void replay() override {
    const GpuDriver &driver = gpu.current();
    driver.check(driver.launchInstance(instance.get(), gpu.stream()),
                 "replay a graph");
  }

private:
  Launcher &gpu;
  OwnedHandle graph, instance;
};

std::unique_ptr<Module> Launcher::load(std::string_view binary) {
  return std::make_unique<GpuModule>(*this, current(), binary);
}

std::unique_ptr<Graph> Launcher::capture(const std::function<void()> &enqueue) {
  driver->check(driver->beginCapture(stream(), relaxedCapture),
                "begin a capture");
  Handle captured = nullptr;
  try {
    enqueue();
  } catch (...) {
    // The stream is of no use until its capture ends.
    driver->endCapture(queue.get(), &captured);
    own(captured, driver->destroyGraph).reset();
    throw;
  }
  driver->check(driver->endCapture(stream(), &captured), "end a capture");
  OwnedHandle graph = own(captured, driver->destroyGraph);
  Handle instance = nullptr;
  driver->check(driver->instantiate(&instance, captured, 0),
                "instantiate a graph");
  return std::make_unique<GpuGraph>(*this, std::move(graph),
                                    own(instance, driver->destroyInstance));
}

std::vector<double>
Launcher::timeSteps(std::span<const std::function<void()>> steps) {
  std::vector<OwnedHandle> events;
  for (size_t i = 0; i <= steps.size(); ++i) {
    Handle event = nullptr;
    driver->check(current().createEvent(&event, 0), "create an event");
    events.push_back(own(event, driver->destroyEvent));
  }
  for (size_t i = 0; i <= steps.size(); ++i) {
    driver->check(driver->recordEvent(events[i].get(), stream()),
                  "record an event");
    if (i < steps.size())
      steps[i]();
  }
  synchronize();

  std::vector<double> timesUs;
  for (size_t i = 0; i < steps.size(); ++i) {
    float ms = 0;
    driver->check(driver->elapsedMs(&ms, events[i].get(), events[i + 1].get()),
                  "read an event's time");
    timesUs.push_back(1000.0 * ms);
  }
  return timesUs;
}

} // namespace

std::unique_ptr<Gpu> openHipDevice(int ordinal) {
  return std::make_unique<Launcher>(Device::Kind::Hip, ordinal);
}

std::unique_ptr<Gpu> openCudaDevice(int ordinal) {
  return std::make_unique<Launcher>(Device::Kind::Cuda, ordinal);
}

} // namespace gemcut
