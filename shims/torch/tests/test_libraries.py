"""Hugging Face's libraries, used as their own manuals say."""

from pathlib import Path
from typing import Any

import peft
import pytest
import safetensors.torch
import sentence_transformers
import torch
import transformers
from torch_polydev import report

from architectures import SIZES, WORDS, gpt2, llama, text
from support import on, run_python

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@on("wgpu")
@pytest.mark.parametrize(
    "options", [{}, {"bf16": True}, {"fp16": True}, {"use_cpu": True}], ids=str
)
def test_trainer_trains_and_resumes(
    device: torch.device, options: dict[str, Any], tmp_path: Path
) -> None:
    tokens = text()["input_ids"][0]
    data = [{"input_ids": tokens, "labels": tokens}] * 4

    def trainer(steps: int) -> Any:
        arguments = transformers.TrainingArguments(
            tmp_path,
            max_steps=steps,
            learning_rate=0.01,
            save_steps=3,
            report_to=[],
            disable_tqdm=True,
            **options,
        )
        return transformers.Trainer(gpt2(0.0), arguments, train_dataset=data, eval_dataset=data)

    first = trainer(3)
    before = first.evaluate()["eval_loss"]
    first.train()
    second = trainer(6)
    second.train(resume_from_checkpoint=True)
    assert second.evaluate()["eval_loss"] < first.evaluate()["eval_loss"] < before
    assert second.model.device == (torch.device("cpu") if "use_cpu" in options else device)
    assert report().fell_back == {}


@pytest.mark.parametrize("imports", ["transformers.trainer, torch_polydev", "torch_polydev"])
def test_a_model_loads_onto_the_device_whichever_is_imported_first(imports: str) -> None:
    script = f"""
        import sys, {imports}
        loaded = {{"transformers", "safetensors"}} & {{*sys.modules}}
        assert "transformers" in "{imports}" or not loaded
        from transformers import AutoModel, TrainingArguments
        for device_map in ("polydev", "auto"):
            model = AutoModel.from_pretrained("{MINILM}", device_map=device_map)
            assert {{it.device.type for it in model.parameters()}} == {{"polydev"}}, device_map
        assert TrainingArguments(bf16=True).device == model.device
    """
    run_python(script, POLYDEV_DEVICE="opencl")


@on("host", "wgpu")
def test_a_mixture_of_experts_trains(device: torch.device, backend: str) -> None:
    config = transformers.MixtralConfig(
        vocab_size=WORDS, num_key_value_heads=2, num_local_experts=4, **SIZES
    )
    model, batch = transformers.MixtralForCausalLM(config), text()

    def results(place: torch.device | str) -> Any:
        loss = model.to(place)(**{key: it.to(place) for key, it in batch.items()}).loss
        return loss, torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)

    torch.testing.assert_close(results("cpu"), results(device), check_device=False)
    assert backend == "host" or report().fell_back == {}


@on("wgpu")
def test_lora_is_trained_saved_and_loaded(device: torch.device, tmp_path: Path) -> None:
    llama(0.0).save_pretrained(tmp_path / "base")
    batch = {key: it.to(device) for key, it in text().items()}

    def base() -> Any:
        return transformers.AutoModelForCausalLM.from_pretrained(
            tmp_path / "base", device_map=device
        )

    model = peft.get_peft_model(base(), peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"]))
    before = model(**batch).loss
    before.backward()
    torch.optim.AdamW(model.parameters(), lr=0.01).step()
    model.save_pretrained(tmp_path / "lora")
    loaded = peft.PeftModel.from_pretrained(base(), tmp_path / "lora")
    assert loaded(**batch).loss == model(**batch).loss < before
    torch.testing.assert_close(loaded.merge_and_unload()(**batch).loss, model(**batch).loss)


@on("wgpu")
def test_sentence_transformers_choose_the_device(device: torch.device) -> None:
    sentences = ["A short one.", "This one is longer, so the other is padded."]
    model = sentence_transformers.SentenceTransformer(MINILM)
    embeddings = model.encode(sentences, convert_to_tensor=True)
    assert (embeddings.device, report().fell_back) == (device, {})
    expected = model.encode(sentences, convert_to_tensor=True, device="cpu")
    torch.testing.assert_close(embeddings.cpu(), expected)


@on("wgpu")
def test_safetensors_load_onto_the_device(device: torch.device, tmp_path: Path) -> None:
    values, file = torch.arange(6.0, device=device).view(3, 2), tmp_path / "a.safetensors"
    safetensors.torch.save_file({"a": values}, file)
    torch.testing.assert_close(safetensors.torch.load_file(file, "polydev"), {"a": values})
    with safetensors.safe_open(file, framework="pt", device=str(device)) as opened:
        torch.testing.assert_close(opened.get_slice("a")[1:], values[1:])
        assert opened.keys() == ["a"]
