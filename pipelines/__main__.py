"""`python -m hubless.pipelines`, which is also what `torchrun -m` needs."""

from .cli import main

main()
