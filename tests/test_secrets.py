import shlex

import pytest

from hangdog.secrets import mask_command, mask_text

SECRET = "Zq8vN3xW5tR7yU1iO9pA"


@pytest.mark.parametrize(
    "line",
    [
        "serve --api-key {}",
        "serve --api-key first {} --port 80",
        "serve --api_key={}",
        "serve --hf-token {}",
        "serve --apiKey {}",
        "serve --key {}",
        "serve -password {}",
        "serve --db.password={}",
        "serve --client-secret {}",
        "serve --admin-pass {}",
        "env HF_TOKEN={} serve",
        "env AWS_SECRET_ACCESS_KEY={} serve",
        "env PGPASSWORD={} psql",
        "train wandb.key={}",
        "java -Dtrust.storePassword={}",
        "serve --db postgres://user:{}@host/db",
        "serve --cache redis://:{}@host",
        "serve --db postgres://user:a@{}/x@host/db",
        "git clone https://{}@example.com/repo",
        "fetch https://example.com/m?a=1&token={}&b=2",
        "fetch https://example.com/m?X-Amz-Signature={}",
        "curl -H 'Authorization: Bearer {}'",
        "curl -H 'Authorization: Basic {}'",
        "curl -H 'X-Api-Key: {}'",
        """serve --config '{{"api_key": "two {}", "port": 80}}'""",
        "sh -c 'serve --token {} --port 80'",
        "redis-server --requirepass {0} --masterauth {0}",
        "serve --encryptionKey {0} --token-value {0} --api-tokens {0} --oauth2-bearer {0}",
        "env OPENAI_KEY_2={0} HF_TOKEN_READ={0} serve",
        "serve user:{}@tcp(host:3306)/db",
        "java jdbc:oracle:thin:scott/{}@host:1521",
        "fetch https://example.com/m?code={0}&Signature={0}",
        """python -c 'os.environ["HF_TOKEN"]="{}"'""",
        "sh -c 'serve --password=a&{}'",
        "sh -c 'cd /; mysql -uroot -p{} db'",
        "sh -c 'curl -s -u me:{} http://host'",
        "wandb login {}",
        "login hf_{}",
        "login sk-proj-{}",
        "notify https://hooks.slack.com/services/T0/B0/{}",
    ],
)
def test_a_secret_is_masked_in_arguments_and_in_text(line):
    line = line.format(SECRET)
    masked = mask_command(shlex.split(line))
    assert SECRET not in " ".join(masked)
    assert masked[0] == line.split()[0]
    assert SECRET not in mask_text(line)
    assert mask_text(mask_text(line)) == mask_text(line)


@pytest.mark.parametrize(
    "line",
    [
        "mysql -p{}",
        "sudo sshpass -p {} ssh",
        "curl -u me:{}",
        "curl -sSu me:{}",
        "sh -c 'curl -sSu me:{} x'",
        "launch --env HF_TOKEN {}",
        "serve --password '-{} x'",
    ],
)
def test_a_secret_is_masked_where_only_its_place_tells(line):
    assert SECRET not in " ".join(mask_command(shlex.split(line.format(SECRET))))


@pytest.mark.parametrize(
    "line",
    [
        "vllm serve org/model --max-num-batched-tokens 8192 --tokenizer org/model --port 8000",
        "serve --max_tokens=5 --ssl-keyfile key.pem --bypass cache -p 80",
        "torchrun --rdzv-endpoint=http://host:29400/path train.py",
        "serve --eos-token-id 2 --exit-code=3 --token-budget 9 && curl -s http://host",
        "Namespace(api_key=None, max_tokens=16)",
        "c10::DispatchKey::Autograd in torch::jit::Token::kind, task-scheduler-running",
        "Avg prompt throughput: 12.0 tokens/s, KeyError: 'a', monkey=1",
    ],
)
def test_what_a_diagnosis_needs_is_kept(line):
    assert mask_command(line.split()) == line.split()
    assert mask_text(line) == line


def test_the_options_after_a_secret_are_kept():
    assert mask_command(
        ["x", "--token", SECRET, "model", "--api-key", "a", "b", "-v", "--tp", "4"]
    ) == [*["x", "--token", "***", "model", "--api-key", "***", "***", "-v", "--tp", "4"]]


@pytest.mark.parametrize(
    "piece", ["-", "--key", "token=[", "://a:", "://a:@", "pass ", 'key="', "eyJ-"]
)
def test_a_long_repetitive_line_ends_in_time(piece):
    assert mask_text(piece * 20_000 + " key=@")
