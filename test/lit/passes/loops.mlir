// RUN: oblea-opt %s --oblea-grad | FileCheck %s --check-prefix=GRAD
// RUN: oblea-opt %s --oblea-grad --oblea-fuse --oblea-plan | FileCheck %s --check-prefix=PLAN

!S = tensor<f32>
!V = tensor<8xf32>
!B = tensor<i1>
!I = tensor<i64>

// The loop records what a second one, going backwards, needs. On scalars both are native.
// GRAD-LABEL: oblea.dag @slope
// GRAD:         %[[FORWARD:.*]]:2 = oblea.repeat
// GRAD-NEXT:    ^bb0(%[[NOW:.*]]: tensor<f32>, %[[TAPE:.*]]: tensor<f64>,
// GRAD:           oblea.push %[[TAPE]], %[[NOW]] :
// GRAD:         oblea.repeat %{{.*}} (%[[FORWARD]]#1,
// GRAD:           %[[REST:.*]], %[[SAVED:.*]] = oblea.pop
// GRAD:           oblea.map cos(%[[SAVED]])
// PLAN-LABEL: oblea.dag @slope
// PLAN-COUNT-2: oblea.repeat native
oblea.dag @slope(%a: !S argument 0, %least: !S argument 1, %go: !B argument 2) {
  %x = oblea.variable 1 = %a : !S
  %y = oblea.repeat %go (%x, %least) : (!B, !S, !S) -> !S {
  ^bb0(%now: !S, %limit: !S):
    %next = oblea.map sin(%now) : (!S) -> !S
    %again = oblea.map lt(%limit, %next) : (!S, !S) -> !B
    oblea.output %again, %next : !B, !S
  }
  %g = oblea.gradient %y for(%x) : (!S, !S) -> !S
  oblea.output %g : !S
}

// A loop that no variable reaches records nothing.
// GRAD-LABEL: oblea.dag @constant
// GRAD-NOT:     oblea.push
// GRAD:         oblea.repeat
// GRAD-NOT:     oblea.{{push|repeat}}
oblea.dag @constant(%a: !S argument 0, %b: !S argument 1, %go: !B argument 2) {
  %x = oblea.variable 1 = %a : !S
  %y = oblea.repeat %go (%b, %a) : (!B, !S, !S) -> !S {
  ^bb0(%now: !S, %limit: !S):
    %next = oblea.map sin(%now) : (!S) -> !S
    %again = oblea.map lt(%limit, %next) : (!S, !S) -> !B
    oblea.output %again, %next : !B, !S
  }
  %z = oblea.map mul(%x, %y) : (!S, !S) -> !S
  %g = oblea.gradient %z for(%x) : (!S, !S) -> !S
  oblea.output %g : !S
}

// The loop goes on while any item is in it, and the others keep their values. Its body is planned.
// GRAD-LABEL: oblea.dag @ragged
// GRAD:         oblea.repeat
// GRAD-NEXT:    ^bb0(%[[ACTIVE:.*]]: tensor<8xi1>, %[[NOW:.*]]: tensor<8xf32>,
// GRAD:           %[[NEXT:.*]] = oblea.map sin(%[[NOW]])
// GRAD-DAG:       oblea.map select(%[[ACTIVE]], %[[NEXT]], %[[NOW]])
// GRAD-DAG:       oblea.reduce max
// PLAN-LABEL: oblea.dag @ragged
// PLAN:         oblea.repeat %
// PLAN:           oblea.kernel
// PLAN:         } {buffers = {{.*}}, plan =
oblea.dag @ragged(%items: !V argument 0, %least: !S argument 1, %go: !B argument 2) {
  %x = oblea.variable 1 = %least : !S
  %y = oblea.repeat %go (%x, %least) : (!B, !S, !S) -> !S {
  ^bb0(%now: !S, %limit: !S):
    %next = oblea.map sin(%now) : (!S) -> !S
    %again = oblea.map lt(%limit, %next) : (!S, !S) -> !B
    oblea.output %again, %next : !B, !S
  }
  %all = oblea.batch (%y) for %x in %items : (!S, !V, !S) -> !V
  oblea.output %all : !V
}

// A small write stays a step, which works in place. A large one fuses.
// PLAN-LABEL: oblea.dag @writes
// PLAN-COUNT-1: oblea.update %{{.*}} -> tensor<4096xf32>
// PLAN-NOT:     oblea.update
oblea.dag @writes(%long: tensor<4096xf32> argument 0, %short: tensor<16xf32> argument 1,
                  %part: !V argument 2, %at: !I argument 3) {
  %a = oblea.update %long with %part at (%at) : (tensor<4096xf32>, !V, !I) -> tensor<4096xf32>
  %b = oblea.update %short with %part at (%at) : (tensor<16xf32>, !V, !I) -> tensor<16xf32>
  oblea.output %a, %b : tensor<4096xf32>, tensor<16xf32>
}

// Beside work on a whole tensor, one of its elements is written in place, unless it is short.
// PLAN-LABEL: oblea.dag @elements
// PLAN:         oblea.update {{.*}} -> tensor<512xf32>
// PLAN-NOT:     oblea.update
oblea.dag @elements(%long: tensor<512xf32> argument 0, %short: !V argument 1, %at: !I argument 2,
                    %go: !B argument 3) {
  %y:2 = oblea.repeat %go (%long, %short, %at)
      : (!B, tensor<512xf32>, !V, !I) -> (tensor<512xf32>, !V) {
  ^bb0(%a: tensor<512xf32>, %b: !V, %i: !I):
    %sum = oblea.reduce sum %a axes 0 to 1 : (tensor<512xf32>) -> tensor<1xf32>
    %c = oblea.update %a with %sum at (%i) : (tensor<512xf32>, tensor<1xf32>, !I) -> tensor<512xf32>
    %d = oblea.update %b with %sum at (%i) : (!V, tensor<1xf32>, !I) -> !V
    %total = oblea.reshape %sum : (tensor<1xf32>) -> !S
    %again = oblea.map eq(%total, %total) : (!S, !S) -> !B
    oblea.output %again, %c, %d : !B, tensor<512xf32>, !V
  }
  oblea.output %y#0, %y#1 : tensor<512xf32>, !V
}
