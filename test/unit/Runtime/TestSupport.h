// Helpers for the tests of the runtime, with or without a GPU.

#ifndef GEMCUT_TEST_UNIT_RUNTIME_TESTSUPPORT_H
#define GEMCUT_TEST_UNIT_RUNTIME_TESTSUPPORT_H

#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Support/Error.h"

#include <functional>
#include <gtest/gtest.h>

namespace gemcut {

template <typename T>
DeviceBuffer toDevice(Device &device, const std::vector<T> &values) {
  DeviceBuffer buffer(device, values.size() * sizeof(T));
  device.upload(buffer.address(), std::as_bytes(std::span(values)));
  return buffer;
}

template <typename T>
std::vector<T> fromDevice(Device &device, DeviceAddress address, size_t count) {
  std::vector<T> values(count);
  device.download(std::as_writable_bytes(std::span(values)), address);
  return values;
}

inline void expectError(const std::function<void()> &action, ErrorKind kind,
                        std::string_view words) {
  try {
    action();
    ADD_FAILURE() << "no error; expected: " << words;
  } catch (const Error &error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    EXPECT_NE(std::string_view(error.what()).find(words), words.npos)
        << error.what() << "\ndoes not say: " << words;
  }
}

} // namespace gemcut

#endif // GEMCUT_TEST_UNIT_RUNTIME_TESTSUPPORT_H
