"""What loading found, for the user to check."""

from pydantic import BaseModel

from laddernas.graphs.facts import Facts

SHOWN = 12  # of a long list, in the terminal


class ColumnReport(BaseModel):
    name: str
    read_as: str  # id, label, number, category, ..., or "left out"
    detail: str = ""


class Report(BaseModel):
    facts: Facts
    classes: list[str] = []
    positive: str | None = None
    split: str = ""  # where the split came from
    columns: list[ColumnReport] = []
    notes: list[str] = []  # what was assumed or left out, and why
    warnings: list[str] = []  # what may make the scores misleading

    def lines(self) -> list[str]:
        """Plain text. It quotes the user's names, so print it without markup."""
        facts = self.facts
        counts = f"{facts.nodes:,} nodes, {facts.edges:,} edges, {facts.features:,} features"
        graphs = f", in {facts.graphs:,} graphs" if facts.graphs > 1 else ""
        classes = zip(self.classes, facts.class_counts, strict=False)
        relations = [
            f"{r.name} ({r.edges:,}{', directed' * r.directed}{', meta-path' * r.meta_path})"
            for r in facts.relations
        ]
        lines = [
            f"{counts}, {facts.classes:,} classes{graphs}",
            f"Split: {facts.train:,} training, {facts.validation:,} validation, "
            f"{facts.test:,} test ({self.split})",
            "Classes, with their training and validation labels: "
            + listed([f"{name} ({count:,})" for name, count in classes]),
            *([f"Positive class: {self.positive}"] if self.positive is not None else []),
            f"Relations: {listed(relations)}",
            *self._column_lines(),
            *(f"Note: {note}" for note in self.notes),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return ["".join(c if c.isprintable() else " " for c in line) for line in lines]

    def _column_lines(self) -> list[str]:
        alike: dict[str, list[str]] = {}
        for column in self.columns:
            how = f"{column.read_as} ({column.detail})" if column.detail else column.read_as
            alike.setdefault(how, []).append(column.name)
        return [
            f"Column{'s' * (len(names) > 1)} {listed(names)}: {how}" for how, names in alike.items()
        ]


def listed(names: list[str], shown: int = SHOWN) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(name[:60] for name in names[:shown]) + more
