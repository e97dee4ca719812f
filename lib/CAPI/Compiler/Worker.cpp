#include "Worker.h"

#include "Boundary.h"
#include "Job.h"
#include "OwnThread.h"
#include "ThisLibrary.h"
#include "gemcut/Dialect/Gemcut/Weights.h"
#include "gemcut/Support/Bundle.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace gemcut::capi {
namespace {

/// The status, as one digit. It ends a reply, behind the answer or the message,
/// which may hold gigabytes of weights and so are not wrapped.
constexpr std::string_view replyKind = "gemcut reply 1";
constexpr const char *workerFlag = "--gemcut-worker";
/// Beyond its standard streams, so that nothing else can write into it.
constexpr int replyDescriptor = 3;

/// Damaged bytecode can ask for any amount of either.
constexpr rlim_t mostWorkerBytes = rlim_t{8} << 30, mostWorkerSeconds = 1800;
/// A model's weights are in its job, and need this much room beyond that.
constexpr rlim_t copiesOfWeights = 12;

[[noreturn]] void throwSystemError(int code) {
  throw std::system_error(code, std::generic_category(),
                          "cannot run the compiler's worker process");
}

void append(int descriptor, std::string_view bytes) {
  off_t end = lseek(descriptor, 0, SEEK_END);
  for (size_t at = 0; at < bytes.size();) {
    ssize_t count = pwrite(descriptor, &bytes[at], bytes.size() - at, end + at);
    if (count < 0 && errno != EINTR)
      throwSystemError(errno);
    at += std::max<ssize_t>(count, 0);
  }
}

std::string readAll(int descriptor) {
  std::string bytes(std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0), 0);
  for (size_t at = 0; at < bytes.size();) {
    ssize_t count = pread(descriptor, &bytes[at], bytes.size() - at, at);
    if (count == 0 || (count < 0 && errno != EINTR))
      throwSystemError(count == 0 ? EIO : errno);
    at += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

/// Unlike a pipe, it never blocks and never raises a signal.
class MemoryFile {
public:
  MemoryFile() {
    int created = memfd_create("gemcut", MFD_CLOEXEC);
    if (created < 0)
      throwSystemError(errno);
    // It must not have a number that the worker is given another file under.
    descriptor = fcntl(created, F_DUPFD_CLOEXEC, replyDescriptor + 1);
    int code = errno;
    close(created);
    if (descriptor < 0)
      throwSystemError(code);
  }
  MemoryFile(const MemoryFile &) = delete;
  ~MemoryFile() { close(descriptor); }

  int descriptor;
};

/// The host's, less the profilers and sanitizers that it has preloaded.
std::vector<char *> workerEnvironment() {
  std::vector<char *> variables;
  for (char **variable = environ; variable && *variable; ++variable)
    if (!std::string_view(*variable).starts_with("LD_PRELOAD="))
      variables.push_back(*variable);
  variables.push_back(nullptr);
  return variables;
}

pid_t startWorker(const MemoryFile &job, const MemoryFile &log,
                  const MemoryFile &reply) {
  std::vector<char *> environment = workerEnvironment();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, job.descriptor, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, log.descriptor, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log.descriptor, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, reply.descriptor, replyDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&files, replyDescriptor + 1);
  // Through the loader, since an installed library is seldom executable.
  const LibraryFacts &library = thisLibrary();
  std::array<const char *, 4> arguments = {library.loader.c_str(),
                                           library.path.c_str(), workerFlag};
  pid_t worker = 0;
  int code =
      posix_spawn(&worker, arguments[0], &files, nullptr,
                  const_cast<char **>(arguments.data()), environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (code != 0)
    throwSystemError(code);
  return worker;
}

/// Nothing if the host reaps children itself. The worker has ended either way.
std::optional<int> waitFor(pid_t worker) {
  int ending = 0;
  while (waitpid(worker, &ending, 0) < 0)
    if (errno != EINTR)
      return std::nullopt;
  return ending;
}

void lowerLimit(int resource, rlim_t most) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

/// For a worker that left no reply.
Failure failureOf(std::optional<int> ending, std::string_view log,
                  GemcutStatus statusOfCrash) {
  int signal = ending && WIFSIGNALED(*ending) ? WTERMSIG(*ending) : 0;
  std::string cause =
      concat(signal ? concat(" (", strsignal(signal), ")") : "",
             log.empty() ? "" : ": ", printable(trimSpace(log)));
  if (signal == SIGKILL || signal == SIGTERM || signal == SIGINT)
    return {GEMCUT_INTERNAL_ERROR,
            "the compiler's process was stopped" + cause};
  constexpr int loaderFailed = 127;
  if (ending && WIFEXITED(*ending) && WEXITSTATUS(*ending) == loaderFailed)
    return {GEMCUT_INTERNAL_ERROR,
            "the compiler's process did not start" + cause};
  return {statusOfCrash, "the compiler's process died on this input" + cause};
}

[[noreturn]] void serve() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  lowerLimit(RLIMIT_CORE, 0);
  lowerLimit(RLIMIT_CPU, mostWorkerSeconds);
  // LLVM is not built to be unwound.
  std::set_new_handler([] {
    std::fputs("out of memory", stderr);
    _exit(1);
  });
  std::string answer;
  GemcutStatus status = guard([&] {
    std::string job = readAll(STDIN_FILENO);
    if (!ir::mayNameWeightsFile(job))
      lowerLimit(RLIMIT_DATA, mostWorkerBytes + copiesOfWeights * job.size());
    onOwnThread([&] { answer = doJob(job); });
  });
  append(replyDescriptor,
         status == GEMCUT_OK ? std::string_view(answer) : gemcutLastError());
  append(replyDescriptor,
         packBundle(replyKind, {concat(static_cast<int>(status))}));
  _exit(0);
}

} // namespace

std::string doJobInWorker(std::string_view job, GemcutStatus statusOfCrash) {
  MemoryFile jobFile, log, replyFile;
  append(jobFile.descriptor, job);
  std::optional<int> ending = waitFor(startWorker(jobFile, log, replyFile));

  std::string reply = readAll(replyFile.descriptor);
  size_t end = reply.size() -
               std::min(reply.size(), packBundle(replyKind, {"0"}).size());
  std::optional<int64_t> status;
  try {
    status = parseInteger(
        unpackBundle(replyKind, std::string_view(reply).substr(end), 1)[0]);
  } catch (const Error &) {
    throw failureOf(ending, readAll(log.descriptor), statusOfCrash);
  }
  reply.resize(end);
  if (status != GEMCUT_OK)
    throw Failure(
        static_cast<GemcutStatus>(status.value_or(GEMCUT_INTERNAL_ERROR)),
        reply);
  return reply;
}

} // namespace gemcut::capi

int main(int argc, char **argv) {
  if (argc == 2 && std::strcmp(argv[1], gemcut::capi::workerFlag) == 0)
    gemcut::capi::serve();
  std::printf("This is Gemcut's library, version %s.\n", gemcutVersion());
}
