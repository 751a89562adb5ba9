"""Values to and from JSON, for model.npz's header and for the API.

Each name in quotes here is part of the saved format, whatever the code calls the value.
"""

import math
from typing import Any

from tfann.model.assessment import Assessment
from tfann.model.outcome import (
    Case,
    Course,
    Estimate,
    Evaluation,
    FamilyShare,
    FoldSummary,
    Harder,
    Outcome,
    Part,
    Rival,
    Stop,
)
from tfann.model.pairings import Pairing, Setting
from tfann.model.scores import ClassScores, RegressionScores, Scores, TargetScores
from tfann.model.ties import Tie
from tfann.notes import WARNING_PREFIX, Note, Severity
from tfann.schema.encoding import Column, Feature, FeatureKind, Kind, LabelType, Schema
from tfann.schema.folds import Split
from tfann.schema.roles import ColumnSummary, Role

Json = dict[str, Any]


def _column_json(column: Column) -> Json:
    return {
        "name": column.name,
        "kind": column.kind.value,
        "low": column.low,
        "high": column.high,
        "levels": column.levels,
        "log": column.log,
        "has_missing": column.has_missing,
        "deviation": column.deviation,
        "is_whole": column.is_whole,
        "markers": column.markers,
        "spare_markers": column.spare_markers,
        "convention": column.convention,
        "zone": column.zone,
        "is_duration": column.is_duration,
        "is_percent": column.is_percent,
        "direction": column.direction,
        "center": column.center,
        "scale": column.scale,
        "floor": column.floor if math.isfinite(column.floor) else None,
        "ceiling": column.ceiling if math.isfinite(column.ceiling) else None,
    }


def _column(entry: Json) -> Column:
    return Column(
        name=entry["name"],
        kind=Kind(entry["kind"]),
        low=entry["low"],
        high=entry["high"],
        levels=tuple(entry["levels"]),
        log=entry["log"],
        has_missing=entry["has_missing"],
        deviation=entry["deviation"],
        is_whole=entry["is_whole"],
        markers=tuple(entry["markers"]),
        spare_markers=tuple(entry["spare_markers"]),
        convention=entry["convention"],
        zone=entry["zone"],
        is_duration=entry["is_duration"],
        is_percent=entry["is_percent"],
        direction=entry["direction"],
        floor=-math.inf if entry["floor"] is None else entry["floor"],
        ceiling=math.inf if entry["ceiling"] is None else entry["ceiling"],
        center=entry["center"],
        scale=entry["scale"],
    )


def _feature_json(feature: Feature) -> Json:
    return {
        "input": feature.input,
        "kind": feature.kind.value,
        "parameter": feature.parameter,
        "phase": feature.phase,
        "fill": feature.fill,
        "center": feature.center,
        "scale": feature.scale,
    }


def _feature(entry: Json) -> Feature:
    return Feature(
        input=entry["input"],
        kind=FeatureKind(entry["kind"]),
        parameter=entry["parameter"],
        phase=entry["phase"],
        fill=entry["fill"],
        center=entry["center"],
        scale=entry["scale"],
    )


def schema_json(schema: Schema) -> Json:
    return {
        "inputs": list(map(_column_json, schema.inputs)),
        "features": list(map(_feature_json, schema.features)),
        "targets": list(map(_column_json, schema.targets)),
        "columns": schema.columns,
        "missing": schema.missing,
        "detection_limit": schema.detection_limit,
        "label_type": schema.label_type.value,
    }


def read_schema(entry: Json) -> Schema:
    return Schema(
        inputs=tuple(map(_column, entry["inputs"])),
        features=tuple(map(_feature, entry["features"])),
        targets=tuple(map(_column, entry["targets"])),
        columns=tuple(entry["columns"]),
        missing=tuple(entry["missing"]),
        detection_limit=entry["detection_limit"],
        label_type=LabelType(entry["label_type"]),
    )


def tie_json(tie: Tie) -> Json:
    return {
        "input": tie.input,
        "others": tie.others,
        "numerator": tie.numerator,
        "denominator": tie.denominator,
        "is_log": tie.is_log,
    }


