#include "OwnThread.h"

#include <cfenv>
#include <exception>
#include <pthread.h>
#include <system_error>

namespace gemcut::capi {

void onOwnThread(const std::function<void()> &work) {
  struct Call {
    const std::function<void()> &work;
    std::exception_ptr error;
  } call = {work};
  auto run = [](void *data) -> void * {
    Call &call = *static_cast<Call *>(data);
    // A new thread inherits flush-to-zero, which the reference must not have.
    std::fesetenv(FE_DFL_ENV);
    try {
      call.work();
    } catch (const std::exception &) {
      call.error = std::current_exception();
    }
    return nullptr;
  };

  // std::thread cannot choose its stack.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{32} << 20);
  pthread_t thread;
  int code = pthread_create(&thread, &attributes, run, &call);
  pthread_attr_destroy(&attributes);
  if (code != 0)
    throw std::system_error(code, std::generic_category(),
                            "cannot start a thread");
  pthread_join(thread, nullptr);
  if (call.error)
    std::rethrow_exception(call.error);
}

} // namespace gemcut::capi
