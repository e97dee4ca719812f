"""Published weights, from an ONNX file and through the guide to deploying."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD
from huggingface_hub import hf_hub_download
from onnx.reference import ReferenceEvaluator
from PIL import Image

import gemcut
from gemcut._installation import program

ROOT = Path(__file__).parents[2]


def test_minilm_from_onnx_keeps_its_dynamic_axes():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    plan = gemcut.compile(path)
    reference = ReferenceEvaluator(
        onnx.version_converter.convert_version(onnx.load(path), 17)
    )
    for batch, length in (1, 8), (2, 5):
        ids = np.random.default_rng(batch).integers(1000, 20000, (batch, length))
        mask = np.ones_like(ids)
        mask[1:, 3:] = 0
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        found = plan.run(**inputs)["last_hidden_state"]
        np.testing.assert_allclose(found, reference.run(None, inputs)[0], atol=1e-4)


@pytest.mark.parametrize("text", [b"", b"not a model"])
def test_a_file_that_is_no_onnx_is_named(tmp_path, text):
    (tmp_path / "model.onnx").write_bytes(text)
    with pytest.raises(gemcut.BadInput, match=r"model\.onnx as ONNX"):
        gemcut.compile(tmp_path / "model.onnx")


def test_every_unknown_onnx_op_is_listed(tmp_path):
    x, a, b, c, y = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4])
        for name in "xabcy"
    )
    nodes = [
        onnx.helper.make_node("Frob", ["x"], ["a"], name="first", domain="own"),
        onnx.helper.make_node("Relu", ["a"], ["b"], name="second"),
        onnx.helper.make_node("Twist", ["b"], ["c"], name="third", domain="own"),
        onnx.helper.make_node("Frob", ["c"], ["y"], name="last", domain="own"),
    ]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "odd", [x], [y], value_info=[a, b, c]),
        opset_imports=[onnx.helper.make_opsetid(*x) for x in (("", 17), ("own", 1))],
    )
    onnx.save(model, tmp_path / "odd.onnx")
    with pytest.raises(gemcut.BadInput) as refusal:
        gemcut.compile(tmp_path / "odd.onnx")
    assert [
        line.split(" is unknown")[0] for line in str(refusal.value).splitlines()
    ] == [
        "first: 'onnx.Frob'",
        "third: 'onnx.Twist'",
        "last: 'onnx.Frob'",
    ]


def test_the_guide_deploys_a_resnet_that_classifies_as_pytorch_does(tmp_path):
    guide = (ROOT / "docs/guides/deploying.md").read_text()
    commands = "".join(
        re.findall(r"^```sh\n(.*?)^```", guide, re.DOTALL | re.MULTILINE)
    )
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    picture = Image.effect_mandelbrot((96, 96), (-2, -1.5, 1, 1.5), 40)
    picture.save(tmp_path / "photo.jpg")
    # The simulated HIP has its calls in a second library, and is slow to time.
    shims = f"""
        python() {{ {sys.executable} "$@"; }}
        gemcut() {{ {program()} "$@" --device sim; }}
        cc() {{ command cc "$@" {BUILD}/lib/libSimulatedHip.so -Wl,-rpath,$built; }}
        built={BUILD}/lib
        ROCM_PATH={BUILD}/test/hip/rocm6
    """
    script = shims + commands.replace("--photo", "--size 64 --photo")
    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True)

    assert "1000 elements compared: pass" in printed
    scores = np.load(tmp_path / "resnet/scores.npy")
    found = re.findall(r"^class +(\d+): *(\S+)", printed, re.MULTILINE)
    assert int(found[0][0]) == scores.argmax()
    np.testing.assert_allclose(
        [float(x) for _, x in found], np.sort(scores)[:-6:-1], atol=5e-3
    )
