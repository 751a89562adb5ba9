"""tfann with no settings against its peers: error, fitting time, honesty and intervals.

accuracy.py [suite] [wild] [arena] [formulas] [splits] [nist] [classes]
            [--jobs N] [--device gpu] [--only NAME]
"""

import argparse
import json
import multiprocessing
import subprocess
from functools import partial

import numpy as np
import pandas as pd
from common import ROOT, peer_python
from suite import CACHE, DATA, FORMULA_DRAWS, FORMULAS, SMALL, SPLITS, arena_problem, problem, rmse
from wild import PEERS
from wild import measure as measure_wild

import tfann

STANDARD = {"yacht": 20, "energy": 20, "concrete": 20, "wine-quality-red": 20, "kin8nm": 20}
STANDARD |= {"power-plant": 20, "protein": 5}


def peers() -> dict:
    """Their cached results, from an environment of their own that is made on first use."""
    if not (CACHE / "peers.json").exists() or (ROOT / ".venv-peers").exists():
        python = peer_python("pytabkit", "catboost", "scikit-learn", "pandas")
        subprocess.run([python, ROOT / "scripts" / "bench" / "peers.py"], check=True)
    return json.loads((CACHE / "peers.json").read_text())


def interval_score(truth, low, high) -> float:
    return np.mean(high - low + 20 * ((low - truth).clip(0) + (truth - high).clip(0)))


def measure(job: tuple[str, int], device: str) -> dict:
    train, test = problem(*job)
    model = tfann.train(train, device=device)
    found, truth = model.predict(test, interval=0.9), test.iloc[:, -1]
    inside = truth.between(found.predict_low, found.predict_high)
    held = model.records.held_out
    constant = np.quantile(np.abs(held["predict"] - held[truth.name]), 0.9)
    return {
        "table": job[0],
        "split": job[1],
        "rmse": rmse(found.predict, test),
        "seconds": model.outcome["seconds"],
        "cv": model.outcome["cross_validation"][truth.name]["rmse"],
        "coverage": inside.mean(),
        "thirds": inside.groupby(pd.qcut(found.predict.rank(), 3)).mean().to_numpy(),
        "interval": interval_score(truth, found.predict_low, found.predict_high),
        "constant": interval_score(truth, found.predict - constant, found.predict + constant),
    }


def results(splits: dict[str, int], args: argparse.Namespace, rivals: tuple = ()) -> pd.DataFrame:
    jobs = [(n, s) for n, count in splits.items() for s in range(count) if n in (args.only or [n])]
    task = partial(measure, device=args.device)
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        rows = pool.map(task, jobs, chunksize=1)
    known = peers() if rivals else {}
    for row in rows:
        for rival in rivals:
            cached = known[f"{rival}/{row['table']}/{row['split']}"]
            row |= {rival: cached["rmse"], f"{rival}_s": cached["seconds"]}
    tables = pd.DataFrame(rows).groupby("table", sort=False)
    means = tables.mean(numeric_only=True).drop(columns="split")
    means["worst third"] = tables.thirds.agg(lambda thirds: np.mean(list(thirds), axis=0).min())
    return means.assign(fits=tables.size())


def summarise(ratios: pd.DataFrame) -> None:
    overall = {"geometric mean": np.exp(np.log(ratios).mean()), "median": ratios.median()}
    print(pd.concat([ratios, pd.DataFrame(overall).T]).round(3).to_string(), end="\n\n")


def suite(args: argparse.Namespace) -> None:
    found = results(SPLITS, args, ("realmlp", "catboost", "mlp"))
    print(found[["rmse", "seconds", "realmlp_s", "coverage", "worst third"]].round(3).to_string())
    ratios = {f"/ {rival}": found.rmse / found[rival] for rival in ("realmlp", "catboost", "mlp")}
    ratios |= {
        "cv / test": found.cv / found.rmse,
        "interval / constant": found.interval / found.constant,
    }
    summarise(pd.DataFrame(ratios))
    totals = found[["seconds", "realmlp_s", "catboost_s"]].mul(found.fits, axis=0)
    for name, part in (("all", totals), ("the first eight", totals[totals.index.isin(SMALL)])):
        if part.empty:
            continue
        ours, theirs, catboost = part.sum()
        print(
            f"{name}: {ours:.0f} s, RealMLP {theirs:.0f} s ({ours / theirs:.2f}), "
            f"CatBoost {catboost:.0f} s"
        )
    print(f"mean coverage of 90% intervals: {found.coverage.mean():.3f}")


