"""A new user's first program. Given a device, it also makes that device's plugin throw."""

import sys

import plait
from plait import nn


def make_model():
    return nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))


inputs = plait.linspace(-1, 1, 1 << 16).reshape(-1, 1)
targets = inputs * inputs - inputs.sin()

plait.manual_seed(0)
model = make_model()
optimizer = plait.optim.Adam(model.parameters(), lr=0.05)
for _ in range(200):
    batch = plait.randint(len(inputs), (64,))
    optimizer.zero_grad()
    nn.functional.mse_loss(model(inputs[batch]), targets[batch]).backward()
    optimizer.step()
plait.save(model.state_dict(), "model.npz")
loaded = make_model()
loaded.load_state_dict(plait.load("model.npz"))
print("loss", nn.functional.mse_loss(loaded(inputs), targets).item())

try:
    inputs + plait.ones(3, 1)
except plait.ShapeError:
    print("caught ShapeError")
try:
    if len(sys.argv) > 1:
        plait.eval(plait.empty(1 << 42, device=sys.argv[1]))
except plait.StorageError as error:
    print("caught StorageError:", error)
