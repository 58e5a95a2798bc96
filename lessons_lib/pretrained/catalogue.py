"""The published models that lessons use, each pinned to one revision and to its files' hashes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class File:
    name: str
    size: int  # in bytes
    sha256: str | None  # the hub lists it only for large files


@dataclass(frozen=True)
class Published:
    name: str  # on the hub: OWNER/MODEL
    revision: str  # a commit
    files: tuple[File, ...]


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BERT = "google-bert/bert-base-chinese"

# fmt: off
_MODELS = [
    Published(SMOLLM2, "12fd25f77366fa6b3b4b768ec3050bf629380bac", (
        File("config.json", 861,
             "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
        File("generation_config.json", 132,
             "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"),
        File("tokenizer_config.json", 3_764,
             "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"),
        File("tokenizer.json", 2_104_556,
             "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
        File("model.safetensors", 269_060_552,
             "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
    )),
    Published(BERT, "8f23c25b06e129b6c986331a13d8d025a92cf0ea", (
        File("tokenizer_config.json", 49,
             "0f6d13e6f4da6f9e24f22ada6bc3be571123d858d7c0c05a8a7cd55a9c23c2e8"),
        File("config.json", 624,
             "88af762cfb15fa9ce183c84dcbfdc9d635196ba635dfe81f265fdd21d67f4c4c"),
        File("tokenizer.json", 268_943,
             "55c5edcfb8936895e019b2d8f97dcb547734f25b29f95009155f4c8c15649aae"),
        File("model.safetensors", 411_553_788,
             "3404a1ffd8da507042e8161013ba2a4fc49858b4e3f8fbf5ce5724f94883aec3"),
    )),
]
# fmt: on
PUBLISHED = {model.name: model for model in _MODELS}
