#include "runtime/cuda/Device.h"

#include "runtime/cuda/Queue.h"
#include "runtime/system/Error.h"

#include <cstdlib>

namespace oblea::rt::cuda {
namespace {

constexpr int oldestCapability = 75;

/// Empty until the device is open.
constinit std::array<char, 256> openName{};
constinit int openCapability = 0;
constinit bool hasStartedDriver = false;
constinit bool isDriverLost = false;

bool checkCapability(int device, const std::string &name, const std::string &architecture) {
  int major = 0;
  int minor = 0;
  if (!driver.deviceGetAttribute(&major, Attribute::CapabilityMajor, device) ||
      !driver.deviceGetAttribute(&minor, Attribute::CapabilityMinor, device))
    return false;
  int capability = major * 10 + minor;
  std::string own = "sm_" + std::to_string(capability);
  if (capability < oldestCapability)
    return fail(ErrorCode::Device, "the " + name + " is too old: it is " + own +
                                       ", and Oblea needs sm_" + std::to_string(oldestCapability));
  if (!architecture.empty() &&
      capability < std::strtol(architecture.c_str() + architecture.find('_') + 1, nullptr, 10))
    return fail(ErrorCode::Device, "the " + name + " cannot run code for " + architecture +
                                       "; pass --gpu-arch=" + own);
  openCapability = capability;
  return true;
}

} // namespace

bool openDevice(const Settings &settings) {
  Lock lock(deviceMutex());
  int device = 0;
  decltype(openName) name{};
  if (!checkNotForked() || !loadDriver() || !driver.init(0))
    return false;
  hasStartedDriver = true;
  if (!driver.deviceGet(&device, 0) ||
      !driver.deviceGetName(name.data(), name.size() - 1, device) ||
      !checkCapability(device, name.data(), settings.architecture) ||
      (!openName[0] && !queue().open(device)))
    return false;
  queue().usesGraphs = settings.graphs;
  openName = name;
  return true;
}

void noteFork() { isDriverLost = hasStartedDriver; }

bool isForked() { return isDriverLost; }

bool checkNotForked() {
  return !isDriverLost ||
         fail(ErrorCode::Device,
              "this process was forked from one that had opened the GPU, and so cannot use it; "
              "start it anew instead, as Python's multiprocessing does with 'spawn'");
}

bool synchronize() {
  Lock lock(deviceMutex());
  // In a forked child, the work in flight is the parent's.
  return isDriverLost || !queue().isBusy() || onDevice([] { return queue().wait(); });
}

int deviceCapability() {
  Lock lock(deviceMutex());
  return openCapability;
}

std::string deviceName() {
  Lock lock(deviceMutex());
  return openName[0] ? openName.data() : "cpu";
}

} // namespace oblea::rt::cuda
