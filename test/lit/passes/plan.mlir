// RUN: oblea-opt %s --oblea-fuse --oblea-plan > %t
// RUN: FileCheck %s < %t
// A planned DAG is left as it is.
// RUN: oblea-opt %t --oblea-plan | diff - %t

!V = tensor<16xf32>

// A place in the arena is used again, by a step that comes after its last reader.
// CHECK-LABEL: oblea.dag @chain
// CHECK:         oblea.scan {{.*}}buffers = [2, 3], bytes = 128, after = [0, 1]>
// CHECK:       buffers [
// CHECK-NEXT:    argument 0 bytes 64,
// CHECK-NEXT:    arena 0 bytes 64,
// CHECK-NEXT:    arena 256 bytes 64,
// CHECK-NEXT:    arena 0 bytes 64,
// CHECK-NEXT:    result 0 bytes 64
// CHECK-NEXT:  ] plan<arena = 512, first_commit = 4, outputs = [4]>
oblea.dag @chain(%x: !V argument 0) {
  %a = oblea.scan %x axis 0 : (!V) -> !V
  %b = oblea.scan %a axis 0 : (!V) -> !V
  %c = oblea.scan %b axis 0 : (!V) -> !V
  %y = oblea.scan %c axis 0 : (!V) -> !V
  oblea.output %y : !V
}

// Independent steps get streams of their own.
// CHECK-LABEL: oblea.dag @branches
// CHECK:         oblea.scan {{.*}} reverse {{.*}} bytes = 128, stream = 1>
// CHECK-NEXT:    oblea.concat {{.*}} after = [0, 1], events = [1]>
oblea.dag @branches(%x: !V argument 0) {
  %a = oblea.scan %x axis 0 : (!V) -> !V
  %b = oblea.scan %x axis 0 reverse : (!V) -> !V
  %y = oblea.concat axis 0 (%a, %b) : (!V, !V) -> tensor<32xf32>
  oblea.output %y : tensor<32xf32>
}

// An update runs in place, after the checks.
// CHECK-LABEL: oblea.dag @update
// CHECK-NEXT:    oblea.check
// CHECK-NEXT:    oblea.kernel{{.*}} overwritable = [0, 1], {{.*}} after = [0]>
// CHECK-NOT:     oblea.copy
// CHECK:       plan<arena = 0, first_commit = 1>
oblea.dag @update(%x: !V argument 0, %bad: tensor<i1> argument 1) {
  %y = oblea.map neg(%x) : (!V) -> !V
  oblea.commit %y to argument 0 : !V
  oblea.check %bad "ASSERT" ["no"] : tensor<i1>
  oblea.output
}

// It must not run in place if it reads other positions than it writes.
// CHECK-LABEL: oblea.dag @reverse
// CHECK-NOT:     overwritable
// CHECK:         oblea.copy
// CHECK:       plan<arena = 256, first_commit = 1>
oblea.dag @reverse(%x: !V argument 0) {
  %y = oblea.stride %x axis 0 by -1 : (!V) -> !V
  oblea.commit %y to argument 0 : !V
  oblea.output
}
