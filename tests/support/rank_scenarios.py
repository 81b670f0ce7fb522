"""What the ranks of `support.ranks` run, in the test's folder."""

import os
import pkgutil
import signal
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

import nextpick_training.fitting.pipeline
import nextpick_training.publish  # noqa: F401
from nextpick.cli import main
from nextpick_training.cli.ranks import on_rank_zero
from nextpick_training.fitting.learner import Learner, repeatable
from nextpick_training.fitting.team import Team
from nextpick_training.settings import TrainConfig
from support.shops import tiny_dataset


def command(*arguments):
    """The other ranks are given a folder and a store that do not exist, since they need neither."""
    if os.environ["RANK"] != "0":
        arguments = ["train", "no-shop", "--store", "no-store"]
    sys.argv = ["nextpick", *arguments]
    main()


def command_with_death(victim, killer, method, *arguments):
    """When `killer` gets to `method`, it kills `victim`, and stays there for as long as it can."""
    rank = int(os.environ["RANK"])
    Path(f"pid-{rank}").write_text(str(os.getpid()))

    def kill(*_, **__):
        os.kill(int(Path(f"pid-{victim}").read_text()), signal.SIGKILL)
        threading.Event().wait()

    if rank == killer:
        owner, _, name = method.rpartition(".")
        setattr(pkgutil.resolve_name(owner), name, kill)
    command(*arguments)


def learn(cases):
    """For each case, saves the first gradients of all the weights, and what training comes to."""
    gradients = {}
    add_up_gradients = Learner._add_up_gradients

    def keep_gradients(learner):
        add_up_gradients(learner)
        share, node_tables = learner._share, set(learner.model.node_tables())
        for name, weights in learner.model.named_parameters():
            if weights.grad is None:
                continue
            gradient = weights.grad.numpy()
            if weights in node_tables:
                users, shared = np.split(gradient, [len(share.users)])
                gradient = np.concatenate([share.group.gather(users), shared])
            gradients.setdefault(f"gradient of {name}", gradient.copy())

    Learner._add_up_gradients = keep_gradients
    cpu = torch.device("cpu")
    with on_rank_zero("cpu"):
        for name, (task, n_users, choices) in cases.items():
            gradients.clear()
            # A denser graph smooths the boxes together, and their gradients sink towards rounding.
            density = 0.15 if task == "items" else 0.3
            data = tiny_dataset(users=n_users, items=20, bundles=12, density=density)
            settings = TrainConfig.model_validate({task: {"dimension": 6, **choices}})
            # The first half of the users lack some pairs at first, which would move the division.
            bought = data.shop.items.bought
            fewer = data.where("items", (bought.sources() > n_users / 2) | (bought.targets < 12))
            with repeatable(1, cpu):
                first = Team(task, fewer, settings, cpu, seed=1)
                losses = [first.epoch(), first.epoch()]
                first.keep_best()
                first.finish()
                second = Team(task, data, settings, cpu, seed=1, earlier=first)
                losses.append(second.epoch())
                learned = second.finish()
            layer = {f"layer of {kind}": rows for kind, rows in asdict(learned.layer).items()}
            points = {"users": learned.users, "entries": learned.entries}
            np.savez(name, losses=losses, trained=learned.trained, **points, **layer, **gradients)
