"""`python -m torch_polydev`, on scripts that were written for CUDA."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from support import run_python


def run(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "torch_polydev", *arguments]
    variables = os.environ | {"POLYDEV_DEVICE": "wgpu"}
    return subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300
    )


def passes(folder: Path, script: str) -> None:
    (folder / "script.py").write_text(textwrap.dedent(script))
    ran = run(folder, "script.py")
    assert ran.returncode == 0, ran.stderr


def test_a_training_script_runs(tmp_path: Path) -> None:
    script = """
        import torch
        from torch import nn

        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        device = torch.device("cuda:0")
        torch.cuda.set_device(device)
        torch.cuda.manual_seed_all(0)
        torch.backends.cudnn.benchmark = True
        assert torch.cuda.get_device_name(0) and torch.cuda.get_device_properties("cuda").major == 8

        made = [
            torch.ones(2).cuda(), torch.ones(2).cuda(0, non_blocking=True),
            torch.ones(2).to(device),
            torch.tensor([1], device="cuda"), torch.zeros_like(torch.ones(2), device=device),
            torch.ones(2).new_full([1], 3, device="cuda:0"), torch.cuda.FloatTensor([1, 2]),
            torch.ones(2).type(torch.cuda.LongTensor), nn.Linear(2, 2, device="cuda").weight,
            torch.randn(2, device="cuda", generator=torch.Generator("cuda").manual_seed(1)),
        ]
        with torch.device("cuda"):
            made.append(torch.eye(2))
        assert all(it.is_cuda and it.device.type == "polydev" for it in made)
        assert not torch.ones(1).is_cuda and isinstance(torch.default_generator, torch.Generator)

        model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1)).cuda()
        optimizer, x = torch.optim.AdamW(model.parameters(), 0.01), torch.randn(16, 4).to("cuda")
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        losses = []
        for autocast, scaler in (
            (torch.autocast(device_type="cuda"), torch.amp.GradScaler("cuda", 128)),
            (torch.cuda.amp.autocast(), torch.cuda.amp.GradScaler(128)),
        ):
            with autocast, torch.cuda.stream(torch.cuda.Stream(device)), torch.cuda.device(0):
                output = model(x)
                assert output.dtype == torch.float16 and torch.is_autocast_enabled()
            losses.append(output.float().square().mean())
            scaler.scale(losses[-1]).backward()
            scaler.step(optimizer)
            scaler.update()
            assert scaler.get_scale() == 128
        end.record()
        torch.cuda.synchronize(device)
        assert losses[1] < losses[0] and start.elapsed_time(end) >= 0
        assert torch.cuda.max_memory_allocated() >= torch.cuda.memory_allocated(device) > 0

        torch.save(torch.ones(1), "saved.pt")
        assert torch.load("saved.pt", map_location="cuda").is_cuda
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            model(x)
        assert sum(it.device_time_total for it in profile.key_averages()) > 0

        @torch.jit._script.script
        def scripted(x):
            return x + torch.ones_like(x) + torch.zeros(1, device=x.device)
        assert torch.equal(scripted(x), x + 1)
        assert torch.equal(torch.compile(lambda t: t * 2)(x), x * 2)
    """
    passes(tmp_path, script)


def test_spawned_ranks_use_nccl_and_share_batch_statistics(tmp_path: Path) -> None:
    script = """
        import copy, os, torch, torch.distributed as dist
        import torch.distributed.nn  # Imported later, it keeps the group alive; see docs/torch.md.
        from torch import nn

        def work(rank):
            store = "file://" + os.path.abspath("store")
            dist.init_process_group("nccl", init_method=store, rank=rank, world_size=2)
            torch.manual_seed(0)
            whole, x = nn.Sequential(nn.Conv1d(2, 3, 1), nn.BatchNorm1d(3)), torch.randn(6, 2, 5)
            shared = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole)).cuda()
            parallel = nn.parallel.DistributedDataParallel(shared, device_ids=[0])
            (parallel(x.split([2, 4])[rank].cuda()).sin().sum() * 2).backward()
            whole(x).sin().sum().backward()
            results = [(m.state_dict(), [p.grad for p in m.parameters()]) for m in (shared, whole)]
            torch.testing.assert_close(*results, check_device=False, rtol=1e-4, atol=1e-4)
            dist.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)
    """
    passes(tmp_path, script)


def test_transformers_takes_it_for_cuda(tmp_path: Path) -> None:
    script = """
        import torch, transformers
        name = "sentence-transformers/all-MiniLM-L6-v2"
        loaded = transformers.AutoModel.from_pretrained(name, device_map="cuda")
        assert loaded.pooler.dense.bias.is_cuda
        config = transformers.GPT2Config(vocab_size=32, n_embd=8, n_layer=1, n_head=1)
        model, tokens = transformers.GPT2LMHeadModel(config).to("cuda"), torch.arange(8)
        arguments = transformers.TrainingArguments("out", max_steps=2, bf16=True, report_to=[])
        data = [{"input_ids": tokens, "labels": tokens}] * 2
        assert transformers.Trainer(model, arguments, train_dataset=data).train().training_loss > 0
        assert model.generate(tokens[None].cuda(), max_new_tokens=2).is_cuda
    """
    passes(tmp_path, script)


def test_a_script_gets_its_arguments_its_neighbours_and_its_exit_status(tmp_path: Path) -> None:
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/neighbour.py").write_text("STATUS = 3")
    (tmp_path / "tool/main.py").write_text(
        "import sys, neighbour; print(sys.argv); sys.exit(neighbour.STATUS)"
    )
    ran = run(tmp_path, "tool/main.py", "-m", "--help")
    assert (ran.returncode, ran.stdout) == (3, "['tool/main.py', '-m', '--help']\n")
    assert run(tmp_path / "tool", "-m", "main").returncode == 3
    assert "there is no file absent.py" in run(tmp_path, "absent.py").stderr


def test_a_plain_import_leaves_cuda_alone() -> None:
    script = """
        import torch
        def names():
            methods = torch.Tensor.cuda, torch.Tensor.to
            return *methods, torch.cuda.is_available, torch.ones, torch.Generator
        before = names()
        import torch_polydev
        assert names() == before and not torch.ones(1, device="polydev").is_cuda
    """
    run_python(script, POLYDEV_DEVICE="host")
