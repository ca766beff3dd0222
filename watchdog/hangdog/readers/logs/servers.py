"""vLLM, SGLang, TensorRT-LLM, llama.cpp and others: start-up, readiness, their own watchdogs."""

from functools import partial

from hangdog.model.events import Values
from hangdog.readers.logs.rules import Rule

_LOADING = partial(Rule, "phase", name="loading weights", activity="loading")
_COMPILING = partial(Rule, "phase", name="running torch.compile", activity="compiling")
_KERNELS = partial(Rule, "phase", name="compiling kernels", activity="compiling")
_TUNING = partial(Rule, "phase", name="tuning kernels", activity="warm-up")
_CAPTURING = partial(Rule, "phase", name="capturing graphs", activity="warm-up")
_WARMING = partial(Rule, "phase", name="warming up", activity="warm-up")

# tqdm: "Title (note):  50%|███  | 2/4 [00:03<00:03,  1.5s/it]", or "50% Completed | 2/4 [...".
_BAR = (
    r"[^|]{0,120}?\d%(?: Completed ?|\|[^|]{0,400})\| {1,3}(?P<done>\d{1,9})/(?P<total>\d{1,9})"
    r"(?: \[[\d:]{1,12}<(?P<left>\d{1,4}(?::\d\d){1,2})?)?"
)


def _read_bar(values: Values) -> None:
    if left := values.pop("left", None):
        parts = reversed(str(left).split(":"))
        values["seconds_left"] = sum(int(part) * 60**place for place, part in enumerate(parts))
    if int(values["done"]) >= int(values["total"]):
        values["finished"] = 1


def _bar(phase: partial[Rule], *titles: str) -> Rule:
    return phase(titles, f"(?:{'|'.join(titles)}){_BAR}", _read_bar)


_PHASES = (
    _bar(
        _LOADING,
        "Loading safetensors",
        "Loading checkpoint shards",
        "Loading pt checkpoint shards",
        "Multi-thread loading",
        "Loading weights",
    ),
    _LOADING(
        ("Starting to load model", "Load weight begin", "loading model tensors", "loading model '"),
        r"Starting to load model \S{1,400}\.\.\.|Load weight begin\. avail mem"
        r"|: loading model tensors, this can take|load_model: loading model '",
    ),
    _LOADING(
        ("weights took", "Model loading took", "Load weight end", ": model loaded", "Model init t"),
        r"(?:Loading (?:model )?weights|Model loading) took \d|Load weight end\."
        r"|\w: model loaded\s{0,8}$|Model init total -- \d",
        finished=1,
    ),
    _COMPILING(
        ("for vLLM's torch.compile", "Dynamo bytecode transform time", "Compiling a graph for"),
        r"Using cache directory: \S{1,400} for vLLM's torch\.compile"
        r"|Dynamo bytecode transform time: \d|Compiling a graph for [^.]{1,80} takes \d",
    ),
    _COMPILING("torch.compile t", r"torch\.compile (?:takes|took) [\d.]{1,12} s", finished=1),
    _bar(_KERNELS, "DeepGEMM warmup", "DeepGemm warmup"),
    _KERNELS(
        ("Entering DeepGEMM JIT", "Try DeepGEMM JIT Compiling", "Loading JIT ops"),
        r"Entering DeepGEMM JIT Pre-Compile session\.|Try DeepGEMM JIT Compiling for <"
        r"|flashinfer\.jit: Loading JIT ops: \w",
    ),
    _KERNELS("Finished loading JIT ops", r"Finished loading JIT ops: \w", finished=1),
    _TUNING("Autotuning process starts", r"\[Autotuner\]:? Autotuning process starts"),
    _TUNING("Autotuning process ends", r"\[Autotuner\]:? Autotuning process ends", finished=1),
    _bar(
        _CAPTURING,
        "Capturing CUDA graph",
        "Capturing ACL graph",
        "Capturing batches",
        "Capturing num tokens",
        "Capturing prefill",
    ),
    _CAPTURING(
        ("graph begin.", "Capturing cudagraphs for", "Capturing the model for", "Creating CUDA gr"),
        r"Capture [\w -]{1,60} graph begin\.|Capturing cudagraphs for decoding\. This may"
        r"|Capturing the model for CUDA graphs\. This may|Creating CUDA graph instances for \d",
    ),
    _CAPTURING(
        ("graph end.", "Graph capturing finished", "Graph capturing took"),
        r"Capture [\w -]{1,60} graph end\.|Graph capturing (?:finished in|took) \d",
        finished=1,
    ),
    _bar(_WARMING, "Prompt warmup processing", "Decode warmup processing"),
    _WARMING("warming up the model with", r": warming up the model with an empty run"),
    _WARMING("init engine (profile", r"init engine \(profile, [^)]{1,60}\) took \d", finished=1),
)

