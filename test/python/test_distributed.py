"""Two processes train one model, each on half of the batch."""

import copy

import torch
import torch.distributed as distributed
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from gemcut.torch import record_reports

PROCESSES = 2


class Block(nn.Linear):
    def forward(self, x):
        return nn.functional.gelu(super().forward(x))


def replicated(model):
    # Each layer fills a bucket, so Dynamo cuts the graph.
    wrapped = DistributedDataParallel(model, bucket_cap_mb=1)
    return torch.compile(wrapped, backend="gemcut")


def sharded(model):
    mesh = init_device_mesh("cpu", (PROCESSES,))
    for block in model:
        block.compile(backend="gemcut")
        fully_shard(block, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def trained(model, inputs):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    for x in inputs:
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    return [getattr(x, "full_tensor", x.detach)() for x in model.parameters()]


def train(rank, meeting):
    distributed.init_process_group(
        "gloo", init_method=meeting, rank=rank, world_size=PROCESSES
    )
    torch.manual_seed(0)
    model = nn.Sequential(Block(512, 512), Block(512, 512))
    steps = torch.randn(2, 8, 512)
    expected = trained(copy.deepcopy(model), steps)
    for spread in replicated, sharded:
        torch.compiler.reset()
        with record_reports() as reports:
            found = trained(spread(copy.deepcopy(model)), steps[:, rank::PROCESSES])
        torch.testing.assert_close(found, expected)
        assert {x.graph for x in reports if x.taken} == {"forward", "backward"}
        assert not any(left.is_product for x in reports for left in x.left)
    distributed.destroy_process_group()


def test_ddp_and_fsdp_train_as_one_process_does(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train, ((tmp_path / "meeting").as_uri(),), PROCESSES)
