// The GPU that a process uses. Like the driver, it is never closed: work may be in flight, and
// tensors may be released, until the process ends.
#pragma once

#include <string>

namespace oblea::rt::cuda {

struct Settings {
  /// What the PTX is written for, such as `sm_75`; or empty, if that suits the device.
  std::string architecture;
  /// Else kernels are launched one by one, on streams.
  bool graphs = true;
};

/// Takes the driver's first device. It must succeed before a plan for a GPU is replayed.
bool openDevice(const Settings &settings);

/// Call this in a forked child. The driver does not survive a fork, so it is never called again.
void noteFork();
/// Whether this is a child whose parent had started the driver.
bool isForked();
/// Fails with `Device` in such a child.
bool checkNotForked();

/// Waits for the work in flight, if there is any, and fails if that has.
bool synchronize();

/// As in `sm_90`; 0 while no device is open.
int deviceCapability();

/// `cpu` while no device is open.
std::string deviceName();

} // namespace oblea::rt::cuda
