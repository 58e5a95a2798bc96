"""The real weights. With no copy and no network, the test skips and says so."""

import pytest
import torch
from torch.testing import assert_close

from lessons_lib.decoding import generate
from lessons_lib.pretrained import (
    SMOLLM2,
    NotDownloadedError,
    fetch,
    load_decoder,
    load_published_tokenizer,
)

transformers = pytest.importorskip("transformers")


def test_smollm2_reads_scores_and_answers_as_in_transformers():
    try:
        folder = fetch(SMOLLM2)
    except NotDownloadedError as error:
        pytest.skip(str(error).splitlines()[0])
    model, tokenizer = load_decoder(SMOLLM2), load_published_tokenizer(SMOLLM2)
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    prompt, ids = tokenizer.chat(messages), torch.tensor([tokenizer.encode("球队 won, 12 to 3.")])
    their_tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert (
        prompt
        == their_tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
    )

    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        assert_close(
            model(ids).log_softmax(-1), theirs(ids).logits.log_softmax(-1), atol=1e-3, rtol=0
        )
    (answer,) = generate(model, [prompt], max_new_tokens=12, stop_ids=tokenizer.stop_ids)
    assert "Paris" in tokenizer.decode(answer) and len(answer) < 12
