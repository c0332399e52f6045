"""Print ResNet-18 in the torch dialect. Its weights stay outside the IR, as named globals."""

import pi

model = pi.models.resnet18().eval()
images = pi.TensorSpec((1, 3, 224, 224), pi.float32)
print(pi.export(model, (images,), weights="external"))
