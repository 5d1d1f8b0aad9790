"""Two ranks on loopback, through Gloo. Run as a script, this file is one rank."""

import copy
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, it keeps the group alive; see docs/torch.md.
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from support import on


def collectives(rank: int) -> None:
    def mine() -> torch.Tensor:
        return torch.ones(2, device="polydev") * (rank + 1)

    def blank(length: int = 2) -> torch.Tensor:
        return torch.zeros(length, device="polydev")

    dist.all_reduce(summed := mine())
    assert (summed * 2).tolist() == [6, 6]
    future = dist.all_reduce(mine(), dist.ReduceOp.MAX, async_op=True).get_future()
    assert (future.wait()[0] + blank()).tolist() == [2, 2]
    dist.broadcast((strided := blank(4) + rank)[::2], 1)
    assert strided.tolist() == [1, rank, 1, rank]
    dist.reduce(reduced := mine(), 0)
    assert rank != 0 or reduced.tolist() == [3, 3]
    dist.all_gather(parts := [blank(), blank()], mine())
    assert torch.cat(parts).tolist() == [1, 1, 2, 2]
    dist.all_gather_into_tensor(gathered := blank(4), mine())
    assert gathered.tolist() == [1, 1, 2, 2]
    dist.reduce_scatter_tensor(share := blank(), gathered)
    assert share.tolist() == [2 * (rank + 1)] * 2
    dist.scatter(share, parts if rank == 0 else None, 0)
    dist.gather(share * 5, parts if rank == 0 else None, 0)
    assert rank != 0 or torch.cat(parts).tolist() == [5, 5, 10, 10]
    dist.all_to_all_single(share, mine())
    assert share.tolist() == [1, 2]
    for work in [dist.isend(mine(), 1 - rank), dist.irecv(share, 1 - rank)]:
        assert work is not None
        work.wait()
    assert share.tolist() == [2 - rank] * 2
    dist.all_gather_object(ranks := [-1, -1], rank)
    assert ranks == [0, 1]
    dist.barrier()


def unwaited(rank: int) -> None:
    held, dropped, overwritten = (torch.full((2,), rank + 1.0, device="polydev") for _ in range(3))
    work = dist.all_reduce(held, async_op=True)
    dist.all_reduce(dropped, async_op=True)
    late = dist.all_reduce(overwritten, async_op=True)
    dist.barrier()
    assert (held.tolist(), (dropped * 2).tolist()) == ([3, 3], [6, 6])
    overwritten.fill_(9)
    assert work is not None
    assert late is not None
    late.wait()
    assert overwritten.tolist() == [9, 9]

    received = torch.zeros(2, device="polydev")
    receiving = dist.irecv(received, 1 - rank)
    dist.send(held + rank, 1 - rank)
    dist.barrier()
    assert receiving is not None
    assert received.tolist() == [4 - rank] * 2
    assert received.add_(1).tolist() == [5 - rank] * 2
    del receiving
    assert received.tolist() == [5 - rank] * 2


def fit(model: nn.Module, batches: torch.Tensor) -> list[torch.Tensor]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for batch in batches:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return [parameter.cpu() for parameter in model.parameters()]


def data_parallel(rank: int) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(36, 3))
    batches = torch.randn(4, 6, 2, 5, 5)
    expected = fit(copy.deepcopy(model), batches)
    for views in (False, True):
        replica = copy.deepcopy(model).to("polydev")
        if rank == 1:
            nn.init.zeros_(next(replica.parameters()))
        wrapped = DistributedDataParallel(
            replica, gradient_as_bucket_view=views, find_unused_parameters=views
        )
        torch.testing.assert_close(fit(wrapped, batches[:, rank::2].to("polydev")), expected)


@on("opencl", "wgpu")
def test_collectives_work_and_two_ranks_train_as_one_process(
    device: torch.device, backend: str, tmp_path: Path
) -> None:
    variables = os.environ | {
        "POLYDEV_DEVICE": backend,
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
    }
    commands = [
        [sys.executable, __file__, str(rank), (tmp_path / "store").as_uri()] for rank in range(2)
    ]
    ranks = [subprocess.Popen(command, env=variables) for command in commands]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


if __name__ == "__main__":
    dist.init_process_group(
        "gloo", sys.argv[2], timedelta(minutes=2), world_size=2, rank=int(sys.argv[1])
    )
    collectives(dist.get_rank())
    unwaited(dist.get_rank())
    data_parallel(dist.get_rank())
    dist.destroy_process_group()
