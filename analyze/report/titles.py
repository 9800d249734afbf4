"""What the papers call their methods, and the words for a protocol."""

from collections.abc import Sequence

from ..methods.base import call_text
from ..results.accuracy_tables import counted_tasks
from ..results.grouping import grouped
from ..results.records import Accuracy, Record
from .fields import imbalance

TRANSDUCTIVE_MARK = " (transductive)"
NORM_TITLES = {"none": "None", "l2": "L2", "cl2n": "CL2N", "cs_l2": "CS_L2", "zn": "ZN"}
# The classifiers and normalizations whose authors gave them a name. Others keep ours.
METHOD_TITLES = {
    "alpha_tim": "α-TIM",
    "bdcspn": "BD-CSPN",
    "gda": "GDA",
    "imp": "IMP",
    "knn": "kNN",
    "laplacianshot": "LaplacianShot",
    "lp_plus_plus": "LP++",
    "nohub": "noHub",
    "nohub_s": "noHub-S",
    "paddle": "PADDLE",
    "plda": "PLDA",
    "plda_em": "PLDA-EM",
    "proker": "ProKeR",
    "ptmap": "PT-MAP",
    "sen": "SEN",
    "soft_kmeans": "soft k-means",
    "tcpr": "TCPR",
    "tim": "TIM",
    "tim_gd": "TIM-GD",
    "tip_adapter": "Tip-Adapter",
    "zero_shot": "zero-shot",
}
_LEARNER_TITLES = {
    "protonet": "ProtoNet",
    "imp": "IMP",
    "iept": "IEPT†",
    "sen": "SEN",
    "ring": "ProtoNet+Ring",
}


def learner_title(record: Record) -> str:
    """The method that a meta-trained model was trained by, such as ProtoNet."""
    method = record.training.get("method", "")
    return str(_LEARNER_TITLES.get(method, method))


def trained_title(record: Record) -> str:
    """The same with the normalization that it was trained with, such as ProtoNet+ZN."""
    norm = record.training.get("norm", "none")
    if norm == "none":
        return learner_title(record)
    return f"{learner_title(record)}+{NORM_TITLES.get(norm, norm)}"


def spelled_defaults(records: Sequence[Accuracy], part: str) -> dict[str, str]:
    """Map `ridge` to `ridge(alpha=1)` where other rows give `alpha` other values."""
    spelled = {}
    untuned = [record for record in records if not record.methods[part].tuned]
    for name, same in grouped(untuned, lambda record: record.methods[part].built_in).items():
        bare = [r.ran[part][0] for r in same if r.methods[part].name == r.ran[part][0].name == name]
        # A default that depends on the tasks has no single value to print.
        if bare and all(step == bare[0] for step in bare):
            given = " ".join(record.methods[part].name for record in same)
            settings = bare[0].settings.items()
            swept = {key: v for key, v in settings if f"{key}=" in given and v is not None}
            spelled[bare[0].name] = call_text(bare[0].name, swept)
    return spelled


def imbalance_title(record: Record) -> str:
    if isinstance(record, Accuracy) and record.tasks.dirichlet:
        return f"Dirichlet {imbalance(record)}"
    return imbalance(record) or ""


def short_protocol(record: Accuracy) -> str:
    """Such as `5-way 1-shot`, with the imbalance if there is any."""
    tasks = record.tasks
    if tasks.name:
        sizes = {"way": tasks.ways, "shot": tasks.shots}
        return " ".join([tasks.name, *(f"{n}-{unit}" for unit, n in sizes.items() if n)])
    if tasks.has_given_supports:
        return f"{tasks.ways}-way"
    if tasks.balanced:
        return f"{tasks.ways}-way {tasks.shots}-shot"
    return f"{tasks.ways}-way {tasks.shots}-shot, {imbalance_title(record)}"


def tasks_text(record: Accuracy) -> str:
    """The whole protocol but for the shots, which get a column each."""
    tasks = record.tasks
    if tasks.has_given_supports:
        return f"one {tasks.ways}-way problem with given supports and {tasks.asked:,} queries"
    seed = "" if tasks.seed is None else f" (seed {tasks.seed})"
    if tasks.name:
        sizes = f" for {tasks.ways} classes and {tasks.asked:,} queries" if tasks.asked else ""
        return f"{counted_tasks(tasks.name, tasks.count)}{seed}{sizes}"
    if imbalance(record) == "balanced":
        queries = f"{tasks.queries} queries a class"
    else:
        queries = f"{tasks.asked} queries, {imbalance_title(record)}"
    return f"{tasks.count:,} {tasks.ways}-way episodes{seed} of {queries}"


def joined(*texts: str | None) -> str:
    """Those texts that aren't empty, with commas between them."""
    return ", ".join(text for text in texts if text)
