// What the functions on tensors share.
#pragma once

#include "bindings/c/Api.h"
#include "runtime/tensor/Tensor.h"

namespace oblea::api {

bool isTensor(const oblea_object *object);
/// Fails with null.
rt::Tensor *asTensor(const oblea_object *object);
bool checkWholeStrides(const rt::Tensor &tensor);
/// All but `data` and the device.
oblea_tensor layoutOf(const rt::Tensor &tensor);
/// As `oblea_tensor_map` does.
bool map(const rt::Tensor &tensor, oblea_tensor &view);

} // namespace oblea::api
