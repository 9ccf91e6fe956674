include "mlir-dialects/HostOps.td"
include "mlir-dialects/DagOps.td"
include "mlir-dialects/KernelOps.td"
