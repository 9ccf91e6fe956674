// RUN: oblea-opt %s --oblea-fuse > %t
// RUN: FileCheck %s < %t
// RUN: oblea-opt %s --oblea-fuse=elementwise=false | FileCheck %s --check-prefix=APART
// A fused DAG is left as it is.
// RUN: oblea-opt %t --oblea-fuse | diff - %t

!V = tensor<8xf32>

// CHECK-LABEL: oblea.dag @chain({{.*}}) fused {
// CHECK-NEXT:    oblea.kernel(%arg0) over [8]
// CHECK-NEXT:      %[[X:.*]] = oblea.load 0 at [1] + 0
// CHECK-NEXT:      %[[E:.*]] = oblea.map exp(%[[X]])
// CHECK-NEXT:      %[[Y:.*]] = oblea.map mul(%[[E]], %[[X]])
// CHECK-NEXT:      oblea.store %[[Y]] to 0 at [1]
// CHECK-NOT:     oblea.kernel
// APART-LABEL: oblea.dag @chain
// APART-COUNT-2: oblea.kernel
// APART-LABEL: oblea.dag @views
oblea.dag @chain(%x: !V argument 0) {
  %e = oblea.map exp(%x) : (!V) -> !V
  %y = oblea.map mul(%e, %x) : (!V, !V) -> !V
  oblea.output %y : !V
}

// Views and an input's strides become the address of one load.
// CHECK-LABEL: oblea.dag @views
// CHECK-NEXT:    oblea.kernel(%arg0) over [3]
// CHECK-NEXT:      oblea.load 0 at [-30] + 80
oblea.dag @views(%x: tensor<10xf32> argument 0 strides [10]) {
  %start = oblea.constant(1 : i64) : tensor<i64>
  %window = oblea.slice %x axis 0 from %start : (tensor<10xf32>, tensor<i64>) -> !V
  %part = oblea.stride %window axis 0 by -3 : (!V) -> tensor<3xf32>
  %y = oblea.map neg(%part) : (tensor<3xf32>) -> tensor<3xf32>
  oblea.output %y : tensor<3xf32>
}

// Nothing fuses across a routine.
// CHECK-LABEL: oblea.dag @routine
// CHECK-NEXT:    %[[E:.*]] = oblea.kernel(%arg0)
// CHECK:         %[[SUMS:.*]] = oblea.scan %[[E]]
// CHECK-NEXT:    oblea.kernel(%[[SUMS]])
oblea.dag @routine(%x: !V argument 0) {
  %e = oblea.map exp(%x) : (!V) -> !V
  %sums = oblea.scan %e axis 0 : (!V) -> !V
  %y = oblea.map log(%sums) : (!V) -> !V
  oblea.output %y : !V
}

// A quotient that is the same along the last axes does not depend on them.
// CHECK-LABEL: oblea.dag @regrouped
// CHECK:         over [12, 1024]
// CHECK:           oblea.index [1024, 0] + 0
oblea.dag @regrouped(%x: tensor<12x32x32xf32> argument 0, %by: tensor<3x1xf32> argument 1) {
  %rows = oblea.broadcast %by : (tensor<3x1xf32>) -> tensor<3x4096xf32>
  %wide = oblea.reshape %rows : (tensor<3x4096xf32>) -> tensor<12x32x32xf32>
  %y = oblea.map mul(%x, %wide) : (tensor<12x32x32xf32>, tensor<12x32x32xf32>) -> tensor<12x32x32xf32>
  oblea.output %y : tensor<12x32x32xf32>
}
