"""`phonetorch evaluate`."""

from phonetorch.experiment.jobs import evaluation_job
from phonetorch.experiment.launch import start_hydra


def run(arguments: list[str]) -> None:
    # `--net CLASS` is taken here as `predict` takes it.
    words = [part for a in arguments for part in (a.split("=", 1) if a[:6] == "--net=" else [a])]
    nets = []
    while "--net" in words[:-1]:
        place = words.index("--net")
        nets.append(words[place + 1])
        del words[place : place + 2]
    start_hydra("evaluate", evaluation_job, words + [f"net=[{','.join(nets)}]"] * bool(nets))
