#include "base/shared_library.h"

#include <dlfcn.h>

namespace hone {

// Global, as a linked library is: Open MPI's plug-ins count on that, and LD_PRELOAD keeps working.
SharedLibrary::SharedLibrary(const std::string& file) : file_(file) {
  if (dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  const std::string cause = dlerror();
  const char* advice = cause.find("failed to map") != std::string::npos
                           ? "memory may be short"
                           : "install it, or put its folder in LD_LIBRARY_PATH";
  throw MissingLibrary(file + " cannot be loaded; " + advice + " (" + cause + ")",
                       std::source_location::current());
}

void* SharedLibrary::Find(const char* symbol) const {
  if (void* address = dlsym(RTLD_DEFAULT, symbol)) return address;
  throw MissingLibrary(file_ + " lacks " + symbol + ", so it is too old for this build",
                       std::source_location::current());
}

}  // namespace hone
