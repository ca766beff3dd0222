"""llama.cpp's real server, on a model of random weights that is made on the spot."""

import contextlib
import os
import subprocess

import gguf
import numpy as np

from tests.sidecar.support import answers, free_port
from tests.support import build, require, running, wait_until

WIDTH, HIDDEN, LAYERS, HEADS = 64, 128, 2, 4
CONTROLS = [b"<unk>", b"<s>", b"</s>"]
BYTES = [b"<0x%02X>" % byte for byte in range(256)]
LETTERS = [bytes([letter]) for letter in range(ord("a"), ord("z") + 1)]


def write_model(path):
    tokens, kind = CONTROLS + BYTES + LETTERS, gguf.TokenType
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([kind.CONTROL] * 3 + [kind.BYTE] * 256 + [kind.NORMAL] * len(LETTERS))

    shapes = {
        "token_embd": (len(tokens), WIDTH),
        "output": (len(tokens), WIDTH),
        "output_norm": WIDTH,
    }
    layer = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (WIDTH, WIDTH))
    layer |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
    layer |= {"attn_norm": WIDTH, "ffn_norm": WIDTH}
    shapes |= {f"blk.{n}.{name}": shape for n in range(LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = random.standard_normal(shape, np.float32)
        if name == "output":
            weights[: -len(LETTERS)] = 0  # so that it emits letters, and never ends early
        writer.add_tensor(f"{name}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def command(folder, port, *options):
    model = folder / "model.gguf"
    if not model.exists():
        write_model(model)
    program = require("llama/bin/llama-server")
    return [program, "-m", model, "--host", "127.0.0.1", "--port", port, "--threads", 1, *options]


@contextlib.contextmanager
def server(folder, options=("--metrics",), **how):
    """Once it answers. It has its `port`, and hangs in a request while `hang_file` exists."""
    port, hang_file = free_port(), folder / "hang"
    hook = build("servers/hang_llama.c", "-shared", "-fPIC", "-ldl")
    environment = {**os.environ, "LD_PRELOAD": str(hook), "HANG_FILE": str(hang_file)}
    how = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": environment, **how}
    with running(*command(folder, port, *options), ready=None, **how) as process:
        process.port, process.hang_file = port, hang_file
        wait_until(lambda: answers(port), "llama-server", 60)
        yield process