_READY = (
    "Application startup complete",
    "Uvicorn running on",
    "The server is fired up",
    "Starting vLLM API server",
    "Starting vLLM server on",
    "server is listening on http",
    "Started HTTPService at",
    "Started GRPCInferenceService at",
    "Worker processes are launched",
)

RULES = (
    *_PHASES,
    # Older releases of llama.cpp say "HTTP server is listening, hostname" before they load.
    Rule("ready", _READY, "|".join(_READY)),
    Rule(
        "engine-waiting",
        "No available shared memory broadcast block",
        r"No available shared memory broadcast block found in (?P<seconds>\d{1,9}) second",
    ),
    Rule(
        "engine-timeout",
        "RPC call to ",
        r"TimeoutError: RPC call to (?P<call>\w{1,80}) timed out",
        server="vLLM",
    ),
    Rule(
        "engine-timeout",
        "Engine iteration timed out",
        r"Engine iteration timed out\. This should never happen",
        server="vLLM",
    ),
    Rule(
        "engine-timeout",
        "atchdog timeout (",
        r"[Ww]atchdog timeout \(self\.watchdog_timeout=(?P<seconds>[\d.]{1,12})"
        r"(?:, self\.soft=(?P<soft>True))?",
        server="SGLang",
    ),
    Rule(
        "engine-waiting",
        "couldn't get a response from detokenizer",
        r"Health check failed\. Server couldn't get a response from detokenizer for last "
        r"(?P<seconds>\d{1,9}) seconds",
    ),
    Rule(
        "engine-timeout",
        "Hang detected after",
        r"Hang detected after (?P<seconds>[\d.]{1,12}) seconds\.",
        server="TensorRT-LLM",
    ),
    Rule(
        "exit",
        "died unexpectedly",
        r"(?:Worker proc|Engine core proc(?:ess)?|RayWorkerProc) "
        r"(?P<name>(?:VllmWorker-|rank=)(?P<rank>\d{1,9})|\w{1,40}) "
        r"died unexpectedly(?: \(exit code: (?P<code>-?\d{1,3})\))?",
    ),
    Rule(
        "exit",
        "died, exit code: ",
        r"Worker (?P<name>\w{1,40}) pid (?P<pid>\d{1,9}) died, exit code: (?P<code>-?\d{1,3})",
    ),
    Rule(
        "exit",
        ("scheduler died during", "scheduler is dead"),
        r"Rank (?P<local_rank>\d{1,9}) scheduler (?:is dead\.|died during initialization "
        r"\(exit code: (?P<code>-?\d{1,3})\))",
    ),
    Rule(
        "exit",
        "crashed with exit code",
        r"Subprocess (?P<name>\S{1,60}) \(pid=(?P<pid>\d{1,9})\) crashed with exit code "
        r"(?P<code>-?\d{1,3})",
    ),
    Rule(
        "crash",
        ("hit an exception", "WorkerProc failed", "EngineCore failed", "EngineCore encountered a "),
        r"(?P<reason>(?:Scheduler|WorkerProc|TpModelWorkerClient) hit an exception"
        r"|WorkerProc failed(?: to start)?"
        r"|EngineCore (?:failed to start|encountered a fatal error))"
        r"(?:\.\s{0,8}$|: Traceback)",
    ),
)

SIGNS_OF_WORK = (
    Rule(
        "ready",
        (
            "generation throughput: ",
            "ecode batch",
            "refill batch",
            'HTTP/1.1" 200',
            "all slots are idle",
        ),
        r"generation throughput: (?!0\.0 )\d|(?:Decode|Prefill) batch[.,] "
        r"|\"POST \S{1,200} HTTP/1\.1\" 200"
        r"|update_slots: all slots are idle",
    ),
    Rule("ready", ("loss", "Loss"), r"\b[Ll]oss['\"]? ?[:=] ?-?\d"),
    Rule("ready", "Processed prompts", r"Processed prompts: {1,3}[1-9]"),
)
