"""Run the whole pipeline from this checkout: `python pipelines/run_all.py --dataset tiered`."""

import importlib
import importlib.util
import sys
import types
from pathlib import Path

_NEEDED = (
    "PIL array_api_compat faiss filelock h5py jinja2 joblib matplotlib numpy pandas pillow_heif "
    "platformdirs psutil pydantic rich safetensors scipy threadpoolctl torch torchvision typer"
)


def _main() -> None:
    checkout = Path(__file__).resolve().parents[1]
    missing = [name for name in _NEEDED.split() if not importlib.util.find_spec(name)]
    if missing:
        print(
            f"Error: {', '.join(missing)} not installed. Install the project with:\n"
            f'  {sys.executable} -m pip install -e "{checkout}"',
            file=sys.stderr,
        )
        raise SystemExit(2)
    # The checkout itself is the package, whatever its folder is called and whatever is installed.
    package = types.ModuleType("hubless")
    package.__path__ = [str(checkout)]
    sys.modules["hubless"] = package
    importlib.import_module("hubless.pipelines.cli").main(["run", *sys.argv[1:]])


if __name__ == "__main__":
    _main()