def read_tie(entry: Json) -> Tie:
    return Tie(
        input=entry["input"],
        others=tuple(entry["others"]),
        numerator=tuple(entry["numerator"]),
        denominator=tuple(entry["denominator"]),
        is_log=entry["is_log"],
    )


def pairing_json(pairing: Pairing) -> Json:
    settings = [[s.input, s.value, s.low, s.high] for s in (pairing.first, pairing.second)]
    return {"settings": settings, "is_always": pairing.is_always}


def read_pairing(entry: Json) -> Pairing:
    first, second = (Setting(*setting) for setting in entry["settings"])
    return Pairing(first, second, entry["is_always"])


def scores_json(scores: TargetScores) -> Json:
    entries: Json = {}
    for target, own in scores.items():
        entries[target] = own.measures()
        if isinstance(own, ClassScores):
            entries[target] |= {"confusion": own.confusion, "classes": list(own.classes)}
            entries[target]["commonest_share"] = own.commonest_share
        else:
            entries[target] |= {"bias": own.bias, "largest_error": own.largest_error}
    return entries


def _scores(entry: Json) -> Scores:
    if "confusion" in entry:
        classes = tuple(entry["classes"])
        return ClassScores(
            entry["accuracy"],
            entry["log_loss"],
            entry["confusion"],
            classes,
            entry["commonest_share"],
        )
    return RegressionScores(
        entry["rmse"],
        entry["mae"],
        entry["r2"],
        entry["accuracy"],
        entry["bias"],
        entry.get("largest_error"),
    )


def read_scores(entry: Json) -> TargetScores:
    return {target: _scores(own) for target, own in entry.items()}


def _parts(entry: Json) -> dict[Part, TargetScores]:
    return {part: read_scores(entry[part]) for part in Part if part in entry}


def summaries_json(columns: dict[str, ColumnSummary]) -> Json:
    entries: Json = {}
    for name, column in columns.items():
        entries[name] = {
            "role": column.role.value,
            "kind": column.kind,
            "missing": column.missing,
            "why": column.why,
            "suspect": list(column.suspect),
            "range": column.range,
        }
        facts = {
            "levels": column.levels,
            "min": column.low,
            "max": column.high,
            "mean": column.mean,
        }
        entries[name] |= {key: value for key, value in facts.items() if value is not None}
    return entries


def _summary(entry: Json) -> ColumnSummary:
    return ColumnSummary(
        role=Role(entry["role"]),
        kind=entry["kind"],
        missing=entry["missing"],
        why=entry["why"],
        suspect=tuple(entry["suspect"]),
        range=entry["range"],
        levels=entry.get("levels"),
        low=entry.get("min"),
        high=entry.get("max"),
        mean=entry.get("mean"),
    )


def _course_json(course: Course) -> Json:
    entry: Json = {"solver": course.solver, "stop": course.stop.value, "steps": course.steps}
    if course.families:
        entry["families"] = [
            {
                "family": family.name,
                "shares": list(family.shares),
                "steps": family.steps,
                "is_distilled": family.is_distilled,
            }
            for family in course.families
        ]
    else:
        entry["learning_rate"] = course.learning_rate
    if course.diverged_rate is not None:
        entry["diverged_learning_rate"] = course.diverged_rate
    if course.effective_parameters is not None:
        entry["effective_parameters"] = course.effective_parameters
    if course.parameters:
        entry["parameters"] = {
            name: {
                "value": p.value,
                "standard_error": p.standard_error,
                "low": p.low,
                "high": p.high,
            }
            for name, p in course.parameters.items()
        }
        entry["findings"] = list(course.findings)
    return entry


def _course(entry: Json) -> Course:
    families = entry.get("families", ())
    return Course(
        solver=entry["solver"],
        stop=Stop(entry["stop"]),
        steps=entry["steps"],
        learning_rate=entry.get("learning_rate"),
        diverged_rate=entry.get("diverged_learning_rate"),
        effective_parameters=entry.get("effective_parameters"),
        parameters={
            name: Estimate(p["value"], p["standard_error"], p["low"], p["high"])
            for name, p in entry.get("parameters", {}).items()
        },
        findings=tuple(entry.get("findings", ())),
        families=tuple(
            FamilyShare(f["family"], tuple(f["shares"]), f["steps"], f["is_distilled"])
            for f in families
        ),
    )


