"""The training methods. Their files import no torch at the top, so plans and lists need none."""

from ....analyze.methods.base import Registry
from .base import TrainingMethod

__all__: list[str] = []

METHODS: Registry[type[TrainingMethod]] = Registry(
    "method",
    __name__,
    {
        "pretrain": "pretrain:Pretrain",
        "protonet": "protonet:ProtoNet",
        "imp": "imp:InfiniteMixture",
        "iept": "iept:Iept",
        "sen": "sen:SenProtoNet",
        "ring": "ring:Ring",
    },
)
DEFAULT_METHOD = "pretrain"  # also makes the weights that episodic training starts from
