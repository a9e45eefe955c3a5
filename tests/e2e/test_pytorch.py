"""Real releases of PyTorch from PyPI, built, verified and trained on the CPU."""

import os
import shutil

import pytest

from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS
from tests.e2e.conftest import succeed

NEWEST = str(load_matrix(FRAMEWORKS["pytorch"]).releases[-1].version)
TRAIN = """
import torch, torchvision
torch.manual_seed(0)
model = torchvision.models.resnet18(num_classes=2)
images, labels = torch.randn(4, 3, 32, 32), torch.tensor([0, 1, 0, 1])
optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.003), []
for _ in range(8):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    losses.append(float(loss.detach().numpy()))
assert losses[-1] < losses[0] / 2, losses
print(torch.__version__)
"""


@pytest.mark.e2e
@pytest.mark.parametrize("version", ["1.4", "1.10", "1.13", "2.1", "2.6", NEWEST])
def test_a_release_verifies_and_trains(installed, tmp_path, version):
    made = installed(
        "create", tmp_path / "env", "--torch", version, "--with", "torchvision", "--json"
    )
    assert made.exit_code == 0, made.stdout + made.stderr
    assert made.json["report"]["verdict"] == "cpu-verified"
    assert succeed(tmp_path / "env/bin/python", "-c", TRAIN).stdout.startswith(f"{version}.")
    shutil.rmtree(tmp_path)


@pytest.mark.engine
def test_an_image_verifies_and_trains(installed, images_are_removed):
    tag, base = "envforge-test/torch:1.13", os.environ["TEST_BASE_IMAGE"]
    selection = ("--torch", "1.13", "--with", "torchvision", "--base-image", base, "--network=none")
    made = installed("create", *selection, "--image", tag, "--json")
    assert made.exit_code == 0, made.stdout + made.stderr
    assert made.json["report"]["verdict"] == "cpu-verified"
    assert (
        succeed("docker", "run", "--rm", "--network=none", tag, "python", "-c", TRAIN).stdout[:5]
        == "1.13."
    )
