// Where C++'s exceptions and C's statuses meet, for both libraries.

#ifndef GEMCUT_LIB_CAPI_BOUNDARY_H
#define GEMCUT_LIB_CAPI_BOUNDARY_H

#include "gemcut-c/runtime.h"
#include "gemcut/Runtime/Device.h"
#include "gemcut/Support/Text.h"

#include <new>
#include <system_error>

/// Sets gemcutLastError, which libgemcut-runtime.so keeps for both libraries,
/// and returns `status`.
extern "C" GemcutStatus gemcutPrivateFail(GemcutStatus status,
                                          const char *message) noexcept;

namespace gemcut::capi {

/// For the statuses that an Error cannot have.
class Failure : public std::runtime_error {
public:
  Failure(GemcutStatus status, const std::string &message)
      : std::runtime_error(message), status(status) {}

  const GemcutStatus status;
};

/// The body of each function that returns a status.
template <typename Body>
GemcutStatus guard(const Body &body) {
  try {
    body();
    return GEMCUT_OK;
  } catch (const Error &error) {
    return gemcutPrivateFail(static_cast<GemcutStatus>(error.kind()),
                             error.what());
  } catch (const Failure &failure) {
    return gemcutPrivateFail(failure.status, failure.what());
  } catch (const std::bad_alloc &) {
    return gemcutPrivateFail(GEMCUT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::system_error &error) {
    bool isShortage =
        error.code() == std::errc::resource_unavailable_try_again ||
        error.code() == std::errc::not_enough_memory;
    return gemcutPrivateFail(isShortage ? GEMCUT_OUT_OF_MEMORY
                                        : GEMCUT_INTERNAL_ERROR,
                             error.what());
  } catch (const std::exception &error) {
    return gemcutPrivateFail(GEMCUT_INTERNAL_ERROR, error.what());
  }
}

/// The opposite of `guard`.
inline void rethrow(GemcutStatus status) {
  if (status != GEMCUT_OK)
    throw Failure(status, gemcutLastError());
}

/// `name` is the parameter's.
template <typename T>
T *nonNull(T *pointer, const char *name) {
  if (!pointer)
    throwBadInput("`", name, "` is null");
  return pointer;
}

/// As `guard`, for a body that returns the call's result.
template <typename Result, typename Body>
GemcutStatus produce(Result *result, const Body &body) {
  return guard([&] {
    *nonNull(result, "result") = {};
    *result = body();
  });
}

inline std::string_view bytesAt(const void *data, size_t size) {
  return size ? std::string_view(
                    static_cast<const char *>(nonNull(data, "data")), size)
              : "";
}

inline std::span<void *const> buffersAt(void *const *buffers, size_t count) {
  return {count ? nonNull(buffers, "buffers") : buffers, count};
}

inline std::span<const int64_t> sizesAt(const int64_t *sizes, size_t count) {
  return {count ? nonNull(sizes, "sizes") : sizes, count};
}

inline Device::Kind kindOf(GemcutPlatform platform) {
  switch (platform) {
  case GEMCUT_PLATFORM_SIMULATOR:
    return Device::Kind::Simulator;
  case GEMCUT_PLATFORM_HIP:
    return Device::Kind::Hip;
  case GEMCUT_PLATFORM_CUDA:
    return Device::Kind::Cuda;
  }
  throwBadInput("there is no platform ", static_cast<int>(platform));
}

} // namespace gemcut::capi

#endif // GEMCUT_LIB_CAPI_BOUNDARY_H
