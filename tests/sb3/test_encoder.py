import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch

from gym_protoobjects import FEATURES, ObjectForm
from protoobject_policies.encoder import SetEncoder

EGO = (*FEATURES, "vx", "vy", "dx", "dy", "player", "scenery")


def sets(count, columns):
    generator = torch.Generator().manual_seed(count)
    objects = 2 * torch.rand(count, 6, len(columns), generator=generator) - 1
    if columns == EGO:
        objects[..., -2:] = torch.tensor([[0, 1], [1, 0], [0, 0], [0, 1], [0, 0], [0, 0]])
    mask = (torch.rand(count, 6, generator=generator) < 0.6).to(torch.int8)
    mask[0] = 0
    return objects, mask


def test_it_needs_no_stable_baselines():
    code = "import sys, protoobject_policies.encoder; sys.exit('stable_baselines3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_egocentric_columns_equal_a_plain_reference():
    encoder = SetEncoder(ObjectForm(EGO, 6).space(), [5])
    weight, bias = (x.detach().numpy() for x in encoder.parameters())
    objects, mask = sets(20, EGO)
    for things, kept, got in zip(
        objects.numpy(), mask.numpy(), encoder(objects, mask).detach(), strict=True
    ):
        things = things[kept > 0]
        fine = things[:, [13, 14, 11, 12]] / [0.01, 0.01, 0.05, 0.05]
        sizes = 1 + np.log((things[:, 5:9] + 1) / 2) / 4
        inputs = np.hstack([things, sizes, np.sign(fine) * np.log1p(abs(fine))])
        codes = np.maximum(0, inputs @ weight.T + bias)
        moving, player = codes[things[:, -1] == 0], codes[things[:, -2] == 1]
        expected = [codes.max(0, initial=0), moving.sum(0) / max(1, len(moving)), player.sum(0)]
        np.testing.assert_allclose(got, np.concatenate(expected), atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("columns", [FEATURES, EGO], ids=len)
def test_it_exports_for_any_batch_size(columns, tmp_path):
    encoder, example = SetEncoder(ObjectForm(columns, 6).space()).eval(), sets(3, columns)
    shapes = [{0: torch.export.Dim("batch")}] * 2
    torch.onnx.export(encoder, example, tmp_path / "a.onnx", dynamic_shapes=shapes, verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    copies = [
        torch.export.export(encoder, example, dynamic_shapes=shapes).module(),
        lambda x, y: torch.tensor(session.run(None, {"objects": x.numpy(), "mask": y.numpy()})[0]),
    ]
    for count in (1, 2, 17):
        for copy in copies:
            torch.testing.assert_close(copy(*sets(count, columns)), encoder(*sets(count, columns)))
