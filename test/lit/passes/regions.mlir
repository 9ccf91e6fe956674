// A node may have several results and regions. An op of no dialect stands for such a node here.
// RUN: oblea-opt %s --allow-unregistered-dialect --oblea-grad --oblea-autocast | FileCheck %s

!S = tensor<f32>

// The passes go into a region, and keep the node's results apart.
// CHECK-LABEL: oblea.dag @nested
// CHECK-NEXT:    %[[PAIR:.*]]:2 = "other.pair"(%arg0)
// CHECK-NEXT:    ^bb0(%[[INNER:.*]]: tensor<f32>):
// CHECK-NOT:       oblea.{{variable|gradient}}
// CHECK:           oblea.map cos(%[[INNER]])
// CHECK-NOT:       oblea.{{variable|gradient}}
// CHECK:           oblea.map exp(%{{.*}}) : (tensor<f16>)
// CHECK:           oblea.output %{{.*}}, %{{.*}} : tensor<f32>, tensor<f32>
// CHECK:         oblea.map sub(%[[PAIR]]#1, %[[PAIR]]#0)
oblea.dag @nested(%a: !S argument 0) {
  %pair:2 = "other.pair"(%a) ({
  ^bb0(%inner: !S):
    %x = oblea.variable 1 = %inner : !S
    %y = oblea.map sin(%x) : (!S) -> !S
    %g = oblea.gradient %y for(%x) : (!S, !S) -> !S
    %e = oblea.map exp(%g) {precision = #oblea.precision<float16 = ["exp"]>} : (!S) -> !S
    oblea.output %y, %e : !S, !S
  }) : (!S) -> (!S, !S)
  %y = oblea.map sub(%pair#1, %pair#0) : (!S, !S) -> !S
  oblea.output %y : !S
}