def wild(args: argparse.Namespace) -> None:
    """tfann's error over each peer's. "before" is that of tfann 0.2.0."""
    peers = pd.read_csv(DATA / "wild.csv", index_col="file").rename(columns={"tfann": "before"})
    peers = peers.loc[args.only or peers.index, [*PEERS, "before"]]
    with multiprocessing.get_context("spawn").Pool(args.jobs) as pool:
        found = pd.DataFrame(pool.map(measure_wild, peers.index, chunksize=1), peers.index)
    summarise(peers.rdiv(found.rmse, axis=0))
    print(f"median {found.seconds.median():.1f} s; 90% intervals cover {found.coverage.mean():.3f}")


def arena(args: argparse.Namespace) -> None:
    """TabArena's tasks, beside its published errors. All are divided by TabPFN-3's."""
    published = pd.read_csv(DATA / "arena" / "results.csv")
    errors = published.pivot(index="table", columns="method", values="rmse")
    errors = errors.loc[args.only or errors.index]
    for name in errors.index:
        train, test = arena_problem(name)
        model = tfann.train(train, device=args.device)
        errors.loc[name, "tfann"] = rmse(model.predict(test), test)
        print(f"{name}: {len(train):,} rows, {model.outcome['seconds']:.0f} s", flush=True)
    summarise(errors.div(errors["TabPFN-3"], axis=0).drop(columns="TabPFN-3"))


def formulas(args: argparse.Namespace) -> None:
    found = results(dict.fromkeys(FORMULAS, FORMULA_DRAWS), args, ("realmlp", "gp"))
    summarise(
        pd.DataFrame({f"/ {rival}": found.rmse / found[rival] for rival in ("realmlp", "gp")})
    )


def splits(args: argparse.Namespace) -> None:
    print(results(STANDARD, args)[["rmse", "fits"]].to_string())


def nist(args: argparse.Namespace) -> None:
    certified = json.loads((DATA / "nist" / "certified.json").read_text())
    for name in ("thurber", "hahn1", "gauss3", "chwirut1"):
        for settings in ({"folds": 5}, {"folds": 10}, {"folds": 10, "every_hidden_floor_num": 10}):
            model = tfann.train(
                DATA / "nist" / f"{name}.csv", regularization="bayesian", **settings
            )
            error = model.outcome["cross_validation"]["y"]["rmse"]
            print(
                f"{name} {settings}: {error / certified[name]['residual_standard_deviation']:.2f}"
            )


def classes(args: argparse.Namespace) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    for name in ("iris", "wine-cultivars", "breast-cancer"):
        scores = []
        for train, test in map(partial(problem, name), range(5)):
            x, y = train.iloc[:, :-1], train.iloc[:, -1]
            rivals = LogisticRegression(), MLPClassifier(random_state=0, max_iter=1000)
            models = [make_pipeline(StandardScaler(), rival).fit(x, y) for rival in rivals]
            models.insert(0, tfann.train(train, task="classification"))
            scores.append(
                [np.mean(m.predict(test.iloc[:, :-1]) == test.iloc[:, -1]) for m in models]
            )
        print(
            "{}: tfann {:.3f}, logistic {:.3f}, MLP {:.3f}".format(name, *np.mean(scores, axis=0))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["suite"])
    parser.add_argument("--jobs", type=int, default=1, help="more than 1 spoils the times")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", action="append")
    arguments = parser.parse_args()
    for part in arguments.parts:
        {f.__name__: f for f in (suite, wild, arena, formulas, splits, nist, classes)}[part](
            arguments
        )
