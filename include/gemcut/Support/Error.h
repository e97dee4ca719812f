// The one exception type that Gemcut's libraries throw.

#ifndef GEMCUT_SUPPORT_ERROR_H
#define GEMCUT_SUPPORT_ERROR_H

#include <stdexcept>
#include <string>

namespace gemcut {

/// The values are the driver's exit statuses.
enum class ErrorKind { Fault = 1, BadInput = 2, NoDevice = 3 };

class Error : public std::runtime_error {
public:
  Error(ErrorKind kind, const std::string &message)
      : std::runtime_error(message), errorKind(kind) {}

  ErrorKind kind() const { return errorKind; }

private:
  ErrorKind errorKind;
};

} // namespace gemcut

#endif // GEMCUT_SUPPORT_ERROR_H
