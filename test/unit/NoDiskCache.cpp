// Keeps the tests away from the user's cache.
#include <cstdlib>

namespace {

[[maybe_unused]] const int ignored = setenv("OBLEA_CACHE_SIZE", "0", 1);

} // namespace