def assessment_json(found: Assessment) -> Json:
    """All but the scores of all rows."""
    return {
        "rows": found.rows,
        "trained_on": found.trained_on,
        "new": found.new and scores_json(found.new),
        "wild_lines": list(found.wild_lines),
        "without_wild": found.tame and scores_json(found.tame),
        "changes": found.changes,
    }


def read_assessment(entry: Json, scores: Json) -> Assessment:
    return Assessment(
        rows=entry["rows"],
        scores=read_scores(scores),
        trained_on=entry["trained_on"],
        new=entry["new"] and read_scores(entry["new"]),
        wild_lines=tuple(entry["wild_lines"]),
        tame=entry["without_wild"] and read_scores(entry["without_wild"]),
        changes=entry["changes"],
    )


def _evaluation_json(evaluation: Evaluation) -> Json:
    parts = evaluation.parts.items()
    entry: Json = {part.value: scores_json(found.scores) for part, found in parts}
    entry["scored"] = {part.value: assessment_json(found) for part, found in parts}
    for key, own in (("baseline", evaluation.baseline), ("quadratic", evaluation.quadratic)):
        entry[key] = {part.value: scores_json(scores) for part, scores in own.items()}
    if folds := evaluation.folds:
        entry["spread"] = folds.spreads
        entry["folds"] = {"count": folds.count, "method": folds.method, "rounds": folds.rounds}
        entry["folds"] |= {"split": folds.split.value, "key": folds.key}
    if harder := evaluation.harder:
        entry["harder"] = {"case": harder.case.value, "scores": scores_json(harder.scores)}
        entry["harder"] |= {"words": harder.words, "remedy": harder.remedy}
    entry["beside"] = {rival.value: scores_json(own) for rival, own in evaluation.beside.items()}
    return entry | {
        "caveats": evaluation.caveats,
        "advice": evaluation.advice,
        "bounds": evaluation.bounds,
    }


def _evaluation(entry: Json) -> Evaluation:
    folds, harder = entry.get("folds"), entry.get("harder")
    return Evaluation(
        parts={
            Part(part): read_assessment(own, entry[part]) for part, own in entry["scored"].items()
        },
        baseline=_parts(entry["baseline"]),
        quadratic=_parts(entry["quadratic"]),
        folds=folds
        and FoldSummary(
            folds["count"], Split(folds["split"]), folds["key"], entry["spread"], folds["rounds"]
        ),
        harder=harder
        and Harder(
            Case(harder["case"]), harder["words"], read_scores(harder["scores"]), harder["remedy"]
        ),
        caveats=entry["caveats"],
        advice=entry["advice"],
        bounds=entry["bounds"],
        beside={Rival(name): read_scores(own) for name, own in entry["beside"].items()},
    )


def outcome_json(outcome: Outcome) -> Json:
    return {
        **_course_json(outcome.course),
        "optimizer": outcome.optimizer,
        "device": outcome.device,
        "used_keras": outcome.used_keras,
        "rows": outcome.rows,
        "seconds": outcome.seconds,
        "data_sha256": outcome.data_sha256,
        "versions": outcome.versions,
        **_evaluation_json(outcome.evaluation),
        "columns": summaries_json(outcome.columns),
        "notes": list(map(str, outcome.notes)),
    }


def _note(text: str) -> Note:
    severity = Severity.WARNING if text.startswith(WARNING_PREFIX) else Severity.REMARK
    return Note(text.removeprefix(WARNING_PREFIX), severity)


def read_outcome(entry: Json) -> Outcome:
    return Outcome(
        course=_course(entry),
        evaluation=_evaluation(entry),
        optimizer=entry["optimizer"],
        device=entry["device"],
        used_keras=entry["used_keras"],
        rows=entry["rows"],
        seconds=entry["seconds"],
        data_sha256=entry["data_sha256"],
        versions=entry["versions"],
        columns={name: _summary(own) for name, own in entry["columns"].items()},
        notes=tuple(map(_note, entry["notes"])),
    )
