import json
from contextlib import nullcontext
from pathlib import Path

import jsonschema
import pytest
import yaml
from helpers import ROOT, smooth

from tfann import TfannError
from tfann.config.reading import assignment, read_config, with_entries
from tfann.config.writing import reference_tables


def config_of(text, encoding="utf-8"):
    Path("c.yaml").write_bytes(text.encode(encoding))
    return read_config("c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_values_as_people_type_them(encoding):
    config = config_of(
        "learning_rate: 1e-5\r\nregularization: l1\nactivation:\tTanh\nevery_hidden_floor_num: 50\n"
        "batch_size: None\ntotal_step: 2e5\ntarget: no\nfeatures: [010, température, on]\n",
        encoding,
    )
    assert (config.learning_rate, config.regularization, config.total_step) == (1e-5, "L1", 200000)
    assert (config.activation, config.widths, config.batch_size) == (("tanh",), (50,), None)
    assert (config.target, config.features) == (("no",), ("010", "température", "on"))
    assert config_of("regularization: None").regularization == "None"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed: 1\nlerning_rate: 1", ["line 2", "Did you mean 'learning_rate'"]),
        ("seed: 1\nloss: huber\nseed: 2", ["line 3", "line 1", "seed"]),
        ("seed: 1\nhidden_floors_num: 2\nevery_hidden_floor_num: [5]", ["line 2", "widths [5]"]),
        ("learning_rate: -1", ["line 1", "'-1'", "above 0"]),
        ("learning_rate: .nan", ["learning_rate"]),
        ("activation: tan", ["one of", "tanh"]),
        ("seed: [1", ["line 1", "YAML"]),
        ("", ["no settings"]),
        ("seed: " + "[" * 5000, ["limit"]),
        ("target: &a [*a]", ["limit"]),
        ("#" * 1_000_001, ["limit"]),
        ("optimizer: lm\nloss: absolute", ["line 2", "adam"]),
        ("optimizer: adam\nregularization: bayesian", ["line 2", "lm"]),
        ("optimizer: lm\nevery_hidden_floor_num: [100, 100]", ["3,000", "adam"]),
        ("every_hidden_floor_num: [90000, 90000]", ["limit"]),
        ("every_hidden_floor_num: 3\noutput_activation: sigmoid", ["t.csv, line 3", "0 to 1"]),
        ("initial_weights: [{kernel: [[1]], bias: [0]}]", ["line 1", "needs [(3, 1)]"]),
        ("optimizer: sgd\ndevice: gpu", ["line 2", "finds none"]),
        ("target: z", ["line 1", "no column 'z'"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_one_paragraph_and_changes_nothing(cli, text, words, monkeypatch):
    monkeypatch.setattr("tfann.backend.devices.gpu_count", lambda: 0)
    smooth().to_csv("t.csv", index=False)
    Path("c.yaml").write_text(text)
    ran = cli("train", "t.csv", "--config", "c.yaml", code=2)
    assert all(word in ran.err for word in words), ran.err
    assert len(ran.err.splitlines()) == 1 and not ran.out
    assert sorted(path.name for path in Path().iterdir()) == ["c.yaml", "t.csv"]


def test_paths_are_relative_to_where_they_were_written():
    Path("sub").mkdir()
    Path("sub/c.yaml").write_text("train_data_path: a.csv\nvalidate_data_path: b.csv")
    config = with_entries(read_config("sub/c.yaml"), [assignment("validate_data_path=c.csv")])
    assert config.train_data_path + config.validate_data_path == (Path("sub/a.csv"), Path("c.csv"))


def test_python_values_follow_the_same_rules():
    with pytest.raises(TfannError, match="total_step is 1.5; expected a whole number"):
        read_config(total_step=1.5)


def test_the_reference_page_is_current():
    assert reference_tables() in (ROOT / "docs" / "config.md").read_text("utf-8")


def test_the_demo_saves_where_the_other_commands_look():
    folder = read_config(ROOT / "configs" / "demo.yaml").model_save_path
    assert folder.resolve() == ROOT / read_config().model_save_path


def test_keras_spellings():
    config = config_of(
        "loss: mean_squared_error\ninitializer: GlorotUniform\nactivation: [LeakyReLU, Swish]\n"
        "optimizer: SGD\nschedule: CosineDecay\n"
    )
    assert (config.loss, config.initializer, config.schedule) == ("squared", "glorot", "cosine")
    assert config.activation == ("leaky_relu", "silu")


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("early_stopping", "`patience: N`"),
        ("EarlyStopping", "`patience: N`"),
        ("validation_split", "`validate_data_path`"),
        ("batch_norm", "no normalization"),
        ("log_dir", "history.csv"),
        ("beta1", "'beta_1'"),
        ("epoch", "'epochs'"),
        ("log_level", "'log_level'. `tfann"),
    ],
)
def test_an_unknown_key_gets_a_true_hint_or_none(key, hint):
    with pytest.raises(TfannError) as error:
        read_config({key: 1})
    assert hint in str(error.value)


def test_the_schema_is_current_and_judges_as_tfann_does(cli):
    schema = cli("schema").json
    assert schema == json.loads((ROOT / "configs" / "schema.json").read_text("utf-8"))
    jsonschema.Draft7Validator.check_schema(schema)
    right = [path.read_text("utf-8") for path in (ROOT / "configs").glob("*.yaml")]
    right += ["learning_rate: 1e-5", "activation: [LeakyReLU, tanh]", "batch_size: None"]
    right += ["dropout: [0, 0.2]", "target: 7", "header: false", "target_range: [0, null]", "seed:"]
    wrong = ["epoch: 3", "activation: tan", "dropout: 1", "epochs: 1.5", "learning_rate: -1"]
    for text in right + wrong:
        assert jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(text)) == (text in right)
        with nullcontext() if text in right else pytest.raises(TfannError):
            config_of(text)
