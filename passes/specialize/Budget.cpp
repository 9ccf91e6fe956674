#include "passes/specialize/Budget.h"

namespace oblea::specializer {

bool Budget::checkLimits() {
  constexpr size_t nodeBytes = 256;
  auto exceeded = [&](size_t limit, const char *unit) {
    // A loop that is moved out of Grad is no longer differentiated.
    return rt::fail(
        ErrorCode::Limit,
        "this unrolls into more than " + std::to_string(limit) + unit +
            (mode.differentiating
                 ? "; take fewer steps in one call of Grad, or hold the data in tensors"
                 : "; move the loop or the large array out of the transformed function"));
  };
  if (mode.placeToClose)
    return rt::fail(ErrorCode::Limit, "a length has to be known");
  if (++steps > mostUnrolledSteps)
    return exceeded(mostUnrolledSteps, " steps");
  if (dag.size() + instructions > mostDagNodes)
    return exceeded(mostDagNodes, " operations");
  if (bytes + dag.size() * nodeBytes > mostSpecializerBytes)
    return exceeded(mostSpecializerBytes >> 20, " MiB");
  return rt::checkInterrupt();
}

} // namespace oblea::specializer
