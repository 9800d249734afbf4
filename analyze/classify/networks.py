"""The network that goes with a model in memory, which is loaded once however often it is used."""

from typing import Any
from weakref import WeakKeyDictionary

from ...data.features.featureset import FeatureSet
from ...data.images.options import NetworkOptions
from ..inputs.embedding import Network
from .model import MethodInMemory
from .reading import Reader

_NETWORKS: WeakKeyDictionary[FeatureSet, Network] = WeakKeyDictionary()


def use_network_of(sources: list[Any], reader: Reader) -> None:
    """Give the reader the network of the first source, if that is a model in memory."""
    model = sources[0] if sources else None
    if not isinstance(model, FeatureSet) or model.method is None or reader.network.is_named:
        return
    network = reader.network
    if isinstance(model.method, MethodInMemory):
        named = {"weights": model.method.weights, "backbone": model.method.backbone}
        network = network.with_options(named)
    last = _NETWORKS.get(model)
    if last is None or _settings(last) != _settings(network):
        _NETWORKS[model] = network
    reader.network = _NETWORKS[model]


def _settings(network: Network) -> list[Any]:
    return [getattr(network.options, name) for name in NetworkOptions.declared()]
